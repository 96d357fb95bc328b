"""What is known about each sentence once it is translated."""

from dataclasses import dataclass
from typing import NamedTuple

_LONGEST_EXCERPT = 60


class Place(NamedTuple):
    name: str = ""  # of a file or an input
    line: int | None = None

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


def warning_message(place: Place, source: str, warning: str) -> str:
    excerpt = source if len(source) <= _LONGEST_EXCERPT else f"{source[: _LONGEST_EXCERPT - 3]}..."
    return f"{place}: {excerpt!r} {warning}."
