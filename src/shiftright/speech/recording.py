"""A recording, as the 16 kHz samples that the model hears."""

from abc import ABC, abstractmethod
from collections.abc import Iterator

from shiftright.errors import ShiftrightError
from shiftright.speech.features import Floats


class UnreadableRecording(ShiftrightError):
    """The fault lies with one file, and not with the model or the options."""


class Recording(ABC):
    def __init__(self, name: str) -> None:
        self.name = name  # for messages
        self.duration: float | None = None  # in seconds, as far as it is known beforehand
        self.channels = 1
        self.warnings: list[str] = []  # complete once the chunks are all read

    @abstractmethod
    def chunks(self, channel: int | None = None) -> Iterator[Floats]:
        """Yield one channel, counted from 1, or the mix of all. Only a stream cannot start anew."""
