"""What `transcribe` returns. All times are seconds from the start of the recording."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Word:
    """`text` has its punctuation, and the space before it if there is one."""

    start: float
    end: float
    text: str
    probability: float


@dataclass(frozen=True)
class Segment:
    """The text between two of the model's timestamps, with no space around it."""

    start: float
    end: float
    text: str
    words: tuple[Word, ...] = ()  # with word_timestamps=True
    token_ids: tuple[int, ...] = ()  # of the text, without the timestamps
    mean_logprob: float = 0.0  # of those tokens
    no_speech_probability: float = 0.0  # of the window that it was decoded in
    language: str | None = None  # that is spoken in that window
    channel: int | None = None  # counted from 1, with channels=True


@dataclass(frozen=True)
class Transcript:
    text: str
    language: str | None  # a code, such as "en"; None if none was given and nothing is spoken
    segments: tuple[Segment, ...]
    duration: float
    warnings: tuple[str, ...] = ()  # each names the time of a passage that may be wrong
