"""The work on one window: decode it, keep what passes the checks, and decode the rest again.

The model goes wrong where a window mixes things: speech and music, loud and quiet, two languages.
So a retry takes a smaller part, alone. The work is a Python generator that yields what it wants
decoded, so that one window's retries share the engine's steps with the other windows.
"""

from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from shiftright.results import Result
from shiftright.speech.checks import Fault, doubts_speech, find_faults, find_loops, has_voice
from shiftright.speech.recognizer import Opening, Recognizer
from shiftright.speech.sound import to_frames
from shiftright.speech.spans import Span, read_spans
from shiftright.speech.windows import Window

_RETRIES = 3  # one within the other
_WORTH_HALVING = to_frames(6)
_NEARLY_ALL = 0.9  # of a window's sound, which would only be decoded the same way again
_SHORTEST_WORD = to_frames(0.2)
_SHORTEST_WHISPER = to_frames(1.5)  # of sound without a voice; a breath is shorter
_PAUSE = to_frames(0.1)
_EDGE = to_frames(0.7)  # of sound that runs on from a text, and may be its own last word


class Hearing(NamedTuple):
    """One decode of a window."""

    opening: Opening
    result: Result


@dataclass(frozen=True)
class Passage:
    """A text, or without a span, sound that the model found no words in."""

    window: Window
    opening: Opening
    span: Span | None
    fault: Fault | None = None


Work = Generator[Window, Hearing, list[Passage]]


def listen(recognizer: Recognizer, window: Window, retries: int = _RETRIES) -> Work:
    hearing = yield window
    opening, spans = hearing.opening, read_spans(recognizer, hearing.result, window)
    judged = [
        Passage(window, opening, span, fault)
        for span, fault in zip(spans, find_faults(window, opening, spans), strict=True)
    ]
    if doubts_speech(opening) and all(one.fault is Fault.INVENTED for one in judged):
        # One closer look finds a few words amid music. Many would only find inventions.
        retries = min(retries, 1) if retries == _RETRIES else 0

    passages: list[Passage] = []
    for start, suspects, end, following in _between_good_ones(judged, len(window)):
        part = window[start:end].trimmed()
        if suspects or _may_hold_words(window, start, end):
            found = []
            for smaller in _parts_to_retry(part, window) if retries else ():
                found += yield from listen(recognizer, smaller, retries - 1)
            if not _text_bytes(found) or (_is_whole(suspects) and _lacks_text(found, suspects)):
                found = _without_loops(recognizer, suspects) or found
            passages += found or ([Passage(part, opening, None)] if part else [])
        passages += following
    return passages


def _between_good_ones(
    judged: list[Passage], length: int
) -> Iterator[tuple[int, list[Passage], int, list[Passage]]]:
    """Each stretch's start, the faulty texts in it, its end, and the good text after it if any."""
    start = 0
    suspects: list[Passage] = []
    for one in judged:
        assert one.span
        if one.fault in (None, Fault.UNSURE):  # with less context, it would be less sure still
            yield start, suspects, one.span.start, [one]
            start, suspects = one.span.end, []
        else:
            suspects.append(one)
    yield start, suspects, length, []


def _may_hold_words(window: Window, start: int, end: int) -> bool:
    stretch = window[start:end]
    if len(stretch) < _EDGE and len(stretch) < len(window):
        return False
    return stretch.has_sound.sum() >= _SHORTEST_WHISPER or has_voice(stretch, _SHORTEST_WORD)


def _parts_to_retry(part: Window, whole: Window) -> Sequence[Window]:
    if part.has_sound.sum() < _NEARLY_ALL * whole.has_sound.sum():
        return [part] if part else []
    if len(part) < _WORTH_HALVING:
        return []
    return [trimmed for half in part.halves() if (trimmed := half.trimmed())]


def _text_bytes(passages: list[Passage]) -> int:
    return sum(len(one.span.text.encode()) for one in passages if one.span)


def _is_whole(suspects: list[Passage]) -> bool:
    return all(one.fault is Fault.SPARSE for one in suspects)


def _lacks_text(found: list[Passage], suspects: list[Passage]) -> bool:
    return _text_bytes(found) <= _text_bytes(suspects)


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
