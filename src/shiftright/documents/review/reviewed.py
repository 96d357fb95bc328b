"""Takes back what a person has changed or approved in a review list."""

import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

from shiftright.documents.review.lists import (
    ReviewRow,
    RowId,
    remarks_digest,
    source_file,
    text_digest,
)
from shiftright.documents.update.checks import records
from shiftright.documents.update.units import Snapshot, SourceFile, Unit, UnitGroup, UnitState
from shiftright.documents.update.wording import as_passage, flat
from shiftright.errors import OutOfDate, ShiftrightError, Unreadable
from shiftright.files.manifest import Manifest
from shiftright.files.reading import Input, NotText
from shiftright.files.tables import TableReader, from_text_cell
from shiftright.files.writing import format_suffix
from shiftright.translation.markup.matching import UnusableTranslation
from shiftright.translation.records import excerpt

_NO_TEXT = re.compile("[\0\ud800-\udfff]")
_STATUSES = ("approved", "review", "translated", "reused", "")


@dataclass
class Verdict:
    """A row that a person has changed."""

    line: int  # in the list
    language: str
    source: str
    translation: str
    is_approved: bool
    id: RowId | None  # None if the list has lost that column
    problem: str = "its file is not part of this job, was kept, or has no snapshot here"
    is_taken: bool = False


class ReviewedList:
    def __init__(self, path: Path) -> None:
        if format_suffix(path) in (".xlsx", ".xls", ".ods", ".numbers", ".html", ".htm"):
            raise ShiftrightError(f"Cannot read the review list {path}. Save it as CSV in UTF-8.")
        self.path, self._output = path, Manifest().output(path)
        self._digest = self._output.digest  # from before it is read
        self._by_file: defaultdict[str, list[Verdict]] = defaultdict(list)
        self._has_notes = False
        try:
            for file, verdict in self._read():
                self._by_file[_identity(file)].append(verdict)
        except NotText as error:
            raise Unreadable(str(path), error.cause, "Save it as CSV in UTF-8.") from None

    def has_verdicts(self, file: SourceFile) -> bool:
        return bool(self._verdicts(file))

    def apply(self, snapshot: Snapshot, file: SourceFile) -> list[Verdict]:
        """Put a file's verdicts into its snapshot, and return those that had a place there."""
        if not (verdicts := self._verdicts(file)):
            return []
        blocks, by_source = {unit: block for block, unit in snapshot.units()}, defaultdict(list)
        for unit, record in records(snapshot, file):
            by_source[text_digest(record.source)].append(unit)
        applied = []
        for verdict in verdicts:
            id = verdict.id or RowId(False, text_digest(verdict.source), "", 0, 1)
            if len(units := by_source[id.source]) != id.duplicates:
                verdict.problem = (
                    "its source has changed since the list was written"
                    if verdict.id or not units
                    else "its source is there several times, and the row has no id"
                )
            elif not (problem := _take(verdict, blocks[units[id.place]], units[id.place])):
                applied.append(verdict)
            else:
                verdict.problem = problem
        return applied

    def finish(self, languages: Collection[str | None]) -> None:
        """Name the rows that were not taken. Without any, a new list may replace this one."""
        left = [one for own in self._by_file.values() for one in own if not one.is_taken]
        if not (left or self._has_notes):
            self._output.note()
        lines = [
            f"{self.path}, line {one.line}: {excerpt(one.translation)!r} was not taken, because "
            f"{one.problem}."
            for one in sorted(left, key=lambda one: one.line)
            if not one.language or one.language in languages
        ]
        if lines:
            raise OutOfDate({self.path: "\n".join(lines)})

    def _verdicts(self, file: SourceFile) -> list[Verdict]:
        own = self._by_file.get(_identity(file.name), [])
        return [one for one in own if one.language in ("", file.languages.named_target)]

    def _read(self) -> Iterator[tuple[str, Verdict]]:
        source = Input(None, self.path, "utf-8")
        table = TableReader(source, ["translation", "source", "file", "status"])
        for line, fields, _ in table:
            cells = {name.lower(): _text(value) for name, value in fields.items()}
            if not table.is_json:
                cells = {name: from_text_cell(c).replace("\r\n", "\n") for name, c in cells.items()}
            self._has_notes |= any(cells[name].strip() for name in cells.keys() - ReviewRow._fields)
            if (status := cells["status"].strip().lower()) not in _STATUSES:
                problem = f"line {line} has the status {cells['status']!r}"
                raise source.error(f"{problem}. Write approved, or leave it as it was")
            id, language = RowId.read(cells.get("id", "")), cells.get("language", "").strip()
            remarks = remarks_digest([cells.get("warnings", ""), cells.get("alternatives", "")])
            has_remarks = "warnings" in cells and "alternatives" in cells
            self._has_notes |= bool(id and has_remarks and id.remarks != remarks)
            if _NO_TEXT.search(cells["file"] + cells["translation"]):
                raise source.error(f"line {line} has a NUL or half a surrogate pair. Remove it")
            text, is_approved = cells["translation"], status == "approved"
            if id is None or (id.translation, id.is_approved) != (text_digest(text), is_approved):
                verdict = Verdict(line, language, cells["source"], text, is_approved, id)
                yield source_file(cells["file"].strip()), verdict


def _take(verdict: Verdict, block: UnitGroup, unit: Unit) -> str | None:
    """Change a unit as a row says, or return why not."""
    now, wanted = text_digest(unit.texts[1]), text_digest(verdict.translation)
    if now != wanted:
        is_as_listed = (
            now == verdict.id.translation if verdict.id else unit.state is UnitState.MACHINE
        )
        if not is_as_listed:
            return "the file's translation has changed since the list was written"
        if not verdict.translation.strip():
            return "its translation is empty"
        text = verdict.translation
        if "\n" not in unit.texts[0]:
            text = text.replace("\n", " ")
        if not block.is_verbatim:
            text = text.strip()
        try:
            sentence = flat(as_passage(unit.source.sentence, text))
        except UnusableTranslation as error:
            return f"it {error}"
        unit.history = unit.with_own_history
        unit.translation = unit.translation._replace(sentence=sentence)
        unit.state, unit.author, unit.warnings, unit.alternatives = (
            UnitState.EDITED,
            "person",
            (),
            (),
        )
        block.is_changed = True
    if verdict.is_approved:
        unit.state = UnitState.APPROVED
    elif unit.state is UnitState.APPROVED and verdict.id and verdict.id.is_approved:
        unit.state = UnitState.EDITED if unit.author == "person" else UnitState.MACHINE
    if block.is_fuzzy and (now != wanted or verdict.is_approved):
        block.is_fuzzy = False
    return None


def _text(value: object) -> str:
    return "\n".join(map(str, value)) if isinstance(value, list) else str(value or "")


def _identity(name: str) -> str:
    return os.path.realpath(name.replace("\\", "/"))
