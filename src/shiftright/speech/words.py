"""When each word is spoken, by the cross-attention heads that follow the speech in time."""

from collections.abc import Sequence
from itertools import pairwise
from math import ceil, exp

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from shiftright.families.speech import SECONDS_PER_POSITION
from shiftright.speech.features import SAMPLES_PER_POSITION, Floats
from shiftright.speech.recognizer import Recognizer
from shiftright.speech.transcript import Word
from shiftright.speech.word_bounds import word_bounds

_SMOOTHING = 7  # positions
_QUIET = 1e-3  # of the power at a word's loudest
_SHORTEST_PAUSE = 10  # positions; the lips close for less than that within a word


def timed_words(
    recognizer: Recognizer, samples: Floats, language: str, token_ids: Sequence[int]
) -> list[Word]:
    """The words of one window's text tokens, in seconds from its start. Each token is in one."""
    if not token_ids or not len(samples):
        return []
    positions = ceil(len(samples) / SAMPLES_PER_POSITION)
    tokens, frames = recognizer.tokens, recognizer.frames(samples)
    prompt = [tokens.start, *recognizer.instructions(language, timestamps=False)]
    with recognizer.request.paused():
        attention, logprobs = recognizer.backend.align(
            frames, prompt, token_ids, tokens.alignment_heads
        )
    # One more than there are tokens, since the last one ends where the end token begins.
    starts = first_columns(_affinities(attention[:, :, :positions]))
    filled = np.pad(samples, (0, positions * SAMPLES_PER_POSITION - len(samples)))
    power = filled.reshape(positions, -1).var(axis=1)
    bounds, words = word_bounds(recognizer.request.token_bytes, token_ids), []
    spans = spoken_spans(power, [starts[token] for token in bounds])
    for (first, stop), span in zip(pairwise(bounds), spans, strict=True):
        start, end = (round(position * SECONDS_PER_POSITION, 2) for position in span)
        probability = sum(map(exp, logprobs[first:stop])) / (stop - first)
        words.append(Word(start, end, recognizer.text(token_ids[first:stop]), probability))
    return words


def _affinities(attention: Floats) -> NDArray[np.float64]:
    """[tokens, positions]: how much more a token attends to a position than the others do."""
    total = np.zeros(attention.shape[1:])
    for head in attention:
        scores = (head - head.mean(axis=0)) / (head.std(axis=0) + 1e-12)
        padded = np.pad(scores, ((0, 0), (_SMOOTHING // 2,) * 2), "edge")
        total += np.sort(sliding_window_view(padded, _SMOOTHING, axis=1))[..., _SMOOTHING // 2]
    return total


def first_columns(scores: NDArray[np.float64]) -> list[int]:
    """Dynamic time warping: where the best path from corner to corner enters each row.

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
    """The words between these edges, without the pauses, since the path itself has no gaps.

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
    """The positions that are not quiet, in runs with pauses between them."""
    if end <= start:
        return []
    loud = start + np.flatnonzero(power[start:end] >= power[start:end].max() * _QUIET)
    return np.split(loud, np.flatnonzero(np.diff(loud) > _SHORTEST_PAUSE) + 1)
