"""Signs that the model's text for a window is not what is spoken in it."""

import re
import zlib
from collections.abc import Sequence
from enum import StrEnum
from itertools import accumulate, pairwise

from shiftright.speech.recognizer import Recognizer, WindowInfo
from shiftright.speech.spans import TIMESTAMP_ERROR, TimedText, join
from shiftright.speech.windows import FRAMES_PER_SECOND, Window

LOOP = re.compile(r"(.+?)\1{3,}", re.DOTALL)  # the same tokens, read as characters, four times
_SHORTEST_LOOP = 12  # tokens; people do say "no, no, no, no"
MIN_LOGPROB, _MAX_COMPRESSION = -1.0, 2.4  # the Whisper paper's thresholds
_MAYBE_NO_SPEECH, _LIKELY_NO_SPEECH = 0.2, 0.5
_LITTLE_VOICE = 2  # seconds; music sets the detector off only for moments
_MAX_CHARACTERS_PER_SECOND = 35
_MIN_BYTES_PER_SECOND = 10  # of voice: people say about 16, and UTF-8 evens out the scripts


class Fault(StrEnum):
    """What a warning says of a stretch."""

    LOOP = "the model repeated itself, and that was left out"
    TOO_FAST = "the text is too long for its time"
    CUT_OFF = "the text hits the length limit"
    SPARSE = "the text is short for so much speech, and may lack words"
    UNSURE = "the text is a guess, since the model is unsure of it"
    NO_TEXT = "there is a voice, but no words were made out"


RUNAWAY = (Fault.LOOP, Fault.TOO_FAST, Fault.CUT_OFF)


def check(
    recognizer: Recognizer, window: Window, info: WindowInfo, spans: Sequence[TimedText]
) -> list[tuple[TimedText, Fault | None]]:
    """Return each text with its fault. Loops are cut to one round, and inventions left out."""
    if not spans or _is_invented(window, info, join(spans)):
        return []
    bounds = list(pairwise(accumulate((len(span.token_ids) for span in spans), initial=0)))
    looping, repeated = set[int](), set[int]()  # numbers of spans, and places of tokens
    for loop in LOOP.finditer("".join(chr(token) for span in spans for token in span.token_ids)):
        members = [at for at, (a, b) in enumerate(bounds) if a < loop.end() and loop.start() < b]
        # Where a speaker repeats a phrase, the detector hears a pause after each round.
        rounds = len(loop[0]) // len(loop[1])
        is_spoken = len(members) >= rounds and all(spans[at].ends_at_pause for at in members)
        if len(loop[0]) >= _SHORTEST_LOOP and not is_spoken:
            looping.update(members)
            repeated.update(range(loop.end(1), loop.end()))

    checked: list[tuple[TimedText, Fault | None]] = []
    in_loops = set[int]()  # token ids; a later text of nothing else is one more round
    starts, ends = [*(s.start for s in spans), len(window)], [0, *(s.end for s in spans)]
    for at, (span, (first, stop)) in enumerate(zip(spans, bounds, strict=True)):
        heard = window[span.start : span.end]
        if at in looping or compression_ratio(span.text) > _MAX_COMPRESSION:
            in_loops.update(span.token_ids)
            places = [place - first for place in range(first, stop) if place not in repeated]
            if places := _before_variations(recognizer, span, places):
                checked.append((span.only(recognizer, places), Fault.LOOP))
        elif heard.has_voice.any() and not in_loops.issuperset(span.token_ids):
            room = starts[at + 1] - ends[at]  # since its own timestamps may be a second off
            checked.append((span, _fault(span, heard, room / FRAMES_PER_SECOND)))
    return checked


def _is_invented(window: Window, info: WindowInfo, text: TimedText) -> bool:
    """Tell whether the model doubts that anyone speaks, and its text or the detector agrees."""
    if info.no_speech_probability > _LIKELY_NO_SPEECH and window.voice_seconds < _LITTLE_VOICE:
        return True
    return info.no_speech_probability > _MAYBE_NO_SPEECH and text.mean_logprob < MIN_LOGPROB


def _before_variations(recognizer: Recognizer, span: TimedText, places: list[int]) -> list[int]:
    """Cut a loop with variations where three of its tokens first come again."""
    rest = span.only(recognizer, places)
    if compression_ratio(rest.text) <= _MAX_COMPRESSION:
        return places
    again = re.search(r"(...).*?(?=\1)", "".join(map(chr, rest.token_ids)), re.DOTALL)
    return places[: again.end()] if again else places


def _fault(span: TimedText, heard: Window, seconds: float) -> Fault | None:
    if span.is_cut_off:
        return Fault.CUT_OFF
    if len(span.text) > _MAX_CHARACTERS_PER_SECOND * (seconds + TIMESTAMP_ERROR):
        return Fault.TOO_FAST
    if spoken_bytes(span.text) < _MIN_BYTES_PER_SECOND * (heard.voice_seconds - 1):
        return Fault.SPARSE
    return Fault.UNSURE if span.mean_logprob < MIN_LOGPROB else None


def compression_ratio(text: str) -> float:
    return len(text.encode()) / len(zlib.compress(text.encode()))


def spoken_bytes(text: str) -> int:
    """Measure a text by how long it takes to say. A digit takes as long as a short word."""
    return len(text.encode()) + 4 * sum(map(str.isdigit, text))
