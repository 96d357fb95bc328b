"""One file of a job, and what its output holds before the job changes it."""

import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from shiftright.documents.formats import BILINGUAL, CATALOGS
from shiftright.documents.formats.catalogs import CatalogFile
from shiftright.documents.formats.document import FormatContext
from shiftright.documents.translating import read_content
from shiftright.documents.update import catalog_edits
from shiftright.documents.update.current import CurrentTranslation, read_current
from shiftright.documents.update.history import short_digest
from shiftright.documents.update.store import SnapshotStore
from shiftright.documents.update.units import Snapshot, SourceFile
from shiftright.files.manifest import Conflict, Manifest, ManifestEntry, Output, digest_of
from shiftright.files.reading import Input
from shiftright.translation.records import excerpt

_EARLIER = "it is the translation of an earlier source", "Restore the later one."
ADOPT = "If it is up to date, give --adopt. To replace it, delete it or give --overwrite."


@dataclass
class FileTask:
    source: Path
    output: Output
    format: str | None  # None for a file that is copied
    encoding: str
    content: str | None = None  # of a catalog from a pipe, which gets no entry

    def file(self, context: FormatContext) -> SourceFile:
        return SourceFile(
            "the input" if self.content else str(self.source), self.format or "", context
        )

    def read(self) -> str | bytes:
        source = Input(None, self.source, self.encoding)
        return self.content or read_content(source, self.format or "", str(self.source))

    @cached_property
    def digest(self) -> str:
        """Return the source file's digest, or "" if the content was given instead."""
        return digest_of(self.source) if self.content is None else ""

    @property
    def is_in_place(self) -> bool:
        return self.content is None and self.output.real == self.source.resolve()


def origin_of(source: Path, output: Output) -> str:
    """Return a digest of the way from an output to its source."""
    real = os.path.join(os.path.realpath(source.parent), source.name)
    with suppress(ValueError):  # there is no way between two drives
        real = os.path.relpath(real, output.real.parent)
    return short_digest(real.replace(os.sep, "/"))


@dataclass
class EditReader:
    """Reads an output with its edits. Raises Conflict if it may hold work that has no snapshot."""

    task: FileTask
    file: SourceFile
    known: ManifestEntry | None
    store: SnapshotStore
    warn: Callable[[str], None]
    # Returns a snapshot in which the source is its own translation. None unless files are adopted.
    snapshot_to_adopt: Callable[[], Snapshot] | None

    def read(self, snapshot: Snapshot | None) -> CurrentTranslation:
        output, known = self.task.output, self.known
        is_catalog = self.file.format in CATALOGS
        if not output.real.is_file():
            raise Conflict("it is no file")
        earlier = known.earlier_version(output.digest) if known else None
        if earlier and not earlier.has_peoples_text:
            self.warn(f"{output.path} was the translation of an earlier source.")
            snapshot = replace(snapshot or Snapshot(), is_edited=False)
            for block in snapshot.blocks:
                block.is_changed, block.is_absent = True, False
            return CurrentTranslation(snapshot)
        if snapshot:
            try:
                return self._with_snapshot(snapshot, is_earlier=earlier is not None)
            except Conflict:
                if is_catalog or not self.snapshot_to_adopt:
                    raise
        if earlier and not self.snapshot_to_adopt:
            raise Conflict(*_EARLIER)
        if output.is_replaceable and not (is_catalog and known and known.keys):
            return CurrentTranslation(Snapshot())
        if is_catalog:
            return self._catalog_without_snapshot()
        if self.snapshot_to_adopt:
            return read_current(output, self.file, self.snapshot_to_adopt(), adopts=True)
        if known and known.format:
            raise Conflict("it holds people's work, and its snapshot is not on this machine", ADOPT)
        self._check_never_had_a_record()
        raise Conflict("shiftright did not write it, or it has changed since", ADOPT)

    def _with_snapshot(self, snapshot: Snapshot, is_earlier: bool) -> CurrentTranslation:
        current = read_current(self.task.output, self.file, snapshot)
        if current.edits is None:
            return current
        if is_earlier and current.edits.is_rearranged:
            raise Conflict(*_EARLIER)
        for text in current.edits.lacking:
            self.warn(
                f"{self.task.output.path} lacks {excerpt(text)!r}, which the last update added. It "
                "is taken as removed. If this is an older copy, move its edits to the later one."
            )
        return current

    def _catalog_without_snapshot(self) -> CurrentTranslation:
        task, file, known = self.task, self.file, self.known
        text, current = str(task.read()), read_current(task.output, file, Snapshot(is_edited=True))
        if current.catalog is None or (current.catalog.text == text and not task.is_in_place):
            return CurrentTranslation(Snapshot())
        own = Manifest().output(task.source)
        is_our_output = own.entry and own.entry.origin == origin_of(task.output.real, own)
        if is_our_output and not task.is_in_place:
            raise Conflict("the input is its translation", "Swap the input and the output.")
        if known:
            source = CatalogFile(text, file.format, file.name, file.context)
            if known.format:
                snapshot = catalog_edits.snapshot_of_digests(known.keys, source, current.catalog)
            else:
                snapshot = catalog_edits.snapshot_of_copy(source, current.catalog)
            return read_current(task.output, file, snapshot)
        # A bilingual file holds its sources, and so needs no record.
        if not (self.snapshot_to_adopt or file.format in BILINGUAL or task.content):
            self._check_never_had_a_record()
            if current.catalog.messages:
                self.warn(
                    f"{task.output.path} has no record, so shiftright cannot tell whether its "
                    "translations are up to date. They stay, and later changes will be noticed."
                )
        return current

    def _check_never_had_a_record(self) -> None:
        output = self.task.output
        if output.has_damaged_entry or self.store.has_known(output):
            state = "damaged or in conflict" if output.has_damaged_entry else "gone"
            raise Conflict(
                f"its record is {state}, so shiftright cannot tell whether it is up to date",
                f"Restore the record. {ADOPT}",
            )
