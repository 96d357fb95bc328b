"""Soft breaks: line or cue ends within a sentence. Finds them, and puts them into translations."""

import unicodedata
from collections.abc import Iterator
from itertools import accumulate, pairwise

import regex

from shiftright.tokenization.scripts import UNSPACED
from shiftright.translation.passages import (
    LINE_BREAK,
    Passage,
    PassagePart,
    Range,
    Role,
    cut,
    fused,
    marks_by_offset,
    outline,
    tidied,
)

# A space, or in scripts without spaces, the place before any character that may start a line.
GAP = regex.compile(
    rf"(?<=\S) +(?=[^\s.,:;!?»])|(?<=[{UNSPACED}，。、！？；：])"
    r"(?<!\p{Logical_Order_Exception})"  # Thai writes some vowels before their consonant
    rf"(?=[{UNSPACED}])(?![\p{{M}}\p{{Lm}}\p{{Line_Break=CJ}}])"
)
_PAUSE_BONUS = 0.2  # a cut may be this share of a piece further off, to fall after punctuation
_OPEN_END = regex.compile(rf"[\w,{UNSPACED}][ \t]*$")
_SMALL_START = regex.compile(r"[ \t]*\p{Ll}")


def runs_on(line: str, following: str) -> bool:
    """Return whether a sentence plainly goes on from one line to the next."""
    return bool(_OPEN_END.search(line[-40:]) and _SMALL_START.match(following))


def mark_soft_breaks(passage: Passage) -> Passage:
    """Turn each line break in the middle of a sentence, as `<br>` often is, into a soft one."""
    breaks = [at for at, mark in marks_by_offset(passage).items() if mark.name == LINE_BREAK]
    if not breaks:
        return passage
    text, spaces, soft_breaks = outline(passage), outline(passage, tag="_", ornament="_"), []
    for at in breaks:
        if runs_on(text[max(at - 40, 0) : at], text[at + 1 : at + 40]):
            start = at - 1 if spaces[at - 1] == " " else at
            soft_breaks.append((start, at + 2 if spaces[at + 1] == " " else at + 1))
    return fused(passage, soft_breaks, Role.SOFT_BREAK)


def insert_soft_breaks(translation: Passage, source: Passage) -> Passage:
    """Put the source's soft breaks into the translation, each about as far along."""
    soft_breaks = {
        at: mark for at, mark in marks_by_offset(source).items() if mark.role is Role.SOFT_BREAK
    }
    if not soft_breaks:
        return translation
    depths = _depths(source)
    scale = len(outline(translation)) / len(outline(source))
    gaps = list(_chosen_gaps(translation, [(at * scale, depths[at]) for at in soft_breaks]))
    pieces = cut(translation, [offset for gap in gaps for offset in gap])
    parts: list[PassagePart] = list(pieces[0])
    for soft_break, piece in zip(soft_breaks.values(), pieces[2::2], strict=True):
        parts += [soft_break, *piece]
    return tidied(parts)


def _chosen_gaps(translation: Passage, places: list[tuple[float, int]]) -> Iterator[Range]:
    """Pick a gap for each (offset, tag depth). With too few words, the last are at the end."""
    text, depths = outline(translation, tag="_", ornament="_"), _depths(translation)
    gaps = [gap.span() for gap in GAP.finditer(text)]
    longest = max(b - a for a, b in pairwise([0, *(at for at, _ in places), len(text)]))
    for index, (place, depth) in enumerate(places):
        still_needed = len(places) - index - 1
        costs = [
            abs(start - place)
            - (_PAUSE_BONUS * longest if _is_pause(text[start - 1]) else 0)
            + (longest if depths[start] > depth else 0)  # it would cut a pair of tags
            for start, _ in gaps[: max(len(gaps) - still_needed, 1)]
        ]
        best = costs.index(min(costs)) if costs else 0
        yield gaps[best] if gaps else (len(text), len(text))
        gaps = gaps[best + 1 :]


def _depths(passage: Passage) -> list[int]:
    """Count the pairs of tags around each offset."""
    steps = [0] * len(outline(passage))
    for offset, mark in marks_by_offset(passage).items():
        steps[offset] = {Role.OPEN: 1, Role.CLOSE: -1}.get(mark.role, 0)
    return list(accumulate(steps, initial=0))


def _is_pause(character: str) -> bool:
    return unicodedata.category(character) == "Po"
