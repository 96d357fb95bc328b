"""The logits processor that says when a window's text may end, and when it must."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from shiftright.decoding.queries import RowProcessors
from shiftright.families.speech import SpeechTokens
from shiftright.speech.loops import ends_in_loop
from shiftright.speech.recognizer import Recognizer
from shiftright.speech.sound import runs, to_frames
from shiftright.speech.windows import Window

ROOM_FOR_A_WORD = to_frames(0.4)
_SHORTEST_PAUSE = to_frames(0.2)
_WORST_TIMESTAMP = to_frames(1.5)  # too early, for a text that is whole
_HOPELESS_LOOP = 32  # tokens
_TOKENS_PER_LOOK = 8  # for a loop, since this runs for each row of each step


@dataclass(frozen=True)
class Ending:
    tokens: SpeechTokens
    vocabulary: int
    last_opening: int  # a text that a timestamp token up to this one opens has sound to go by

    @classmethod
    def of(cls, recognizer: Recognizer, window: Window) -> "Ending":
        sounds = runs(window.has_sound)
        end = sounds[-1][1]
        onsets = [b for (_, a), (b, _) in pairwise(sounds) if b - a >= _SHORTEST_PAUSE]
        # Made to write when all is written, the model repeats itself.
        last = max([end - _WORST_TIMESTAMP, *(at for at in onsets if at < end - ROOM_FOR_A_WORD)])
        tokens, vocabulary = recognizer.tokens, recognizer.request.spec.decoder.vocabulary
        return cls(tokens, vocabulary, tokens.first_timestamp + last)

    def __call__(self, generated: Sequence[int], row: RowProcessors) -> RowProcessors:
        end, count = self.tokens.end, len(generated)
        if count >= 2 and end < generated[-2] <= generated[-1] <= self.last_opening:
            # Whisper has learnt to open its last text and leave it to the next window. Ours
            # end at a pause, and the next one starts after it.
            return row._replace(banned_ranges=(*row.banned_ranges, (end, end + 1)))
        if count % _TOKENS_PER_LOOK == 0 and count >= _HOPELESS_LOOP:
            text = (token for token in generated if token < end)
            if ends_in_loop(text, _HOPELESS_LOOP):  # it would run on to the length limit
                return RowProcessors(banned_ranges=((0, end), (end + 1, self.vocabulary)))
        return row
