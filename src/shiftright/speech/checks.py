"""Signs that the model's text for a window is not what is spoken in it."""

import re
from collections.abc import Sequence
from enum import StrEnum
from itertools import accumulate, pairwise

from shiftright.speech import sound
from shiftright.speech.recognizer import Opening
from shiftright.speech.sound import FRAMES_PER_SECOND, to_frames
from shiftright.speech.spans import Span
from shiftright.speech.windows import Window


class Fault(StrEnum):
    """Each completes "the text ..."."""

    INVENTED = "seems to be invented"
    LOOP = "repeats itself"
    CUT_OFF = "hits the length limit"
    SPARSE = "is short for so much sound, and may lack words"
    UNSURE = "is a guess, since the model is unsure of it"


SURE_OF_LANGUAGE = 0.8  # over music and noise, the model's belief is spread over many
_NO_SPEECH = 0.5
_UNSURE, _SURE = -1.0, -0.5  # mean log-probabilities; the first is the Whisper paper's
# In UTF-8, which evens out the scripts. Ordinary speech has about 15 for each second of sound.
_FEWEST_BYTES_PER_SECOND = 5
_WORTH_MEASURING = 3.0  # seconds of sound
_SHORTEST_VOICE = to_frames(0.1)
_LOOP = re.compile(r"(.+?)\1{3,}", re.DOTALL)  # the same tokens four times running
_SHORTEST_LOOP = 12  # tokens; people do say "no, no, no, no"


def doubts_speech(opening: Opening) -> bool:
    """Neither sign is proof: a single word or an unfamiliar accent gives them too."""
    is_sure = max(opening.language_probabilities.values()) >= SURE_OF_LANGUAGE
    return opening.no_speech_probability > _NO_SPEECH or not is_sure


def find_faults(window: Window, opening: Opening, spans: Sequence[Span]) -> list[Fault | None]:
    """One for each span."""
    loops = find_loops([token for span in spans for token in span.token_ids])
    bounds = pairwise(accumulate((len(span.token_ids) for span in spans), initial=0))
    # The model grows sure of whatever it repeats, so only the first time tells.
    logprobs = {span.text: span.mean_logprob for span in reversed(spans)}
    faults = []
    for span, (first, stop) in zip(spans, bounds, strict=True):
        is_loop = any(start < stop and first < end for start, _, end in loops)
        faults.append(_fault(window[span.start : span.end], opening, span, logprobs, is_loop))
    return faults


def _fault(
    heard: Window, opening: Opening, span: Span, logprobs: dict[str, float], is_loop: bool
) -> Fault | None:
    logprob, seconds = logprobs[span.text], heard.has_sound.sum() / FRAMES_PER_SECOND
    is_short = len(span.text.encode()) < _FEWEST_BYTES_PER_SECOND * seconds
    is_sparse = seconds >= _WORTH_MEASURING and is_short
    if doubts_speech(opening):
        is_denied = opening.no_speech_probability > _NO_SPEECH and logprob < _SURE
        if is_loop or is_sparse or is_denied or logprob < _UNSURE or not has_voice(heard):
            return Fault.INVENTED
    if is_loop:
        return Fault.LOOP
    if not seconds and logprob < _SURE:  # if it is sure, then only its timestamps are off
        return Fault.INVENTED
    if span.is_cut_off:
        return Fault.CUT_OFF
    if is_sparse:
        return Fault.SPARSE
    return Fault.UNSURE if logprob < _UNSURE else None


def find_loops(token_ids: Sequence[int]) -> list[tuple[int, int, int]]:
    """Where each starts, where its first round ends, and where it ends."""
    found = _LOOP.finditer("".join(map(chr, token_ids)))
    return [(m.start(), m.end(1), m.end()) for m in found if len(m[0]) >= _SHORTEST_LOOP]


def has_voice(window: Window, frames: int = _SHORTEST_VOICE) -> bool:
    if window.has_sound.sum() < frames:
        return False
    return bool((sound.voiced(window.frames) & window.has_sound).sum() >= frames)
