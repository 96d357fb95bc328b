"""Puts a sentence's tags back, around the words that translate what they enclosed.

The model never sees tags, so they can neither get lost nor spoil its grammar.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from shiftright.translation.marks import LETTER, UNSPACED, Mark, Role

# Given the enclosed words and the rest of the source: per character of the translation, how much
# better the former explain it than the latter.
Evidence = Callable[[str, str], Sequence[float]]
Range = tuple[int, int]

_WORD = re.compile(rf"{LETTER}+(?:[-'’.,]{LETTER}+)*|\w")
_CHUNK = re.compile(rf"[^\s{UNSPACED}]+|\S")  # a word with its punctuation
_COST_PER_WORD = 1.0  # keeps out the words that either part explains equally well


@dataclass
class _Element:
    start: int
    end: int
    opening: Mark | None = None  # None if it opened in an earlier sentence
    closing: Mark | None = None
    children: list["_Element"] = field(default_factory=list)


class _NoRoom(Exception):
    """The tags cross each other, or there are fewer words than pairs."""


def with_tags(
    source: str, tags: Sequence[tuple[int, Mark]], translation: str, evidence: Evidence
) -> list[str | Mark] | None:
    """The translation with every tag in it, nested as in the source. None if that fails."""
    try:
        elements = _elements(tags, len(source))
        return _Placer(source, translation, evidence).filled((0, len(translation)), elements)
    except _NoRoom:
        return None


def _elements(tags: Sequence[tuple[int, Mark]], length: int) -> list[_Element]:
    stack = [_Element(0, length)]
    for offset, tag in tags:
        top = stack[-1]
        if tag.role is Role.OPEN:
            stack.append(_Element(offset, length, tag))
            top.children.append(stack[-1])
        elif tag.role is not Role.CLOSE:
            top.children.append(_Element(offset, offset, tag))
        elif top.opening is None:
            top.children = [_Element(0, offset, None, tag, top.children)]
        elif top.opening.name == tag.name:
            top.end, top.closing = offset, tag
            stack.pop()
        else:
            raise _NoRoom
    return stack[0].children


@dataclass(frozen=True)
class _Placer:
    source: str
    translation: str
    evidence: Evidence

    def filled(self, room: Range, elements: list[_Element]) -> list[str | Mark]:
        """This range of the translation, with these elements placed side by side in it."""
        free, placed = [room], []
        for index in sorted(range(len(elements)), key=lambda i: self._turn(elements[i])):
            element = elements[index]
            start, end = self._range(element, free)
            around = next(r for r in free if r[0] <= start and end <= r[1])
            at = free.index(around)
            free[at : at + 1] = [(around[0], start), (end, around[1])]
            placed.append((start, end, index))
        parts: list[str | Mark | None] = []
        position = room[0]
        for start, end, index in sorted(placed):
            element = elements[index]
            inside = self.filled((start, end), element.children)
            parts += [self.translation[position:start], element.opening, *inside, element.closing]
            if start == end and not self.source[element.start - 1 : element.end + 1].strip():
                parts.append(" " if element.start else None)  # it had a space on each side
            position = end
        return [part for part in [*parts, self.translation[position : room[1]]] if part]

    def _turn(self, element: _Element) -> int:
        """Those tied to an edge choose first, then those whose words are unchanged."""
        inner = self.source[element.start : element.end].strip()
        if element.opening is None or (element.opening.role is Role.OPEN and not element.closing):
            return 0
        return 3 if not inner else 1 if self._copies(inner, (0, len(self.translation))) else 2

    def _range(self, element: _Element, free: list[Range]) -> Range:
        inner = self.source[element.start : element.end].strip()
        if self._turn(element) == 0:
            return self._tied_range(element, inner, free[-1 if element.opening else 0])
        before, whole = (re.sub(" +", " ", s) for s in (self.source[: element.start], self.source))
        expected = len(before) * len(self.translation) // len(whole)
        if not inner:
            return self._point(element, expected, free)
        if found := [span for room in free for span in self._copies(inner, room)]:
            return min(found, key=lambda span: abs(span[0] - expected))
        weights = self._weights(element)
        runs = [(*run, room) for room in free for run in self._runs(room, weights)]
        if not runs:
            raise _NoRoom
        _, span, room = max(runs, key=lambda run: (run[0], -abs(run[1][0] - expected)))
        return self._with_punctuation(span, inner, room)

    def _tied_range(self, element: _Element, inner: str, room: Range) -> Range:
        """For a tag whose partner is in another sentence: from the start, or to the end."""
        edge = 1 if element.opening else 0
        if not inner:
            return room[edge], room[edge]
        if copies := [span for span in self._copies(inner, room) if span[edge] == room[edge]]:
            return copies[0]
        runs = self._runs(room, self._weights(element))
        if not runs:
            raise _NoRoom
        outermost = runs[-edge][1][edge]
        _, span = max(run for run in runs if run[1][edge] == outermost)
        start, end = self._with_punctuation(span, inner, room)
        return (start, room[1]) if element.opening else (room[0], end)

    def _point(self, element: _Element, expected: int, free: list[Range]) -> Range:
        """For a mark around no words: as far along as it was, and on the same side of a word."""
        before = self.source[: element.start][-1:].strip()
        side, units = (1 if before else 0), (_WORD if before.isalnum() else _CHUNK)
        points = [word.span()[side] for r in free for word in units.finditer(self.translation, *r)]
        point = min(points or [free[-1][1]], key=lambda at: abs(at - expected))
        return point, point

    def _copies(self, inner: str, room: Range) -> list[Range]:
        """Where the enclosed text stands untranslated, as names and stand-ins do."""
        words = r"\s+".join(map(re.escape, inner.split()))
        same = re.compile(rf"(?<!{LETTER}){words}(?!{LETTER})", re.IGNORECASE)
        return [match.span() for match in same.finditer(self.translation, *room)]

    def _weights(self, element: _Element) -> Sequence[float]:
        start, end = element.start, element.end
        for word in _WORD.finditer(self.source):  # part of a word cannot be translated
            if word.start() < start < word.end():
                start = word.start()
            if word.start() < end < word.end():
                end = word.end()
        return self.evidence(self.source[start:end], self.source[:start] + self.source[end:])

    def _runs(self, room: Range, weights: Sequence[float]) -> list[tuple[float, Range]]:
        """Every run of whole words, with the evidence for it."""
        words = [word.span() for word in _WORD.finditer(self.translation, *room)]
        scores = [sum(weights[start:end]) - _COST_PER_WORD for start, end in words]
        runs = []
        for first, (start, _) in enumerate(words):
            total = 0.0
            for (_, end), score in zip(words[first:], scores[first:], strict=True):
                total += score
                runs.append((total, (start, end)))
        return runs

    def _with_punctuation(self, span: Range, inner: str, room: Range) -> Range:
        """`<b>Note:</b>` keeps its colon inside."""
        start, end = span
        while start > room[0] and _is_sign(inner[0]) and _is_sign(self.translation[start - 1]):
            start -= 1
        while end < room[1] and _is_sign(inner[-1]) and _is_sign(self.translation[end]):
            end += 1
        return start, end


def _is_sign(character: str) -> bool:
    return not (character.isalnum() or character.isspace())
