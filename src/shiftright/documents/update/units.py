"""What is remembered of a translated file: its snapshot."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, fields
from enum import StrEnum
from functools import cache, cached_property
from typing import Any, Literal, NamedTuple

from shiftright.documents.formats.document import FormatContext
from shiftright.documents.update.history import Revisions, with_revision
from shiftright.documents.update.wording import flat, marks_of, plain, source_key
from shiftright.files.manifest import Conflict, ManifestEntry
from shiftright.inputs.languages import Pair, is_same_language
from shiftright.translation.passages import Mark, PassagePart, Role
from shiftright.translation.pipeline import source_text, translation_text
from shiftright.translation.records import excerpt
from shiftright.translation.segments import TextSegment

FUZZY = "has a translation that is marked as in need of review"
EARLIER_WORDING = "has a translation that was written for an earlier source"
_UNSAVED = ("is_new", "is_changed")  # they hold for one run


class SourceFile(NamedTuple):
    name: str  # of the source, for messages
    format: str
    context: FormatContext

    @property
    def languages(self) -> Pair:
        return self.context.languages


class UnitState(StrEnum):
    MACHINE = "machine"  # no person has touched it in this file
    EDITED = "edited"
    APPROVED = "approved"
    STALE = "stale"  # a person's, and perhaps written for an earlier source


@dataclass(eq=False)
class Unit:
    """A sentence, or several that have one translation, or a catalog's whole message.

    A sentence that a person has added has no source, and one that was removed no translation.
    """

    source: TextSegment
    translation: TextSegment
    state: UnitState = UnitState.MACHINE
    # "memory" also stands for a translation that the input held, and "nobody" for no words.
    author: Literal["model", "memory", "person", "nobody"] = "model"
    line: int = 0  # below its block's
    confidence: float = 1.0  # the model's
    warnings: Sequence[str] = ()
    problems: Sequence[str] = ()  # what the checks have found in a person's text
    replaced: str = ""  # the correction that it took the place of, when its source changed
    earlier: str = ""  # or the model's wording that it took the place of
    alternatives: Sequence[str] = ()
    history: Revisions = ()  # of it and of the units that it has replaced
    is_joined: bool = False
    is_new: bool = False  # the model made it in this run, or a person since the last

    def become(self, other: "Unit") -> None:
        """Take another unit's values, and stay the object that blocks and tables refer to."""
        self.__dict__ = dict(other.__dict__)

    @cached_property
    def key(self) -> str:
        return source_key(self.source.sentence)

    @property
    def texts(self) -> tuple[str, str]:
        """The source and the translation, with their markup."""
        return source_text(flat(self.source.sentence)), translation_text(self.translation.sentence)

    @property
    def with_own_history(self) -> Revisions:
        wording = plain(self.translation.sentence)
        return with_revision(self.history, self.key, wording, self.author == "model")

    @property
    def is_correction(self) -> bool:
        """Whether a person stands behind it as a translation of its source."""
        is_read = self.state is UnitState.APPROVED or self.author == "person"
        is_pair = self.source.sentence and self.translation.sentence
        return bool(is_read and is_pair) and self.state is not UnitState.STALE


@dataclass(eq=False)
class UnitGroup:
    """A paragraph, a text within its markup, or a catalog's message."""

    units: list[Unit]
    key: str = ""  # a message's key, or the markup that starts a paragraph's line
    member: str = ""  # of an archive
    line: int = 0
    source: str = ""  # a message's, or a digest of a paragraph's
    inner: int = 0  # how many of the next blocks lie within its markup
    is_recent: bool = False  # the source's last change brought it
    is_absent: bool = False  # a person has removed it, or changed it beyond recognition
    # Of a message:
    wording: str = ""  # as it was last seen in the file
    is_verbatim: bool = False  # it is written as that, and not from its units
    is_fuzzy: bool | None = None
    given: str = ""  # a translation that the input itself held
    plural: str = ""  # the source's other forms, whose variables it may use
    history: Revisions = ()
    is_changed: bool = False  # the file does not show its units yet

    @property
    def is_machine(self) -> bool:
        return all(unit.state is UnitState.MACHINE for unit in self.units)


@dataclass(eq=False)
class PlacedParagraph:
    """Where a paragraph stands in a translated document. Subtitles may have several for one."""

    block: int
    wording: str  # its signature, as it was last seen
    is_edited: bool = False


