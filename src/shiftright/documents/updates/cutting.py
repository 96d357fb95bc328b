"""Cuts a translated paragraph into units, by finding its sentences in it again.

The format has wrapped and escaped them, so they are compared without spaces and escapes.
"""

import html
import re
from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate

from shiftright.documents.updates.drafts import Kind, Unit
from shiftright.translation.passages import Range

_TOKEN = re.compile(r"\n[ \t>]*|(&#?\w+;|[^\s\\&]+|&)")
_LINE = re.compile(r"[^\n]*\n|[^\n]+")
NAMED_TWICE = re.compile(r"(\[[^\[\]]+\])\1")  # a Markdown link, which is then written [once]
_MOST_MARKUP = 4000  # characters between two sentences; it bounds the search for a missing one


def squeezed(text: str) -> str:
    return "".join(map(html.unescape, _TOKEN.findall(text)))


def lines_between(text: str) -> list[Unit]:
    return [Unit(line) for line in _LINE.findall(text)]


def cut_paragraph(
    text: str, sentences: Mapping[int, str], inner: Mapping[int, str], seams: Sequence[str] = ()
) -> list[Unit]:
    """`sentences` are translations by number, and `inner` those within marks, as in an image.

    `seams` stand in the text but belong to no sentence, as the timing between two subtitles.
    """
    holes = list(_places_of(seams, text))
    finder = _Finder(_blanked(text, holes))
    spans = _spans(finder, sentences, inner)
    if not spans:
        return lines_between(text)
    units: list[Unit] = []
    position = 0
    for (start, end), numbers in sorted(spans.items()):
        for piece_start, piece_end in _around(holes, start, end, text):
            is_first = not units
            units += _gap(text, position, piece_start, holes, is_edge=is_first)
            units.append(Unit(text[piece_start:piece_end], Kind.PROSE, tuple(numbers)))
            position = piece_end
    return units + _gap(text, position, len(text), holes, is_edge=True)


class _Finder:
    def __init__(self, text: str) -> None:
        self.text = text
        self._tokens = [token for token in _TOKEN.finditer(text) if token[1]]
        words = [html.unescape(token[1]) for token in self._tokens]
        self._squeezed = "".join(words)
        self._starts = list(accumulate(map(len, words), initial=0))
        self._offsets = [token.start() for token in self._tokens]

    def find(self, sentence: str, start: int, reach: int, in_tags: bool = False) -> Range | None:
        """Its first place after `start`, if that is at most `reach` characters on."""
        wanted, first = squeezed(sentence), max(bisect_right(self._offsets, start) - 1, 0)
        at = self._starts[first] - 1
        last = at + reach + len(wanted)
        while wanted and (at := self._squeezed.find(wanted, at + 1, last)) >= 0:
            span = self._offset(at, is_end=False), self._offset(at + len(wanted), is_end=True)
            before = self.text[start : span[0]]
            is_in_tag = bool(re.search(r"(?:<\w[^<>]*|\]\([^()\s]*)\Z", before[-_MOST_MARKUP:]))
            if span[0] >= start and (in_tags or not is_in_tag):
                return span[0] - before.endswith("\\"), span[1]
        return None

    def _offset(self, at: int, is_end: bool) -> int:
        index = bisect_right(self._starts, at - is_end) - 1
        token = self._tokens[index]
        if token[1].startswith("&"):
            return token.end() if is_end else token.start()
        return token.start() + at - self._starts[index]


def _spans(
    finder: _Finder, sentences: Mapping[int, str], inner: Mapping[int, str]
) -> dict[Range, list[int]]:
    spans: dict[Range, list[int]] = {}
    unfound: list[int] = []
    position, reach, text = 0, _MOST_MARKUP, finder.text

    def settle(end: int) -> None:
        """Sentences that were not found take all that lies between their neighbours."""
        start, end = _stripped(text, position, end)
        if unfound and start < end:
            spans[start, end] = list(unfound)
        unfound.clear()

    for number, sentence in sentences.items():
        spellings = dict.fromkeys([sentence, NAMED_TWICE.sub(r"\1", sentence)])
        if span := next(filter(None, (finder.find(s, position, reach) for s in spellings)), None):
            settle(span[0])
            spans[span], position, reach = [number], span[1], _MOST_MARKUP
        else:
            unfound.append(number)
            reach += 2 * len(sentence)
    settle(len(text))
    outer, position = sorted(spans), 0
    for number, sentence in inner.items():
        if span := finder.find(sentence, position, len(text), in_tags=True):
            host = outer[bisect_right(outer, (span[1], 0)) - 1] if outer else None
            is_hosted = host and host[0] < span[1] and span[0] < host[1]
            spans.setdefault(host if host and is_hosted else span, []).append(number)
            position = span[1]
    return spans


def _places_of(seams: Sequence[str], text: str) -> Iterator[Range]:
    position = 0
    for seam in seams:
        if (start := text.find(seam, position)) >= 0:
            yield start, (position := start + len(seam))


def _blanked(text: str, holes: Sequence[Range]) -> str:
    for start, end in holes:
        text = text[:start] + " " * (end - start) + text[end:]
    return text


def _around(holes: Sequence[Range], start: int, end: int, text: str) -> list[Range]:
    inside = [offset for hole in holes if start <= hole[0] < end for offset in hole]
    edges = [start, *inside, end]
    pieces = (_stripped(text, *piece) for piece in zip(edges[::2], edges[1::2], strict=True))
    return [(first, last) for first, last in pieces if first < last]


def _stripped(text: str, start: int, end: int) -> Range:
    words = [token for token in _TOKEN.finditer(text, start, max(start, end)) if token[1]]
    if not words:
        return start, start
    first = words[0].start()
    return first - (first > start and text[first - 1] == "\\"), words[-1].end()


def _gap(text: str, start: int, end: int, holes: Sequence[Range], is_edge: bool) -> list[Unit]:
    """Two sentences always have a unit between them, though in Chinese it is empty."""
    gap = text[start:end]
    if (is_edge and not gap.strip()) or any(start <= hole[0] < end for hole in holes):
        return lines_between(gap)
    return [Unit(gap, Kind.WITHIN)]
