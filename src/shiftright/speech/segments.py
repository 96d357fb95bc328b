"""From a decoded window to segments and words, in the recording's own time."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby
from math import exp
from statistics import fmean
from typing import NamedTuple

import numpy as np

from shiftright.speech.checks import MIN_LOGPROB, Fault
from shiftright.speech.fallback import Decoded
from shiftright.speech.recognizer import Recognizer, Work
from shiftright.speech.spans import TimedText, join
from shiftright.speech.transcript import Segment, Word
from shiftright.speech.windows import to_frames
from shiftright.speech.words import time_words

_LONGEST_HIDDEN_SILENCE = to_frames(1)  # that was cut out, and that a segment may still span
_WORD_SLACK = to_frames(1)  # beyond its text's timestamps


class Stretch(NamedTuple):
    """A part of the recording, in seconds, and what was made of it."""

    start: float
    end: float
    fault: Fault | None
    segments: Sequence[Segment] = ()
    ends_at_pause: bool = True


def to_stretches(recognizer: Recognizer, decoded: Decoded, with_words: bool) -> Work[list[Stretch]]:
    """Return one stretch for each text. Words are timed if they are asked for or needed."""
    spans, silences = [span for span, _ in decoded.texts], _hidden_silences(decoded)
    words: list[list[TimedText]] = [[] for _ in spans]
    is_parted = [any(span.start < at < span.end for at in silences) for span in spans]
    if spans and (with_words or any(is_parted)):
        words = yield from time_words(recognizer, decoded, spans)
    stretches = []
    for (span, fault), own, has_silence in zip(decoded.texts, words, is_parted, strict=True):
        first = max([span.start - _WORD_SLACK, *(at for at in silences if at <= span.start)])
        last = min([span.end + _WORD_SLACK, *(at for at in silences if at >= span.end)])
        timed = [_within(word, first, last) for word in own]
        segments = segments_of(decoded, timed or [span], with_words)
        if fault is Fault.LOOP and span.mean_logprob < MIN_LOGPROB:  # even its first round is junk
            segments = []
        start, end = decoded.window.seconds(span.start, span.end)
        if has_silence and segments:  # its words may lie on one side, and leave the other untold
            start, end = segments[0].start, segments[-1].end
        stretches.append(Stretch(start, end, fault, segments, span.ends_at_pause))
    return stretches


def segments_of(decoded: Decoded, words: Sequence[TimedText], with_words: bool) -> list[Segment]:
    """Join words to a segment, or to several where a silence was cut out between them."""
    window, info, silences = decoded.window, decoded.info, _hidden_silences(decoded)
    bounds, segments = [0, *silences, len(window)], []
    for side, group in groupby(words, lambda w: sum(w.start + w.end > 2 * at for at in silences)):
        own = [_within(word, *bounds[side : side + 2]) for word in group]
        timed = (
            Word(*window.seconds(w.start, w.end), w.text, fmean(map(exp, w.logprobs))) for w in own
        )
        whole = join(own)
        segments.append(
            Segment(
                *window.seconds(whole.start, whole.end),
                whole.text.strip(),
                tuple(timed) if with_words else (),
                tuple(whole.token_ids),
                whole.mean_logprob,
                info.no_speech_probability,
                info.language,
            )
        )
    return segments


def _hidden_silences(decoded: Decoded) -> list[int]:
    jumps = np.flatnonzero(np.diff(decoded.window.places) > _LONGEST_HIDDEN_SILENCE) + 1
    return list(map(int, jumps))


def _within(word: TimedText, first: int, last: int) -> TimedText:
    start, end = (min(max(frame, first), last) for frame in (word.start, word.end))
    return replace(word, start=start, end=end)
