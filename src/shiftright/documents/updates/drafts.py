"""A draft is a translation as the model made it, before anyone corrected it."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, NamedTuple

from shiftright.translation.records import Place, SentenceRecord

WRAP = re.compile(r"[ \t]*\n[ \t>]*")  # with the marks of a Markdown quotation


class Kind(IntEnum):
    BETWEEN = 0  # a line, or part of one, between two paragraphs
    WITHIN = 1  # what stands around a paragraph's sentences
    PROSE = 2


class Unit(NamedTuple):
    text: str  # with \n for every line end
    kind: Kind = Kind.BETWEEN
    # A sentence over several subtitles has several units. Sentences that could not be told apart
    # in the output share one.
    sentences: tuple[int, ...] = ()

    @property
    def is_prose(self) -> bool:
        return self.kind is Kind.PROSE

    @property
    def is_space(self) -> bool:
        """Between two sentences of one paragraph."""
        return self.kind is Kind.WITHIN and not unwrapped(self.text)


class Sentence(NamedTuple):
    """A SentenceRecord without its file's name, so that the folders may move."""

    member: str  # what follows that name in its place
    line: int | None
    source: str
    translation: str
    confidence: float = 1.0
    warnings: Sequence[str] = ()
    alternatives: Sequence[str] = ()
    is_by_hand: bool = True
    is_fresh: bool = False  # the model made it in this run

    @classmethod
    def of(cls, record: SentenceRecord, name: str) -> "Sentence":
        return cls(
            record.place.name.removeprefix(name),
            record.place.line,
            record.source,
            record.translation,
            record.confidence,
            record.warnings,
            record.alternatives,
            is_by_hand=record.is_reused,
            is_fresh=not record.is_reused,
        )

    def record(self, name: str) -> SentenceRecord:
        return SentenceRecord(
            Place(name + self.member, self.line),
            self.source,
            self.translation,
            self.confidence,
            tuple(self.warnings),
            is_reused=not self.is_fresh,
            alternatives=tuple(self.alternatives),
            is_earlier=not (self.is_fresh or self.is_by_hand),
        )


class Message(NamedTuple):
    source: str
    translation: str | None  # None unless the model made it
    sentences: Sequence[int] = ()
    given: str = ""  # a translation that the source file itself had, as a gettext catalog may


@dataclass(frozen=True)
class Draft:
    sentences: Sequence[Sentence]
    units: Sequence[Unit] = ()  # of a document; they join to its text
    messages: Mapping[str, Message] = field(default_factory=dict)  # of a catalog, by key
    look: str = ""  # of an archive: a digest of what its units leave out, such as pictures

    def text(self, start: int = 0, end: int | None = None) -> str:
        return "".join(unit.text for unit in self.units[start:end])

    def source(self, start: int, end: int) -> str:
        """Of the sentences in these units."""
        numbers = dict.fromkeys(n for unit in self.units[start:end] for n in unit.sentences)
        return " ".join(self.sentences[number].source for number in numbers)

    def to_json(self) -> dict[str, Any]:
        return {
            "sentences": [sentence[:-1] for sentence in self.sentences],
            "units": [unit if unit.kind else unit.text for unit in self.units],
            "messages": self.messages,
            "look": self.look,
        }

    @classmethod
    def from_json(cls, fields: Any) -> "Draft | None":
        """None if it is missing or damaged."""
        try:
            sentences = [Sentence(*one) for one in fields["sentences"]]
            units = [
                Unit(one) if isinstance(one, str) else Unit(one[0], Kind(one[1]), tuple(one[2]))
                for one in fields["units"]
            ]
            messages = {key: Message(*one) for key, one in fields["messages"].items()}
            return cls(sentences, units, messages, fields["look"])
        except (KeyError, TypeError, ValueError, IndexError, AttributeError):
            return None


def unwrapped(text: str) -> str:
    """On one line. A no-break space stays, since putting one in is a correction."""
    return re.sub(r"[ \t]+", " ", WRAP.sub(" ", text)).strip(" ")


def with_plain_line_ends(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")
