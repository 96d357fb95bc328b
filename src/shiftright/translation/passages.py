"""A passage is text with marks in it: things that the model must not touch."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum
from itertools import groupby

from shiftright.translation.cancellation import stop_if_cancelled


class Role(Enum):
    """What a mark is to its sentence. The values are stored on disk, and must not change."""

    WORD = "WORD"  # has a part in the grammar: a variable, a URL, code
    TERM = "TERM"  # a glossary term
    CHOICE = "CHOICE"  # an ICU select or plural, with its branches
    ORNAMENT = "ORNAMENT"  # a word inside a sentence, and no part of it at its edges: an emoji
    CHARACTER = "CHARACTER"  # one character in another spelling: &#39;
    HIDDEN = "HIDDEN"  # no part of the sentence: a comment, a footnote's number
    OPEN = "OPEN"
    CLOSE = "CLOSE"
    BREAK = "BREAK"  # no sentence runs across it
    SOFT_BREAK = "SEAM"  # a break that reads as a space, as between two subtitles


@dataclass(frozen=True, slots=True)
class Mark:
    raw: str  # what comes out
    role: Role = Role.WORD
    name: str = ""  # a tag's name, the character that is meant, or a term as the source spells it
    is_markup: bool = True  # False if it was found in the text, which a format may have to escape
    keeps_order: bool = False  # as %s and %d must, because they are filled by position
    example: int | None = None  # if it stands for a number, one that the model may read instead
    parts: tuple["str | Mark", ...] = ()  # if it was fused from text and other marks


PassagePart = str | Mark
Passage = Sequence[PassagePart]
Range = tuple[int, int]

TAGS = (Role.OPEN, Role.CLOSE, Role.HIDDEN)  # they take no room in the text
SHOWN = (Role.WORD, Role.TERM, Role.CHOICE, Role.ORNAMENT)  # they stand in it like words
# Names of marks that later stages look for.
LINE_BREAK = "br"  # a BREAK that a sentence may run across after all
EMOJI = "emoji"
OPEN_ENDED = "open-ended"  # it would take in what is written onto its end, as a URL does

ANY_NUMBER = 17  # an example that takes the commonest plural in most languages
OBJECT = "\ufffc"  # Unicode's character for a thing in a text


def has_role(part: PassagePart, *roles: Role) -> bool:
    return isinstance(part, Mark) and part.role in roles


def as_written(passage: Iterable[PassagePart]) -> list[PassagePart]:
    """Replace glossary terms with the source's own words."""
    return [p.name if isinstance(p, Mark) and p.role is Role.TERM else p for p in passage]


def has_words(passage: Passage) -> bool:
    return any(isinstance(part, str) and any(map(str.isalpha, part)) for part in passage)


def joined(passage: Passage, escape: Callable[[str], str] = str) -> str:
    """Join a passage into a string, with `escape` applied to all but markup."""
    return "".join(
        escape(part) if isinstance(part, str) else part.raw if part.is_markup else escape(part.raw)
        for part in passage
    )


def tidied(parts: Iterable[PassagePart]) -> list[PassagePart]:
    """Join neighbouring strings, and drop empty ones."""
    tidy: list[PassagePart] = []
    for is_text, run in groupby(filter(None, parts), key=lambda part: isinstance(part, str)):
        items = list(run)
        tidy += ["".join(map(str, items))] if is_text else items
    return tidy


def outline(passage: Passage, tag: str = " ", shown: str = OBJECT, ornament: str = " ") -> str:
    """Return the text with one character per mark. Offsets into a passage refer to this."""
    if len(passage) == 1 and isinstance(passage[0], str):  # as most are
        return passage[0]
    signs = dict.fromkeys(TAGS, tag) | dict.fromkeys(SHOWN, shown)
    signs |= {Role.ORNAMENT: ornament, Role.BREAK: "\n", Role.SOFT_BREAK: " "}
    return "".join(p if isinstance(p, str) else signs.get(p.role, p.name) for p in passage)


def marks_by_offset(passage: Passage) -> dict[int, Mark]:
    marks, offset = {}, 0
    for part in passage:
        if isinstance(part, Mark):
            marks[offset] = part
        offset += len(part) if isinstance(part, str) else 1
    return marks


def cut(passage: Passage, offsets: Iterable[int]) -> list[list[PassagePart]]:
    """Cut a passage at rising offsets, into one piece more than there are offsets."""
    stop_if_cancelled()  # segmenting and retrying both cut again and again
    pieces: list[list[PassagePart]] = [[]]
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
    if offset is not None:
        pieces += [[], *([] for _ in remaining)]
    return [tidied(piece) for piece in pieces]


def marked(
    passage: Passage, find: Callable[[str], Iterable[tuple[int, int, Mark]]]
) -> list[PassagePart]:
    """Replace the spans that `find` gives for each string with their marks."""
    parts: list[PassagePart] = []
    for part in passage:
        if isinstance(part, str):
            position = 0
            for start, end, mark in find(part):
                stop_if_cancelled()
                parts += [part[position:start], mark]
                position = end
            part = part[position:]
        parts.append(part)
    return [part for part in parts if part]


def fused(
    passage: Passage, ranges: Iterable[Range], role: Role = Role.WORD, name: str = ""
) -> Passage:
    """Make one mark of each range. The ranges rise and do not overlap."""
    offsets = [offset for span in ranges for offset in span]
    if not offsets:
        return passage
    parts: list[PassagePart] = []
    for index, piece in enumerate(cut(passage, offsets)):
        parts += [_fuse(piece, role, name)] if index % 2 else piece
    return parts


def _fuse(parts: Passage, role: Role, name: str) -> Mark:
    keeps_order = any(isinstance(part, Mark) and part.keeps_order for part in parts)
    return Mark(joined(parts), role, name, keeps_order=keeps_order, parts=tuple(parts))


def unfused(passage: Passage) -> Iterator[PassagePart]:
    for part in passage:
        if isinstance(part, Mark) and part.parts:
            yield from unfused(part.parts)
        else:
            yield part
