"""A document is its own source text, and the places in it that take a translation.

Nothing is written out again from a parser's tree, so the rest stays as it is, byte for byte.
"""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import NamedTuple

from shiftright.documents.formats.sites import Site
from shiftright.inputs.languages import Pair
from shiftright.translation.cancellation import stop_if_cancelled
from shiftright.translation.passages import Mark, Passage, joined

FileName = str | os.PathLike[str]

_LINE = re.compile(r"([^\r\n]*)(\r\n|\r|\n|\Z)")


@dataclass(frozen=True)
class FormatContext:
    """What a format may need to know besides the text."""

    languages: Pair = field(default_factory=Pair)
    site: Site = field(default_factory=Site)
    # Whether the translation memory has a text, which the format then should not cut up.
    remembers: Callable[[str], bool] = field(default=lambda text: False, compare=False)
    is_translation: bool = False  # the file is read to find what people have edited


class Malformed(Exception):
    def __init__(self, line: int, problem: str) -> None:
        self.line = line
        self.problem = problem


class Unwritable(Exception):
    """A slot cannot hold its translation without a change to the document's structure."""


@dataclass(frozen=True, slots=True)
class Slot:
    start: int
    end: int
    line: int
    passages: Sequence[Passage]
    write: Callable[..., str]  # from the translated passages to the text for start:end
    key: str = ""  # of a catalog's message
    note: str = ""  # what the catalog tells translators about that message

    def __post_init__(self) -> None:
        stop_if_cancelled()

    @property
    def inner(self) -> Sequence[tuple[Mark, Sequence["Slot"]]]:
        """The marks that hold text of their own, as an image does, with their slots."""
        return self.write.inner if isinstance(self.write, _Prose) else ()

    def moved(self, offset: int, lines: int = 0) -> "Slot":
        start, end = self.start + offset, self.end + offset
        return Slot(start, end, self.line + lines, self.passages, self.write)


@dataclass(frozen=True, slots=True)
class Document:
    text: str
    slots: Sequence[Slot]  # in order

    def pieces(
        self, translations: Iterator[Passage], on_unwritable: Callable[[Slot], None] | None = None
    ) -> Iterator[tuple[str, int]]:
        """Yield the translation in pieces, each with the line that it reaches; 0 for the last."""
        position, line = 0, 1
        for slot in self.slots:
            stop_if_cancelled()
            try:
                written = slot.write(*islice(translations, len(slot.passages)))
            except Unwritable:
                if on_unwritable is None:
                    raise
                on_unwritable(slot)
                written = self.text[slot.start : slot.end]
            line = max(line, slot.line)
            yield self.text[position : slot.start] + written, line
            position = slot.end
        yield self.text[position:], 0

    def render(
        self, translations: Iterable[Passage], on_unwritable: Callable[[Slot], None] | None = None
    ) -> str:
        return "".join(piece for piece, _ in self.pieces(iter(translations), on_unwritable))


class Line(NamedTuple):
    number: int
    start: int
    text: str
    line_end: str

    @property
    def end(self) -> int:
        return self.start + len(self.text)


def lines_of(text: str) -> Iterator[Line]:
    for number, match in enumerate(_LINE.finditer(text), 1):
        stop_if_cancelled()
        if match[0]:
            yield Line(number, match.start(), match[1], match[2])


def line_end_of(text: str) -> str:
    return next((line.line_end for line in lines_of(text)), "") or "\n"


def prose_slot(
    text: str,
    start: int,
    end: int,
    line: int,
    passage: Passage,
    write: Callable[[Passage], str],
    inner: Mapping[Mark, Sequence[Slot]] | None = None,
) -> Slot:
    """Make a slot that keeps its spelling, wrapping and entities if its text does not change.

    `inner` has the slots within its marks, such as an image's description.
    """
    passages, held = [passage], tuple((m, slots) for m, slots in (inner or {}).items() if slots)
    passages += (one for _, slots in held for slot in slots for one in slot.passages)
    return Slot(start, end, line, passages, _Prose(text, start, end, passage, write, held))


@dataclass(slots=True)
class _Prose:
    """Writes a prose slot. A closure takes far more memory, and a book may have a million."""

    text: str
    start: int
    end: int
    passage: Passage
    write: Callable[[Passage], str]
    inner: Sequence[tuple[Mark, Sequence[Slot]]]

    def __call__(self, translation: Passage, *others: Passage) -> str:
        remaining = iter(others)
        raws = {mark: Document(mark.raw, slots).render(remaining) for mark, slots in self.inner}
        if joined(translation) == joined(self.passage):
            return _with_raws(self.text[self.start : self.end], self.passage, raws)
        return self.write([_with_raw(part, raws) for part in translation])


def fixed_slot(start: int, end: int, replacement: str) -> Slot:
    return Slot(start, end, 0, [], lambda: replacement)


def _with_raw(part: str | Mark, raws: Mapping[Mark, str]) -> str | Mark:
    return replace(part, raw=raws[part]) if isinstance(part, Mark) and part in raws else part


def _with_raws(source: str, passage: Passage, raws: Mapping[Mark, str]) -> str:
    """Replace these marks in the source, where their lines may have a quotation's prefix."""
    pieces, position = [], 0
    for mark in (p for p in passage if isinstance(p, Mark) and raws.get(p, p.raw) != p.raw):
        lines = (re.escape(line.strip()) for line in mark.raw.split("\n"))
        if found := re.compile(r"[\s>]*".join(lines)).search(source, position):
            raw = raws[mark] if found[0] == mark.raw else re.sub(r"\s*\n\s*", " ", raws[mark])
            pieces += [source[position : found.start()], raw]
            position = found.end()
    return "".join([*pieces, source[position:]])
