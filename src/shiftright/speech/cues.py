"""Cuts a transcript into subtitles that can be read: two short lines, for a few seconds."""

import heapq
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, chain, pairwise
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
_LONGEST_GROUP = 100  # runs, after which the next sentence starts afresh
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


class TimedCue(NamedTuple):
    start: float  # in seconds, to the millisecond
    end: float
    lines: tuple[str, ...]


class _Run(NamedTuple):
    """Text that stays on one line."""

    text: str
    space: str  # after it
    start: float
    end: float


def make_cues(transcript: Transcript | Transcription) -> Iterator[TimedCue]:
    """Yield the cues in order. Only those of different channels overlap.

    Only a single word can be wider or longer than the limits.
    """
    segments = iter(transcript.segments)
    if (first := next(segments, None)) is None:
        return
    segments = chain([first], segments)
    if first.channel is None:
        yield from _channel_cues(segments, transcript)
        return
    channels = defaultdict[int | None, list[Segment]](list)
    for segment in segments:
        channels[segment.channel].append(segment)
    yield from heapq.merge(*(_channel_cues(own, transcript) for own in channels.values()))


def channel_label(segment: Segment) -> str:
    return f"[{segment.channel}] " if segment.channel else ""


def one_line(text: str) -> str:
    return _SPACE.sub(" ", text).strip()


def _channel_cues(
    segments: Iterable[Segment], whole: Transcript | Transcription
) -> Iterator[TimedCue]:
    """Cut groups of segments into cues, and keep each on the screen long enough to read."""
    group: list[_Run] = []
    free = 0.0
    for segment in chain(segments, [None]):
        runs = _runs(segment) if segment else []
        if segment and (not runs or not group or _continues(group, runs)):
            if group and runs:
                group[-1] = group[-1]._replace(space=space_between(group[-1].text, runs[0].text))
            group += runs
            label = channel_label(segment)
            continue
        cues = _cues_of(group)
        after = runs[0].start if runs else whole.duration
        for cue, due in zip(cues, [*(cue.start for cue in cues[1:]), after], strict=False):
            reading = max(_READING_SECONDS, width(" ".join(cue.lines)) / _COLUMNS_PER_SECOND)
            start, wanted = round(max(cue.start, free), 3), max(cue.end, cue.start + reading)
            free = round(max(min(wanted, due), start + _SHORTEST_SECONDS), 3)
            yield TimedCue(start, free, (label + cue.lines[0], *cue.lines[1:]))
        group = runs


def _continues(group: Sequence[_Run], runs: Sequence[_Run]) -> bool:
    """Tell whether a segment goes on within a sentence, or is too soon for a cue of its own."""
    last, first = group[-1], runs[0]
    is_close = 0 <= first.start - last.end <= _PAUSE_SECONDS
    is_open = first.text[0].islower() or not _SENTENCE_END.search(last.text)
    if is_close and is_open and len(group) < _LONGEST_GROUP:
        return True
    return 0 <= first.start - group[0].start < _READING_SECONDS


def _runs(segment: Segment) -> list[_Run]:
    if not (text := one_line(segment.text)):
        return []
    edges = [0, *(edge for gap in _GAP.finditer(text) for edge in gap.span()), len(text)]
    parts = [text[start:end] for start, end in pairwise(edges)]
    texts, spaces = parts[::2], [*parts[1::2], ""]
    starts, ends = _times(texts, segment)
    return list(map(_Run, texts, spaces, starts, ends))


def _times(texts: Sequence[str], segment: Segment) -> tuple[list[float], list[float]]:
    """Return the texts' starts and ends. Letters are spread evenly over a word or a segment."""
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


def _cues_of(runs: Sequence[_Run]) -> list[TimedCue]:
    """Cut the runs into few cues, of like length, that end where a reader pauses."""
    lefts = list(accumulate((width(p.text + p.space) for p in runs), initial=0))
    costs = [*(_break_cost(*pair) for pair in pairwise(runs)), 0.0]  # of a break after each

    def columns(first: int, stop: int) -> int:
        return lefts[stop] - lefts[first] - len(runs[stop - 1].space)

    def line_edges(first: int, stop: int) -> list[int]:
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
    for stop in range(1, len(runs) + 1):
        while first < stop and columns(first, stop) > LINE_COLUMNS:
            first += 1
        line_starts.append(first)
        choices: list[tuple[float, int]] = []
        holds_two = False
        for start in reversed(range(min(line_starts[first], stop - 1), stop)):
            if choices and runs[stop - 1].end - runs[start].start > LONGEST_SECONDS:
                break
            emptiness = max(1 - columns(start, stop) / (2 * LINE_COLUMNS), 0)
            cost = best[start][0] + _CUE_COST + costs[stop - 1] + emptiness**2
            if holds_two:  # only whole sentences should share a cue
                cost += (costs[start - 1] > 0) / 2 + (costs[stop - 1] > 0)
            due = runs[stop].start if stop < len(runs) else inf
            cost += 3 * max(_READING_SECONDS - (due - runs[start].start), 0)
            holds_two |= costs[start - 1] == 0
            choices.append((cost, start))
        best.append(min(choices))

    cues, stop = [], len(runs)
    while stop:
        start = best[stop][1]
        lines = (runs[a:b] for a, b in pairwise(line_edges(start, stop)))
        texts = tuple("".join(p.text + p.space for p in line).strip() for line in lines)
        cues.append(TimedCue(runs[start].start, runs[stop - 1].end, texts))
        stop = start
    return cues[::-1]


def _break_cost(before: _Run, after: _Run) -> float:
    if _SENTENCE_END.search(before.text):
        return 0.0
    if _CLAUSE_END.search(before.text) or after.start - before.end > _PAUSE_SECONDS:
        return 0.2
    if not before.space:  # another cue is better than a break in the middle of a word
        return 0.9 if _WORD_START.match(before.text[-1] + after.text[0], 1) else 2.5
    # A short word, such as "the" or "of", mostly belongs to the next.
    return 0.9 if len(before.text) <= 3 else 0.7
