"""Text to standard output, or to a file that appears only when it is complete."""

import fcntl
import json
import os
import secrets
import shutil
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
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
    try:
        with _stream(path, inputs, mode) as file:

            def write(text: str) -> None:
                file.write(text.encode())
                file.flush()

            yield write
    except BrokenPipeError:
        raise
    except OSError as error:
        raise ShiftrightError(f"Cannot write {path or 'the output'}: {error.strerror}.") from None


def is_regular_file(path: Path | None) -> bool:
    """Whether output to this path makes a file, rather than going to a device or a pipe."""
    return path is not None and path not in _STDOUT and (path.is_file() or not path.exists())


@contextmanager
def _stream(path: Path | None, inputs: tuple[Path | None, ...], mode: int) -> Iterator[BinaryIO]:
    if path is None or path in _STDOUT:
        yield sys.stdout.buffer
    elif not is_regular_file(path):  # a device or a pipe cannot be replaced
        with path.open("wb") as file:
            yield file
    elif path.exists() and any(p and p.exists() and path.samefile(p) for p in inputs):
        raise ShiftrightError(f"{path} is also the input, which would be lost. Name another file.")
    else:
        with replacing(Path(os.path.realpath(path)), mode) as file:
            yield file


@contextmanager
def replacing(path: Path, mode: int = _USUAL_MODE) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` once it is complete. `mode` is for a new path."""
    stem = f".shiftright-{zlib.crc32(os.fsencode(path.name)):08x}"
    for other in path.parent.glob(f"{stem}-*.tmp"):
        _remove_if_abandoned(other)
    while True:
        temporary = path.with_name(f"{stem}-{secrets.token_hex(6)}.tmp")
        try:
            with open(temporary, "xb", opener=partial(os.open, mode=mode)) as file:
                with suppress(OSError):  # a file system without locks
                    fcntl.flock(file, fcntl.LOCK_EX)
                if not temporary.exists():  # before the lock, another run took it for abandoned
                    continue
                with suppress(FileNotFoundError):
                    shutil.copymode(path, temporary)
                yield file
                file.flush()
                os.fsync(file.fileno())
                temporary.replace(path)
                return
        finally:
            temporary.unlink(missing_ok=True)


def _remove_if_abandoned(temporary: Path) -> None:
    """A run that was killed leaves its file behind, and no longer holds the lock on it."""
    with suppress(OSError), temporary.open("rb") as file:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        temporary.unlink()
