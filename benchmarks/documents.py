"""Measure what safe translation costs: BLEU, speed, and how time and memory grow with a file."""

import multiprocessing
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from functools import partial
from itertools import groupby
from pathlib import Path

import sacrebleu
from corpus import T5, Corpus, argument_parser

import shiftright
from shiftright.tokenization.sentences import split_sentences
from shiftright.translation.glossary import count_term

# Model-chosen terms that are common in the news text.
GLOSSARY = {
    "police": "Polizei",
    "government": "Regierung",
    "president": "Präsident",
    "party": "Partei",
    "election": "Wahl",
    "hospital": "Krankenhaus",
    "game": "Spiel",
    "deal": "Abkommen",
    "people": "Menschen",
    "team": "Team",
    "company": "Unternehmen",
    "court": "Gericht",
    "vote": "Abstimmung",
    "officials": "Beamte",
    "statement": "Erklärung",
    "campaign": "Wahlkampf",
    "shark": "Hai",
    "earthquake": "Erdbeben",
}


def bleu(output: list[str], reference: list[str]) -> str:
    return f"{sacrebleu.corpus_bleu(output, [reference]).score:.2f}"


def protected(model: shiftright.Model, lines: list[str], **options) -> list[str]:
    return model.translate(lines, "en", "de", **options)


def unprotected(model: shiftright.Model, lines: list[str]) -> list[str]:
    """The same sentences straight through the model, with no protection and no checks."""
    sentences = [[s for s in split_sentences(line, "en") if s.strip()] for line in lines]
    request = model.translator("en", "de").request
    results = iter(request.generate([(s, "") for line in sentences for s in line]))
    return [" ".join(next(results).text for _ in line) for line in sentences]


def quality(model: shiftright.Model, corpus: Corpus, data: Path) -> None:
    names = (data / "documents.tsv").read_text(encoding="utf-8").splitlines()

    def articles(lines: list[str]) -> list[str]:
        rows = groupby(zip(names, lines, strict=True), key=lambda row: row[0])
        return [" ".join(line for _, line in group) for _, group in rows]

    by_line, german = protected(model, corpus.english), articles(corpus.german)
    print("Lines, unprotected:", bleu(unprotected(model, corpus.english), corpus.german))
    print("Lines, protected:", bleu(by_line, corpus.german))
    print("Articles, given line by line:", bleu(articles(by_line), german))
    print("Articles, given as paragraphs:", bleu(protected(model, corpus.articles), german))


def glossary(model: shiftright.Model, corpus: Corpus, data: Path) -> None:
    pairs = [
        (english, german, Counter(GLOSSARY[word] for word in words))
        for english, german in zip(corpus.english, corpus.german, strict=True)
        if (words := [w for w in re.findall(r"\w+", english.lower()) if w in GLOSSARY])
    ]
    english, german, wanted = map(list, zip(*pairs, strict=True))
    for name, terms in ("Without", None), ("With", GLOSSARY):
        output = protected(model, english, glossary=terms)
        kept = sum(
            all(count_term(term, line) >= count for term, count in counts.items())
            for line, counts in zip(output, wanted, strict=True)
        )
        print(f"{name} the glossary: BLEU {bleu(output, german)}, {kept} of {len(output)} lines")


def inventions(model: shiftright.Model, corpus: Corpus, data: Path) -> None:
    """Prints everyday sentences with the model's own output and ours, for a reader to judge."""
    lines = Path(__file__).with_name("everyday.txt").read_text(encoding="utf-8").splitlines()
    records = []
    translator = model.translator("en", "de").recording_to(records.append)
    translations = list(translator.reporting_to(lambda _: None).translate((x, x) for x in lines))
    warned = {record.place.name for record in records if record.warnings}
    for line, own, ours in zip(lines, unprotected(model, lines), translations, strict=True):
        print(
            line, own, "=" if ours == own else ours, "warning" if line in warned else "", sep="\t"
        )


def speed(model: shiftright.Model, corpus: Corpus, data: Path) -> None:
    """Two processes take turns of 0.2 s, because a machine's speed drifts within seconds."""
    protected(model, corpus.english[:20])
    for _ in range(5):
        plain, safe = seconds_in_turns(
            [partial(translate, model, corpus.english) for translate in (unprotected, protected)]
        )
        print(f"Unprotected: {plain:.1f} s. Protected: {safe:.1f} s, {safe / plain:.3f} times.")


def seconds_in_turns(works: list[Callable[[], object]]) -> list[float]:
    def when_continued(work: Callable[[], object]) -> None:
        os.kill(os.getpid(), signal.SIGSTOP)
        work()

    fork = multiprocessing.get_context("fork")
    seconds = {fork.Process(target=when_continued, args=[work]): 0.0 for work in works}
    for process in seconds:
        process.start()
        os.waitpid(process.pid, os.WUNTRACED)
    while unfinished := [process for process in seconds if process.is_alive()]:
        for process in unfinished:
            began = time.perf_counter()
            os.kill(process.pid, signal.SIGCONT)
            process.join(0.2)
            if process.is_alive():
                os.kill(process.pid, signal.SIGSTOP)
            seconds[process] += time.perf_counter() - began
    assert all(process.exitcode == 0 for process in seconds)
    return list(seconds.values())


def scaling(model: None, corpus: Corpus, data: Path) -> None:
    """The command on files of distinct short lines, so that no repeat saves work."""
    words = sorted({w for line in corpus.english for w in re.findall(r"\b[a-z]{4,9}\b", line)})
    command = [sys.executable, "-m", "shiftright", "translate", "-m", T5, "--precision", "int8"]
    command += ["--from", "en", "--to", "de", "--num-beams", "1", "-i", "in.txt", "-o", "out.txt"]
    for count in 1, 1_000, 10_000:
        with tempfile.TemporaryDirectory() as folder:
            lines = (f"The {words[n % 997]} is {n // 997}.\n" for n in range(count))
            Path(folder, "in.txt").write_text("".join(lines))
            began = time.perf_counter()
            _, status, usage = os.wait4(subprocess.Popen(command, cwd=folder).pid, 0)
            assert status == 0
            spent = time.perf_counter() - began
        print(f"{count:,} lines: {spent:.1f} s, {usage.ru_maxrss / 1024:.0f} MiB")


def main() -> None:
    measures = {
        measure.__name__: measure for measure in (quality, glossary, inventions, speed, scaling)
    }
    parser = argument_parser(__doc__)
    parser.add_argument("measure", choices=measures)
    parser.add_argument("--model", default=T5, help="one that translates English to German")
    parser.add_argument("--precision", default="int8")
    arguments = parser.parse_args()
    # A child process's peak memory starts at its parent's.
    is_needed = arguments.measure != "scaling"
    model = shiftright.load(arguments.model, precision=arguments.precision) if is_needed else None
    measures[arguments.measure](model, Corpus.read(arguments.data), arguments.data)


if __name__ == "__main__":
    main()
