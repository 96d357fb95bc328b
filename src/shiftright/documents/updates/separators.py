"""Finds the markup and spaces that part a draft's sentences again, in a text that was edited.

Each separator is looked for as early as it can be, and as late. It is found if both agree.
Phrases that occur once in the draft and once in the text narrow down where it can be.
"""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import accumulate, pairwise
from typing import NamedTuple

import regex

from shiftright.documents.updates.drafts import WRAP, Unit
from shiftright.tokenization.scripts import UNSPACED
from shiftright.tokenization.sentences import split_sentences
from shiftright.translation.passages import Range

_WORD = regex.compile(rf"[{UNSPACED}]|[\w--[{UNSPACED}]]+", regex.V1)
_STOP = r"[\p{Sentence_Terminal}…](?:[\p{Pe}\p{Pf}\p{Pi}\"'*_`]|</\w{1,20}>){0,6}"
_AFTER_STOP = regex.compile(rf"(?<={_STOP})")
_SPACE_AFTER_STOP = regex.compile(rf"(?<={_STOP}) +")
_PHRASE_LENGTHS = (2, 3)  # in words; a short phrase may turn up in another sentence by chance


class Stretch(NamedTuple):
    """Some of the draft's units, and the part of the text that they have become."""

    first: int
    last: int  # not included, like `end`
    start: int
    end: int


Search = Callable[[int, int, bool], Range | None]  # between two offsets, forwards or backwards
Wanted = list[tuple[Range, Search]]  # separators, by their units


def words_of(text: str) -> list[str]:
    return _WORD.findall(text.lower())


def ends_sentence(text: str, offset: int) -> bool:
    return bool(_AFTER_STOP.match(text, offset))


def find_separators(
    units: Sequence[Unit], text: str, stretch: Stretch, language: str
) -> list[Stretch]:
    """Those of the coarsest kind of which any is found, in order."""
    if stretch.last - stretch.first < 2:
        return []
    phrases: dict[int, list[Stretch]] = {}
    for wanted in filter(None, _kinds(units, text, stretch, language)):
        for length in _PHRASE_LENGTHS:
            if length not in phrases:
                phrases[length] = _shared_phrases(units, text, stretch, length)
            if found := _agreed(wanted, phrases[length], stretch):
                return found
    return []


def _kinds(units: Sequence[Unit], text: str, stretch: Stretch, language: str) -> Iterator[Wanted]:
    def literally(first: int, last: int) -> tuple[Range, Search]:
        return (first, last), partial(_find, text, "".join(u.text for u in units[first:last]))

    indexes = range(stretch.first, stretch.last)
    gaps = [(a + 1, b) for a, b in pairwise(i for i in indexes if units[i].is_prose)]
    markup = [(a, b) for a, b in gaps if not all(unit.is_space for unit in units[a:b])]
    yield [literally(*gap) for gap in markup]
    # If markup was edited, such as a block of code, its other lines may still be there.
    lines = [i for i in indexes if not units[i].is_prose and len(words_of(units[i].text)) > 1]
    yield [literally(i, i + 1) for i in lines]
    if gaps and not markup:
        for spaces in _spaces_between_sentences(text, stretch, language):
            yield [(gap, partial(_pick, spaces)) for gap in gaps]


def _spaces_between_sentences(text: str, stretch: Stretch, language: str) -> Iterator[list[Range]]:
    """As the language's rules have them, and then after every stop."""
    flat = WRAP.sub(lambda wrap: " " * len(wrap[0]), text[stretch.start : stretch.end])
    sentences = split_sentences(flat, language)
    ends = accumulate(map(len, sentences[:-1]), initial=stretch.start)
    next(ends)
    yield [
        (end - len(one) + len(one.rstrip(" ")), end + len(following) - len(following.lstrip(" ")))
        for end, (one, following) in zip(ends, pairwise(sentences), strict=True)
    ]
    found = _SPACE_AFTER_STOP.finditer(flat)
    yield [(stretch.start + space.start(), stretch.start + space.end()) for space in found]


def _find(text: str, wanted: str, start: int, end: int, is_forwards: bool) -> Range | None:
    at = (text.find if is_forwards else text.rfind)(wanted, start, end)
    return (at, at + len(wanted)) if at >= 0 else None


def _pick(spaces: Sequence[Range], start: int, end: int, is_forwards: bool) -> Range | None:
    if is_forwards:
        index = bisect_left(spaces, start, key=lambda space: space[0])
    else:
        index = bisect_right(spaces, end, key=lambda space: space[1]) - 1
    is_within = 0 <= index < len(spaces) and start <= spaces[index][0] and spaces[index][1] <= end
    return spaces[index] if is_within else None


def _agreed(wanted: Wanted, phrases: Sequence[Stretch], stretch: Stretch) -> list[Stretch]:
    homes = [phrase.first for phrase in phrases]
    bounds = []
    for (first, last), _ in wanted:
        before, after = bisect_left(homes, first) - 1, bisect_left(homes, last)
        start = phrases[before].end if before >= 0 else stretch.start
        bounds.append((start, phrases[after].start if after < len(phrases) else stretch.end))
    earliest, position = [], stretch.start
    for (_, search), (start, end) in zip(wanted, bounds, strict=True):
        earliest.append(place := search(max(start, position), end, True))
        position = max(place[1], place[0] + 1) if place else position
    found, position = [], stretch.end
    for (gap, search), (start, end), early in reversed(
        [*zip(wanted, bounds, earliest, strict=True)]
    ):
        if place := search(start, min(end, position), False):
            position = min(place[0], place[1] - 1)
            found += [Stretch(*gap, *place)] if place == early else []
    return found[::-1]


def _shared_phrases(
    units: Sequence[Unit], text: str, stretch: Stretch, length: int
) -> list[Stretch]:
    """The most that are in the same order in both, each with its unit and its place."""
    found = list(_WORD.finditer(text, stretch.start, stretch.end))
    words = [word[0].lower() for word in found]
    by_unit = [
        [w.lower() for w in _WORD.findall(u.text)] for u in units[stretch.first : stretch.last]
    ]
    drafted = [word for own in by_unit for word in own]
    once: dict[tuple[str, ...], int] = {}
    for size in range(1, length + 1):  # a unit may have fewer words than a phrase
        old, new = Counter(_phrases(drafted, size)), Counter(_phrases(words, size))
        once |= {p: at for at, p in enumerate(_phrases(words, size)) if old[p] == new[p] == 1}
    shared = [
        Stretch(index, index + 1, found[at].start(), found[at + len(phrase) - 1].end())
        for index, own in enumerate(by_unit, stretch.first)
        for phrase in _phrases(own, min(length, len(own)))
        if (at := once.get(phrase)) is not None
    ]
    return _longest_rising(shared)


def _phrases(words: Sequence[str], size: int) -> Iterator[tuple[str, ...]]:
    return zip(*(words[skipped:] for skipped in range(size)), strict=False)


def _longest_rising(phrases: Sequence[Stretch]) -> list[Stretch]:
    """By patience sorting."""
    tops: list[int] = []
    below: list[int] = []
    for index, phrase in enumerate(phrases):
        pile = bisect_left(tops, phrase.start, key=lambda top: phrases[top].start)
        below.append(tops[pile - 1] if pile else -1)
        tops[pile : pile + 1] = [index]
    chosen, index = [], tops[-1] if tops else -1
    while index >= 0:
        chosen.append(phrases[index])
        index = below[index]
    return chosen[::-1]