@dataclass
class Snapshot:
    blocks: list[UnitGroup] = field(default_factory=list)
    layout: list[str | PlacedParagraph] = field(default_factory=list)  # of a document
    rendering: str = ""  # a digest of the text that the source and the units give
    is_edited: bool = False  # the file differs from that
    # A document's added paragraphs, or the comments of a catalog's source.
    notes: list[str] = field(default_factory=list)
    # Digests of what has no source: the model's paragraphs that have gone, or a catalog's extras.
    unsourced: Sequence[str] = ()
    anchors: dict[str, bool] = field(default_factory=dict)  # whether other pages link to them
    looks: Sequence[str] = ()  # digests of all but an archive's wording: its own and its source's
    constants: dict[str, str] = field(default_factory=dict)  # of a catalog's source
    lists: dict[str, int] = field(default_factory=dict)  # their lengths
    has_guessed_marks: bool = False  # it was converted from format 1, which held only strings

    def units(self) -> Iterator[tuple[UnitGroup, Unit]]:
        """Yield the units that the file shows."""
        return ((b, unit) for b in self.blocks if not b.is_absent for unit in b.units)

    @property
    def has_peoples_text(self) -> bool:
        units = (unit for block in self.blocks for unit in block.units)
        return self.is_edited or any(
            u.state != UnitState.MACHINE or u.author == "memory" for u in units
        )

    def paragraph(self, number: int) -> list[UnitGroup]:
        """Return a block with those that lie within its markup."""
        return self.blocks[number : number + 1 + self.blocks[number].inner]

    def places(self) -> defaultdict[int, list[int]]:
        """Return each block's indexes in the layout."""
        places = defaultdict(list)
        for index, piece in enumerate(self.layout):
            if isinstance(piece, PlacedParagraph):
                places[piece.block].append(index)
        return places

    def piece(self, index: int) -> PlacedParagraph:
        piece = self.layout[index]
        assert isinstance(piece, PlacedParagraph)
        return piece

    def to_json(self) -> dict[str, Any]:
        return _non_default_fields(self) | {
            "blocks": [
                _non_default_fields(b) | {"units": [*map(_unit_json, b.units)]} for b in self.blocks
            ],
            "layout": [
                one if isinstance(one, str) else _non_default_fields(one) for one in self.layout
            ],
        }

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> "Snapshot":
        blocks = [
            UnitGroup(**one | {"units": [*map(_unit, one["units"])]}) for one in saved["blocks"]
        ]
        layout = [
            one if isinstance(one, str) else PlacedParagraph(**one) for one in saved["layout"]
        ]
        values: dict[str, Any] = saved | {"blocks": blocks, "layout": layout}
        return cls(**values)


class Removed(NamedTuple):
    """A person's text that an update takes out of the file."""

    source: str
    text: str
    is_correction: bool = False  # it may serve again as a translation of that source
    is_outdated: bool = False  # it is the model's wording of an earlier source, which had come back


def has_target(entry: ManifestEntry, languages: Pair) -> bool:
    """Whether a file is in that target language, as far as both name one."""
    old, new = Pair(*entry.languages).named_target, languages.named_target
    return not (old and new) or old == new or is_same_language(old, new)


def ambiguous_edit(text: str) -> Conflict:
    return Conflict(
        f"it is not certain which part of the changed source the edit {excerpt(text)!r} belongs to",
        "Undo that edit, or to replace the file, delete it or give --overwrite.",
    )


def _non_default_fields(value: Any) -> dict[str, Any]:
    """Return the fields that are worth saving."""
    own, defaults = vars(value), _defaults(value.__class__)
    return {name: own[name] for name, default in defaults.items() if own[name] != default}


@cache
def _defaults(kind: type) -> dict[str, Any]:
    return {one.name: one.default for one in fields(kind) if one.name not in _UNSAVED}


def _unit_json(unit: Unit) -> dict[str, Any]:
    """Serialize a unit. A source's mark in its translation is an index, as two may look alike."""
    numbers = {id(mark): number for number, mark in enumerate(marks_of(unit.source.parts))}

    def saved(part: PassagePart, numbers: dict[int, int]) -> Any:
        if isinstance(part, str):
            return part
        if id(part) in numbers:
            return numbers[id(part)]
        flags = part.is_markup, part.keeps_order
        return [part.raw, part.role.value, part.name, *flags, part.example]

    return _non_default_fields(unit) | {
        "source": [[saved(part, {}) for part in flat(own)] for own in unit.source[:3]],
        "translation": [[saved(p, numbers) for p in flat(own)] for own in unit.translation[:3]],
    }


def _unit(saved: dict[str, Any]) -> Unit:
    def part(value: Any, marks: list[Mark]) -> PassagePart:
        if isinstance(value, list):
            return Mark(value[0], Role(value[1]), *value[2:])
        return marks[value] if isinstance(value, int) else str(value)

    def segment(passages: list[Any], marks: list[Mark]) -> TextSegment:
        before, sentence, after = ([part(value, marks) for value in one] for one in passages)
        return TextSegment(before, sentence, after)

    source = segment(saved["source"], [])
    texts = {"source": source, "translation": segment(saved["translation"], marks_of(source.parts))}
    values: dict[str, Any] = saved | texts | {"state": UnitState(saved.get("state", "machine"))}
    return Unit(**values)
