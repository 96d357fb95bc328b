"""Brings one translated file up to date, by what the record knows of it."""

import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from shiftright.documents.draft_store import SHARED_NAME, content_digest
from shiftright.documents.folder_record import Record, Written, file_digest
from shiftright.documents.formats import ARCHIVES, CATALOGS
from shiftright.documents.formats.document import Context
from shiftright.documents.input_file import InputFile, read_text
from shiftright.documents.output_file import mode_like
from shiftright.documents.translating import Progress
from shiftright.documents.updates import messages, prose
from shiftright.documents.updates.drafts import Draft
from shiftright.documents.updates.merging import Uncertain
from shiftright.documents.updates.outcomes import Dropped, Earlier, File, Standing, Updated
from shiftright.documents.updates.precedence import falling_back_on, is_remembered
from shiftright.documents.updates.reading import form_of, is_into, standing_of
from shiftright.errors import ShiftrightError
from shiftright.files.listing import listed
from shiftright.files.reading import Source
from shiftright.files.writing import replacing
from shiftright.generation.fingerprint import digest, fingerprint
from shiftright.inputs.texts import MAX_TRANSLATED_CHARACTERS
from shiftright.translation.translator import Translator

_STRANGER = "shiftright did not write it or it has changed since"
_CHUNK_BYTES = 1 << 20


@dataclass(frozen=True)
class Task:
    name: str  # in the record
    source: Path
    destination: Path
    format: str | None  # None for a file that is copied
    progress: Progress | None = None


