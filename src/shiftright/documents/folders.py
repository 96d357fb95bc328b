"""Translates a tree of documents into another."""

import os
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path

from shiftright.documents.formats import checked_format, format_of
from shiftright.documents.jobs import JOURNAL_SUFFIX, Job
from shiftright.errors import ShiftrightError
from shiftright.files.reading import Source
from shiftright.files.writing import open_output, replacing
from shiftright.translation.translator import Translator


def translate_folder(
    translator: Translator,
    source: str | os.PathLike[str],
    destination: str | os.PathLike[str],
    format: str | None = None,
    encoding: str = "utf-8",
    progress: Callable[[int, int], None] | None = None,
) -> None:
    """Translates the documents and copies the other files. `format` makes every file a document.

    A file that cannot be read does not stop the others: the error at the end names each.
    """
    from shiftright.documents.journal import resuming

    translator.check_takes_many()
    root, output = Path(source), Path(destination)
    format = format and checked_format(format)
    Source("", None, encoding)  # checks the encoding's name
    names = _planned(root, output, translator.report)
    failures = []
    try:
        output.mkdir(parents=True, exist_ok=True)
        with resuming(translator, output / JOURNAL_SUFFIX) as translator:
            for done, name in enumerate(names, 1):
                try:
                    _convert(translator, root / name, output / name, format, encoding)
                except ShiftrightError as error:
                    failures.append(str(error))
                if progress:
                    progress(done, len(names))
            if failures:
                summary = f"{len(failures)} of {len(names)} files failed; the others are done."
                raise ShiftrightError("\n".join([summary, *failures]))
    except OSError as error:
        raise ShiftrightError(f"Cannot write {output}: {error.strerror}.") from None


def _convert(
    translator: Translator, source: Path, destination: Path, format: str | None, encoding: str
) -> None:
    format = format or format_of(source)
    job = Job(Source(None, source, encoding), format, str(source)) if format else None
    try:
        destination.parent.mkdir(parents=True, exist_ok=True)
        mode = source.stat().st_mode & 0o777 | 0o600  # a private file's translation is private too
        if job:
            with open_output(destination, source, mode=mode) as write:
                job.run(translator, write)
        else:
            with source.open("rb") as original, replacing(destination, mode) as copy:
                shutil.copyfileobj(original, copy)
    except OSError as error:
        raise ShiftrightError(f"Cannot make {destination}: {error.strerror}.") from None


def _planned(root: Path, output: Path, report: Callable[[str], None]) -> list[Path]:
    if not root.is_dir():
        raise ShiftrightError(f"There is no folder {root}. Check the path.")
    if output.exists() and not output.is_dir():
        raise ShiftrightError(f"{root} is a directory, so the output must be one, not {output}.")
    if output.exists() and output.samefile(root):
        raise ShiftrightError(f"{output} is also the input, which would be lost. Name another.")
    names = list(_files(root, output.resolve(), report))
    if not names:
        raise ShiftrightError(f"{root} holds no files. Check the path.")
    inputs = {(root / name).resolve() for name in names}
    for name in names:
        if (output / name).resolve() in inputs:
            raise ShiftrightError(
                f"{output / name} is also an input, which would be lost. Name another folder."
            )
    return names


def _files(root: Path, output: Path, report: Callable[[str], None]) -> Iterator[Path]:
    """Relative paths. Hidden files, such as .git and .env, are no part of a translation."""

    def refuse(error: OSError) -> None:
        raise ShiftrightError(f"Cannot read {error.filename}: {error.strerror}.")

    for folder, folders, files in os.walk(root, onerror=refuse):
        here = Path(folder)
        folders[:] = sorted(f for f in folders if f[0] != "." and (here / f).resolve() != output)
        for path in (here / name for name in sorted(files + folders) if name[0] != "."):
            if path.is_file() and path.resolve().is_relative_to(root.resolve()):
                yield path.relative_to(root)
            elif path.is_symlink() or not path.is_dir():
                report(f"{path} was left out: it is neither a file in {root} nor a link to one.")
