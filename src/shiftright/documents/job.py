"""Brings translated files up to date, by what the manifest knows of each.

Every file is first planned without the model. Then its missing sentences join one stream with
other files', so that many small files fill the engine's batch as a large one does.
"""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import tee
from pathlib import Path

from shiftright.documents.formats import BILINGUAL, CATALOGS
from shiftright.documents.formats.catalogs import CatalogFile
from shiftright.documents.formats.document import Context
from shiftright.documents.review.reviewed import ReviewedList, Verdict
from shiftright.documents.translating import Progress, Stream, read_content
from shiftright.documents.update import catalog_edits
from shiftright.documents.update.catalog import CatalogUpdate
from shiftright.documents.update.checks import FUZZY, records
from shiftright.documents.update.current import Current, read_current
from shiftright.documents.update.merge import Merger
from shiftright.documents.update.prose import ProseUpdate
from shiftright.documents.update.store import SHARED_NAME, Store
from shiftright.documents.update.units import Draft, File, Removed, State, is_into, short
from shiftright.errors import ShiftrightError
from shiftright.files.listing import listed
from shiftright.files.manifest import Conflict, Entry, Output, content_digest, digest_of
from shiftright.files.outputs import make_folder, writing
from shiftright.files.reading import Source
from shiftright.generation.fingerprint import digest, settings_digest
from shiftright.inputs.texts import MAX_TRANSLATED_CHARACTERS
from shiftright.translation.glossary import Glossary
from shiftright.translation.pipeline import END, Translated
from shiftright.translation.records import Place, warning_message
from shiftright.translation.segments import Segment
from shiftright.translation.translator import Translator

_CHUNK_BYTES = 1 << 20
_MOST_DRAFTED_ALONE = 1_000_000  # bytes
_EARLIER_VERSIONS = 10
_ADOPT = "If it is up to date, give --adopt. To replace it, delete it or give --overwrite."
_SHARE = f"make a folder {SHARED_NAME} above the output"


@dataclass
class Task:
    source: Path
    output: Output
    format: str | None  # None for a file that is copied
    content: str | None = None  # of a catalog from a pipe, which gets no entry

    def file(self, context: Context) -> File:
        return File("the input" if self.content else str(self.source), self.format or "", context)


@dataclass
class _Update:
    """A file that waits for its missing sentences."""

    task: Task
    entry: Entry
    writer: ProseUpdate | CatalogUpdate
    verdicts: Sequence[Verdict]


