"""When each word is spoken, by the cross-attention heads that follow the speech in time."""

from collections.abc import Sequence
from itertools import pairwise
from math import ceil, exp

import numpy as np
import regex
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from shiftright.backends.cpu.backend import CpuBackend, taps_of
from shiftright.backends.cpu.taps import attention_weights
from shiftright.families.speech import SECONDS_PER_POSITION
from shiftright.speech.features import SAMPLES_PER_POSITION, Floats
from shiftright.speech.recognizer import Recognizer
from shiftright.speech.transcript import Word
from shiftright.tokenization.scripts import UNSPACED

_SMOOTHING = 7  # positions
_QUIET = 1e-3  # of the power at a word's loudest
_SHORTEST_PAUSE = 10  # positions; the lips close for less than that within a word
_STARTS_WORD = regex.compile(rf"\s|(?!\p{{M}})[{UNSPACED}]")
ENDS_UNSPACED = regex.compile(rf"[{UNSPACED}]\W*$")


def can_time_words(recognizer: Recognizer) -> bool:
    """Only the CPU's back end records attention."""
    return isinstance(recognizer.backend, CpuBackend)


def timed_words(
    recognizer: Recognizer, samples: Floats, language: str, token_ids: Sequence[int]
) -> list[Word]:
    """The words of one window's text tokens, in seconds from its start. Each token is in one."""
    if not token_ids or not len(samples):
        return []
    positions = ceil(len(samples) / SAMPLES_PER_POSITION)
    attention, logprobs = _replay(recognizer, samples, language, token_ids)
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


def _replay(
    recognizer: Recognizer, samples: Floats, language: str, token_ids: Sequence[int]
) -> tuple[Floats, list[float]]:
    """Attention as each token is written, [heads, tokens + 1, positions], and log-probabilities."""
    taps, tokens = taps_of(recognizer.backend), recognizer.tokens
    opening = [tokens.start, *recognizer.instructions(language, timestamps=False)]
    layers = sorted({layer for layer, _ in tokens.alignment_heads} | {taps.depth - 1})
    frames, first = recognizer.frames(samples), len(opening) - 1
    with recognizer.request.paused():
        tapped = taps.layers(frames, [*opening, *token_ids], layers)
        logprobs = taps.logprobs(tapped[-1].output[first:-1], token_ids)
    weights = [
        attention_weights(tap.cross_attention, heads)[:, first:]
        for layer, tap in zip(layers, tapped, strict=True)
        if tap.cross_attention and (heads := [h for at, h in tokens.alignment_heads if at == layer])
    ]
    return np.concatenate(weights), logprobs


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


def word_bounds(token_bytes: Sequence[bytes], token_ids: Sequence[int]) -> list[int]:
    """Where each word's tokens start, and the last one's end. Punctuation joins its neighbour."""
    spellings = [token_bytes[token] for token in token_ids]

    def text(first: int, stop: int) -> str:
        return b"".join(spellings[first:stop]).decode(errors="ignore")

    # A token that begins within a character goes with the one before it.
    whole = [at for at, one in enumerate(spellings) if at and one and one[0] & 0xC0 != 0x80]
    starts = [0]
    for at, stop in pairwise([*whole, len(spellings)]):
        piece, before = text(at, stop), text(starts[-1], at)
        if _STARTS_WORD.match(piece) or (piece[:1].isalnum() and ENDS_UNSPACED.search(before)):
            starts.append(at)
    spoken = [
        a for a, b in pairwise([*starts, len(spellings)]) if any(map(str.isalnum, text(a, b)))
    ]
    return [0, *spoken[1:], len(spellings)]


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
