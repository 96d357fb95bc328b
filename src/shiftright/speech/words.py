"""When each word is spoken, by the cross-attention heads that follow the speech in time."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from shiftright.speech.fallback import Decoded
from shiftright.speech.features import Floats
from shiftright.speech.recognizer import Recognizer, Work
from shiftright.speech.spans import TimedText, join
from shiftright.speech.word_bounds import word_bounds

_QUIET = 1e-3  # of the power at a word's loudest
_SHORTEST_PAUSE = 10  # positions; the lips close for less than that within a word


def time_words(
    recognizer: Recognizer, decoded: Decoded, spans: Sequence[TimedText]
) -> Work[list[list[TimedText]]]:
    """Return the words of each of a window's texts. Each token is in one."""
    window, language = decoded.window, decoded.info.language
    yield [job := recognizer.alignment_job(decoded.source, language, join(spans).token_ids)]
    # One more than there are tokens, since the last one ends where the end token begins.
    starts = first_columns(_affinities(job.attention[:, :, : len(window)]))
    bounds = [word_bounds(recognizer.request.token_bytes, span.token_ids) for span in spans]
    edges, offset = [], 0
    for own in bounds:
        edges += [starts[offset + at] for at in own[:-1]]
        offset += own[-1]
    power = window.frames.var(axis=1) * window.has_voice
    times = iter(spoken_spans(power, [*edges, starts[-1]]))
    return [
        [
            replace(span.only(recognizer, range(*tokens)), start=start, end=end)
            for tokens, (start, end) in zip(pairwise(own), times, strict=False)
        ]
        for span, own in zip(spans, bounds, strict=True)
    ]


def _affinities(attention: Floats) -> NDArray[np.float64]:
    """Return how much more each token attends to a position than others: [tokens, positions]."""
    total = np.zeros(attention.shape[1:], np.float32)
    for head in attention:
        scores = np.pad((head - head.mean(axis=0)) / (head.std(axis=0) + 1e-12), ((0, 0), (1, 1)))
        before, own, after = scores[:, :-2], scores[:, 1:-1], scores[:, 2:]
        total += np.clip(own, np.minimum(before, after), np.maximum(before, after))  # their median
    return total.astype(np.float64)


def first_columns(scores: NDArray[np.float64]) -> list[int]:
    """Return where the best path from corner to corner enters each row (dynamic time warping).

    The path moves right, down or both, and earns the score of each cell on its way.
    """
    sums = np.cumsum(scores, axis=1)
    totals, entries = [sums[0]], []  # of the best path to each cell, and into each cell from above
    for row, own_sums in zip(scores[1:], sums[1:], strict=True):
        above = np.maximum(totals[-1], np.r_[-np.inf, totals[-1][:-1]])
        entries.append(above - (own_sums - row))
        totals.append(np.maximum.accumulate(entries[-1]) + own_sums)
    columns, last = [], scores.shape[1] - 1
    for entry, above in zip(entries[::-1], totals[-2::-1], strict=True):
        columns.append(column := int(entry[: last + 1].argmax()))
        last = column - 1 if column and above[column - 1] >= above[column] else column
    return [0, *columns[::-1]]


def spoken_spans(power: Floats, edges: Sequence[int]) -> list[tuple[int, int]]:
    """Return the start and end of each word between these edges, without the pauses.

    A word keeps its longest sound. What lies beyond a pause from that belongs to its neighbour.
    """
    moved = list(edges)
    for word, (start, end) in enumerate(pairwise(edges)):
        if len(sounds := _sounds(power, start, end)) > 1:
            longest = max(sounds, key=len)
            if longest is not sounds[0]:
                moved[word] = int(longest[0])
            if longest is not sounds[-1]:
                moved[word + 1] = int(longest[-1]) + 1
    spans = []
    for start, end in pairwise(moved):
        sounds = _sounds(power, start, end)
        spans.append((int(sounds[0][0]), int(sounds[-1][-1]) + 1) if sounds else (start, end))
    return spans


def _sounds(power: Floats, start: int, end: int) -> list[NDArray[np.intp]]:
    """Return the positions that are not quiet, in runs with pauses between them."""
    if end <= start:
        return []
    loud = start + np.flatnonzero(power[start:end] >= power[start:end].max() * _QUIET)
    return np.split(loud, np.flatnonzero(np.diff(loud) > _SHORTEST_PAUSE) + 1)
