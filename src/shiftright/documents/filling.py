"""Brings one catalog up to date, outside a folder job."""

import os
from pathlib import Path

from shiftright.documents.folder_record import keeping_record, record_beside
from shiftright.documents.formats.document import Context
from shiftright.documents.input_file import InputFile
from shiftright.documents.translating import Progress
from shiftright.documents.updates import messages
from shiftright.documents.updates.files import Task, Updater
from shiftright.documents.updates.merging import Uncertain
from shiftright.documents.updates.outcomes import Earlier, File
from shiftright.documents.updates.reading import dropped_in
from shiftright.errors import ShiftrightError
from shiftright.files.reading import Source
from shiftright.files.writing import open_binary_output
from shiftright.translation.translator import Translator


def fill_catalog(
    translator: Translator,
    catalog: InputFile,
    output: Path,
    progress: Progress | None,
    overwrite: bool,
) -> None:
    """The caller holds the lock on the output."""
    context, reader = Context(translator.languages), catalog.source
    if not (catalog.name and reader.is_rereadable):
        _fill_from_stream(translator, catalog, output, overwrite)
        return
    destination = Path(os.path.realpath(output)) if output.is_symlink() else output
    task = Task(destination.name, Path(catalog.name), destination, catalog.format, progress)
    try:
        with keeping_record(record_beside(output)) as record:
            strays = {} if overwrite else dropped_in(record, context.languages)
            updater = Updater(translator, record, context, None, reader.encoding, overwrite, strays)
            updater.update(task)
            updater.warn_of_drafts()
    except Uncertain as uncertain:
        raise ShiftrightError(uncertain.message(output)) from None
    except OSError as error:
        raise ShiftrightError(f"Cannot write {output}: {error.strerror}.") from None


def update_in_folder(
    translator: Translator,
    reader: Source,
    format: str,
    context: Context,
    output: Path,
    record_path: Path,
    overwrite: bool,
) -> None:
    """Update one file of a translated folder, by that folder's record."""
    assert reader.path is not None
    name = output.resolve().relative_to(record_path.parent).as_posix()
    try:
        with keeping_record(record_path) as record:
            updater = Updater(translator, record, context, None, reader.encoding, overwrite)
            updater.update(Task(name, reader.path, output, format))
            updater.warn_of_drafts()
    except Uncertain as uncertain:
        raise ShiftrightError(uncertain.message(output)) from None


def _fill_from_stream(
    translator: Translator, catalog: InputFile, output: Path, overwrite: bool
) -> None:
    """With no record, since nothing says that the next stream is the same source."""
    assert catalog.document is not None
    is_kept = output.exists() and not overwrite
    earlier = Earlier(Source(None, output, "utf-8").read_bytes(), None) if is_kept else None
    file = File(catalog.name or "the input", catalog.format, Context(translator.languages))
    updated = messages.update(file, translator, catalog.document.text, earlier)
    with open_binary_output(output) as write:
        write(updated.content)
    for sentence in updated.standing.sentences:
        translator.record(sentence.record(catalog.name))
