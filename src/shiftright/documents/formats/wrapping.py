"""Breaks a translation into lines, for formats whose lines are shown as they are."""

from bisect import bisect_left
from collections.abc import Sequence
from itertools import accumulate

from shiftright.tokenization.scripts import width
from shiftright.tokenization.sentences import STOPS
from shiftright.translation.markup.soft_breaks import GAP
from shiftright.translation.passages import Mark, Passage, PassagePart, Range, cut, outline

_DASHES = "-–—"  # at the start of a line, one would be a new speaker or an option


def wrapped(
    passage: Passage, most: int, lines: int = 1, indent: int = 0
) -> list[list[PassagePart]]:
    """Wrap into even lines no wider than `most`, and at least `lines` if there are the words.

    The first line has `indent` columns less. Markup takes no room.
    """
    text = outline(passage, tag="_", ornament="_")
    gaps = [gap.span() for gap in GAP.finditer(text) if text[gap.end()] not in _DASHES]
    pieces = cut(passage, [offset for gap in gaps for offset in gap])
    sizes = [visible_width(piece) for piece in pieces]  # of words and gaps in turn
    sizes[0] += indent
    count = max(lines, len(_breaks(sizes, most)) + 1)
    used = list(accumulate(sizes))
    for index, (start, end) in enumerate(gaps if count == 2 else ()):
        fits = max(used[2 * index], used[-1] - used[2 * index + 1]) <= most
        ends_sentence = text[max(start - 4, 0) : start].rstrip("_").endswith(STOPS)
        if fits and ends_sentence and not text[end].islower():
            return cut(passage, [start, end])[::2]  # a line for each sentence
    narrowest = bisect_left(range(most), True, key=lambda one: len(_breaks(sizes, one)) < count)
    breaks = _breaks(sizes, narrowest)
    chosen: list[Range] = [gaps[index] for index in breaks]
    return cut(passage, [offset for gap in chosen for offset in gap])[::2]


def visible_width(passage: Passage) -> int:
    shown = (p for p in passage if not (isinstance(p, Mark) and p.is_markup))
    return sum(width(part if isinstance(part, str) else part.raw) for part in shown)


def _breaks(sizes: Sequence[int], most: int) -> list[int]:
    """Return the gaps at which to break, if each line is filled."""
    breaks, used = [], sizes[0]
    for index, (gap, word) in enumerate(zip(sizes[1::2], sizes[2::2], strict=True)):
        used += gap + word
        if used > most:
            breaks.append(index)
            used = word
    return breaks
