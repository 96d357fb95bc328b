"""Saves an updated file with its snapshot and its entry, and reports its sentences."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from shiftright.documents.formats import CATALOGS
from shiftright.documents.formats.document import FormatContext
from shiftright.documents.review.reviewed import Verdict
from shiftright.documents.task import FileTask
from shiftright.documents.update import catalog_edits
from shiftright.documents.update.catalog import CatalogUpdate
from shiftright.documents.update.checks import note_problems, records
from shiftright.documents.update.prose import ProseUpdate
from shiftright.documents.update.store import SHARED_NAME, SnapshotStore
from shiftright.documents.update.units import FUZZY, Removed, Snapshot, UnitState
from shiftright.errors import ShiftrightError
from shiftright.files.manifest import ManifestEntry, content_digest
from shiftright.files.outputs import writing
from shiftright.files.writing import make_folder
from shiftright.translation.records import Place, warning_message
from shiftright.translation.segments import TextSegment
from shiftright.translation.translator import Translator

HOW_TO_SHARE = f"make a folder {SHARED_NAME} above the output"


@dataclass
class PendingFile:
    """A file on its way to being saved. With a writer, it waits for its missing sentences."""

    task: FileTask
    entry: ManifestEntry
    verdicts: Sequence[Verdict]
    writer: ProseUpdate | CatalogUpdate | None = None

    @property
    def missing(self) -> list[tuple[TextSegment, Place]]:
        units = self.writer.merger.missing.items() if self.writer else ()
        return [(unit.source, place) for unit, place in units]


@dataclass
class Saver:
    translator: Translator
    context: FormatContext
    store: SnapshotStore
    edited: list[Path]  # takes the files that hold people's edits
    _has_warned_of_store: bool = False

    def save(self, update: PendingFile, content: bytes | None, snapshot: Snapshot) -> None:
        """Save the snapshot, then the file with its entry, so that a failure changes neither."""
        task, output = update.task, update.task.output
        note_problems(snapshot, task.file(self.context), self.translator.glossary)
        entry = self._put(update, snapshot, is_durable=content is not None)._replace(
            has_peoples_text=snapshot.has_peoples_text,
            keys=catalog_edits.key_digests(snapshot) if task.format in CATALOGS else {},
        )
        if task.content is not None:
            entry = ManifestEntry(has_peoples_text=entry.has_peoples_text)
        if content is not None and content_digest(content) != output.digest:
            write_output(task, entry, [content])
        elif task.content is None:
            output.save_entry(entry._replace(output=output.digest))
        self.store.tidy(output)
        for verdict in update.verdicts:
            verdict.is_taken = True
        self.report(task, snapshot)

    def _put(self, update: PendingFile, snapshot: Snapshot, is_durable: bool) -> ManifestEntry:
        """Save the snapshot and what leaves the file, and return the entry that names them."""
        output, entry, place = update.task.output, update.entry, None
        merger = update.writer and update.writer.merger
        removed, saved = (merger.removed, merger.saved) if merger else ([], [])
        try:
            if any(one.text for one in removed + saved):
                place = self.store.put_removed(output, removed + saved)
                entry = entry._replace(removed=tuple(dict.fromkeys([*entry.removed, place.stem])))
            if update.task.content is None:
                entry = entry._replace(
                    snapshot=self.store.put_snapshot(output, snapshot, is_durable)
                )
        except OSError as error:
            home = self.store.folder(output.real).parent
            problem = (
                f"Cannot keep the snapshots that updates need in {home}: {error.strerror}. "
                f"Set XDG_STATE_HOME, or {HOW_TO_SHARE}."
            )
            if removed or (output.entry and output.entry.snapshot and not output.is_empty):
                raise ShiftrightError(f"{output.path} was not updated. {problem}") from None
            if not self._has_warned_of_store:
                self.translator.warn(problem)
            self._has_warned_of_store = True
        for one in removed:  # before it goes, in case the job is killed
            self.translator.warn(_removal_warning(output.path, one, place))
        return entry

    def report_kept(self, task: FileTask, snapshot: Snapshot | None) -> None:
        """Report the sentences of a file that has to stay as it is, since they may need review."""
        if snapshot:
            note_problems(snapshot, task.file(self.context), self.translator.glossary)
            self.report(task, snapshot)

    def report(self, task: FileTask, snapshot: Snapshot) -> None:
        """Give the translator each sentence's record, and the warnings that are new."""
        for unit, record in records(snapshot, task.file(self.context)):
            self.translator.record(record)
            if unit.is_new and unit.state is not UnitState.APPROVED:
                for problem in (one for one in (*unit.warnings, *unit.problems) if one != FUZZY):
                    self.translator.warn(warning_message(record.place, record.source, problem))
        if snapshot.is_edited or any(
            unit.state is UnitState.EDITED for _, unit in snapshot.units()
        ):
            self.edited.append(task.output.path)


def write_output(task: FileTask, entry: ManifestEntry, chunks: Iterable[bytes]) -> None:
    make_folder(task.output.real.parent, task.source.parent)
    with writing(task.output, entry, task.source, mode=0o666 if task.format else 0o777) as write:
        for chunk in chunks:
            write(chunk)


def _removal_warning(path: Path, removed: Removed, place: Path | None) -> str:
    if removed.is_outdated:
        return (
            f"{path}: {removed.text!r} was replaced, because it is the model's translation of an "
            "earlier source. To use it anyway, enter it in a review list."
        )
    source = f"its source {removed.source!r}" if removed.source else "its source"
    cause = f"was dropped, because {source} has changed or gone"
    if not removed.text:
        return f"{path}: a removal {cause}."
    kind = "correction" if removed.is_correction else "text"
    return f"{path}: the {kind} {removed.text!r} {cause}. It is saved in {place}."
