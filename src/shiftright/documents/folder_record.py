"""What a job wrote, so that a later one can tell the model's work from a person's.

The record is a hidden file of JSON lines. The first gives the format's version. Each of the others
names a file, with digests of its source, its settings, itself and its draft. Format 1 had no
drafts. It lies among files that are published, so it holds no text: draft_store.py has that.

A line is appended before a file is replaced, and a short one confirms it afterwards. So whenever
a job is killed, the record knows both contents that the file can have.
"""

import hashlib
import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from shiftright.documents.draft_store import DraftStore
from shiftright.errors import ShiftrightError
from shiftright.files.writing import hidden_beside, replacing

RECORD_NAME = ".shiftright-record.jsonl"
_FORMAT = 2
_KNOWN_FORMATS = (1, 2)


class Written(NamedTuple):
    file: str  # relative to the folder
    source: str
    settings: str  # empty for a copy
    output: str = ""
    memory: str = ""
    format: str = ""
    languages: tuple[str | None, ...] = ()  # the source's and the target's, as they were named
    is_pure: bool = True  # that output holds no edit of a person's
    has_matches: bool = False  # it holds people's sentences from a memory, or from another file
    draft: str = ""
    # Those that the file itself does not show: their source has gone, or they came from elsewhere.
    corrections: str = ""
    keys: Mapping[str, str] = {}  # a catalog's keys with their sources, both as digests
    replaces: str | None = None  # until it is confirmed, the digest of what was there


class Record:
    def __init__(self, file: BinaryIO, path: Path) -> None:
        self._file, self.path = file, path
        self.store = DraftStore(path, is_read_only=not file.writable())
        self._versions: dict[str, list[Written]] = {}
        file.seek(0)
        for line in file:
            self._read(line)

    def files(self) -> list[str]:
        return sorted(self._versions)

    def versions(self, file: str) -> list[Written]:
        return self._versions.get(file, [])

    def find(self, file: str, content: str) -> Written | None:
        """What a job wrote that has become this content, with or without a person's edits."""
        versions = self.versions(file)
        if same := [version for version in versions if version.output == content]:
            return same[-1]
        # An announced version was not written if the content that it replaces is still there.
        possible = [version for version in versions if version.replaces != content]
        is_certain = len(possible) == 1 and possible[0].replaces is None
        return possible[0] if is_certain else None

    def draft(self, written: Written | None) -> Any:
        """As JSON, or None."""
        return self.store.get(written.draft) if written and written.draft else None

    def corrections(self, written: Written) -> dict[str, str]:
        return (written.corrections and self.store.get(written.corrections)) or {}

    def announce(self, written: Written, replaces: str) -> Written:
        """Before the file is replaced."""
        written = written._replace(replaces=replaces)
        self._append(written._asdict())
        if written.draft:  # after a power cut, the model's text must not pass for a person's
            os.fsync(self._file.fileno())
        self._versions.setdefault(written.file, []).append(written)
        return written

    def confirm(self, written: Written) -> None:
        confirmed = [written._replace(replaces=None)]
        if self._versions[written.file] != confirmed:
            self._versions[written.file] = confirmed
            self._append({"file": written.file, "confirmed": written.output})

    def forget(self, file: str) -> None:
        del self._versions[file]

    def save(self) -> None:
        """Without replaced versions, confirmations, and a line that a kill has cut short."""
        versions = [version for name in self.files() for version in self._versions[name]]
        with replacing(self.path) as file:
            file.write(_line({"format": _FORMAT}))
            file.writelines(_line(version._asdict()) for version in versions)
        if versions:  # a record that was lost may come back
            self.store.keep_only({name for v in versions for name in (v.draft, v.corrections)})

    def _read(self, line: bytes) -> None:
        try:
            fields = json.loads(line)
            if "file" not in fields and fields["format"] not in _KNOWN_FORMATS:
                raise ShiftrightError(f"{self.path} is from a later shiftright. Upgrade to use it.")
            if "confirmed" in fields:
                versions = reversed(self._versions[fields["file"]])
                written = next(one for one in versions if one.output == fields["confirmed"])
                self._versions[written.file] = [written._replace(replaces=None)]
            else:
                written = _written(fields)
                self._versions.setdefault(written.file, []).append(written)
        except (ValueError, KeyError, TypeError, StopIteration):
            pass  # its file then counts as a person's, which is the safe side

    def _append(self, fields: dict[str, Any]) -> None:
        self._file.write(_line(fields))
        self._file.flush()


@contextmanager
def keeping_record(path: Path) -> Iterator[Record]:
    """The caller holds the lock on the output."""
    with _opened(path, "a+b") as file:
        if not _is_tidy(file):
            Record(file, path).save()
    with _opened(path, "a+b") as file:
        record, size = Record(file, path), file.tell()
        files = record.files()
        try:
            yield record
        finally:
            if not record.files():
                path.unlink(missing_ok=True)
        if not record.files():
            return
        if file.seek(0, os.SEEK_END) != size or record.files() != files:
            record.save()


@contextmanager
def reading_record(path: Path) -> Iterator[Record]:
    with _opened(path, "rb") as file:
        yield Record(file, path)


def record_beside(catalog: Path) -> Path:
    """Of a catalog that is translated on its own."""
    return hidden_beside(catalog, RECORD_NAME)


def record_above(output: Path) -> Path | None:
    """Return the record of the folder job that wrote this file."""
    real = output.resolve()
    for folder in real.parents:
        if (path := folder / RECORD_NAME).is_file():
            with reading_record(path) as record:
                if record.versions(real.relative_to(folder).as_posix()):
                    return path
    return None


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]


def _written(fields: dict[str, Any]) -> Written:
    written = Written(**{name: fields[name] for name in Written._fields if name in fields})
    texts = written.file, written.output, written.format, written.draft, written.corrections
    if not all(isinstance(text, str) for text in texts):
        raise TypeError
    return written._replace(languages=tuple(written.languages[:2]), keys=dict(written.keys))


def _opened(path: Path, mode: str) -> BinaryIO:
    try:
        return path.open(mode)  # type: ignore[return-value]  # the mode is a binary one
    except OSError as error:
        raise ShiftrightError(f"Cannot open the record {path}: {error.strerror}.") from None


def _is_tidy(file: BinaryIO) -> bool:
    """Whether it is in this format, and ends with a whole line."""
    file.seek(0)
    if file.readline() != _line({"format": _FORMAT}):
        return False
    file.seek(-1, os.SEEK_END)
    return file.read() == b"\n"


def _line(fields: dict[str, Any]) -> bytes:
    return f"{json.dumps(fields)}\n".encode()
