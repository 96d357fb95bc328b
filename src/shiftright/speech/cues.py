"""Cuts a transcript into subtitles that can be read: two short lines, for a few seconds."""

import heapq
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, chain, groupby, pairwise
from math import inf
from typing import NamedTuple

import numpy as np
import regex

from shiftright.speech.transcriber import Transcription
from shiftright.speech.transcript import Segment, Transcript
from shiftright.speech.word_bounds import space_between
from shiftright.tokenization.scripts import UNSPACED, width
from shiftright.translation.markup.soft_breaks import GAP

# The usual limits of broadcast subtitles. A Chinese character takes two columns.
LINE_COLUMNS = 42
LONGEST_SECONDS = 7.0
_SHORTEST_SECONDS = 0.7  # even if that delays the next cue
_READING_SECONDS, _COLUMNS_PER_SECOND = 1.0, 17  # unless the next cue is due
_LONGEST_RUN = 100  # pieces, after which the next sentence starts afresh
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


def make_cues(transcript: Transcript | Transcription) -> Iterator[Cue]:
    """Yield the cues in order. Only those of different channels overlap.

    Only a single word can be wider or longer than the limits.
    """
    segments = iter(transcript.segments)
    if (first := next(segments, None)) is None:
        return
    channels: list[Iterable[Segment]] = [chain([first], segments)]
    if first.channel:
        ordered = sorted(channels[0], key=lambda segment: segment.channel or 0)
        channels = [list(own) for _, own in groupby(ordered, lambda segment: segment.channel)]
    yield from heapq.merge(*(_channel_cues(own, transcript) for own in channels))


def channel_label(segment: Segment) -> str:
    return f"[{segment.channel}] " if segment.channel else ""


def one_line(text: str) -> str:
    return _SPACE.sub(" ", text).strip()


def _channel_cues(segments: Iterable[Segment], whole: Transcript | Transcription) -> Iterator[Cue]:
    """Cut runs of segments into cues, and keep each on the screen long enough to read."""
    run: list[_Piece] = []
    free = 0.0
    for segment in chain(segments, [None]):
        pieces = _pieces(segment) if segment else []
        if segment and (not pieces or not run or _continues(run, pieces)):
            if run and pieces:
                run[-1] = run[-1]._replace(space=space_between(run[-1].text, pieces[0].text))
            run += pieces
            label = channel_label(segment)
            continue
        cues = _cues_of(run)
        after = pieces[0].start if pieces else whole.duration
        for cue, due in zip(cues, [*(cue.start for cue in cues[1:]), after], strict=False):
            reading = max(_READING_SECONDS, width(" ".join(cue.lines)) / _COLUMNS_PER_SECOND)
            start, wanted = round(max(cue.start, free), 3), max(cue.end, cue.start + reading)
            free = round(max(min(wanted, due), start + _SHORTEST_SECONDS), 3)
            yield Cue(start, free, (label + cue.lines[0], *cue.lines[1:]))
        run = pieces


def _continues(run: Sequence[_Piece], pieces: Sequence[_Piece]) -> bool:
    """Whether a segment goes on within a sentence, or follows too soon for a cue of its own."""
    last, first = run[-1], pieces[0]
    is_close = 0 <= first.start - last.end <= _PAUSE_SECONDS
    is_open = first.text[0].islower() or not _SENTENCE_END.search(last.text)
    if is_close and is_open and len(run) < _LONGEST_RUN:
        return True
    return 0 <= first.start - run[0].start < _READING_SECONDS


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
            due = pieces[stop].start if stop < len(pieces) else inf
            cost += 3 * max(_READING_SECONDS - (due - pieces[start].start), 0)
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
