"""Brings translated files up to date, by what the manifest knows of each.

Every file is first planned without the model. Then its missing sentences join one stream with
other files', so that many small files fill the engine's batch as a large one does.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from itertools import tee
from pathlib import Path

from shiftright.documents.formats import CATALOGS
from shiftright.documents.formats.document import FormatContext
from shiftright.documents.review.reviewed import ReviewedList
from shiftright.documents.saving import HOW_TO_SHARE, PendingFile, Saver, write_output
from shiftright.documents.task import ADOPT, EditReader, FileTask, origin_of
from shiftright.documents.translating import Progress, StreamedInput
from shiftright.documents.update.catalog import CatalogUpdate
from shiftright.documents.update.current import CurrentTranslation
from shiftright.documents.update.history import short_digest
from shiftright.documents.update.merge import Merger
from shiftright.documents.update.prose import ProseUpdate
from shiftright.documents.update.store import SnapshotStore
from shiftright.documents.update.units import Removed, Snapshot, has_target
from shiftright.errors import ShiftrightError
from shiftright.files.listing import listed
from shiftright.files.manifest import Conflict, ManifestEntry, Output, content_digest
from shiftright.files.reading import Input
from shiftright.generation.fingerprint import digest, settings_digest
from shiftright.inputs.texts import MAX_TRANSLATED_CHARACTERS
from shiftright.translation.glossary import Glossary
from shiftright.translation.pipeline import END, Translated
from shiftright.translation.records import Place
from shiftright.translation.translator import Translator

_CHUNK_BYTES = 1 << 20
_MAX_UNSTREAMED_BYTES = 1_000_000


@dataclass
class FolderRun:
    translator: Translator
    context: FormatContext
    store: SnapshotStore
    find_displaced: Callable[[], Mapping[str, str]]  # corrections that have left their file
    overwrite: bool
    adopt: bool
    reviewed: ReviewedList | None
    is_folder: bool = False
    edited: list[Path] = field(default_factory=list)  # the files that hold people's edits
    copied: list[Path] = field(default_factory=list)  # their sources
    stale: dict[Path, str] = field(default_factory=dict)
    failures: list[ShiftrightError] = field(default_factory=list)
    _without_snapshots: list[Path] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._saver = Saver(self.translator, self.context, self.store, self.edited)

    def run(
        self,
        tasks: Sequence[FileTask],
        on_file: Progress | None = None,
        on_line: Progress | None = None,
    ) -> None:
        """Update each file. One that fails or has to be kept is noted, and the others go on."""
        updates, ahead = tee(self._planned(task, on_line) for task in tasks)
        sentences = self.translator.pipeline.translate_segments(
            placed
            for update in ahead
            for placed in [*(update.missing if update else ()), (END, Place())]
        )
        for done, update in enumerate(updates, 1):
            own = list(_until_end(sentences, len(update.missing) if update else 0, on_line))
            if update:
                with self._catching_errors(update.task):
                    self._finish(update, iter(own))
            if on_file:
                on_file(done, len(tasks))
        if self._without_snapshots:
            self.translator.warn(
                f"The snapshots of {listed(self._without_snapshots)} are not on this machine, so "
                "their old sentences cannot be reviewed or merged. To share snapshots, "
                f"{HOW_TO_SHARE}, run the job where it last ran, and commit that folder."
            )

    @contextmanager
    def _catching_errors(self, task: FileTask) -> Iterator[None]:
        path = task.output.path
        try:
            yield
        except Conflict as conflict:
            self.stale[path] = conflict.message(path)
        except ShiftrightError as error:
            self.failures.append(error)
        except OSError as error:
            is_source = error.filename == str(task.source)
            doing = f"read {task.source}" if is_source else f"write {path}"
            self.failures.append(ShiftrightError(f"Cannot {doing}: {error.strerror}."))

    @cached_property
    def _displaced(self) -> Mapping[str, str]:
        return {} if self.overwrite else self.find_displaced()

    @cached_property
    def _settings(self) -> ManifestEntry:
        """The fields that all entries of this run have in common."""
        translator, languages = self.translator, self.context.languages
        return ManifestEntry(
            settings=digest(settings_digest(translator.request), languages.codes),
            glossary=glossary_digest(translator.glossary),
            memory=translator.memory.digest if translator.memory else "",
            languages=(languages.named_source, languages.named_target),
        )

    def _planned(self, task: FileTask, on_line: Progress | None) -> PendingFile | None:
        with self._catching_errors(task):
            source, origin = task.digest, origin_of(task.source, task.output)
            if task.format is None:
                self._copy(task, ManifestEntry(source=source, origin=origin))
                return None
            generator = self.context.site.generator if task.format == "markdown" else None
            parsing = short_digest(task.encoding, generator)
            entry = self._settings._replace(
                source=source, origin=origin, format=task.format, parsing=parsing
            )
            if not self._is_streamed(task):
                return self._plan(task, entry)
            self._stream(task, entry, on_line)
        return None

    def _is_streamed(self, task: FileTask) -> bool:
        """Whether it is plain text too long for a snapshot. On its own, that is often a corpus."""
        entry = task.output.entry
        is_document = self.adopt or self.is_folder or (entry and entry.snapshot)
        limit = MAX_TRANSLATED_CHARACTERS if is_document else _MAX_UNSTREAMED_BYTES
        return task.format == "text" and task.source.stat().st_size > limit

    def _copy(self, task: FileTask, entry: ManifestEntry) -> None:
        """Copy a file. A person's version of it is up to date until its source changes."""
        output, known = task.output, task.output.entry
        if known and known.format and not (self.overwrite or output.is_empty):
            raise Conflict("it is a translation, and without --include its source is copied")
        is_same = output.digest == entry.source
        may_replace = self.overwrite or output.is_replaceable
        if is_same or (self.adopt and not may_replace):
            output.save_entry(entry._replace(output=output.digest, has_peoples_text=not is_same))
        elif may_replace:
            with task.source.open("rb") as original:
                write_output(task, entry, iter(lambda: original.read(_CHUNK_BYTES), b""))
            self.copied.append(task.source)
        elif known is None:
            raise Conflict("shiftright did not write it", ADOPT)
        elif known.source != entry.source:
            raise Conflict("it is a person's version, and its source has changed", ADOPT)
        else:
            self.edited.append(output.path)

    def _stream(self, task: FileTask, entry: ManifestEntry, on_line: Progress | None) -> None:
        """Translate a text that is too long to be held in memory. It has no snapshot."""
        output = task.output
        if not (self.overwrite or output.is_empty) and _is_current(output.entry, entry):
            self.translator.warn(
                f"{output.path} is up to date, but too long for a snapshot. Its sentences are not "
                "counted, nor listed for review."
            )
            return
        output.check_is_replaceable(self.overwrite)
        source = Input(None, task.source, task.encoding)
        stream = StreamedInput(source, "text", str(task.source), self.context)
        write_output(task, entry, stream.chunks(self.translator, on_line))

    def _plan(self, task: FileTask, entry: ManifestEntry) -> PendingFile | None:
        """Finish a file that needs no writing, or else find what the model has to translate."""
        output, file, known = task.output, task.file(self.context), self._known(task.output)
        snapshot = (
            self.store.snapshot(output, file) if known and known.format == task.format else None
        )
        if known and known.snapshot and snapshot is None:
            self._without_snapshots.append(output.path)
        anchors = snapshot.anchors.items() if snapshot else ()
        is_current = _is_current(known, entry) and all(
            self.context.site.links_to(anchor) == was_linked for anchor, was_linked in anchors
        )
        is_untouched = known is not None and known.output == output.digest
        has_decisions = self.adopt or bool(self.reviewed and self.reviewed.has_verdicts(file))
        needs_reading = task.format in CATALOGS or (known and known.earlier_version(output.digest))
        if is_current and snapshot is None and (is_untouched or not needs_reading):
            return None
        is_recorded = known and (known.settings, known.origin) == (entry.settings, entry.origin)
        if snapshot and is_current and is_untouched and is_recorded and not has_decisions:
            self._saver.report(task, snapshot)
            return None
        try:
            current = self._read_output(task, known, snapshot)
            snapshot = current.snapshot
            verdicts = self.reviewed.apply(snapshot, file) if self.reviewed else []
            update = PendingFile(task, entry.following(known), verdicts)
            if output.entry and not self.overwrite and has_target(output.entry, file.languages):
                update.entry = update.entry._replace(removed=output.entry.removed)
            # A person may have emptied or deleted a message, to have it translated again.
            may_have_gaps = task.format in CATALOGS and (has_decisions or not is_untouched)
            is_shown = bool(snapshot.rendering) and not any(
                one.is_changed for one in snapshot.blocks
            )
            if is_current and is_shown and not may_have_gaps:
                self._saver.save(update, None, snapshot)
                return None
            keeps_model = known is None or known.settings in ("", entry.settings)
            merger = Merger(self.translator, file, snapshot, self._displaced, keeps_model)
            merger.removed += [Removed("", text, is_outdated=True) for text in current.outdated]
            if task.format in CATALOGS:
                update.writer = CatalogUpdate(merger, str(task.read()), current.catalog, self.adopt)
            else:
                update.writer = ProseUpdate(merger, task.read(), current.edits)
            update.writer.plan()
        except Conflict:
            self._saver.report_kept(task, snapshot)
            raise
        return update

    def _known(self, output: Output) -> ManifestEntry | None:
        """Return the output's entry, unless the file is to be made from nothing."""
        known = None if self.overwrite or output.is_empty else output.entry
        if known is None or has_target(known, self.context.languages):
            return known
        if known.removed or not output.is_replaceable:
            raise Conflict(f"it was translated into {known.languages[1]}, and has been edited")
        return None

    def _read_output(
        self, task: FileTask, known: ManifestEntry | None, snapshot: Snapshot | None
    ) -> CurrentTranslation:
        if self.overwrite or task.output.is_empty:
            return CurrentTranslation(Snapshot())
        file = task.file(self.context)

        def untranslated() -> Snapshot:
            merger = Merger(self.translator, file, Snapshot(), {}, keeps_model=False)
            return ProseUpdate(merger, task.read()).untranslated_snapshot()

        adopted = untranslated if self.adopt else None
        reader = EditReader(task, file, known, self.store, self.translator.warn, adopted)
        return reader.read(snapshot)

    def _finish(self, update: PendingFile, sentences: Iterator[Translated]) -> None:
        task, writer = update.task, update.writer
        assert writer is not None
        writer.merger.finish(sentences)
        try:
            content, snapshot = writer.write()
        except Conflict:
            self._saver.report_kept(task, writer.merger.old)
            raise
        if writer.problems:  # so that the next run looks at it again
            update.entry = update.entry._replace(source="")
        elif content and task.is_in_place:
            update.entry = update.entry._replace(source=content_digest(content))
        self._saver.save(update, content, snapshot)
        if writer.problems:
            self.stale[task.output.path] = (
                f"{task.output.path} is not up to date: {'; '.join(writer.problems)}. Add or "
                "remove the items that differ."
            )


def glossary_digest(glossary: Glossary | None) -> str:
    return digest(sorted(glossary.terms.items())) if glossary else ""


def _is_current(known: ManifestEntry | None, wanted: ManifestEntry) -> bool:
    if known is None or (known.source, known.format) != (wanted.source, wanted.format):
        return False
    fields = ("settings", "glossary", "parsing", "languages") if known.settings else ()
    is_same = all(getattr(known, name) == getattr(wanted, name) for name in fields)
    return is_same and wanted.memory in ("", known.memory)  # matches stay when the memory goes


def _until_end(
    sentences: Iterator[Translated], total: int, progress: Progress | None
) -> Iterator[Translated]:
    for done, sentence in enumerate(sentences, 1):
        if sentence.segment is END:
            return
        yield sentence
        if progress:
            progress(done, total)
