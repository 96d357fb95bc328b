"""The review list of the translate command, and its closing line."""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from shiftright.cli.flags import FileFlags
from shiftright.cli.targets import LANGUAGE, Target
from shiftright.documents import Review
from shiftright.errors import OutOfDate, ShiftrightError
from shiftright.files.manifest import Manifest
from shiftright.files.writing import check_is_no_input

if TYPE_CHECKING:
    from shiftright.documents.review.reviewed import ReviewedList


@contextmanager
def reviewing(
    path: Path | None,
    reviewed: "ReviewedList | None",
    files: FileFlags,
    targets: Sequence[Target],
    inputs: Sequence[Path],
    is_quiet: bool,
) -> Iterator[Review]:
    """Yield a review that collects the sentences, then write its list and print its summary.

    `inputs` are the other files that the list must not replace.
    """
    if path:
        _check_place(path, files, targets, inputs)
        is_taken = reviewed is not None and reviewed.path.resolve() == path.resolve()
        if not (is_taken or files.overwrite or Manifest().output(path).is_replaceable):
            raise OutOfDate({path: _edited(path)})
    review, errors = Review(keeps_rows=path is not None), list[ShiftrightError]()
    try:
        yield review
    except ShiftrightError as error:
        is_partial = isinstance(error, OutOfDate) or (files.input and files.input.is_dir())
        if not (is_partial and review.translated + review.reused):
            raise
        errors.append(error)  # the other files are done
    try:
        if reviewed:
            reviewed.finish([one.language for one in targets])
    except OutOfDate as error:
        errors.append(error)
    if path and (files.overwrite or Manifest().output(path).is_replaceable):
        review.write(path, files.overwrite)
    elif path:
        reason = "was kept, because it holds more than was taken. Name another list, or delete it."
        errors.append(OutOfDate({path: f"{path} {reason}"}))
    if not is_quiet:
        print(f"{review.summary()}.", file=sys.stderr)
    if errors:
        message = "\n".join(map(str, errors))
        if all(isinstance(error, OutOfDate) for error in errors):
            raise OutOfDate({Path(): message})
        raise ShiftrightError(message)


def _edited(path: Path) -> str:
    return (
        f"The review list {path} may hold a person's work. To take that, add --reviewed {path}. "
        "Or else delete it, or name another."
    )


def _check_place(
    path: Path, files: FileFlags, targets: Sequence[Target], inputs: Sequence[Path]
) -> None:
    Review.check_path(path)
    if LANGUAGE in str(path):
        raise ShiftrightError(
            f"One review list has all languages. Leave {LANGUAGE} out of its name."
        )
    check_is_no_input(path, files.input or Path("-"), *inputs)
    real, outputs = path.resolve(), [one.output.resolve() for one in targets if one.output]
    is_clash = real in outputs
    if files.input and files.input.is_dir() and outputs:
        if within := next((output for output in outputs if real.is_relative_to(output)), None):
            is_clash = is_clash or (files.input / real.relative_to(within)).exists()
        elif real.is_relative_to(files.input.resolve()):
            raise ShiftrightError(
                f"The review list {path} would be translated by the next run. Put it outside "
                f"{files.input}."
            )
    if is_clash:
        raise ShiftrightError(f"The review list {path} would replace a translation. Name another.")
    if real.parent not in outputs and not os.access(real.parent, os.W_OK):
        raise ShiftrightError(f"Cannot write {path}: {path.parent} is missing or read-only.")
