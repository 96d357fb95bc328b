"""The special tokens with which a speech model is asked for a transcript, and times its words."""

from collections.abc import Mapping
from dataclasses import dataclass

SECONDS_PER_POSITION = 0.02  # of the encoder, and from one timestamp token to the next


@dataclass(frozen=True)
class SpeechTokens:
    start: int
    previous: int  # opens the text that came before, or a prompt
    no_speech: int  # as likely after `start` as it is that nobody speaks
    no_timestamps: int
    end: int  # text tokens lie below it
    languages: Mapping[str, int]  # empty if the model knows only one
    tasks: Mapping[str, int]
    latest_first_timestamp: int | None  # counted from the first timestamp token
    language: str | None  # the one that the checkpoint is set to
    alignment_heads: tuple[tuple[int, int], ...]  # layer and head; these follow the speech in time

    @property
    def first_timestamp(self) -> int:
        """All tokens from here on are timestamps."""
        return self.no_timestamps + 1

    def seconds(self, timestamp: int) -> float:
        return round((timestamp - self.first_timestamp) * SECONDS_PER_POSITION, 2)
