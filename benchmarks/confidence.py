"""Measure whether the review list puts the worst translations first, by chrF against references."""

import argparse
import random
from pathlib import Path
from statistics import quantiles

from corpus import T5
from sacrebleu import CHRF

import shiftright
from shiftright.documents.review.sentences import Review
from shiftright.translation.records import Place

RESAMPLES = 1000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="folder with aligned files such as en.txt, de.txt")
    parser.add_argument("--model", default=T5)
    parser.add_argument("--source", default="en")
    parser.add_argument("--target", default="de")
    parser.add_argument("--precision", default="int8")
    parser.add_argument("--lines", type=int, help="take only the first so many")
    parser.add_argument("--review", type=Path, help="also write the list to this file")
    arguments = parser.parse_args()
    sources, references = (
        (arguments.data / f"{code}.txt").read_text("utf-8").splitlines()[: arguments.lines]
        for code in (arguments.source, arguments.target)
    )
    model, review = shiftright.load(arguments.model, precision=arguments.precision), Review()
    translator = model.translator(arguments.source, arguments.target)
    translator = translator.reporting_to(lambda _: None).recording_to(review.add)
    outputs = list(translator.translate_lines(sources, Place()))
    if arguments.review:
        review.write(arguments.review)
    report(review, outputs, references)


def report(review: Review, outputs: list[str], references: list[str]) -> None:
    """A reference is for a whole line, so a line ranks as its least confident sentence."""

    def chrf(lines: list[int]) -> float:
        if not lines:
            return float("nan")
        wanted = [references[line] for line in lines]
        return CHRF().corpus_score([outputs[line] for line in lines], [wanted]).score

    rows = review.rows()
    ranked = list(dict.fromkeys(row.line - 1 for row in rows))
    fifths = [ranked[len(ranked) * n // 5 : len(ranked) * (n + 1) // 5] for n in range(5)]
    least, rest = fifths[0], ranked[len(fifths[0]) :]
    print(f"Least confident fifth: chrF {chrf(least):.1f}. The rest: {chrf(rest):.1f}.")
    print("Each fifth:", ", ".join(f"{chrf(fifth):.1f}" for fifth in fifths))

    by_line = {line: chrf([line]) for line in ranked}
    low, high = gap_interval([by_line[line] for line in least], [by_line[line] for line in rest])
    print(f"Gap in mean chrF per line, 95% bootstrap interval: {low:.1f} to {high:.1f}")

    selections = {
        f"Confidence under {limit}": {row.line - 1 for row in rows if row.confidence < limit}
        for limit in (0.5, 0.6, 0.65, 0.7, 0.75, 0.8, 0.85)
    }
    selections["In need of review"] = {row.line - 1 for row in rows if row.status == "review"}
    worst = set(sorted(ranked, key=by_line.get)[: len(ranked) // 10])
    for name, chosen in selections.items():
        others = [line for line in ranked if line not in chosen]
        print(
            f"{name}: {len(chosen) / len(ranked):.0%} of the lines, chrF {chrf([*chosen]):.1f} "
            f"against {chrf(others):.1f}, {len(chosen & worst) / len(worst):.0%} of the worst tenth"
        )


def gap_interval(lower: list[float], higher: list[float]) -> tuple[float, float]:
    draw = random.Random(0).choices

    def mean(scores: list[float]) -> float:
        return sum(draw(scores, k=len(scores))) / len(scores)

    cuts = quantiles((mean(higher) - mean(lower) for _ in range(RESAMPLES)), n=40)
    return cuts[0], cuts[-1]


if __name__ == "__main__":
    main()
