"""Translates a tree of documents into another. A single file is a folder of one."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from shiftright.documents.folder_files import plan_folder, plan_formats, warn_of_untranslated
from shiftright.documents.formats import CATALOGS, checked_format, format_to_read
from shiftright.documents.formats.document import FileName
from shiftright.documents.job import FolderRun
from shiftright.documents.resuming import resuming
from shiftright.documents.review.reviewed import ReviewedList
from shiftright.documents.translating import (
    Progress,
    StreamedInput,
    check_output_is_not_input,
    read_content,
)
from shiftright.documents.tree import FileTree, context_of
from shiftright.documents.update.store import SnapshotStore
from shiftright.errors import OutOfDate, ShiftrightError
from shiftright.files.journal import JOURNAL_SUFFIX, journal_at, journal_beside
from shiftright.files.listing import listed
from shiftright.files.manifest import ManifestEntry
from shiftright.files.outputs import naming_the_output, open_binary_output
from shiftright.files.reading import Input, check_encoding
from shiftright.files.writing import is_regular_file, make_folder
from shiftright.inputs.languages import Pair
from shiftright.translation.translator import Translator

_HOLDS_EDITS = "It holds people's edits, so move or export those before you delete it"

Globs = str | Iterable[str]


def translate_folder(
    translator: Translator,
    source: FileName,
    destination: FileName,
    format: str | None = None,
    encoding: str = "utf-8",
    progress: Progress | None = None,
    overwrite: bool = False,
    include: Globs = (),
    exclude: Globs = (),
    adopt: bool = False,
    reviewed: FileName | ReviewedList | None = None,
) -> list[Path]:
    """Translate the documents and copy the other files. Returns those that hold people's edits.

    `include` has globs for the JSON and YAML files that are catalogs. `format` makes those files
    documents in that format, or without `include` every file. A file that fails or has to be kept
    does not stop the others: the error at the end names each.
    """
    translator.check_takes_many()
    root, output = Path(source), Path(destination)
    check_encoding(encoding)
    names = plan_folder(root, output, translator.warn, exclude)
    formats = plan_formats(root, names, format and checked_format(format), include, translator.warn)
    with (
        naming_the_output(output),
        _reading_review_list(reviewed, translator.languages) as verdicts,
    ):
        make_folder(output, root)
        with journal_at(output / JOURNAL_SUFFIX, output) as journal:
            tree = FileTree(root, output, formats, translator.languages, encoding, SnapshotStore())
            job = _start(resuming(translator, journal), tree, overwrite, adopt, verdicts)
            job.run(tree.tasks, on_file=progress)
            warn_of_untranslated(job.copied, translator.warn)
            _report_orphans(tree, job)
            if job.failures:
                count = f"{len(job.failures)} of {len(formats)} files failed; the others are done."
                lines = [count, *map(str, job.failures), *job.stale.values()]
                raise ShiftrightError("\n".join(lines))
        tree.discard_old_snapshots()
        if job.stale:
            raise OutOfDate(job.stale, job.edited)
    return job.edited


def translate_file(
    translator: Translator,
    source: FileName,
    destination: FileName,
    format: str | None = None,
    encoding: str = "utf-8",
    progress: Progress | None = None,
    overwrite: bool = False,
    adopt: bool = False,
    reviewed: FileName | ReviewedList | None = None,
) -> None:
    """Translate one file, or update its translation. After an interruption, it resumes."""
    reader, output = Input(None, Path(source), encoding), Path(destination)
    format = format_to_read(str(source), format)
    translate_input(translator, reader, output, format, progress, overwrite, adopt, reviewed)


def translate_input(
    translator: Translator,
    reader: Input | StreamedInput,
    output: Path | None,
    format: str,
    progress: Progress | None = None,
    overwrite: bool = False,
    adopt: bool = False,
    reviewed: FileName | ReviewedList | None = None,
) -> None:
    """Translate a file, a pipe or an argument. Only from file to file is there a record."""
    stream, source = (
        (reader, reader.source) if isinstance(reader, StreamedInput) else (None, reader)
    )
    path = source.path or Path("-")
    name, is_file = "" if path == Path("-") else str(path), path != Path("-") and path.is_file()
    check_output_is_not_input(output, source, format)
    with (
        journal_beside(output) as journal,
        _reading_review_list(reviewed, translator.languages) as verdicts,
    ):
        translator = resuming(translator, journal)
        if not (output and is_regular_file(output) and (is_file or format in CATALOGS)):
            stream = stream or StreamedInput(
                source, format, name, context_of(path, translator.languages)
            )
            with open_binary_output(output, source.path, overwrite=overwrite) as write:
                for chunk in stream.chunks(translator, progress):
                    write(chunk)
            return
        with naming_the_output(output):
            languages = translator.languages
            tree = FileTree(
                path, output, {Path(): format}, languages, source.encoding, SnapshotStore()
            )
            job = _start(translator, tree, overwrite, adopt, verdicts)
            if not is_file:
                content = stream.content if stream else read_content(source, format, name)
                tree.tasks[0].content = str(content)
            job.run(tree.tasks, on_line=progress)
            tree.discard_old_snapshots()
        if job.failures:
            raise job.failures[0]
    if job.stale:
        raise OutOfDate(job.stale)


def _start(
    translator: Translator,
    tree: FileTree,
    overwrite: bool,
    adopt: bool,
    reviewed: ReviewedList | None,
) -> FolderRun:
    """Bring the records in line with the files, and return the job that updates them."""
    tree.manifest.migrate(tree.output)
    for old, new in tree.follow_moves():
        translator.warn(f"{old} is now {new}, as its source has moved.")
    displaced, is_folder = tree.displaced_corrections, tree.root.is_dir()
    return FolderRun(
        translator, tree.context, tree.store, displaced, overwrite, adopt, reviewed, is_folder
    )


def _report_orphans(tree: FileTree, job: FolderRun) -> None:
    """Name the translations whose source is gone, and forget those that have been deleted."""
    others = []
    for output in tree.orphans:
        entry = output.entry
        if not os.path.lexists(output.real):
            if entry and entry.removed:  # those corrections may serve again
                output.save_entry(ManifestEntry(languages=entry.languages, removed=entry.removed))
            else:
                output.forget()
            tree.store.tidy(output)
        elif entry and entry.format and tree.is_ours(output):
            advice = "It can be deleted" if output.is_replaceable else _HOLDS_EDITS
            job.stale[output.path] = f"{output.path} has no source any more. {advice}."
        elif output.entry:
            others.append(output.path)
    if others:
        job.translator.warn(
            f"These have no source in {tree.root} any more, and can be deleted: {listed(others)}."
        )


@contextmanager
def _reading_review_list(
    reviewed: FileName | ReviewedList | None, languages: Pair
) -> Iterator[ReviewedList | None]:
    """Read a list, and at the end name its rows that were not taken, unless the caller read it."""
    if reviewed is None or isinstance(reviewed, ReviewedList):
        yield reviewed
        return
    yield (own := ReviewedList(Path(reviewed)))
    own.finish([languages.named_target])
