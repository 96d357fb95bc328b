"""What a folder job wrote, so that a later one can tell its own files from a person's.

The record is a hidden file of JSON lines in the output folder. The first gives the format's
version. Each of the others names a file, with digests of its source, its settings and itself.
"""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, NamedTuple

from shiftright.errors import ShiftrightError
from shiftright.files.writing import replacing

RECORD_NAME = ".shiftright-record.jsonl"
_FORMAT = 1


class Written(NamedTuple):
    file: str  # relative to the folder
    source: str
    settings: str
    output: str


class FolderRecord:
    def __init__(self, versions: dict[str, list[Written]], log: BinaryIO) -> None:
        self._versions = versions
        self._log = log

    def find(self, file: str, output: str) -> Written | None:
        """How the file came to have this content, if a job wrote it."""
        versions = reversed(self._versions.get(file, []))
        return next((written for written in versions if written.output == output), None)

    def announce(self, written: Written) -> None:
        """Before the file is replaced. If the job is killed now, either content is known."""
        self._versions.setdefault(written.file, []).append(written)
        self._log.write(_line(written._asdict()))
        self._log.flush()

    def confirm(self, written: Written) -> None:
        self._versions[written.file] = [written]


@contextmanager
def keeping_record(folder: Path) -> Iterator[FolderRecord]:
    path, versions = folder / RECORD_NAME, read_record(folder)
    _write(path, versions)  # without a line that a kill has cut short
    with path.open("ab") as log:
        yield FolderRecord(versions, log)
    _write(path, versions)


def read_record(folder: Path) -> dict[str, list[Written]]:
    path, versions = folder / RECORD_NAME, dict[str, list[Written]]()
    for line in path.read_bytes().splitlines() if path.is_file() else ():
        try:
            fields = json.loads(line)
            if fields.get("format", _FORMAT) != _FORMAT:
                raise ShiftrightError(f"{path} is from a later shiftright. Upgrade to use it.")
            written = Written(*(str(fields[name]) for name in Written._fields))
        except (ValueError, KeyError, AttributeError):
            continue  # its file then counts as a person's, which is the safe side
        versions.setdefault(written.file, []).append(written)
    return versions


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]


def _write(path: Path, versions: dict[str, list[Written]]) -> None:
    with replacing(path) as file:
        file.write(_line({"format": _FORMAT}))
        file.writelines(_line(one._asdict()) for name in sorted(versions) for one in versions[name])


def _line(fields: dict[str, object]) -> bytes:
    return f"{json.dumps(fields)}\n".encode()
