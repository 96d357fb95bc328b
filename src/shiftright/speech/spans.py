"""The model's output for one window, as texts with their places in it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from shiftright.results import Result
from shiftright.speech import sound
from shiftright.speech.recognizer import Recognizer
from shiftright.speech.sound import to_frames
from shiftright.speech.windows import Window

_SHORTEST_PAUSE = to_frames(0.16)
_TIMESTAMP_ERROR = to_frames(0.5)
_PAUSE_DB = 25  # below the speech beside it; that takes in breaths and echoes


@dataclass(frozen=True)
class Span:
    start: int  # in frames of the window
    end: int
    token_ids: Sequence[int]
    logprobs: Sequence[float]
    text: str  # with the space before it
    is_cut_off: bool = False  # by the length limit
    starts_at_pause: bool = False
    ends_at_pause: bool = False

    @property
    def mean_logprob(self) -> float:
        return sum(self.logprobs) / len(self.logprobs)

    @property
    def letters(self) -> str:
        return "".join(filter(str.isalnum, self.text.casefold()))

    def followed_by(self, other: "Span") -> "Span":
        return replace(
            self,
            token_ids=[*self.token_ids, *other.token_ids],
            logprobs=[*self.logprobs, *other.logprobs],
            text=self.text + other.text,
            is_cut_off=other.is_cut_off,
        )

    def only(self, recognizer: Recognizer, places: Sequence[int]) -> "Span":
        """With just these of its tokens."""
        ids, logprobs = [self.token_ids[at] for at in places], [self.logprobs[at] for at in places]
        return replace(self, token_ids=ids, logprobs=logprobs, text=recognizer.text(ids))


def read_spans(recognizer: Recognizer, result: Result, window: Window) -> list[Span]:
    """In order, without overlap, and with their ends moved to the nearest pauses."""
    spans: list[Span] = []
    for span in _between_timestamps(recognizer, result, len(window)):
        if span.letters:
            earliest = spans[-1].end if spans else 0
            moved = _at_pauses(window, span)
            start, end = max(moved.start, earliest), max(moved.end, earliest)
            if spans and start == end:  # its timestamps lie beyond the window
                spans[-1] = spans[-1].followed_by(span)
            else:
                spans.append(replace(moved, start=start, end=end))
    return spans


def _between_timestamps(recognizer: Recognizer, result: Result, length: int) -> Iterator[Span]:
    tokens, ids = recognizer.tokens, result.token_ids
    start = 0
    places: list[int] = []

    def span(end: int) -> Span:
        own = [ids[at] for at in places]
        return Span(start, end, own, [result.logprobs[at] for at in places], recognizer.text(own))

    for at, token in enumerate(ids):
        if token < tokens.end:
            places.append(at)
        elif token >= tokens.first_timestamp:
            frame = min(to_frames(tokens.seconds(token)), length)
            if places:
                yield span(frame)
            start, places = frame, []
    if places:
        yield replace(span(length), is_cut_off=result.finish_reason == "length")


def _at_pauses(window: Window, span: Span) -> Span:
    """The model tends to round to whole seconds, and to start a text where the last one ended."""
    start, end = span.start, span.end
    levels = window.levels[start:end][window.has_sound[start:end]]
    if not len(levels):
        return span
    is_pause = ~window.has_sound | (window.levels < np.percentile(levels, 90) - _PAUSE_DB)
    pauses = [
        (first, stop)
        for first, stop in sound.runs(is_pause)
        if stop - first >= _SHORTEST_PAUSE or first == 0 or stop == len(window)
    ]

    def nearest(frame: int, choices: list[tuple[int, int]]) -> tuple[int, int] | None:
        """A pause counts for more the longer it is."""
        distances = {(a, b): max(a - frame, frame - b, 0) for a, b in choices}
        near = [pause for pause, distance in distances.items() if distance <= _TIMESTAMP_ERROR]
        return max(near, key=lambda p: p[1] - p[0] - distances[p], default=None)

    middle = (start + end) / 2
    if before := nearest(start, [(a, b) for a, b in pauses if a <= middle and b < end]):
        span = replace(span, start=before[1], starts_at_pause=True)
    if after := nearest(end, [(a, b) for a, b in pauses if b >= middle and a > span.start]):
        span = replace(span, end=after[0], ends_at_pause=True)
    return span