@dataclass
class Updater:
    translator: Translator
    record: Record
    context: Context
    given_format: str | None = None
    encoding: str = "utf-8"
    overwrite: bool = False
    # Corrections whose sentences have left their files, and may turn up in another.
    strays: Mapping[str, str] = field(default_factory=dict)
    corrected: list[Path] = field(default_factory=list)  # the files that hold people's edits
    _without_drafts: list[Path] = field(default_factory=list)

    def update(self, task: Task) -> bool:
        """Whether the file was written. Raises Uncertain if it has to stay as it is."""
        try:
            wanted = self._wanted(task)
        except OSError as error:
            raise ShiftrightError(f"Cannot read {task.source}: {error.strerror}.") from None
        try:
            if task.format is None or _is_huge(task):
                return self._update_whole(task, wanted)
            return self._update_sentences(task, wanted, task.format)
        except OSError as error:
            raise ShiftrightError(f"Cannot make {task.destination}: {error.strerror}.") from None

    def warn_of_drafts(self) -> None:
        """Once, at the end of a job."""
        warn, store = self.translator.warn, self.record.store
        advice = f"make a folder {SHARED_NAME} above the output"
        if store.error:
            warn(
                f"Cannot keep the drafts that updates need in {store.folder}: "
                f"{store.error.strerror}. Set XDG_STATE_HOME, or {advice}."
            )
        elif self._without_drafts:
            warn(
                f"The drafts of {listed(self._without_drafts)} are not on this machine, so their "
                f"old sentences cannot be reviewed or merged. To share drafts, {advice}, run the "
                "job where it last ran, and commit that folder."
            )

    @cached_property
    def _settings(self) -> str:
        translator, glossary = self.translator, self.translator.glossary
        return digest(
            fingerprint(translator.request),
            translator.languages.codes,
            translator.languages.target_tag,
            glossary and glossary.terms,
            self.given_format,
            self.encoding,
        )

    @cached_property
    def _with_strays(self) -> Translator:
        return falling_back_on(self.translator, self.strays)

    def _wanted(self, task: Task) -> Written:
        if task.format is None:
            return Written(task.name, file_digest(task.source), "")
        languages, memory = self.translator.languages, self.translator.memory
        return Written(
            task.name,
            file_digest(task.source),
            self._settings,
            memory=memory.digest if memory else "",
            format=task.format,
            languages=(languages.named_source, languages.named_target),
        )

    def _update_whole(self, task: Task, wanted: Written) -> bool:
        """A copy, or a text that is too long to be held in memory. It has no draft."""
        present = _digest_of(task.destination)
        was = self.record.find(task.name, present) if present else None
        is_own = bool(was and was.output == present and was.is_pure)
        if not self.overwrite and present:
            if was and is_own and _is_current(was, wanted):
                self.record.confirm(was)
                if task.format:
                    self.translator.warn(
                        f"{task.destination} is up to date, but too long for a draft. Its "
                        "sentences are not counted, nor listed for review."
                    )
                return False
            if task.format is None and present == wanted.source:
                self.record.confirm(self.record.announce(wanted._replace(output=present), ""))
                return False
            if task.format is None and was and was.settings:
                raise Uncertain("it is a translation, and without --include its source is copied")
            if not is_own:
                raise Uncertain(_STRANGER)
        self._replace(task, wanted, present, self._chunks(task))
        return True

    def _chunks(self, task: Task) -> Iterable[bytes]:
        if task.format is None:
            with task.source.open("rb") as original:
                yield from iter(lambda: original.read(_CHUNK_BYTES), b"")
        else:
            reader = Source(None, task.source, self.encoding)
            document = InputFile(reader, task.format, str(task.source), self.context)
            yield from (translation.encode() for _, translation in document.pairs(self.translator))

    def _update_sentences(self, task: Task, wanted: Written, format: str) -> bool:
        file, destination = File(str(task.source), format, self.context), task.destination
        if os.path.lexists(destination) and not (destination.is_file() or self.overwrite):
            raise Uncertain(_STRANGER)
        if self.overwrite or not destination.is_file():
            self._write(task, wanted, _digest_of(destination), self._updated(task, file, None))
            return True
        present = content_digest(content := destination.read_bytes())
        was = self.record.find(task.name, present)
        draft = Draft.from_json(self.record.draft(was))
        if was and was.draft and not draft:
            self._without_drafts.append(destination)
        is_as_written = bool(was and was.output == present)
        is_pure = bool(was and is_as_written and was.is_pure and (draft or not was.has_matches))
        found = Earlier(content, draft, is_pure)
        may_have_gaps = format in CATALOGS and not is_as_written
        if was and was.draft and _is_current(was, wanted) and not may_have_gaps:
            self.record.confirm(was)
            self._record_unchanged(task, file, found)
            return False
        try:
            earlier = self._earlier(task, file, wanted, was, found)
            updated = self._updated(task, file, earlier)
            is_same_source = bool(was and was.source == wanted.source)
            stays = updated.content == content or (
                is_same_source and _has_same_draft(file, earlier, updated)
            )
            self._write(task, wanted, present, updated, stays)
        except Uncertain:
            self._record_unchanged(task, file, found)  # its sentences may still need review
            raise
        return not stays

    def _earlier(
        self, task: Task, file: File, wanted: Written, was: Written | None, found: Earlier
    ) -> Earlier:
        """With what can be reused of it, and with a draft if the record has none."""
        if was and not is_into(was, self.context.languages):
            if not found.is_pure or was.corrections:
                raise Uncertain(f"it was translated into {was.languages[1]}, and has been edited")
            return found
        if found.draft and was:
            is_same = was.settings == wanted.settings
            sentences = [one for one in found.draft.sentences if is_same or one.is_by_hand]
            if was.memory != wanted.memory:
                sentences = [s for s in sentences if not is_remembered(self.translator, s.source)]
            return found._replace(reusable=sentences)
        if was and was.draft and not found.is_pure:
            if file.format not in CATALOGS:
                raise Uncertain("it holds people's work, and its draft is not on this machine")
            source = self._read(task, file).decode()
            draft = messages.draft_of_digests(file, found.content, source, was.keys)
            return found._replace(draft=draft)
        was_copied = was is not None and not was.settings
        if found.is_pure or (file.format in CATALOGS and not was_copied):
            return found
        if file.format in CATALOGS:
            source = self._read(task, file).decode()
            return found._replace(draft=messages.draft_of_copy(file, found.content, source))
        if was is None or (was.source, was.settings) != (wanted.source, wanted.settings):
            raise Uncertain(_STRANGER)
        # A record in format 1 has no drafts, but the same source and settings give the same again.
        draft = self._updated(task, file, None).draft
        return found._replace(draft=draft, reusable=draft.sentences)

    def _read(self, task: Task, file: File) -> bytes:
        reader = Source(None, task.source, self.encoding)
        return (
            reader.read_bytes()
            if file.format in ARCHIVES
            else read_text(reader, file.name).encode()
        )

    def _updated(self, task: Task, file: File, earlier: Earlier | None) -> Updated:
        source, translator = self._read(task, file), self._with_strays
        if file.format in CATALOGS:
            return messages.update(file, translator, source.decode(), earlier, task.progress)
        return prose.update(form_of(file), translator, source, earlier)

    def _record_unchanged(self, task: Task, file: File, found: Earlier) -> None:
        if found.draft is None:
            return
        standing = Standing(found.draft.sentences, {}, not found.is_pure)
        if not found.is_pure:
            with suppress(Uncertain, ShiftrightError):
                standing = standing_of(file, found.draft, found.content)
        self._record_sentences(task, standing)

    def _write(
        self, task: Task, wanted: Written, present: str, updated: Updated, stays: bool = False
    ) -> None:
        """If the file `stays` as it was saved, only the record changes."""
        olders = [] if self.overwrite else self.record.versions(task.name)
        corrections: dict[str, str] = {}
        for older in (one for one in olders if is_into(one, self.context.languages)):
            corrections |= self.record.corrections(older)
        arrived = (one.source for one in updated.draft.sentences if one.is_by_hand)
        corrections |= {source: self.strays[source] for source in arrived if source in self.strays}
        corrections |= {one.source: one.text for one in updated.dropped if one.is_correction}
        written = wanted._replace(
            is_pure=not updated.standing.is_edited,
            has_matches=any(one.is_by_hand for one in updated.draft.sentences),
            draft=self.record.store.put(updated.draft.to_json()),
            corrections=self.record.store.put(corrections) if corrections else "",
            keys=messages.key_digests(updated.draft),
        )
        if stays:
            written = written._replace(output=content_digest(updated.content))
            self.record.confirm(self.record.announce(written, present))
        else:
            self._replace(task, written, present, [updated.content], updated.dropped)
        for text in updated.doubled:
            self.translator.warn(
                f"{task.destination}: {text!r} was added by hand, and new text from the source "
                "now stands beside it. Check that they do not say the same."
            )
        self._record_sentences(task, updated.standing)

    def _replace(
        self,
        task: Task,
        written: Written,
        present: str,
        chunks: Iterable[bytes],
        dropped: Iterable[Dropped] = (),
    ) -> None:
        destination = task.destination
        destination.parent.mkdir(parents=True, exist_ok=True)
        with replacing(destination, mode_like(task.source)) as file:
            file.writelines(chunks)
            file.flush()
            if _digest_of(destination) != present and not self.overwrite:
                raise Uncertain("someone saved it while it was being translated")
            for one in dropped:  # before it goes, in case the job is killed
                self.translator.warn(_farewell(destination, one))
            written = written._replace(output=file_digest(Path(file.name)))
            version = self.record.announce(written, present)
        self.record.confirm(version)

    def _record_sentences(self, task: Task, standing: Standing) -> None:
        for sentence in standing.sentences:
            self.translator.record(sentence.record(str(task.source)))
        self.corrected += [task.destination] if standing.is_edited else []


def _is_huge(task: Task) -> bool:
    return task.format == "text" and task.source.stat().st_size > MAX_TRANSLATED_CHARACTERS


def _has_same_draft(file: File, earlier: Earlier, updated: Updated) -> bool:
    """An edited file then has nothing to gain, and keeps the very form that it was saved in."""
    if file.format in CATALOGS or earlier.is_pure or earlier.draft is None:
        return False
    return earlier.draft.text() == updated.draft.text()


def _is_current(was: Written, wanted: Written) -> bool:
    is_same = (was.source, was.settings) == (wanted.source, wanted.settings)
    return is_same and wanted.memory in ("", was.memory)  # matches stay when the memory goes


def _digest_of(path: Path) -> str:
    """Empty if nothing is there."""
    if path.is_file():
        return file_digest(path)
    return "no file" if os.path.lexists(path) else ""


def _farewell(destination: Path, dropped: Dropped) -> str:
    edit = f"the correction {dropped.text!r}" if dropped.text else "a removal"
    source = f"its source {dropped.source!r}" if dropped.source else "its source"
    return f"{destination}: {edit} was dropped, because {source} has changed or gone."
