"""The work on one window: decode it, keep what passes the checks, and decode the rest again.

The model goes wrong where a window mixes things: speech and music, loud and quiet, two languages.
So a retry takes a smaller part, alone. The work is a Python generator that yields what it wants
decoded, so that one window's retries share the engine's steps with the other windows.
"""

from collections.abc import Generator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

from shiftright.results import Result
from shiftright.speech.checks import (
    DRAWN_OUT,
    SURE,
    Fault,
    doubts_speech,
    find_faults,
    has_voice,
    spoken_bytes,
    usual_pace,
)
from shiftright.speech.ending import ROOM_FOR_A_WORD
from shiftright.speech.loops import find_loops
from shiftright.speech.passages import Passage, join_seams
from shiftright.speech.recognizer import Opening, Recognizer
from shiftright.speech.sound import to_frames
from shiftright.speech.spans import Span, read_spans
from shiftright.speech.windows import Window

_RETRIES = 3  # one within the other
_WORTH_HALVING = to_frames(6)
_NEARLY_ALL = 0.9  # of a window's sound, which would only be decoded the same way again
_WORD_BYTES = 3
_NEARLY_AS_MUCH = 0.8  # text, which two decodes may word differently
_OVERLAP = 1.0  # seconds; less may be a timestamp's error
_SHORTEST_WORD = to_frames(0.1)
_SHORTEST_WHISPER = to_frames(1.5)  # of sound without a voice; a breath is shorter
_ECHO = to_frames(0.2)  # after a text that ends at a pause, or before one that starts at one
_EDGE = to_frames(0.7)  # of sound that runs on from a text, and may be its own last word
_STANDS_ALONE = to_frames(2)  # of sound; the model misreads a shorter piece of a sentence
_CLEAR_PAUSE = to_frames(0.4)
_PASSING = (None, Fault.UNSURE)  # with less context, the model would be less sure still
_TRUE_SO_FAR = (*_PASSING, *DRAWN_OUT)  # though words may be missing


class Attempt(NamedTuple):
    window: Window
    is_greedy: bool = False  # whatever the options say
    is_second_chance: bool = False  # for sound that seemed to be no speech


class Decoded(NamedTuple):
    opening: Opening
    result: Result


Work = Generator[Attempt, Decoded, list[Passage]]


def decode_and_retry(
    recognizer: Recognizer, attempt: Attempt, retries: int = _RETRIES, pace: float = 0
) -> Work:
    window = attempt.window
    opening, result = yield attempt
    spans = read_spans(recognizer, result, window)
    pace = max(pace, usual_pace(window, spans))
    faults = find_faults(window, opening, spans, pace)
    if attempt.is_second_chance and doubts_speech(opening):
        faults = [Fault.INVENTED] * len(spans)  # in enough tries, some invention would pass
    is_no_speech = doubts_speech(opening) and all(fault is Fault.INVENTED for fault in faults)
    if is_no_speech:  # one closer look finds a few words amid music
        retries = 1 if retries == _RETRIES else 0

    heard = [Passage(window, opening, *judged) for judged in zip(spans, faults, strict=True)]
    passages: list[Passage] = []
    done = 0
    for texts in _to_redo(window, spans, faults):
        passages += heard[done : texts.start]
        part, done = window[_frames(window, spans, texts)].trimmed(), texts.stop
        # A beam search favours a loop, whose tokens are all likely.
        is_greedy = bool(find_loops(token for span in spans[texts] for token in span.token_ids))
        found: list[Passage] = []
        for smaller in _parts_to_retry(part, window) if retries else ():
            retry = Attempt(smaller, is_greedy, is_no_speech or attempt.is_second_chance)
            found += yield from decode_and_retry(recognizer, retry, retries - 1, pace)
        found = _better(recognizer, found, heard[texts])
        passages += found or ([Passage(part, opening, None)] if part else [])
    return join_seams(recognizer, window, passages + heard[done:])


