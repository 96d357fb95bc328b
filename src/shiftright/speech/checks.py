"""Signs that the model's text for a window is not what is spoken in it."""

from collections.abc import Sequence
from enum import StrEnum
from itertools import accumulate, pairwise
from statistics import median

from shiftright.speech import sound
from shiftright.speech.loops import find_loops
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
    CROWDED = "is long for so little sound"
    SLOW = "is slow"  # only a reason to look, since speakers do slow down
    UNSURE = "is a guess, since the model is unsure of it"


DRAWN_OUT = (Fault.SPARSE, Fault.SLOW)

_SURE_OF_LANGUAGE = 0.8  # over music and noise, the model's belief is spread over many
_MAYBE_NO_SPEECH, _LIKELY_NO_SPEECH, _SURELY_NO_SPEECH = 0.2, 0.5, 0.8
_UNSURE, SURE = -1.0, -0.5  # mean log-probabilities; the first is the Whisper paper's
# For each second of sound. UTF-8 evens out the scripts somewhat.
_FEWEST_BYTES_PER_SECOND, _USUAL_BYTES_PER_SECOND, _MOST_BYTES_PER_SECOND = 5, 15, 60
_SLOW, _FAST = 0.7, 2.0  # of the pace that the rest of a window has
_SLOWEST = 0.55 * _USUAL_BYTES_PER_SECOND  # or else a text is stretched over music
_TIMESTAMP_SLACK = 0.7  # seconds
_WORTH_MEASURING = 3.0  # seconds of sound
_PAUSE = to_frames(0.2)
_SHORTEST_VOICE = to_frames(0.1)


def is_sure_of_language(opening: Opening) -> bool:
    return max(opening.language_probabilities.values()) >= _SURE_OF_LANGUAGE


def doubts_speech(opening: Opening) -> bool:
    """Neither sign is proof: a single word or an unfamiliar accent gives them too."""
    return opening.no_speech_probability > _LIKELY_NO_SPEECH or not is_sure_of_language(opening)


def usual_pace(window: Window, spans: Sequence[Span]) -> float:
    """Bytes per second of sound, in the middle one of the texts. 0 if they are too few."""
    paces = [spoken_bytes(s) / max(_seconds_of_sound(window[s.start : s.end]), 1) for s in spans]
    return median(paces) if len(paces) > 2 else 0


def spoken_bytes(span: Span) -> int:
    """A digit takes as long to say as a short word."""
    return len(span.text.encode()) + 4 * sum(map(str.isdigit, span.text))


def _seconds_of_sound(window: Window) -> float:
    return int(window.has_sound.sum()) / FRAMES_PER_SECOND


def find_faults(
    window: Window, opening: Opening, spans: Sequence[Span], pace: float
) -> list[Fault | None]:
    """One for each span. `pace` is the speaker's usual one."""
    loops = find_loops([token for span in spans for token in span.token_ids])
    bounds = pairwise(accumulate((len(span.token_ids) for span in spans), initial=0))
    # The model grows sure of whatever it repeats, as in "BEEP", "BEEP BEEP", so only the first
    # text with the same tokens tells.
    logprobs = {frozenset(span.token_ids): span.mean_logprob for span in reversed(spans)}
    total = sum(map(spoken_bytes, spans))
    sound_seconds = _seconds_of_sound(window)
    is_mostly_wordless = sound_seconds > max(_WORTH_MEASURING, total / _FEWEST_BYTES_PER_SECOND)
    faults: list[Fault | None] = []
    for span, (first, stop) in zip(spans, bounds, strict=True):
        is_loop = any(start < stop and first < end for start, _, end in loops)
        heard = window[span.start : span.end]
        logprob = logprobs[frozenset(span.token_ids)]
        if is_mostly_wordless and logprob < SURE and doubts_speech(opening):
            faults.append(Fault.INVENTED)
        else:
            faults.append(_fault(heard, opening, span, logprob, is_loop, pace))
    # The model also fills music with copies of a text that it has stretched over the same music.
    judged = list(zip(spans, faults, strict=True))
    stretched = {span.letters for span, fault in judged if fault in DRAWN_OUT}
    return [fault or (Fault.SLOW if span.letters in stretched else None) for span, fault in judged]


def _fault(
    heard: Window, opening: Opening, span: Span, logprob: float, is_loop: bool, pace: float
) -> Fault | None:
    seconds = _seconds_of_sound(heard)
    is_short = spoken_bytes(span) < _FEWEST_BYTES_PER_SECOND * seconds
    is_sparse = seconds >= _WORTH_MEASURING and is_short
    if doubts_speech(opening):
        no_speech = opening.no_speech_probability
        enough = _SURELY_NO_SPEECH if is_sure_of_language(opening) else _LIKELY_NO_SPEECH
        is_denied = no_speech > enough and logprob < SURE
        is_guess = logprob < _UNSURE and (is_short or no_speech > _MAYBE_NO_SPEECH)
        if is_loop or is_sparse or is_denied or is_guess or not has_voice(heard):
            return Fault.INVENTED
    if is_loop:
        return Fault.LOOP
    if not seconds and logprob < SURE:  # if it is sure, then only its timestamps are off
        return Fault.INVENTED
    if span.is_cut_off:
        return Fault.CUT_OFF
    if is_sparse:
        return Fault.INVENTED if logprob < _UNSURE else Fault.SPARSE
    fastest = _FAST * max(pace, _USUAL_BYTES_PER_SECOND) if pace else _MOST_BYTES_PER_SECOND
    if spoken_bytes(span) > fastest * (len(heard) / FRAMES_PER_SECOND + _TIMESTAMP_SLACK):
        return Fault.CROWDED
    if logprob < _UNSURE:
        return Fault.UNSURE
    if seconds < _WORTH_MEASURING:
        return None
    own_pace = spoken_bytes(span) / seconds
    is_slower = own_pace < _SLOW * (pace or _USUAL_BYTES_PER_SECOND) and _has_inner_pause(heard)
    return Fault.SLOW if is_slower or own_pace < _SLOWEST else None


def _has_inner_pause(window: Window) -> bool:
    """What the model skips within a text is a whole utterance, between pauses."""
    return any(stop - start >= _PAUSE for start, stop in sound.runs(~window.trimmed(0).has_sound))


def has_voice(window: Window, frames: int = _SHORTEST_VOICE) -> bool:
    if window.has_sound.sum() < frames:
        return False
    return bool((sound.voiced(window.frames) & window.has_sound).sum() >= frames)
