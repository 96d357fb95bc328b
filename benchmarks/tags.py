"""Measure the share of tags that land on exactly the right words of a translation.

tags.tsv has English sentences with two phrases in brackets, t5-small's translations, and for each
phrase the model-labelled words that translate it. A slash separates labels that are equally right,
as with and without an article that English lacks. Each phrase is tagged by itself, and the model
places the tag in the stored translation. Tune on the odd rows, and keep the even ones to report.
"""

import argparse
import csv
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from corpus import T5

import shiftright
from shiftright.translation import decoding
from shiftright.translation.alignment import gather_evidence
from shiftright.translation.candidates import Candidate, RecentCandidates
from shiftright.translation.markup.tags import TagPlacer
from shiftright.translation.passages import Mark, Role, joined

OPEN, CLOSE = Mark("[", Role.OPEN, "b"), Mark("]", Role.CLOSE, "b")
PARTS = {"tune": slice(0, None, 2), "report": slice(1, None, 2)}


class Case(NamedTuple):
    source: str
    start: int
    end: int
    translation: str
    labels: list[str]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=T5)
    parser.add_argument("--precision", default="int8")
    parser.add_argument("--threads", type=int)
    parser.add_argument("--part", choices=PARTS, default="report")
    parser.add_argument("--errors", action="store_true", help="print each misplaced tag")
    arguments = parser.parse_args()
    model = shiftright.load(
        arguments.model, precision=arguments.precision, threads=arguments.threads
    )
    for language in "de", "fr":
        cases = list(read_cases(arguments.part, language))
        request = model.translator("en", language).request
        works = ((len(case.source), place(case, request)) for case in cases)
        right = 0
        for case, tagged in zip(
            cases, decoding.run(request, RecentCandidates(), works), strict=True
        ):
            is_right = any(f"[{label}]" in tagged for label in case.labels)
            right += is_right
            if arguments.errors and not is_right:
                print(f"  {case.source[case.start : case.end]}: {tagged}")
        print(f"{language}: {right} of {len(cases)} exactly right, {right / len(cases):.1%}")


def read_cases(part: str, language: str) -> Iterator[Case]:
    with Path(__file__).with_suffix(".tsv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    for row in rows[PARTS[part]]:
        source = re.sub(r"[][]", "", row["en"])
        phrases = re.finditer(r"\[(.*?)\]", row["en"])
        for index, labels in enumerate(row[f"{language}_labels"].split(";")):
            phrase = next(phrases)
            start = phrase.start() - 2 * index
            if labels:
                yield Case(source, start, start + len(phrase[1]), row[language], labels.split("/"))


def place(case: Case, request) -> decoding.Work[str]:
    """Return the translation with brackets where the tags go."""
    tokens = list(request.scoring(case.source, case.translation, "A sentence").labels)
    candidate = Candidate(case.translation, tokens, [], "end token")
    (logprobs,) = yield from decoding.score([case.source], candidate)
    candidate = candidate._replace(logprobs=logprobs)
    placer = TagPlacer(case.source, [(case.start, OPEN), (case.end, CLOSE)], case.translation)
    evidence = yield from gather_evidence(
        case.source, placer.wanted_evidence(), candidate, case.translation, request.tokenizer.decode
    )
    return joined(placer.placed(evidence))


if __name__ == "__main__":
    main()
