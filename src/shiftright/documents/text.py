"""Plain text: one line out for each line in, in bounded memory."""

from collections.abc import Iterator
from itertools import chain, takewhile, tee

from shiftright.documents.document import Document, Slot, lines_of
from shiftright.files.reading import Source
from shiftright.inputs import MAX_TRANSLATED_CHARACTERS, check_text
from shiftright.translation.marks import joined
from shiftright.translation.translator import Translator


def parse(text: str) -> Document:
    lines = lines_of(text)
    return Document(text, [Slot(n.start, n.end, n.number, [[n.text]], joined) for n in lines])


def translated_lines(
    translator: Translator, source: Source, label: str = "Line"
) -> Iterator[tuple[str, str]]:
    """Each line with its translation. At a pause in the input, all lines so far come out."""
    # Options that suit one sentence must see all lines together, to refuse a second.
    items, number = source.lines() if translator.steering else source.lines_and_pauses(), 1
    for first in filter(None, items):
        lines, copies = tee(filter(None, takewhile(bool, chain([first], items))))
        labelled = (
            (check_text(line, f"{label} {n}", MAX_TRANSLATED_CHARACTERS), f"{label} {n}")
            for n, line in enumerate(lines, number)
        )
        for translation, line in zip(translator.translate(labelled), copies, strict=True):
            yield line, translation
            number += 1
