"""Text to standard output, or to a file that appears only when it is complete."""

import fcntl
import gzip
import hashlib
import json
import os
import shutil
import stat
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any, BinaryIO

from shiftright.errors import ShiftrightError

Write = Callable[[str], None]
_STDOUT = (Path("-"), Path("/dev/stdout"))
_USUAL_MODE = 0o666  # before the umask


def json_line(record: dict[str, Any]) -> str:
    return json.dumps(record, ensure_ascii=False) + "\n"


@contextmanager
def open_output(
    path: Path | None, *inputs: Path | None, mode: int = _USUAL_MODE
) -> Iterator[Write]:
    """`inputs` are the files that the output must not be. The path - is standard input."""
    with open_binary_output(path, *inputs, mode=mode) as write:
        yield lambda text: write(text.encode())


@contextmanager
def open_binary_output(
    path: Path | None, *inputs: Path | None, mode: int = _USUAL_MODE
) -> Iterator[Callable[[bytes], None]]:
    """A name that ends in .gz gets a gzipped file."""
    try:
        with _stream(path, inputs, mode) as file:
            if path and path.suffix.lower() == ".gz":
                # With no name or time in the header, the same text gives the same bytes.
                with gzip.GzipFile("", "wb", fileobj=file, mtime=0) as packed:
                    yield lambda data: packed.writelines([data])
            else:
                yield partial(_write_at_once, file)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise ShiftrightError(f"Cannot write {path or 'the output'}: {error.strerror}.") from None


def format_suffix(path: Path) -> str:
    """The extension that names a file's format, such as .csv for both a.csv and a.CSV.gz."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def is_regular_file(path: Path | None) -> bool:
    """Whether output to this path makes a file, rather than going to a device or a pipe."""
    return path is not None and path not in _STDOUT and (path.is_file() or not path.exists())


def hidden_beside(path: Path, suffix: str) -> Path:
    """A hidden file that belongs to this one."""
    real = Path(os.path.realpath(path))
    # A file's name may already be as long as the file system allows.
    is_short = len(real.name) <= 55
    stem = real.name if is_short else hashlib.sha256(os.fsencode(real.name)).hexdigest()[:32]
    return real.with_name(f".{stem}{suffix}")


def check_is_no_input(path: Path | None, *inputs: Path | None) -> None:
    is_stdout = path is None or path in _STDOUT
    output = _identity(1 if path is None or is_stdout else path)
    if output and output in (_identity(0 if p == Path("-") else p) for p in inputs if p):
        name = "Standard output" if is_stdout else path
        raise ShiftrightError(f"{name} is also the input, which would be lost. Name another file.")


def _write_at_once(file: BinaryIO, data: bytes) -> None:
    file.write(data)
    file.flush()


@contextmanager
def _stream(path: Path | None, inputs: tuple[Path | None, ...], mode: int) -> Iterator[BinaryIO]:
    check_is_no_input(path, *inputs)
    if path is None or path in _STDOUT:
        yield sys.stdout.buffer
    elif not is_regular_file(path):  # a device or a pipe cannot be replaced
        with path.open("wb") as file:
            yield file
    else:
        with replacing(Path(os.path.realpath(path)), mode) as file:
            yield file


def _identity(file: Path | int) -> tuple[int, int] | None:
    """The same for every name and descriptor of one regular file."""
    with suppress(OSError):
        if stat.S_ISREG((status := os.stat(file)).st_mode):
            return status.st_dev, status.st_ino
    return None


@contextmanager
def replacing(path: Path, mode: int = _USUAL_MODE) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` once it is complete. `mode` is for a new path."""
    stem = f".shiftright-{zlib.crc32(os.fsencode(path.name)):08x}"
    # Numbered names, so that a killed run's file is found without listing a large directory.
    for number in count():
        temporary = path.with_name(f"{stem}-{number}.tmp")
        _remove_if_abandoned(temporary)
        try:
            file = open(temporary, "xb", opener=partial(os.open, mode=mode))  # noqa: SIM115
        except FileExistsError:  # another run is writing it
            continue
        with file:
            with suppress(OSError):  # a file system without locks
                fcntl.flock(file, fcntl.LOCK_EX)
            if not _is_at(file, temporary):  # before the lock, another run took it for abandoned
                continue
            try:
                with suppress(FileNotFoundError):
                    shutil.copymode(path, temporary)
                yield file
                file.flush()
                os.fsync(file.fileno())
                temporary.replace(path)
                return
            finally:
                if _is_at(file, temporary):
                    temporary.unlink()


def _remove_if_abandoned(temporary: Path) -> None:
    """A run that was killed leaves its file behind, and no longer holds the lock on it."""
    with suppress(OSError), temporary.open("rb") as file:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        if _is_at(file, temporary):
            temporary.unlink()


def _is_at(file: BinaryIO, path: Path) -> bool:
    return _identity(file.fileno()) == _identity(path)
