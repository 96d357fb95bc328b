"""Breaks a translation into lines, for formats whose lines are shown as they are."""

from collections.abc import Sequence

from shiftright.text.scripts import width
from shiftright.translation.markup.seams import GAP
from shiftright.translation.passages import Mark, Part, Passage, Range, cut, outline

_STOPS = (".", "!", "?", "。", "！", "？")
_DASHES = "-–—"  # at the start of a line, one would be a new speaker or an option


def wrapped(passage: Passage, most: int, lines: int = 1, indent: int = 0) -> list[list[Part]]:
    """At least so many lines if it has the words, none wider than `most`, all about as wide.

    The first line has `indent` columns less. Markup takes no room.
    """
    text = outline(passage, tag="_", ornament="_")
    gaps = [gap.span() for gap in GAP.finditer(text) if text[gap.end()] not in _DASHES]
    pieces = cut(passage, [offset for gap in gaps for offset in gap])
    sizes = [visible_width(piece) for piece in pieces]  # of words and gaps in turn
    sizes[0] += indent
    count = max(lines, len(_breaks(sizes, most)) + 1)
    if count == 2:
        for index, (start, end) in enumerate(gaps):
            halves = sum(sizes[: 2 * index + 1]), sum(sizes[2 * index + 2 :])
            if (
                text[:start].rstrip("_").endswith(_STOPS)
                and not text[end].islower()
                and max(halves) <= most
            ):
                return cut(passage, [start, end])[::2]  # a line for each sentence
    even = min(sum(sizes[::2]) // count, most)
    breaks = next(b for w in range(even, most + 1) if len(b := _breaks(sizes, w)) < count)
    chosen: list[Range] = [gaps[index] for index in breaks]
    return cut(passage, [offset for gap in chosen for offset in gap])[::2]


def visible_width(passage: Passage) -> int:
    shown = (p for p in passage if not (isinstance(p, Mark) and p.is_markup))
    return sum(width(part if isinstance(part, str) else part.raw) for part in shown)


def _breaks(sizes: Sequence[int], most: int) -> list[int]:
    """The gaps at which to break, if each line is filled."""
    breaks, used = [], sizes[0]
    for index, (gap, word) in enumerate(zip(sizes[1::2], sizes[2::2], strict=True)):
        used += gap + word
        if used > most:
            breaks.append(index)
            used = word
    return breaks
