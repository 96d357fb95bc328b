"""The logits processor that says when a window's text may end, and when it must."""

from collections.abc import Sequence

from shiftright.decoding.queries import RowProcessors
from shiftright.speech.checks import LOOP
from shiftright.speech.recognizer import Recognizer
from shiftright.speech.windows import MARGIN, Window, to_frames

_WORST_TIMESTAMP = to_frames(1.5)  # too early, for a text that is whole
_HOPELESS_LOOP = 32  # tokens
_TOKENS_PER_LOOK = 8  # for a loop, since this runs for each row of each step


class Ending:
    def __init__(self, recognizer: Recognizer, window: Window) -> None:
        self._end = recognizer.tokens.end
        self._vocabulary = recognizer.request.spec.decoder.vocabulary
        # A text that opens by this timestamp has a voice to go by.
        last_frame = len(window) - MARGIN - _WORST_TIMESTAMP
        self._last_opening = recognizer.tokens.first_timestamp + last_frame

    def __call__(self, generated: Sequence[int], row: RowProcessors) -> RowProcessors:
        end, count = self._end, len(generated)
        if count >= 2 and end < generated[-2] <= generated[-1] <= self._last_opening:
            # Whisper has learnt to open its last text and leave it to the next window. Ours
            # end at a pause, and the next one starts after it.
            return row._replace(banned_ranges=(*row.banned_ranges, (end, end + 1)))
        if count % _TOKENS_PER_LOOK == 0 and count >= _HOPELESS_LOOP:
            loop = LOOP.match("".join(chr(token) for token in reversed(generated) if token < end))
            if loop and len(loop[0]) >= _HOPELESS_LOOP:  # it would run on to the length limit
                return RowProcessors(banned_ranges=((0, end), (end + 1, self._vocabulary)))
        return row
