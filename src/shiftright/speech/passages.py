"""The texts that make up a window's transcript, and the seams between its decodes."""

from dataclasses import dataclass, replace

import numpy as np

from shiftright.speech.checks import Fault
from shiftright.speech.recognizer import Opening, Recognizer
from shiftright.speech.spans import Span
from shiftright.speech.windows import Window
from shiftright.speech.word_bounds import word_bounds

_SHARED_WORDS = 4  # the most that two texts may both take from the sound at their seam


@dataclass(frozen=True)
class Passage:
    """A text, or without a span, sound that the model found no words in."""

    window: Window  # that it was decoded in
    opening: Opening
    span: Span | None
    fault: Fault | None = None

    @property
    def seconds(self) -> tuple[float, float]:
        """Its start and end in the recording."""
        start, end = (self.span.start, self.span.end) if self.span else (0, len(self.window))
        return self.window.seconds(start, end)


def join_seams(recognizer: Recognizer, window: Window, passages: list[Passage]) -> list[Passage]:
    """Takes out of the retries what the first decode of `window` has next to them already.

    A timestamp may be off by a word, which then seems to have no text and is written again.
    """
    joined = passages[:1]
    for right in passages[1:]:
        left = joined.pop()
        if left.window is window and right.window is not window:
            joined += _join(recognizer, left, right, retry_follows=True)
        elif right.window is window and left.window is not window:
            joined += _join(recognizer, right, left, retry_follows=False)[::-1]
        else:
            joined += [left, right]
    return joined


def _join(
    recognizer: Recognizer, first: Passage, retry: Passage, retry_follows: bool
) -> list[Passage]:
    if not (first.span and retry.span):
        return [first, retry]

    def edges(span: Span, is_end: bool) -> list[range]:
        """The tokens of its last or first few words, the most first."""
        bounds = word_bounds(recognizer.request.token_bytes, span.token_ids)
        if is_end:
            return [range(at, bounds[-1]) for at in bounds[-_SHARED_WORDS - 1 : -1]]
        return [range(at) for at in bounds[_SHARED_WORDS:0:-1]]

    # All of a text again is a speaker's repetition, and so is a part of one beyond a pause.
    known = {first.span.only(recognizer, at).letters for at in edges(first.span, retry_follows)}
    known -= {first.span.letters}
    has_pause = first.span.ends_at_pause if retry_follows else first.span.starts_at_pause
    if retry.span.letters in known:
        places = retry.window.places[retry.span.start : retry.span.end]
        frames = np.searchsorted(first.window.places, places).tolist()
        start, end = min([first.span.start, *frames]), max([first.span.end, *frames])
        return [replace(first, span=replace(first.span, start=start, end=end))]
    for shared in () if has_pause else edges(retry.span, not retry_follows):
        if retry.span.only(recognizer, shared).letters in known:
            rest = [at for at in range(len(retry.span.token_ids)) if at not in shared]
            return [first, replace(retry, span=retry.span.only(recognizer, rest))]
    return [first, retry]
