"""From the passages of a window to segments and words, in the recording's own time."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby, pairwise
from typing import NamedTuple

import numpy as np

from shiftright.speech.checks import DRAWN_OUT
from shiftright.speech.passages import Passage
from shiftright.speech.recognizer import Recognizer
from shiftright.speech.sound import to_frames
from shiftright.speech.spans import Span
from shiftright.speech.transcript import Segment, Word
from shiftright.speech.windows import Window
from shiftright.speech.word_bounds import word_bounds
from shiftright.speech.words import timed_words

_LONGEST_HIDDEN_SILENCE = to_frames(2)  # that was cut out, and that a segment may still span
_LONGEST_WORD = to_frames(0.8)


class _Word(NamedTuple):
    start: int  # in frames of the window
    end: int
    places: list[int]  # of its tokens in its span
    probability: float


def to_segments(
    recognizer: Recognizer, passages: Sequence[Passage], with_words: bool
) -> Iterator[Segment]:
    for window, group in groupby(passages, lambda passage: passage.window):
        heard = list(group)
        opening, spans = heard[0].opening, [one.span for one in heard if one.span]
        silences = (np.flatnonzero(np.diff(window.places) > _LONGEST_HIDDEN_SILENCE) + 1).tolist()
        is_torn = any(span.start < at < span.end for span in spans for at in silences)
        drawn_out = [one.span for one in heard if one.fault in DRAWN_OUT]
        timed: list[tuple[Span, list[_Word]]] = [(span, []) for span in spans]
        if spans and (with_words or is_torn or drawn_out):
            timed = _with_words(recognizer, window, opening.language, spans)
            timed = [
                _tightened(*one) if span in drawn_out else one
                for span, one in zip(spans, timed, strict=True)
            ]
        for span, words in timed:
            for start, end, own in _between_silences(window, span, words, silences):
                part = span.only(recognizer, [at for w in own for at in w.places]) if own else span
                starts, ends = window.seconds(start, end)
                yield Segment(
                    starts,
                    ends,
                    part.text.strip(),
                    tuple(_placed(recognizer, window, span, word) for word in own if with_words),
                    tuple(part.token_ids),
                    part.mean_logprob,
                    opening.no_speech_probability,
                    opening.language,
                )


def _with_words(
    recognizer: Recognizer, window: Window, language: str, spans: list[Span]
) -> list[tuple[Span, list[_Word]]]:
    ids = [token for span in spans for token in span.token_ids]
    words = timed_words(recognizer, window.samples, language, ids)
    bounds = pairwise(word_bounds(recognizer.request.token_bytes, ids))
    of_tokens, found = (w for w, (a, b) in zip(words, bounds, strict=True) for _ in range(a, b)), []
    for span in spans:
        own = [next(of_tokens) for _ in span.token_ids]
        groups = groupby(range(len(own)), own.__getitem__)
        found.append(
            [
                _Word(to_frames(w.start), to_frames(w.end), list(at), w.probability)
                for w, at in groups
            ]
        )
    spans = list(spans)
    for left, right in pairwise(range(len(spans))):
        meeting = found[right][0].start  # where no pause marks the place, the words know it best
        if spans[left].end == spans[right].start and spans[left].start < meeting < spans[right].end:
            spans[left] = replace(spans[left], end=meeting)
            spans[right] = replace(spans[right], start=meeting)
    return list(zip(spans, found, strict=True))


def _tightened(span: Span, words: list[_Word]) -> tuple[Span, list[_Word]]:
    """Music before or after a text falls to its timestamps, and to its first or last word."""
    start = max(span.start, min(words[0].end, span.end) - _LONGEST_WORD)
    end = min(span.end, max(words[-1].start, start) + _LONGEST_WORD)
    return replace(span, start=start, end=end), words


def _between_silences(
    window: Window, span: Span, words: list[_Word], silences: list[int]
) -> Iterator[tuple[int, int, list[_Word]]]:
    """The model never heard how long a silence was, so it may run a text across one."""
    if not words:
        yield span.start, span.end, []
    inner = [at for at in silences if span.start < at < span.end]
    bounds = [span.start, *inner, span.end]
    for side, own in groupby(
        words, lambda word: sum(word.start + word.end >= 2 * at for at in inner)
    ):
        start, end = bounds[side : side + 2]
        if inner and len(sounding := np.flatnonzero(window.has_sound[start:end])):
            start, end = start + int(sounding[0]), start + int(sounding[-1]) + 1
        yield start, end, [_within(word, start, end) for word in own]


def _within(word: _Word, start: int, end: int) -> _Word:
    return word._replace(start=min(max(word.start, start), end), end=min(max(word.end, start), end))


def _placed(recognizer: Recognizer, window: Window, span: Span, word: _Word) -> Word:
    text = recognizer.text([span.token_ids[at] for at in word.places])
    return Word(*window.seconds(word.start, word.end), text, word.probability)
