"""Replaces a file so that it appears only when it is complete."""

import hashlib
import json
import os
import stat
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Any, BinaryIO

from shiftright import system
from shiftright.errors import ShiftrightError

Write = Callable[[str], None]
STDOUT = (Path("-"), Path("/dev/stdout"))


def json_line(record: dict[str, Any]) -> str:
    return json.dumps(record, ensure_ascii=False) + "\n"


def format_suffix(path: Path) -> str:
    """Return the extension that names a file's format: .csv for both a.csv and a.CSV.gz."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def is_regular_file(path: Path | None) -> bool:
    """Whether output to this path makes a file, rather than going to a device or a pipe."""
    return path is not None and path not in STDOUT and (path.is_file() or not path.exists())


def hidden_beside(path: Path, suffix: str) -> Path:
    """Return the path of a hidden file that belongs to this one."""
    real = Path(os.path.realpath(path))
    # A file's name may already be as long as the file system allows.
    is_short = len(real.name) <= 55
    stem = real.name if is_short else hashlib.sha256(os.fsencode(real.name)).hexdigest()[:32]
    return real.with_name(f".{stem}{suffix}")


def check_is_no_input(path: Path | None, *inputs: Path | None) -> None:
    is_stdout = path is None or path in STDOUT
    output = _identity(1 if path is None or is_stdout else path)
    if output and output in (_identity(0 if p == Path("-") else p) for p in inputs if p):
        name = "Standard output" if is_stdout else path
        raise ShiftrightError(f"{name} is also the input, which would be lost. Name another file.")


def _identity(file: Path | int) -> tuple[int, int] | None:
    """Return a regular file's device and inode, which all its names and descriptors share."""
    with suppress(OSError):
        if stat.S_ISREG((status := os.stat(file)).st_mode):
            return status.st_dev, status.st_ino
    return None


@contextmanager
def replacing(
    path: Path, mode: int = 0o666, limit: int = 0o777, is_durable: bool = True
) -> Iterator[BinaryIO]:
    """Yield a file that takes the place of `path` once it is complete.

    A new path gets `mode`, and an existing one keeps those of its permissions that `limit` has.
    """
    stem = f".shiftright-{zlib.crc32(os.fsencode(path.name)):08x}"
    # Numbered names, so that a killed run's file is found without listing a large directory.
    for number in count():
        temporary = path.with_name(f"{stem}-{number}.tmp")
        _remove_if_abandoned(temporary)
        try:
            file = system.create(temporary, mode)
        except FileExistsError:  # another run is writing it
            continue
        with file:
            with suppress(OSError):  # a file system without locks
                system.lock(file, wait=True)
            if not _is_at(file, temporary):  # before the lock, another run took it for abandoned
                continue
            try:
                with suppress(FileNotFoundError):
                    system.copy_permissions(path, temporary, limit)
                yield file
                file.flush()
                if is_durable:
                    os.fsync(file.fileno())
                system.replace(temporary, path)
                return
            finally:
                if _is_at(file, temporary):
                    temporary.unlink()


def make_folder(folder: Path, like: Path) -> None:
    """Make a folder and those above it, each as private as its counterpart above `like`."""
    if not folder.is_dir():
        if folder.name == like.name:
            make_folder(folder.parent, like.parent)
        mode = system.mode_of(like) & 0o777 if like.is_dir() else 0o777
        system.make_folder(folder, mode | 0o700)


def _remove_if_abandoned(temporary: Path) -> None:
    """Delete a killed run's temporary file, which is known by its free lock."""
    with suppress(OSError), system.open_removable(temporary) as file:
        system.lock(file, wait=False)
        if _is_at(file, temporary):
            temporary.unlink()


def _is_at(file: BinaryIO, path: Path) -> bool:
    return _identity(file.fileno()) == _identity(path)
