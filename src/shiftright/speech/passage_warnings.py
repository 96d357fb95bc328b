"""The warnings of a transcript, each with the time of the passages that may be wrong."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from shiftright.speech.checks import Fault, has_voice
from shiftright.speech.passages import Passage
from shiftright.speech.sound import to_frames

_WORTH_A_WARNING = to_frames(0.4)  # of a voice or music that got no text
_NO_WORDS = "there is sound, but no words were made out"
_ONE_WARNING = 1.5  # seconds; equal faults that are closer than this share a warning


@dataclass
class PassageWarning:
    start: float  # in seconds of the recording
    end: float
    reason: str


def find_warnings(passages: Iterable[Passage]) -> Iterator[PassageWarning]:
    for one in passages:
        if one.span and one.fault not in (None, Fault.SLOW):
            yield PassageWarning(*one.seconds, f"the text {one.fault}")
        elif not one.span and has_voice(one.window, _WORTH_A_WARNING):
            yield PassageWarning(*one.seconds, _NO_WORDS)


def to_messages(warnings: Iterable[PassageWarning], name: str) -> list[str]:
    """`name` is the recording's."""
    merged: list[PassageWarning] = []
    for warning in warnings:
        last = merged[-1] if merged else None
        if last and last.reason == warning.reason and warning.start - last.end < _ONE_WARNING:
            last.end = warning.end
        else:
            merged.append(warning)
    return [
        f"From {_clock(w.start)} to {_clock(w.end + 0.99)} in {name}, {w.reason}." for w in merged
    ]


def _clock(time: float) -> str:
    minutes, seconds = divmod(int(time), 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours}:{minutes:02}:{seconds:02}" if hours else f"{minutes}:{seconds:02}"
