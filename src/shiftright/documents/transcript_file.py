"""Writes one transcript, and never over a person's work unasked."""

from collections.abc import Callable
from pathlib import Path

from shiftright.documents.draft_store import content_digest
from shiftright.documents.folder_record import Written, file_digest, keeping_record
from shiftright.errors import ShiftrightError
from shiftright.files.journal import journal_beside
from shiftright.files.writing import (
    check_is_no_input,
    hidden_beside,
    is_regular_file,
    open_binary_output,
)

_RECORD_SUFFIX = ".shiftright-transcript.jsonl"


def write_transcript(
    target: Path | None, recording: Path, transcribe: Callable[[], bytes], overwrite: bool
) -> None:
    """A file is replaced only if it is empty, or still as an earlier call left it."""
    check_is_no_input(target, recording)
    if target is None or not is_regular_file(target):
        with open_binary_output(target, recording) as write:
            write(transcribe())
        return
    with journal_beside(target), keeping_record(hidden_beside(target, _RECORD_SUFFIX)) as record:
        before = transcript_digest(target)
        expendable = {"", content_digest(b""), *(one.output for one in record.versions(""))}
        if before not in expendable and not overwrite:
            raise ShiftrightError(
                f"{target} may hold someone's corrections. Name another file, or give --overwrite "
                "to replace it."
            )
        with open_binary_output(target, recording, mode=transcript_mode(recording)) as write:
            content = transcribe()
            if transcript_digest(target) != before:
                raise ShiftrightError(
                    f"{target} was changed in the meantime, so it is kept. Name another file."
                )
            # The record is of this file alone, and needs no names.
            version = record.announce(Written("", "", "", content_digest(content)), before)
            write(content)
        record.confirm(version)


def transcript_digest(path: Path) -> str:
    """Empty if there is no file."""
    try:
        return file_digest(path)
    except FileNotFoundError:
        return ""
    except OSError as error:
        raise Unwritable(f"Cannot write {path}: {error.strerror}.") from None


def transcript_mode(recording: Path) -> int:
    """Who may not hear a recording may not read its transcript."""
    if not recording.is_file():
        return 0o666
    readers = recording.stat().st_mode & 0o044
    return 0o600 | readers | readers >> 1


class Unwritable(ShiftrightError):
    """Of one transcript. A folder's others may still be written."""