def _to_redo(window: Window, spans: list[Span], faults: list[Fault | None]) -> list[slice]:
    """Each is some of the texts or none, and stands for all the sound between their neighbours."""
    passing = [at for at, fault in enumerate(faults) if fault in _PASSING]
    found: list[slice] = []
    for before, after in pairwise([-1, *passing, len(spans)]):
        texts = slice(before + 1, after)
        if spans[texts] or _may_hold_words(window, spans, after):
            texts = _with_context(window, spans, texts)
            overlaps = found and found[-1].stop >= texts.start
            found.append(slice(found.pop().start, texts.stop) if overlaps else texts)
    return found


def _frames(window: Window, spans: list[Span], texts: slice) -> slice:
    start = spans[texts.start - 1].end if texts.start else 0
    return slice(start, spans[texts.stop].start if texts.stop < len(spans) else len(window))


def _may_hold_words(window: Window, spans: list[Span], following: int) -> bool:
    """Whether the sound before a text does, which has no text of its own."""
    start, end = 0, len(window)
    if following:
        before = spans[following - 1]
        start = before.end + (_ECHO if before.ends_at_pause else _EDGE)
    if following < len(spans):
        after = spans[following]
        end = max(after.start - (_ECHO if after.starts_at_pause else _EDGE), 0)
    rest = window[start:end]
    return rest.has_sound.sum() >= _SHORTEST_WHISPER or has_voice(rest, _SHORTEST_WORD)


def _with_context(window: Window, spans: list[Span], texts: slice) -> slice:
    """A short piece takes in each neighbour that no clear pause parts it from."""
    has_sound = window.has_sound[_frames(window, spans, texts)]
    if has_sound.sum() >= _STANDS_ALONE:
        return texts
    start = texts.start - int(has_sound[_ECHO:_CLEAR_PAUSE].any())
    stop = texts.stop + int(has_sound[-_CLEAR_PAUSE:-_ECHO].any())
    return slice(max(start, 0), min(stop, len(spans)))


def _better(recognizer: Recognizer, found: list[Passage], first: list[Passage]) -> list[Passage]:
    """What the retries found, unless the first decode says as much. It had more context."""
    if found:
        first = [one for one in first if not _is_stray(one, found)]
    least: float = _text_bytes([one for one in first if one.fault in _TRUE_SO_FAR])
    if all(one.fault in (*_PASSING, Fault.SLOW) for one in first):
        least += _WORD_BYTES if first else 0
    else:
        least *= _NEARLY_AS_MUCH
    return found if _text_bytes(found) > least else _without_loops(recognizer, first) or found


def _is_stray(passage: Passage, found: list[Passage]) -> bool:
    """Few words for a long sound that has none when heard alone, like "Thank you." over music."""
    if passage.fault not in DRAWN_OUT or not passage.span:
        return False
    start, end = passage.seconds
    heard = [one.seconds for one in found if one.span]
    is_silent = all(min(end, until) - max(start, since) < _OVERLAP for since, until in heard)
    # A sure text counts, unless the model has only copied it from another place.
    is_copy = any(one.span and one.span.letters == passage.span.letters for one in found)
    return is_silent and (is_copy or passage.span.mean_logprob < SURE)


def _parts_to_retry(part: Window, whole: Window) -> Sequence[Window]:
    if part.has_sound.sum() < _NEARLY_ALL * whole.has_sound.sum():
        return [part] if part else []
    if len(part) < _WORTH_HALVING:
        return []
    return [trimmed for half in part.halves() if (trimmed := half.trimmed())]


def _text_bytes(passages: list[Passage]) -> int:
    return sum(spoken_bytes(one.span) for one in passages if one.span)


def _without_loops(recognizer: Recognizer, suspects: list[Passage]) -> list[Passage]:
    """What is left to keep when no retry does better: no invention, and one round of a loop."""
    real = [(one, one.span) for one in suspects if one.span and one.fault is not Fault.INVENTED]
    loops = find_loops([token for _, span in real for token in span.token_ids])
    repeated = {at for _, first_end, end in loops for at in range(first_end, end)}
    kept, offset = [], 0
    for one, span in real:
        places = [at for at in range(len(span.token_ids)) if offset + at not in repeated]
        offset += len(span.token_ids)
        # A recording that stops within a word sets the model off, and no round of that is spoken.
        has_room = one.fault is not Fault.LOOP or span.end - span.start >= ROOM_FOR_A_WORD
        if places and has_room:
            kept.append(replace(one, span=span.only(recognizer, places)))
    return kept
