"""Cuts a transcript into subtitles that can be read: two short lines, for a few seconds."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np
import regex

from shiftright.speech.transcript import Segment, Transcript
from shiftright.tokenization.scripts import UNSPACED, width
from shiftright.translation.markup.seams import GAP

# The usual limits of broadcast subtitles. A Chinese character takes two columns.
LINE_COLUMNS = 42
LONGEST_SECONDS = 7.0
_SHORTEST_SECONDS = 1.0  # unless the next cue is due
_PAUSE_SECONDS = 0.3

_SPACE = regex.compile(r"(?:[^\S\xa0\u202f]|\p{Cc})+")  # but not those that forbid a break
# Without spaces, a change of script is the surest sign that a word begins.
_WORD_START = regex.compile(
    rf"(?<=[{UNSPACED}，。、！？；：])(?=[\p{{Latin}}「『（])|(?<=[,.!?」』）])(?=[{UNSPACED}])"
    r"|(?<=\p{Hiragana})(?=[\p{Han}\p{Katakana}])|(?<=\p{Latin})(?=\p{Han})"
)
_GAP = regex.compile(rf"{GAP.pattern}|{_WORD_START.pattern}")
_CLOSERS = r"""["'”’»)\]」』）]*$"""
_SENTENCE_END = regex.compile(rf"(?<!\b\p{{Lu}}\p{{Ll}}{{0,2}})\.{_CLOSERS}|[!?。！？؟।]{_CLOSERS}")
_CLAUSE_END = regex.compile(rf"[,;:，、；：،؛…–—]{_CLOSERS}")
_CUE_COST = 1.0  # the costs of breaks are on this scale


class Cue(NamedTuple):
    start: float  # in seconds, to the millisecond
    end: float
    lines: tuple[str, ...]


class _Piece(NamedTuple):
    """Text that stays on one line."""

    text: str
    space: str  # after it
    start: float
    end: float


def make_cues(transcript: Transcript) -> list[Cue]:
    """In order, and without overlap. Only a single word can be wider or longer than the limits."""
    cues = [cue for run in _runs(transcript.segments) for cue in _cues_of(run)]
    return list(_in_turn(cues, transcript.duration))


def one_line(text: str) -> str:
    return _SPACE.sub(" ", text).strip()


def _runs(segments: Iterable[Segment]) -> list[list[_Piece]]:
    """The model may end a segment in the middle of a sentence, which is no place to end a cue."""
    runs: list[list[_Piece]] = []
    for pieces in filter(None, map(_pieces, segments)):
        is_close = runs and 0 <= pieces[0].start - runs[-1][-1].end <= _PAUSE_SECONDS
        if is_close and pieces[0].text[0].islower():
            runs[-1][-1:] = [runs[-1][-1]._replace(space=" "), *pieces]
        else:
            runs.append(pieces)
    return runs


def _pieces(segment: Segment) -> list[_Piece]:
    if not (text := one_line(segment.text)):
        return []
    edges = [0, *(edge for gap in _GAP.finditer(text) for edge in gap.span()), len(text)]
    parts = [text[start:end] for start, end in pairwise(edges)]
    texts, spaces = parts[::2], [*parts[1::2], ""]
    starts, ends = _times(texts, segment)
    return list(map(_Piece, texts, spaces, starts, ends))


def _times(texts: Sequence[str], segment: Segment) -> tuple[list[float], list[float]]:
    """Within a word, or a segment that has no timed words, letters are taken to come evenly."""
    spans = [(w.start, w.end, _letters(w.text)) for w in segment.words if _letters(w.text)]
    spans = spans or [(segment.start, segment.end, 1)]
    places = list(accumulate((size for _, _, size in spans), initial=0))
    # Each span is drawn in a little, so that an edge between two belongs to one of them.
    known = [place for a, b in pairwise(places) for place in (a + 1e-6, b - 1e-6)]
    times = np.maximum.accumulate([time for start, end, _ in spans for time in (start, end)])
    edges = np.cumsum([0, *map(_letters, texts)], dtype=float)
    edges *= places[-1] / edges[-1]
    starts, ends = edges[:-1] + 1e-6, edges[1:] - 1e-6
    return np.interp(starts, known, times).tolist(), np.interp(ends, known, times).tolist()


def _letters(text: str) -> int:
    return len("".join(text.split()))


def _cues_of(pieces: Sequence[_Piece]) -> list[Cue]:
    """The cheapest way to cut them: few cues, of like length, that end where a reader pauses."""
    lefts = list(accumulate((width(p.text + p.space) for p in pieces), initial=0))
    costs = [*(_break_cost(*pair) for pair in pairwise(pieces)), 0.0]  # of a break after each

    def columns(first: int, stop: int) -> int:
        return lefts[stop] - lefts[first] - len(pieces[stop - 1].space)

    def share(first: int, stop: int) -> list[int]:
        """The edges of a cue's lines."""
        if stop - first == 1 or columns(first, stop) <= LINE_COLUMNS:
            return [first, stop]
        _, middle = min(
            (costs[at - 1] + abs(upper - lower) / LINE_COLUMNS, at)
            for at in range(first + 1, stop)
            if max(upper := columns(first, at), lower := columns(at, stop)) <= LINE_COLUMNS
        )
        return [first, middle, stop]

    line_starts, first = [0], 0  # for each end, the start of the longest line that fits
    best = [(0.0, 0)]  # for each end, the least cost so far and the start of the last cue
    for stop in range(1, len(pieces) + 1):
        while first < stop and columns(first, stop) > LINE_COLUMNS:
            first += 1
        line_starts.append(first)
        choices: list[tuple[float, int]] = []
        holds_two = False
        for start in reversed(range(min(line_starts[first], stop - 1), stop)):
            if choices and pieces[stop - 1].end - pieces[start].start > LONGEST_SECONDS:
                break
            emptiness = max(1 - columns(start, stop) / (2 * LINE_COLUMNS), 0)
            cost = best[start][0] + _CUE_COST + costs[stop - 1] + emptiness**2
            if holds_two:  # only whole sentences should share a cue
                cost += (costs[start - 1] > 0) / 2 + (costs[stop - 1] > 0)
            holds_two |= costs[start - 1] == 0
            choices.append((cost, start))
        best.append(min(choices))

    cues, stop = [], len(pieces)
    while stop:
        start = best[stop][1]
        lines = (pieces[a:b] for a, b in pairwise(share(start, stop)))
        texts = tuple("".join(p.text + p.space for p in line).strip() for line in lines)
        cues.append(Cue(pieces[start].start, pieces[stop - 1].end, texts))
        stop = start
    return cues[::-1]


def _break_cost(before: _Piece, after: _Piece) -> float:
    if _SENTENCE_END.search(before.text):
        return 0.0
    if _CLAUSE_END.search(before.text) or after.start - before.end > _PAUSE_SECONDS:
        return 0.2
    if not before.space:  # another cue is better than a break in the middle of a word
        return 0.9 if _WORD_START.match(before.text[-1] + after.text[0], 1) else 2.5
    # A short word, such as "the" or "of", mostly belongs to the next.
    return 0.9 if len(before.text) <= 3 else 0.7


def _in_turn(cues: Sequence[Cue], duration: float) -> Iterator[Cue]:
    """In whole milliseconds, since players drop a cue that ends when it starts."""
    free = 0
    for index, cue in enumerate(cues, 1):
        due = cues[index].start if index < len(cues) else max(duration, cue.end)
        start = max(round(1000 * cue.start), free)
        wanted = max(cue.end, cue.start + _SHORTEST_SECONDS)
        free = max(round(1000 * min(wanted, due)), start + 1)
        yield Cue(start / 1000, free / 1000, cue.lines)
