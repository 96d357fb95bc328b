"""The review list of the translate command, and its closing line."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from shiftright.cli.flags import FileFlags
from shiftright.documents import Review
from shiftright.errors import ShiftrightError
from shiftright.files.writing import check_is_no_input


@contextmanager
def reviewing(
    path: Path | None, files: FileFlags, *inputs: Path | None, is_quiet: bool
) -> Iterator[Review]:
    """`inputs` are the other files that the list must not replace."""
    if path:
        _check_place(path, files, inputs)
    review = Review(keeps_rows=path is not None)

    def close() -> None:
        if path:
            review.write(path)
        if not is_quiet:
            print(f"{review.summary()}.", file=sys.stderr)

    try:
        yield review
    except ShiftrightError:
        is_folder = files.input is not None and files.input.is_dir()
        if is_folder and review.translated + review.reused:  # its other files are done
            close()
        raise
    close()


def _check_place(path: Path, files: FileFlags, inputs: tuple[Path | None, ...]) -> None:
    Review.check_path(path)
    check_is_no_input(path, files.input or Path("-"), *inputs)
    real = path.resolve()
    output = files.output.resolve() if files.output else None
    is_clash = real == output
    if files.input and files.input.is_dir() and output:
        if real.is_relative_to(output):
            is_clash = is_clash or (files.input / real.relative_to(output)).exists()
        elif real.is_relative_to(files.input.resolve()):
            raise ShiftrightError(
                f"The review list {path} would be translated by the next run. Put it outside "
                f"{files.input}."
            )
    if is_clash:
        raise ShiftrightError(f"The review list {path} would replace a translation. Name another.")
    if real.parent != output and not os.access(real.parent, os.W_OK):
        raise ShiftrightError(f"Cannot write {path}: {path.parent} is missing or read-only.")
