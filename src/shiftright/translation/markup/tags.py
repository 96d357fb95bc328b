"""Puts a sentence's tags back, around the words that translate what they enclosed.

The model never sees tags, so they can neither get lost nor spoil its grammar.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, takewhile

import regex

from shiftright.tokenization.scripts import LETTER, UNSPACED
from shiftright.translation.markup.words import RAISED_ENDING, is_raising
from shiftright.translation.passages import Mark, PassagePart, Range, Role

# For a range of the source, and per character of the translation: how much better the words in
# that range explain it than the others do.
Evidence = Mapping[Range, Sequence[float]]

# l'eau, lorsqu'il and dell'acqua are two words each, and don't is one.
_ELISION = r"(?<=\b\w{1,2}|qu|ll)['’](?=(?i:[aeiouhàâéèêîôœ]))"
_WORD = regex.compile(rf"{LETTER}+(?:(?!{_ELISION})['’.,]{LETTER}+)*(?:{_ELISION})?|\w\p{{M}}*")
_COMPOUND = regex.compile(rf"(?:{_WORD.pattern})(?:[-‐‑](?={LETTER})(?:{_WORD.pattern}))*")
_ORDINAL = regex.compile(rf"(?<!\d)(\d+){RAISED_ENDING}$")
_CODE = regex.compile(r"[A-Z]{3}|\d+")
_CHUNK = regex.compile(rf"[^\s{UNSPACED}]+|\S")  # a word with its punctuation
# Both are in log-odds, and were chosen with benchmarks/tags.py.
_COST_PER_WORD = 2.0  # keeps out the words that either part explains about equally well
_COST_OF_LENGTH = 2.0  # for a run that is e times as long as expected, or as short


@dataclass
class _TagNode:
    start: int
    end: int
    opening: Mark | None = None  # None if it opened in an earlier sentence
    closing: list[Mark] = field(default_factory=list)  # with the notes that follow it
    children: list["_TagNode"] = field(default_factory=list)

    def descendants(self) -> Iterator["_TagNode"]:
        for child in self.children:
            yield child
            yield from child.descendants()

    def count_pairs(self) -> int:
        """Count the pairs that stand side by side in it, since each needs a word."""
        return max(
            sum(child.count_pairs() for child in self.children if child.end > child.start), 1
        )

    @property
    def is_tied(self) -> bool:
        """Whether it must touch an edge, because its other tag is in another sentence."""
        return self.opening is None or (self.opening.role is Role.OPEN and not self.closing)


class CannotPlaceTags(Exception):
    """The tags cross each other, or there are fewer words than pairs."""


class TagPlacer:
    def __init__(self, source: str, tags: Sequence[tuple[int, Mark]], translation: str) -> None:
        self._source = source
        self._translation = translation
        self._root = _tree(tags, len(source))
        self._evidence: Evidence = {}
        self._unit = _COMPOUND

    def wanted_evidence(self) -> list[Range]:
        """Return the enclosed words that do not simply stand in the translation."""
        ranges = []
        for element in self._root.descendants():
            start, end = self._words_of(element)
            words = self._source[start:end].strip()
            is_whole = not element.is_tied and self._has_all_words(element, self._root)
            if (
                words
                and not (is_whole or self._is_drop_cap(element) or self._ordinal(element))
                and (element.is_tied or not self._copies(words, (0, len(self._translation))))
            ):
                ranges.append((start, end))
        return list(dict.fromkeys(ranges))

    def placed(self, evidence: Evidence) -> list[PassagePart]:
        """Return the translation with the tags in it, nested as in the source."""
        self._evidence, whole = evidence, (0, len(self._translation))
        try:
            return self._filled(whole, self._root)
        except CannotPlaceTags:  # two pairs may have to share a compound, as in Support-Team
            self._unit = _WORD
            return self._filled(whole, self._root)

    def _filled(self, room: Range, parent: _TagNode) -> list[PassagePart]:
        """Return this range of the translation with the parent's child tags in it."""
        elements, free, placed = parent.children, [room], []
        for index in sorted(range(len(elements)), key=lambda i: self._priority(elements[i])):
            fills = len(elements) == 1 and self._has_all_words(elements[0], parent)
            start, end = self._range(elements[index], free, fills)
            around = next(r for r in free if r[0] <= start and end <= r[1])
            at = free.index(around)
            free[at : at + 1] = [(around[0], start), (end, around[1])]
            placed.append((start, end, index))
        parts: list[PassagePart | None] = []
        position = room[0]
        for start, end, index in sorted(placed):
            element = elements[index]
            inside = self._filled((start, end), element)
            tagged = [element.opening, *inside, *element.closing]
            if start == end and self._ordinal(element):  # German has no ending to raise
                tagged = [*element.closing[1:]]
            parts += [self._translation[position:start], *tagged]
            if start == end and not self._source[element.start - 1 : element.end + 1].strip():
                parts.append(" " if element.start else None)  # it had a space on each side
            position = end
        return [part for part in [*parts, self._translation[position : room[1]]] if part]

    def _priority(self, element: _TagNode) -> int:
        """Rank an element: a fixed place chooses first, and then unchanged words do."""
        inner = self._source[element.start : element.end].strip()
        if element.is_tied or self._is_drop_cap(element):
            return 0
        if not inner or self._ordinal(element):  # these must not cut into another pair's words
            return 3
        return 1 if self._copies(inner, (0, len(self._translation))) else 2

    def _has_all_words(self, element: _TagNode, parent: _TagNode) -> bool:
        outside = (
            self._source[parent.start : element.start] + self._source[element.end : parent.end]
        )
        return not _WORD.search(outside)

    def _is_drop_cap(self, element: _TagNode) -> bool:
        """Return whether the tags hold only the first letter of the sentence's first word."""
        before, after = self._source[: element.end], self._source[element.end :]
        is_first = sum(map(str.isalnum, before)) == 1 and before[-1].isupper()
        return is_first and element.start < element.end and bool(regex.match(LETTER, after))

    def _ordinal(self, element: _TagNode) -> str | None:
        """Return the number whose ending the element raises, as 3 for `3<sup>rd</sup>`."""
        if not (element.opening and element.closing and is_raising(element.opening)):
            return None
        found = _ORDINAL.search(self._source, 0, element.end)
        return found[1] if found and found.end(1) == element.start else None

    def _range(self, element: _TagNode, free: list[Range], fills: bool) -> Range:
        inner = self._source[element.start : element.end].strip()
        if element.is_tied:
            return self._tied_range(element, inner, free[-1 if element.opening else 0])
        if not inner:
            return self._point(element, free)
        if number := self._ordinal(element):
            return self._ending_of(number, free)
        if self._is_drop_cap(element) and (first := _WORD.search(self._translation, *free[0])):
            return self._with_punctuation(self._part_of(first.span(), 0, 1), inner, free[0])
        if fills and (words := list(_WORD.finditer(self._translation, *free[0]))):
            return self._with_punctuation((words[0].start(), words[-1].end()), inner, free[0])
        if (found := self._translation_of(element, free)) is None:
            raise CannotPlaceTags
        span, room = found
        start, end = self._words_of(element)
        if 2 * len(inner) < end - start:  # as a menu's access key is
            return self._part_of(span, element.start - start, len(inner))
        return self._with_punctuation(span, inner, room)

    def _part_of(self, span: Range, offset: int, length: int) -> Range:
        """Take so many letters of the words, or all of them if they may hold a placeholder."""
        start, end = span
        codes = _CODE.findall(self._translation, start, end)
        if length >= end - start or any(code in self._source for code in codes):
            return span
        start = min(start + offset, end - length)
        return start, start + length

    def _ending_of(self, number: str, free: list[Range]) -> Range:
        """Find the letters after the number in the translation. The range is empty without any."""
        for match in regex.finditer(rf"(?<!\d){number}(\p{{Ll}}{{1,4}})\b", self._translation):
            if any(start <= match.start(1) and match.end() <= end for start, end in free):
                return match.span(1)
        return free[-1][1], free[-1][1]

    def _translation_of(self, element: _TagNode, free: list[Range]) -> tuple[Range, Range] | None:
        """Find the words that translate the element's, and the free range that holds them."""
        words = self._source[slice(*self._words_of(element))]
        expected = self._expected(element)
        runs = [(0.0, span, room) for room in free for span in self._copies(words, room)]
        runs = runs or [(*run, room) for room in free for run in self._runs(room, element)]
        best = max(runs, key=lambda run: (run[0], -abs(run[1][0] - expected)), default=None)
        return best and best[1:]

    def _tied_range(self, element: _TagNode, inner: str, room: Range) -> Range:
        """Place an element that runs from the sentence's start, or to its end."""
        edge = 1 if element.opening else 0
        if not inner:
            return room[edge], room[edge]
        if copies := [span for span in self._copies(inner, room) if span[edge] == room[edge]]:
            return copies[0]
        runs = self._runs(room, element)
        if not runs:
            raise CannotPlaceTags
        outermost = runs[-edge][1][edge]
        _, span = max(run for run in runs if run[1][edge] == outermost)
        start, end = self._with_punctuation(span, inner, room)
        return (start, room[1]) if element.opening else (room[0], end)

    def _point(self, element: _TagNode, free: list[Range]) -> Range:
        """Place a mark that encloses no words: after the word it followed, or as far along."""
        before = self._source[: element.start][-1:].strip()
        if before.isalnum() and (found := self._translation_of(element, free)):
            return found[0][1], found[0][1]
        side, expected = (1 if before else 0), self._expected(element)
        points = [c.span()[side] for r in free for c in _CHUNK.finditer(self._translation, *r)]
        point = min(points or [free[-1][1]], key=lambda at: abs(at - expected))
        return point, point

    def _expected(self, element: _TagNode) -> int:
        return element.start * len(self._translation) // len(self._source)

    def _words_of(self, element: _TagNode) -> Range:
        """Widen the element's range to whole words. An empty one gets the word before it."""
        start, end = element.start, element.end
        for word in _WORD.finditer(self._source):
            if word.start() < start < word.end() or start == end == word.end():
                start = word.start()
            if word.start() < end < word.end():
                end = word.end()
        return start, end

    def _copies(self, inner: str, room: Range) -> list[Range]:
        """Find where the enclosed text stands untranslated, as names and placeholders do."""
        if not inner.strip():
            return []
        words = r"\s+".join(map(regex.escape, inner.split()))
        if words.isascii() and inner.split()[0].lower() not in self._translation.lower():
            return []  # spares compiling a pattern
        same = regex.compile(rf"(?<!{LETTER}){words}(?!{LETTER})", regex.IGNORECASE)
        return [match.span() for match in same.finditer(self._translation, *room)]

    def _runs(self, room: Range, element: _TagNode) -> list[tuple[float, Range]]:
        """Score every run of words that is long enough for the element's children."""
        source, least = self._words_of(element), element.count_pairs()
        weights = self._evidence.get(source, ())
        expected = max(source[1] - source[0], 1) * len(self._translation) / len(self._source)
        words = [word.span() for word in self._unit.finditer(self._translation, *room)]
        scores = [sum(weights[start:end]) - _COST_PER_WORD for start, end in words]
        runs = []
        for first, (start, _) in enumerate(words):
            totals = list(zip(accumulate(scores[first:]), words[first:], strict=True))
            for total, (_, end) in totals[least - 1 :]:
                mismatch = abs(math.log((end - start) / expected))
                runs.append((total - _COST_OF_LENGTH * mismatch, (start, end)))
        return runs

    def _with_punctuation(self, span: Range, inner: str, room: Range) -> Range:
        """Widen a span by the punctuation that the source has inside, as in `<b>Note:</b>`."""
        start, end = span
        found = self._translation[start:end]
        leading = _count_signs(inner) - _count_signs(found)
        trailing = _count_signs(inner[::-1]) - _count_signs(found[::-1])
        while start > max(room[0], span[0] - leading) and _is_sign(self._translation[start - 1]):
            start -= 1
        while end < min(room[1], span[1] + trailing) and _is_sign(self._translation[end]):
            end += 1
        return start, end


def _tree(tags: Sequence[tuple[int, Mark]], length: int) -> _TagNode:
    stack = [_TagNode(0, length)]
    for offset, tag in tags:
        top = stack[-1]
        last = top.children[-1] if top.children else None
        if tag.role is Role.OPEN:
            stack.append(_TagNode(offset, length, tag))
            top.children.append(stack[-1])
        elif tag.role is not Role.CLOSE and last and last.closing and last.end == offset:
            last.closing.append(tag)
        elif tag.role is not Role.CLOSE:
            top.children.append(_TagNode(offset, offset, tag))
        elif top.opening is None:
            top.children = [_TagNode(0, offset, None, [tag], top.children)]
        elif top.opening.name == tag.name:
            top.end, top.closing = offset, [tag]
            stack.pop()
        else:
            raise CannotPlaceTags
    return stack[0]


def _count_signs(text: str) -> int:
    """Count the punctuation at the start of a text."""
    return len(list(takewhile(_is_sign, text)))


def _is_sign(character: str) -> bool:
    return not (character.isalnum() or character.isspace())
