"""The output of a job on one document, which must not replace a person's corrections unasked.

A digest of what was written goes into the user's state folder. So the output's own folder stays
clean, and nothing of a document that is translated only once is kept.
"""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from shiftright.documents.draft_store import content_digest, state_folder
from shiftright.documents.folder_record import file_digest
from shiftright.errors import ShiftrightError
from shiftright.files.writing import is_regular_file, open_binary_output, replacing

_FORMAT = "1"


@contextmanager
def open_translation(
    output: Path | None, source: Path | None, overwrite: bool
) -> Iterator[Callable[[bytes], None]]:
    if output is None or not is_regular_file(output):
        with open_binary_output(output, source) as write:
            yield write
        return
    note = state_folder() / "outputs" / content_digest(os.fsencode(output.resolve()))
    with open_binary_output(output, source, mode=mode_like(source) & 0o666) as write:
        _check_unedited(output, note, overwrite)
        yield write
        _check_unedited(output, note, overwrite)  # someone may have saved it meanwhile
    with suppress(OSError):  # a job needs no state folder
        note.parent.mkdir(0o700, parents=True, exist_ok=True)
        with replacing(note, 0o600) as file:
            file.write(f"{_FORMAT} {file_digest(output)}".encode())


def mode_like(source: Path | None) -> int:
    """The permissions for a new output: a private file's translation is private too."""
    if source is None or not source.is_file():
        return 0o666
    return source.stat().st_mode & 0o777 | 0o600


def _check_unedited(output: Path, note: Path, overwrite: bool) -> None:
    if overwrite or not (output.is_file() and output.stat().st_size):
        return
    with suppress(OSError):
        if note.read_text("latin-1") == f"{_FORMAT} {file_digest(output)}":
            return
    raise ShiftrightError(
        f"{output} has been changed since it was translated, or shiftright did not write it. "
        "To replace it, give --overwrite."
    )
