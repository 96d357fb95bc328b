"""What is known about each sentence once it is translated."""

from dataclasses import dataclass
from typing import NamedTuple

LOW_CONFIDENCE = 0.65  # such a sentence is in need of review; docs/performance.md says why
_LONGEST_EXCERPT = 60


class Place(NamedTuple):
    name: str = ""  # of a file or an input
    line: int | None = None
    note: str = ""  # what a catalog says of the message there, such as its key

    def __str__(self) -> str:
        if self.line is None:
            return self.name
        return f"{self.name}, line {self.line}" if self.name else f"Line {self.line}"


@dataclass(frozen=True)
class SentenceRecord:
    place: Place
    source: str  # with its markup, like the translation
    translation: str
    confidence: float  # the geometric mean of its tokens' probabilities; 0 if the source was kept
    warnings: tuple[str, ...] = ()  # each completes a sentence about the source
    is_reused: bool = False  # the model was not run for it. A memory's match has the confidence 1
    alternatives: tuple[str, ...] = ()  # the other beams, if the translator was asked for them
    is_earlier: bool = False  # it is reused, but the model made it, in an earlier run
    is_approved: bool = False  # a person has read it, so it needs no review
    language: str | None = None  # of the translation, if it is a file's

    @property
    def is_by_a_person(self) -> bool:
        return self.is_reused and not self.is_earlier


def warning_message(place: Place, source: str, warning: str) -> str:
    return f"{place}: {excerpt(source)!r} {warning}."


def excerpt(text: str) -> str:
    return text if len(text) <= _LONGEST_EXCERPT else f"{text[: _LONGEST_EXCERPT - 3]}..."
