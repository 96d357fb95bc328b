"""The work on one window: decode it, keep what passes the checks, and decode the rest again.

The model goes wrong where a window mixes things: speech and music, loud and quiet, two languages.
So a retry takes a smaller part, alone. The work is a Python generator that yields what it wants
decoded, so that one window's retries share the engine's steps with the other windows.
"""

from collections.abc import Generator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from shiftright.results import Result
from shiftright.speech.checks import (
    Fault,
    doubts_speech,
    find_faults,
    has_voice,
    spoken_bytes,
    usual_pace,
)
from shiftright.speech.loops import find_loops
from shiftright.speech.passages import Passage, join_seams
from shiftright.speech.recognizer import Opening, Recognizer
from shiftright.speech.sound import to_frames
from shiftright.speech.spans import Span, read_spans
from shiftright.speech.windows import Window

_RETRIES = 3  # one within the other
_WORTH_HALVING = to_frames(6)
_NEARLY_ALL = 0.9  # of a window's sound, which would only be decoded the same way again
_CLEARLY_MORE = 1.2  # text; otherwise the first decode is better, for its context
_SHORTEST_WORD = to_frames(0.1)
_SHORTEST_WHISPER = to_frames(1.5)  # of sound without a voice; a breath is shorter
_ECHO = to_frames(0.2)  # after a text that ends at a pause, or before one that starts at one
_EDGE = to_frames(0.7)  # of sound that runs on from a text, and may be its own last word


class Hearing(NamedTuple):
    """One decode of a window."""

    opening: Opening
    result: Result


@dataclass
class _Stretch:
    """What lies between two texts that passed the checks, or between one and a window's end."""

    before: Span | None = None
    suspects: list[Passage] = field(default_factory=list)
    after: Span | None = None


Work = Generator[Window, Hearing, list[Passage]]


def listen(
    recognizer: Recognizer, window: Window, retries: int = _RETRIES, pace: float = 0
) -> Work:
    opening, result = yield window
    spans = read_spans(recognizer, result, window)
    pace = pace or usual_pace(window, spans)
    faults = find_faults(window, opening, spans, pace)
    if doubts_speech(opening) and all(fault is Fault.INVENTED for fault in faults):
        # One closer look finds a few words amid music. Many would only find inventions.
        retries = 1 if retries == _RETRIES else 0

    good: list[Passage] = []
    stretches = [_Stretch()]
    for span, fault in zip(spans, faults, strict=True):
        if fault in (None, Fault.UNSURE):  # with less context, it would be less sure still
            good.append(Passage(window, opening, span, fault))
            stretches[-1].after = span
            stretches.append(_Stretch(before=span))
        else:
            stretches[-1].suspects.append(Passage(window, opening, span, fault))

    passages: list[Passage] = []
    for index, stretch in enumerate(stretches):
        if stretch.suspects or _may_hold_words(window, stretch):
            part = window[_frames(window, stretch)].trimmed()
            found: list[Passage] = []
            for smaller in _parts_to_retry(part, window) if retries else ():
                found += yield from listen(recognizer, smaller, retries - 1, pace)
            found = _better(recognizer, found, stretch.suspects)
            passages += found or ([Passage(part, opening, None)] if part else [])
        passages += good[index : index + 1]
    return join_seams(recognizer, window, passages)


def _frames(window: Window, stretch: _Stretch) -> slice:
    before, after = stretch.before, stretch.after
    return slice(before.end if before else 0, after.start if after else len(window))


def _better(recognizer: Recognizer, found: list[Passage], suspects: list[Passage]) -> list[Passage]:
    """What the retries found, unless the faulty texts that they were to replace say more."""
    is_only_sparse = all(one.fault in (Fault.SPARSE, Fault.SLOW) for one in suspects)
    least = _CLEARLY_MORE * _text_bytes(suspects) if is_only_sparse else 0
    return found if _text_bytes(found) > least else _without_loops(recognizer, suspects) or found


def _may_hold_words(window: Window, stretch: _Stretch) -> bool:
    before, after = stretch.before, stretch.after
    start = before.end + (_ECHO if before.ends_at_pause else _EDGE) if before else 0
    end = after.start - (_ECHO if after.starts_at_pause else _EDGE) if after else len(window)
    rest = window[start : max(end, 0)]
    return rest.has_sound.sum() >= _SHORTEST_WHISPER or has_voice(rest, _SHORTEST_WORD)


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
        if places:
            kept.append(replace(one, span=span.only(recognizer, places)))
    return kept
