"""Translates a tree of documents into another, and replaces only what it wrote itself."""

import os
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from shiftright.documents.document import Context
from shiftright.documents.folder_plan import SITE_SETTINGS, plan_folder
from shiftright.documents.folder_record import FolderRecord, Written, file_digest, keeping_record
from shiftright.documents.formats import checked_format, format_of, known_formats, unreadable_kind
from shiftright.documents.jobs import InputFile
from shiftright.documents.resuming import resuming
from shiftright.documents.sites import find_site
from shiftright.errors import ShiftrightError
from shiftright.files.journal import JOURNAL_SUFFIX, journal_at
from shiftright.files.reading import Source
from shiftright.files.writing import replacing
from shiftright.generation.fingerprint import digest, fingerprint
from shiftright.translation.translator import Translator

_MOST_NAMED = 20  # of the untranslated files with one extension


def translate_folder(
    translator: Translator,
    source: str | os.PathLike[str],
    destination: str | os.PathLike[str],
    format: str | None = None,
    encoding: str = "utf-8",
    progress: Callable[[int, int], None] | None = None,
    overwrite: bool = False,
) -> None:
    """Translates the documents and copies the other files. `format` makes every file a document.

    A file that cannot be read does not stop the others: the error at the end names each.
    """
    translator.check_takes_many()
    root, output = Path(source), Path(destination)
    format = format and checked_format(format)
    Source("", None, encoding)  # checks the encoding's name
    names = plan_folder(root, output, translator.warn)
    pages = (root / name for name in names if (format or format_of(name)) == "markdown")
    context = Context(translator.languages, find_site(root, pages))
    glossary = translator.pipeline.glossary
    settings = digest(
        fingerprint(translator.request),
        translator.languages.codes,
        translator.languages.target_tag,
        glossary and glossary.terms,
        format,
        encoding,
    )
    failures, copied = [], []
    try:
        output.mkdir(parents=True, exist_ok=True)
        with journal_at(output / JOURNAL_SUFFIX, output) as journal:
            with keeping_record(output) as record:
                job = _Mirror(
                    resuming(translator, journal), record, context, settings, encoding, overwrite
                )
                for done, name in enumerate(names, 1):
                    try:
                        is_setting = name.name in SITE_SETTINGS
                        own_format = None if is_setting else format or format_of(name)
                        is_written = job.update(name, root / name, output / name, own_format)
                        copied += [root / name] if is_written and not own_format else []
                    except ShiftrightError as error:
                        failures.append(str(error))
                    if progress:
                        progress(done, len(names))
            _name_untranslated(copied, translator.warn)
            if failures:
                summary = f"{len(failures)} of {len(names)} files failed; the others are done."
                raise ShiftrightError("\n".join([summary, *failures]))
    except OSError as error:
        raise ShiftrightError(f"Cannot write {output}: {error.strerror}.") from None


class _Kept(Exception):
    """The file that is there is a person's work."""


@dataclass(frozen=True)
class _Mirror:
    translator: Translator
    record: FolderRecord
    context: Context
    settings: str
    encoding: str
    overwrite: bool

    def update(self, name: Path, source: Path, destination: Path, format: str | None) -> bool:
        """Translates the file, or with no format copies it. False if nothing was written."""
        try:
            wanted = Written(
                name.as_posix(), file_digest(source), self.settings if format else "", ""
            )
        except OSError as error:
            raise ShiftrightError(f"Cannot read {source}: {error.strerror}.") from None
        try:
            present = self._replaceable(wanted, destination)
            is_current = present and (present.source, present.settings) == (
                wanted.source,
                wanted.settings,
            )
            if present and is_current and not self.overwrite:
                self.record.confirm(present)
                return False
            self._write(wanted, source, destination, format)
        except _Kept:
            self.translator.warn(
                f"{destination} was kept, because shiftright did not write it or it has changed "
                "since. To replace it, give --overwrite."
            )
            return False
        except OSError as error:
            raise ShiftrightError(f"Cannot make {destination}: {error.strerror}.") from None
        return True

    def _replaceable(self, wanted: Written, destination: Path) -> Written | None:
        """How a job wrote the file that is there, if one did. Raises _Kept if it has to stay."""
        if not os.path.lexists(destination):
            return None
        content = file_digest(destination) if destination.is_file() else ""
        if content == wanted.source and not wanted.settings:  # the very copy that is wanted
            return wanted._replace(output=content)
        present = self.record.find(wanted.file, content)
        if present is None and not self.overwrite:
            raise _Kept
        return present

    def _write(self, wanted: Written, source: Path, destination: Path, format: str | None) -> None:
        reader = Source(None, source, self.encoding)
        document = InputFile(reader, format, str(source), self.context) if format else None
        destination.parent.mkdir(parents=True, exist_ok=True)
        mode = source.stat().st_mode & 0o777 | 0o600  # a private file's translation is private too
        with replacing(destination, mode) as file:
            if document:
                document.run(self.translator, lambda text: file.write(text.encode()))
            else:
                with source.open("rb") as original:
                    shutil.copyfileobj(original, file)
            file.flush()
            self._replaceable(wanted, destination)  # someone may have saved it in the meantime
            self.record.announce(written := wanted._replace(output=file_digest(Path(file.name))))
        self.record.confirm(written)


def _name_untranslated(copied: list[Path], warn: Callable[[str], None]) -> None:
    by_suffix: dict[str, list[str]] = {}
    for path in filter(unreadable_kind, copied):
        by_suffix.setdefault(path.suffix.lower(), []).append(str(path))
    lists = [
        ", ".join(paths[:_MOST_NAMED])
        + (f" and {len(paths) - _MOST_NAMED:,} more {suffix} files" if paths[_MOST_NAMED:] else "")
        for suffix, paths in sorted(by_suffix.items())
    ]
    if lists:
        warn(f"These were copied untranslated: {', '.join(lists)}. {known_formats()}")
