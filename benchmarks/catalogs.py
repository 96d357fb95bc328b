"""Measure how the time to translate a catalog, and to update it, grows with its size."""

import argparse
import json
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from xml.sax.saxutils import escape

from corpus import T5

import shiftright
from shiftright.documents import formats, translate_text
from shiftright.documents.formats import catalogs
from shiftright.documents.formats.document import Document, FormatContext
from shiftright.inputs.languages import Pair

Messages = dict[str, str]


def as_yaml(messages: Messages) -> str:
    return "en:\n" + "".join(f"  {key}: {json.dumps(text)}\n" for key, text in messages.items())


def as_xliff(messages: Messages) -> str:
    units = (
        f'<trans-unit id="{key}"><source>{escape(text)}</source></trans-unit>\n'
        for key, text in messages.items()
    )
    return f'<xliff version="1.2"><file><body>\n{"".join(units)}</body></file></xliff>\n'


def as_android(messages: Messages) -> str:
    strings = (f'<string name="{k}">"{escape(text)}"</string>\n' for k, text in messages.items())
    return f"<resources>\n{''.join(strings)}</resources>\n"


def as_po(messages: Messages) -> str:
    return "".join(f'msgid {json.dumps(text)}\nmsgstr ""\n\n' for text in messages.values())


WRITERS: dict[str, Callable[[Messages], str]] = {
    "json": lambda messages: json.dumps(messages, indent=2),
    "arb": lambda messages: json.dumps(messages, indent=2),
    "yaml": as_yaml,
    "xliff": as_xliff,
    "android": as_android,
    "po": as_po,
}


def filled(source: str, existing: str, format: str, context: FormatContext) -> Document:
    present = catalogs.CatalogFile(existing, format, "", replace(context, is_translation=True))
    return catalogs.CatalogFile(source, format, "", context).filled(present)


def sample(count: int) -> Messages:
    """Each has a number of its own, so that no translation is reused."""
    lines = (Path(__file__).parent / "everyday.txt").read_text(encoding="utf-8").splitlines()
    sentences = islice(cycle(line for line in lines if line and line.isascii()), count)
    return {f"key{n}": f"Note {n}: {sentence}" for n, sentence in enumerate(sentences)}


def in_capitals(document: Document) -> str:
    """The document's own work, with no model."""
    passages = (passage for slot in document.slots for passage in slot.passages)
    changed = ([p.upper() if isinstance(p, str) else p for p in one] for one in passages)
    return "".join(piece for piece, _ in document.pieces(changed))


def seconds(work: Callable[[], object], repeats: int) -> float:
    def once() -> float:
        start = time.perf_counter()
        work()
        return time.perf_counter() - start

    return min(once() for _ in range(repeats))


def without_model(format: str, count: int) -> list[float]:
    """To read and write a catalog, and to update a translation that lacks every second key."""
    context, messages = FormatContext(Pair("en", "de")), sample(count)
    source, half = WRITERS[format](messages), WRITERS[format](dict([*messages.items()][::2]))
    existing = in_capitals(formats.parse(half, format, "half", context))
    return [
        seconds(lambda: in_capitals(formats.parse(source, format, "source", context)), 2),
        seconds(lambda: in_capitals(filled(source, existing, format, context)), 2),
    ]


def with_model(model: shiftright.Model, format: str, count: int) -> list[float]:
    translator = model.translator("en", "de").reporting_to(lambda _: None)
    source = WRITERS[format](sample(count))
    return [seconds(lambda: translate_text(translator, source, format), 1)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--formats", nargs="+", choices=list(WRITERS), default=list(WRITERS))
    parser.add_argument("--messages", type=int, default=200, help="in the smaller catalog")
    parser.add_argument("--no-model", action="store_true", help="time only reading and writing")
    arguments = parser.parse_args()
    if arguments.no_model:
        measure, jobs = without_model, ["translate", "update"]
    else:
        measure, jobs = partial(with_model, shiftright.load(T5, precision="int8")), ["translate"]
    print(f"format   job       {arguments.messages:8,} {10 * arguments.messages:8,}  ratio")
    for format in arguments.formats:
        measure(format, 20)  # the first call loads data
        small, large = (measure(format, scale * arguments.messages) for scale in (1, 10))
        for job, one, ten in zip(jobs, small, large, strict=True):
            print(f"{format:8} {job:9} {one:7.2f}s {ten:7.2f}s {ten / one:6.1f}", flush=True)


if __name__ == "__main__":
    main()
