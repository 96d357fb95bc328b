"""The model's output for one window, as texts with their places in it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from statistics import fmean

from shiftright.results import Result
from shiftright.speech.recognizer import Recognizer
from shiftright.speech.windows import Window, to_frames

_SHORTEST_PAUSE = to_frames(0.1)
TIMESTAMP_ERROR = 0.5  # seconds


@dataclass(frozen=True)
class TimedText:
    """A text between two timestamps, or one of its words."""

    start: int  # in frames of the window
    end: int
    token_ids: Sequence[int]
    logprobs: Sequence[float]
    text: str  # with the space before it
    is_cut_off: bool = False  # by the length limit
    ends_at_pause: bool = False

    @property
    def mean_logprob(self) -> float:
        return fmean(self.logprobs)

    def only(self, recognizer: Recognizer, places: Sequence[int]) -> "TimedText":
        """Return the text with only the tokens at these places."""
        ids, logprobs = [self.token_ids[at] for at in places], [self.logprobs[at] for at in places]
        return replace(self, token_ids=ids, logprobs=logprobs, text=recognizer.text(ids))


def join(spans: Sequence[TimedText]) -> TimedText:
    return replace(
        spans[-1],
        start=spans[0].start,
        token_ids=[token for span in spans for token in span.token_ids],
        logprobs=[logprob for span in spans for logprob in span.logprobs],
        text="".join(span.text for span in spans),
    )


def read_spans(recognizer: Recognizer, result: Result, window: Window) -> list[TimedText]:
    """Return the texts in order, without overlap, and with their ends moved to the next pauses."""
    spans: list[TimedText] = []
    pauses = [(0, 0), *window.pauses(_SHORTEST_PAUSE), (len(window), len(window))]
    for span in _between_timestamps(recognizer, result, len(window)):
        if not any(map(str.isalnum, span.text)):
            continue
        span, earliest = _at_pauses(span, pauses), spans[-1].end if spans else 0
        span = replace(span, start=max(span.start, earliest), end=max(span.end, earliest))
        if spans and span.start == span.end:  # its timestamps lie beyond the window
            span = join([spans.pop(), span])
        spans.append(span)
    return spans


def _between_timestamps(recognizer: Recognizer, result: Result, length: int) -> Iterator[TimedText]:
    tokens = recognizer.tokens
    whole = TimedText(0, length, result.token_ids, result.logprobs, "")
    start, places = 0, []
    for at, token in enumerate(result.token_ids):
        if token < tokens.end:
            places.append(at)
        elif token >= tokens.first_timestamp:
            frame = min(token - tokens.first_timestamp, length)
            if places:
                yield replace(whole.only(recognizer, places), start=start, end=frame)
            start, places = frame, []
    if places:
        is_cut_off = result.finish_reason == "length"
        yield replace(whole.only(recognizer, places), start=start, is_cut_off=is_cut_off)


def _at_pauses(span: TimedText, pauses: list[tuple[int, int]]) -> TimedText:
    """Move a text's ends to pauses nearby, since the model tends to round to whole seconds."""

    def nearest(frame: int, choices: list[tuple[int, int]]) -> tuple[int, int] | None:
        distances = {(a, b): max(a - frame, frame - b, 0) for a, b in choices}
        near = [pause for pause, far in distances.items() if far <= to_frames(TIMESTAMP_ERROR)]
        return max(near, key=lambda p: p[1] - p[0] - distances[p], default=None)  # long ones count

    middle = (span.start + span.end) / 2
    if before := nearest(span.start, [(a, b) for a, b in pauses if a <= middle and b < span.end]):
        span = replace(span, start=before[1])
    if after := nearest(span.end, [(a, b) for a, b in pauses if b >= middle and a > span.start]):
        span = replace(span, end=after[0], ends_at_pause=True)
    return span