@dataclass
class Job:
    translator: Translator
    context: Context
    store: Store
    encoding: str = "utf-8"
    overwrite: bool = False
    adopt: bool = False
    reviewed: ReviewedList | None = None
    find_strays: Callable[[], Mapping[str, str]] = dict
    is_folder: bool = False
    edited: list[Path] = field(default_factory=list)  # the files that hold people's edits
    copied: list[Path] = field(default_factory=list)  # their sources
    stale: dict[Path, str] = field(default_factory=dict)
    failures: list[ShiftrightError] = field(default_factory=list)
    _without_drafts: list[Path] = field(default_factory=list)
    _on_line: Progress | None = None
    _has_warned_of_store: bool = False

    def run(
        self,
        tasks: Sequence[Task],
        on_file: Progress | None = None,
        on_line: Progress | None = None,
    ) -> None:
        """Go on after a file that fails or has to be kept, and note it."""
        self._on_line = on_line
        updates, ahead = tee(map(self._planned, tasks))
        sentences = self.translator.pipeline.translate_segments(
            placed for update in ahead for placed in _missing(update)
        )
        for done, update in enumerate(updates, 1):
            own = list(_until_end(sentences, update, on_line))
            if update:
                with self._noting(update.task):
                    self._finish(update, iter(own))
            if on_file:
                on_file(done, len(tasks))
        if self._without_drafts:
            self.translator.warn(
                f"The drafts of {listed(self._without_drafts)} are not on this machine, so their "
                f"old sentences cannot be reviewed or merged. To share drafts, {_SHARE}, run the "
                "job where it last ran, and commit that folder."
            )

    @contextmanager
    def _noting(self, task: Task) -> Iterator[None]:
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
    def _strays(self) -> Mapping[str, str]:
        return {} if self.overwrite else self.find_strays()

    @cached_property
    def _settings(self) -> Entry:
        """What all translations of this job have in common."""
        translator, languages = self.translator, self.context.languages
        return Entry(
            settings=digest(settings_digest(translator.request), languages.codes),
            glossary=glossary_digest(translator.glossary),
            memory=translator.memory.digest if translator.memory else "",
            languages=(languages.named_source, languages.named_target),
        )

    def _planned(self, task: Task) -> _Update | None:
        with self._noting(task):
            source = digest_of(task.source) if task.content is None else ""
            entry = Entry(source=source, origin=origin_of(task.source, task.output))
            if task.format is None:
                self._copy(task, entry)
                return None
            generator = self.context.site.generator if task.format == "markdown" else None
            entry = self._settings._replace(
                source=source,
                origin=entry.origin,
                format=task.format,
                parsing=short(self.encoding, generator),
            )
            if task.format == "text" and task.source.stat().st_size > self._most_drafted(task):
                self._stream(task, entry)
                return None
            return self._plan(task, entry)
        return None

    def _most_drafted(self, task: Task) -> int:
        """Return the size above which plain text is streamed. On its own, it is often a corpus."""
        entry = task.output.entry
        has_draft = self.adopt or (entry and entry.draft)
        return MAX_TRANSLATED_CHARACTERS if has_draft or self.is_folder else _MOST_DRAFTED_ALONE

    def _copy(self, task: Task, entry: Entry) -> None:
        """A person's version of a copy, such as a picture, is up to date until its source changes."""
        output, known = task.output, task.output.entry
        if known and known.format and not (self.overwrite or output.is_empty):
            raise Conflict("it is a translation, and without --include its source is copied")
        if output.digest == entry.source or (
            self.adopt and not (self.overwrite or output.is_replaceable)
        ):
            entry = entry._replace(
                output=output.digest, has_peoples_text=output.digest != entry.source
            )
            if entry != known:
                output.record(entry)
        elif self.overwrite or output.is_replaceable:
            with task.source.open("rb") as original:
                self._write(task, entry, iter(lambda: original.read(_CHUNK_BYTES), b""))
            self.copied.append(task.source)
        elif known and known.source == entry.source:
            self.edited.append(output.path)
        else:
            raise Conflict(
                "it is a person's version, and its source has changed"
                if known
                else "shiftright did not write it",
                _ADOPT,
            )

    def _stream(self, task: Task, entry: Entry) -> None:
        """Translate a text that is too long to be held in memory. It has no draft."""
        output = task.output
        if not (self.overwrite or output.is_empty) and _is_current(output.entry, entry):
            self.translator.warn(
                f"{output.path} is up to date, but too long for a draft. Its sentences are not "
                "counted, nor listed for review."
            )
            return
        output.check_is_replaceable(self.overwrite)
        stream = Stream(
            Source(None, task.source, self.encoding), "text", str(task.source), self.context
        )
        self._write(task, entry, stream.chunks(self.translator, self._on_line))

    def _plan(self, task: Task, entry: Entry) -> _Update | None:
        """Finish a file that needs no writing, or else find what the model has to translate."""
        output, file = task.output, task.file(self.context)
        known = None if self.overwrite or output.is_empty else output.entry
        if known and not is_into(known, file.languages):
            if known.removed or not output.is_replaceable:
                raise Conflict(f"it was translated into {known.languages[1]}, and has been edited")
            known = None
        draft = self.store.draft(output, file) if known and known.format == task.format else None
        is_current = _is_current(known, entry) and (
            draft is None
            or all(self.context.site.links_to(a) == was for a, was in draft.anchors.items())
        )
        is_as_recorded = known is not None and known.output == output.digest
        if known and known.draft and draft is None:
            self._without_drafts.append(output.path)
        if is_current and draft is None and (is_as_recorded or task.format not in CATALOGS):
            return None
        has_verdicts = self.reviewed is not None and self.reviewed.has_verdicts(file)
        if draft and known and is_current and is_as_recorded and not (has_verdicts or self.adopt):
            if (known.settings, known.origin) == (entry.settings, entry.origin):
                self._report(task, draft)
                return None
        try:
            current = self._current(task, file, known, draft)
            draft = current.draft
            verdicts = self.reviewed.apply(draft, file) if self.reviewed else []
            entry = self._with_history(entry, known)
            has_gaps = task.format in CATALOGS and (
                bool(verdicts) or not is_as_recorded or self.adopt
            )
            if is_current and not has_gaps and not any(block.is_changed for block in draft.blocks):
                self._commit(task, entry, None, draft, verdicts=verdicts)
                return None
            keeps_model = known is None or known.settings in ("", entry.settings)
            merger = Merger(self.translator, file, draft, self._strays, keeps_model)
            merger.removed += [Removed("", text, is_outdated=True) for text in current.outdated]
            writer = self._writer(task, merger, current)
            writer.plan()
        except Conflict:
            if draft:  # its sentences may still need review
                self._report(task, draft)
            raise
        return _Update(task, entry, writer, verdicts)

    def _current(self, task: Task, file: File, known: Entry | None, draft: Draft | None) -> Current:
        """Read what is there, with a draft if it has none."""
        output = task.output
        if self.overwrite or output.is_empty:
            return Current(Draft())
        if not output.real.is_file():
            raise Conflict("it is no file")
        is_other = known is not None and known.output != output.digest
        older = (
            [
                has_edits
                for digest, source, has_edits in known.earlier
                if digest == output.digest and source != known.source
            ]
            if known and is_other
            else []
        )
        if older and not older[-1]:
            self.translator.warn(f"{output.path} was the translation of an earlier source.")
            draft = replace(draft or Draft(), is_edited=False)
            for block in draft.blocks:
                block.is_changed, block.is_absent = True, False
            return Current(draft)
        if draft:
            try:
                current = read_current(output, file, draft)
                if older and current.edits and current.edits.is_rearranged:
                    raise Conflict(
                        "it is the translation of an earlier source", "Restore the later one."
                    )
                return current
            except Conflict:
                if not self.adopt or file.format in CATALOGS:
                    raise
        if output.is_replaceable and (
            known is None or file.format not in CATALOGS or not known.keys
        ):
            return Current(Draft())
        if file.format in CATALOGS:
            return self._catalog_without_draft(task, file, known)
        if self.adopt:
            merger = Merger(self.translator, file, Draft(), {}, keeps_model=False)
            draft = ProseUpdate(merger, self._source(task, file), None, None).untranslated_draft()
            return read_current(output, file, draft, adopts=True)
        if known and known.format:
            raise Conflict("it holds people's work, and its draft is not on this machine", _ADOPT)
        raise _unknown(output, self.store)

    def _catalog_without_draft(self, task: Task, file: File, known: Entry | None) -> Current:
        output, text = task.output, str(self._source(task, file))
        current = read_current(output, file, Draft(is_edited=True))
        is_in_place = task.content is None and output.real == task.source.resolve()
        if current.catalog is None or (current.content == text and not is_in_place):
            return Current(Draft())
        source = CatalogFile(text, file.format, file.name, file.context)
        if known and known.format:
            return read_current(
                output, file, catalog_edits.draft_of_digests(known.keys, source, current.catalog)
            )
        if known:
            return read_current(output, file, catalog_edits.draft_of_copy(source, current.catalog))
        if not (self.adopt or file.format in BILINGUAL or task.content):  # those hold their sources
            if output.has_damaged_entry or self.store.has_known(output):
                raise _unknown(output, self.store)
            if current.catalog.messages:
                self.translator.warn(
                    f"{output.path} has no record, so shiftright cannot tell whether its "
                    "translations are up to date. They stay, and later changes will be noticed."
                )
        return current

    def _source(self, task: Task, file: File) -> str | bytes:
        return task.content or read_content(
            Source(None, task.source, self.encoding), file.format, file.name
        )

    def _writer(self, task: Task, merger: Merger, current: Current) -> ProseUpdate | CatalogUpdate:
        source = self._source(task, merger.file)
        if merger.file.format in CATALOGS:
            return CatalogUpdate(merger, str(source), current.catalog, self.adopt)
        return ProseUpdate(merger, source, current.content, current.edits)

    def _with_history(self, entry: Entry, known: Entry | None) -> Entry:
        if known is None:
            return entry
        earlier = [*known.earlier, [known.output, known.source, known.has_peoples_text]]
        is_new_source = known.source != entry.source
        return entry._replace(
            removed=known.removed,
            memory=entry.memory or known.memory,
            earlier=tuple(earlier[-_EARLIER_VERSIONS:]) if is_new_source else known.earlier,
        )

    def _finish(self, update: _Update, sentences: Iterator[Translated]) -> None:
        task, entry, writer, verdicts = update.task, update.entry, update.writer, update.verdicts
        writer.merger.finish(sentences)
        try:
            content, draft = writer.write()
        except Conflict:
            self._report(task, writer.merger.old)
            raise
        if task.content is None and task.output.real == task.source.resolve():
            entry = entry._replace(source=content_digest(content) if content else entry.source)
        if writer.problems:  # so the next run looks at it again
            entry = entry._replace(source="")
        self._commit(
            task, entry, content, draft, writer.merger.removed, writer.merger.saved, verdicts
        )
        if writer.problems:
            path = task.output.path
            self.stale[path] = (
                f"{path} is not up to date: {'; '.join(writer.problems)}. Add or remove the items that differ."
            )

    def _commit(
        self,
        task: Task,
        entry: Entry,
        content: bytes | None,
        draft: Draft,
        removed: Sequence[Removed] = (),
        saved: Sequence[Removed] = (),
        verdicts: Sequence[Verdict] = (),
    ) -> None:
        """Save the draft, then the file with its entry, so that a failure changes neither."""
        output = task.output
        units = [unit for block in draft.blocks for unit in block.units]
        is_peoples = draft.is_edited or any(
            u.state is not State.MACHINE or u.author == "memory" for u in units
        )
        entry = entry._replace(has_peoples_text=is_peoples)
        if task.format in CATALOGS:
            entry = entry._replace(keys=catalog_edits.key_digests(draft))
        place = None
        try:
            if any(one.text for one in [*removed, *saved]):
                place = self.store.put_removed(output, [*removed, *saved])
                entry = entry._replace(removed=tuple(dict.fromkeys([*entry.removed, place.stem])))
            if task.content is None:
                entry = entry._replace(
                    draft=self.store.put_draft(output, draft, is_durable=content is not None)
                )
        except OSError as error:
            problem = f"Cannot keep the drafts that updates need in {self.store.folder(output.real).parent}: {error.strerror}. Set XDG_STATE_HOME, or {_SHARE}."
            if removed or (output.entry and output.entry.draft and not output.is_empty):
                raise ShiftrightError(f"{output.path} was not updated. {problem}") from None
            if not self._has_warned_of_store:
                self.translator.warn(problem)
            self._has_warned_of_store = True
        for one in removed:  # before it goes, in case the job is killed
            self.translator.warn(_removal_warning(output.path, one, place))
        if content is not None and content_digest(content) != output.digest:
            self._write(
                task,
                entry if task.content is None else Entry(has_peoples_text=is_peoples),
                [content],
            )
        elif (
            task.content is None and (entry := entry._replace(output=output.digest)) != output.entry
        ):
            output.record(entry)
        self.store.tidy(output)
        for verdict in verdicts:
            verdict.is_taken = True
        self._report(task, draft)

    def _write(self, task: Task, entry: Entry, chunks: Iterable[bytes]) -> None:
        make_folder(task.output.real.parent, task.source.parent)
        with writing(
            task.output, entry, task.source, mode=0o666 if task.format else 0o777
        ) as write:
            for chunk in chunks:
                write(chunk)

    def _report(self, task: Task, draft: Draft) -> None:
        """Give the translator each sentence's record, and the warnings that are new."""
        for unit, record in records(draft, task.file(self.context), self.translator.glossary):
            self.translator.record(record)
            for problem in record.warnings if unit.is_new else ():
                if problem != FUZZY and not problem.startswith("has changed since"):
                    self.translator.warn(warning_message(record.place, record.source, problem))
        if draft.is_edited or any(unit.state is State.EDITED for _, unit in draft.units()):
            self.edited.append(task.output.path)


