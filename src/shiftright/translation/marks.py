"""A passage is text with marks in it: things that the model must not touch."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from itertools import groupby

# A character class of the scripts that put no space between words.
UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\U00020000-\U0003ffff"
LETTER = rf"[^\W{UNSPACED}]"  # continues a word: a letter of any other script, a digit or _


class Role(Enum):
    WORD = auto()  # has a part in the grammar: a placeholder, a URL, code
    TERM = auto()  # a glossary term
    ORNAMENT = auto()  # a word inside a sentence, and no part of it at its edges: an emoji
    HIDDEN = auto()  # readers do not see it: a comment
    OPEN = auto()
    CLOSE = auto()
    BREAK = auto()  # no sentence runs across it


@dataclass(frozen=True, slots=True)
class Mark:
    raw: str  # what comes out
    role: Role = Role.WORD
    name: str = ""  # a tag's name, or a term as the source spells it
    is_markup: bool = True  # False if it was found in the text, which a format may have to escape
    keeps_order: bool = False  # as %s and %d must, because they are filled by position


Passage = Sequence[str | Mark]

# A capital, so that a sentence can start with it, but not one that would pass for an initial.
_OUTLINES = {Role.WORD: "Þ", Role.TERM: "Þ", Role.BREAK: "\n"}


def joined(passage: Passage, escape: Callable[[str], str] = str) -> str:
    """The passage as a string, with `escape` applied to all but markup."""
    return "".join(
        escape(part) if isinstance(part, str) else part.raw if part.is_markup else escape(part.raw)
        for part in passage
    )


def tidied(parts: Iterable[str | Mark]) -> list[str | Mark]:
    """With neighbouring strings joined, and empty ones left out."""
    tidy: list[str | Mark] = []
    for is_text, run in groupby(filter(None, parts), key=lambda part: isinstance(part, str)):
        items = list(run)
        tidy += ["".join(map(str, items))] if is_text else items
    return tidy


def outline(passage: Passage) -> str:
    """The text with one character per mark, in which to look for places to `cut`."""
    return "".join(p if isinstance(p, str) else _OUTLINES.get(p.role, " ") for p in passage)


def cut(passage: Passage, offsets: Iterable[int]) -> list[list[str | Mark]]:
    """The pieces between rising offsets into the outline."""
    pieces: list[list[str | Mark]] = [[]]
    remaining = iter(offsets)
    offset, position = next(remaining, None), 0
    for part in passage:
        size, used = len(part) if isinstance(part, str) else 1, 0
        while offset is not None and offset < position + size:
            if isinstance(part, str):
                pieces[-1].append(part[used : offset - position])
                used = offset - position
            pieces.append([])
            offset = next(remaining, None)
        pieces[-1].append(part[used:] if isinstance(part, str) else part)
        position += size
    return [tidied(piece) for piece in pieces]


def marked(passage: Passage, find: Callable[[str], Iterable[tuple[int, int, Mark]]]) -> Passage:
    """With the spans that `find` gives for each string replaced by their marks."""
    parts: list[str | Mark] = []
    for part in passage:
        if isinstance(part, str):
            position = 0
            for start, end, mark in find(part):
                parts += [part[position:start], mark]
                position = end
            part = part[position:]
        parts.append(part)
    return [part for part in parts if part]


def has_words(passage: Passage) -> bool:
    return any(isinstance(part, str) and any(map(str.isalpha, part)) for part in passage)
