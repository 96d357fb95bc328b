"""Translates a tree of documents into another, and keeps what people have corrected there."""

import os
from collections.abc import Callable, Iterable, Set
from pathlib import Path

from shiftright.documents.folder_plan import plan_folder, plan_formats
from shiftright.documents.folder_record import RECORD_NAME, Record, keeping_record
from shiftright.documents.formats import checked_format, format_of, known_formats, unreadable_kind
from shiftright.documents.formats.document import Context, FileName
from shiftright.documents.formats.sites import find_site
from shiftright.documents.resuming import resuming
from shiftright.documents.updates.files import Task, Updater
from shiftright.documents.updates.merging import Uncertain
from shiftright.documents.updates.reading import strays_in
from shiftright.errors import ShiftrightError
from shiftright.files.journal import JOURNAL_SUFFIX, journal_at
from shiftright.files.listing import listed
from shiftright.files.reading import Source
from shiftright.translation.translator import Translator


def translate_folder(
    translator: Translator,
    source: FileName,
    destination: FileName,
    format: str | None = None,
    encoding: str = "utf-8",
    progress: Callable[[int, int], None] | None = None,
    overwrite: bool = False,
    include: str | Iterable[str] = (),
) -> list[Path]:
    """Translates the documents and copies the other files. Returns those that hold people's edits.

    `include` has globs for the JSON and YAML files that are catalogs. `format` makes those files
    documents in that format, or without `include` every file.
    A file that cannot be read does not stop the others: the error at the end names each.
    """
    translator.check_takes_many()
    root, output, warn = Path(source), Path(destination), translator.warn
    format = format and checked_format(format)
    Source("", None, encoding)  # checks the encoding's name
    formats = plan_formats(root, plan_folder(root, output, warn), format, include, warn)
    pages = (root / name for name, own in formats.items() if own == "markdown")
    context = Context(translator.languages, find_site(root, pages))
    tasks = [
        Task(name.as_posix(), root / name, output / name, own) for name, own in formats.items()
    ]
    try:
        output.mkdir(parents=True, exist_ok=True)
        with journal_at(output / JOURNAL_SUFFIX, output) as journal:
            with keeping_record(output / RECORD_NAME) as record:
                strays = {} if overwrite else strays_in(record, root, context.languages, encoding)
                updater = Updater(
                    resuming(translator, journal),
                    record,
                    context,
                    format,
                    encoding,
                    overwrite,
                    strays,
                )
                failures = _update_all(updater, tasks, progress)
                updater.warn_of_drafts()
                _name_orphans(record, root, {task.name for task in tasks}, warn)
            if failures:
                summary = f"{len(failures)} of {len(tasks)} files failed; the others are done."
                raise ShiftrightError("\n".join([summary, *failures]))
    except OSError as error:
        raise ShiftrightError(f"Cannot write {output}: {error.strerror}.") from None
    return updater.corrected


def _update_all(
    updater: Updater, tasks: list[Task], progress: Callable[[int, int], None] | None
) -> list[str]:
    """Returns the errors."""
    failures, copied, warn = [], [], updater.translator.warn
    for done, task in enumerate(tasks, 1):
        try:
            if updater.update(task) and not task.format:
                copied.append(task.source)
        except Uncertain as uncertain:
            warn(uncertain.message(task.destination))
        except ShiftrightError as error:
            failures.append(str(error))
        if progress:
            progress(done, len(tasks))
    _name_untranslated(copied, warn)
    return failures


def _name_untranslated(copied: list[Path], warn: Callable[[str], None]) -> None:
    by_suffix: dict[str, list[Path]] = {}
    for path in filter(unreadable_kind, copied):
        by_suffix.setdefault(path.suffix.lower(), []).append(path)
    if lists := [listed(paths, f" {suffix} files") for suffix, paths in sorted(by_suffix.items())]:
        has_catalogs = any(format_of(paths[0]) for paths in by_suffix.values())
        advice = "Name those that are catalogs with --include." if has_catalogs else known_formats()
        warn(f"These were copied untranslated: {', '.join(lists)}. {advice}")


def _name_orphans(record: Record, root: Path, names: Set[str], warn: Callable[[str], None]) -> None:
    """They are not removed, since another job may have written them from another folder."""
    orphans = []
    for name in (name for name in record.files() if name not in names):
        if not os.path.lexists(path := record.path.parent / name):
            record.forget(name)
        elif record.versions(name)[-1].settings:
            orphans.append(path)
    if orphans:
        warn(f"These have no source in {root} any more, and can be deleted: {listed(orphans)}.")
