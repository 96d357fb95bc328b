"""What a job wrote, so that a later one can tell the model's work from a person's.

The record is a hidden file of JSON lines. The first gives the format's version. Each of the others
names a file, with digests of its source, its settings and itself, and with its draft. Format 1
had only the digests.

A line is appended before a file is replaced, and a short one confirms it afterwards. So whenever
a job is killed, the record knows both contents that the file can have.
"""

import hashlib
import json
import os
import stat
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from shiftright.errors import ShiftrightError
from shiftright.files.privacy import Readers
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
    is_pure: bool = True  # that output holds no work of a person's
    # Those that the file itself does not show: their source has gone, or they came from elsewhere.
    corrections: Mapping[str, str] = {}
    replaces: str | None = None  # until it is confirmed, the digest of what was there


class Version(NamedTuple):
    written: Written
    offset: int  # of its line, whose draft is only read when it is needed


class Record:
    def __init__(self, file: BinaryIO, path: Path) -> None:
        self._file, self.path = file, path
        self._versions: dict[str, list[Version]] = {}
        self._readers = Readers(path)
        offset = file.seek(0)
        for line in file:
            self._read(line, offset)
            offset += len(line)

    def files(self) -> list[str]:
        return sorted(self._versions)

    def versions(self, file: str) -> list[Version]:
        return self._versions.get(file, [])

    def find(self, file: str, content: str) -> Version | None:
        """What a job wrote that has become this content, with or without a person's edits."""
        versions = self.versions(file)
        if same := [version for version in versions if version.written.output == content]:
            return same[-1]
        # An announced version was not written if the content that it replaces is still there.
        possible = [version for version in versions if version.written.replaces != content]
        is_certain = len(possible) == 1 and possible[0].written.replaces is None
        return possible[0] if is_certain else None

    def draft(self, version: Version) -> Any:
        """As JSON, or None."""
        return self._fields(version).get("draft")

    def hide_like(self, path: Path) -> None:
        """Before it gets that file's text. Who may not read the file may not read the record."""
        status = os.fstat(self._file.fileno())
        mode = stat.S_IMODE(status.st_mode)
        if (allowed := mode & self._readers.widest_mode(path, status.st_gid)) != mode:
            os.fchmod(self._file.fileno(), allowed)

    def announce(self, written: Written, draft: Any, replaces: str) -> Version:
        """Before the file is replaced."""
        written = written._replace(replaces=replaces)
        offset = self._append(written._asdict() | ({"draft": draft} if draft else {}))
        if draft:  # after a power cut, the model's text must not pass for a person's
            os.fsync(self._file.fileno())
        self._versions.setdefault(written.file, []).append(version := Version(written, offset))
        return version

    def confirm(self, version: Version) -> None:
        written = version.written
        confirmed = [Version(written._replace(replaces=None), version.offset)]
        if self._versions[written.file] != confirmed:
            self._versions[written.file] = confirmed
            self._append({"file": written.file, "confirmed": written.output})

    def forget(self, file: str) -> None:
        del self._versions[file]

    def save(self) -> None:
        """Without replaced versions, confirmations, and a line that a kill has cut short."""
        with replacing(self.path, 0o600) as file:  # which then takes the old one's mode
            file.write(_line({"format": _FORMAT}))
            for version in (version for name in self.files() for version in self._versions[name]):
                self._file.seek(version.offset)
                line = self._file.readline().rstrip(b"\r\n") + b"\n"
                if version.written.replaces is None and b'"replaces": "' in line:
                    line = _line(self._fields(version) | {"replaces": None})
                file.write(line)

    def _read(self, line: bytes, offset: int) -> None:
        try:
            fields = json.loads(line)
            if "file" not in fields and fields["format"] not in _KNOWN_FORMATS:
                raise ShiftrightError(f"{self.path} is from a later shiftright. Upgrade to use it.")
            if "confirmed" in fields:
                written, offset = next(
                    version
                    for version in reversed(self._versions[fields["file"]])
                    if version.written.output == fields["confirmed"]
                )
                self._versions[written.file] = [Version(written._replace(replaces=None), offset)]
            else:
                written = _written(fields)
                self._versions.setdefault(written.file, []).append(Version(written, offset))
        except (ValueError, KeyError, TypeError, StopIteration):
            pass  # its file then counts as a person's, which is the safe side

    def _fields(self, version: Version) -> dict[str, Any]:
        self._file.seek(version.offset)
        return dict(json.loads(self._file.readline()))

    def _append(self, fields: dict[str, Any]) -> int:
        offset = self._file.seek(0, os.SEEK_END)
        self._file.write(_line(fields))
        self._file.flush()
        return offset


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


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]


def content_digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]


def _written(fields: dict[str, Any]) -> Written:
    written = Written(**{name: fields[name] for name in Written._fields if name in fields})
    if not all(isinstance(text, str) for text in (written.file, written.output, written.format)):
        raise TypeError
    return written._replace(
        languages=tuple(written.languages[:2]), corrections=dict(written.corrections)
    )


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
    # A file's name may hold surrogates, which become JSON's escapes.
    return f"{json.dumps(fields, ensure_ascii=False)}\n".encode(errors="backslashreplace")