def origin_of(source: Path, output: Output) -> str:
    return short(
        Path(os.path.relpath(source.parent.resolve() / source.name, output.real.parent)).as_posix()
    )


def glossary_digest(glossary: Glossary | None) -> str:
    return digest(sorted(glossary.terms.items())) if glossary else ""


def _is_current(known: Entry | None, wanted: Entry) -> bool:
    if known is None or (known.source, known.format) != (wanted.source, wanted.format):
        return False
    fields = ("settings", "glossary", "parsing", "languages") if known.settings else ()
    is_same = all(getattr(known, name) == getattr(wanted, name) for name in fields)
    return is_same and wanted.memory in ("", known.memory)  # matches stay when the memory goes


def _unknown(output: Output, store: Store) -> Conflict:
    if output.has_damaged_entry:
        return Conflict(
            "its record is damaged or in conflict, so shiftright cannot tell whether it is up to date",
            f"Restore the record. {_ADOPT}",
        )
    if store.has_known(output):
        return Conflict(
            "its record is gone, so shiftright cannot tell whether it is up to date",
            f"Restore the record. {_ADOPT}",
        )
    return Conflict("shiftright did not write it, or it has changed since", _ADOPT)


def _missing(update: _Update | None) -> Iterator[tuple[Segment, Place]]:
    if update:
        yield from ((unit.source, place) for unit, place in update.writer.merger.missing.items())
    yield END, Place()


def _until_end(
    sentences: Iterator[Translated], update: _Update | None, progress: Progress | None
) -> Iterator[Translated]:
    total = len(update.writer.merger.missing) if update else 0
    for done, sentence in enumerate(sentences, 1):
        if sentence.segment is END:
            return
        yield sentence
        if progress:
            progress(done, total)


def _removal_warning(path: Path, removed: Removed, place: Path | None) -> str:
    if removed.is_outdated:
        return f"{path}: {removed.text!r} was replaced, because it is the model's translation of an earlier source. To use it anyway, enter it in a review list."
    edit = (
        f"the {'correction' if removed.is_correction else 'text'} {removed.text!r}"
        if removed.text
        else "a removal"
    )
    source = f"its source {removed.source!r}" if removed.source else "its source"
    saved = f" It is saved in {place}." if removed.text else ""
    return f"{path}: {edit} was dropped, because {source} has changed or gone.{saved}"
