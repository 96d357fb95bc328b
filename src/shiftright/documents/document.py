"""A document is its own source text, and the places in it that take a translation.

Nothing is written out again from a parser's tree, so the rest stays as it is, byte for byte.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from shiftright.translation.marks import Passage, joined

_LINE = re.compile(r"([^\r\n]*)(\r\n|\r|\n|\Z)")


@dataclass(frozen=True)
class Slot:
    start: int
    end: int
    line: int
    passages: Sequence[Passage]
    write: Callable[..., str]  # from the translated passages to the text for start:end


@dataclass(frozen=True)
class Document:
    text: str
    slots: Sequence[Slot]  # in order


class Malformed(Exception):
    def __init__(self, line: int, problem: str) -> None:
        self.line = line
        self.problem = problem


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
        if match[0]:
            yield Line(number, match.start(), match[1], match[2])


def prose_slot(
    text: str, start: int, end: int, line: int, passage: Passage, write: Callable[[Passage], str]
) -> Slot:
    """A slot that keeps its spelling, wrapping and entities if the translation changes nothing."""

    def written(translation: Passage) -> str:
        return text[start:end] if joined(translation) == joined(passage) else write(translation)

    return Slot(start, end, line, [passage], written)


def fixed_slot(start: int, end: int, replacement: str) -> Slot:
    return Slot(start, end, 0, [], lambda: replacement)
