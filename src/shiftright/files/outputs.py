"""A command's output: standard output, or a file that is as private as its input.

A file appears only when it is complete, and never replaces a person's work unasked.
"""

import gzip
import stat
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from shiftright import system
from shiftright.errors import ShiftrightError
from shiftright.files.manifest import Manifest, ManifestEntry, Output, raising_out_of_date
from shiftright.files.writing import STDOUT, Write, check_is_no_input, is_regular_file

PRIVATE = 0o600


@contextmanager
def open_output(
    path: Path | None, *inputs: Path | None, overwrite: bool = False, mode: int = 0o666
) -> Iterator[Write]:
    """Open a text output. `inputs` are the files that it is made of, with - for standard input."""
    with open_binary_output(path, *inputs, overwrite=overwrite, mode=mode) as write:
        yield lambda text: write(text.encode())


@contextmanager
def open_binary_output(
    path: Path | None, *inputs: Path | None, overwrite: bool = False, mode: int = 0o666
) -> Iterator[Callable[[bytes], None]]:
    check_is_no_input(path, *inputs)
    with naming_the_output(path):
        if path is None or path in STDOUT:
            yield _writer(sys.stdout.buffer)
        elif not is_regular_file(path):  # a device or a pipe cannot be replaced
            with path.open("wb") as file:
                yield _writer(file)
        else:
            with raising_out_of_date(path):
                output = Manifest().output(path)
                output.check_is_replaceable(overwrite)
                with writing(output, None, *inputs, mode=mode) as write:
                    yield write


@contextmanager
def writing(
    output: Output, entry: ManifestEntry | None, *inputs: Path | None, mode: int = 0o666
) -> Iterator[Callable[[bytes], None]]:
    """Replace an output. A name that ends in .gz gets a gzipped file, unless it is a copy."""
    limit = 0o777  # also for a file that is there, whose permissions otherwise stay
    for given in filter(None, inputs):
        with suppress(OSError):
            own = system.mode_of(0 if given == Path("-") else given)
            if stat.S_ISREG(own):  # whoever may not read an input has no right to the output
                mode, limit = mode & (own | PRIVATE), limit & _permissions_of_readers(own)
                for folder in set(given.resolve().parents).difference(output.real.parents):
                    may_enter = system.mode_of(folder) << 2
                    mode &= _permissions_of_readers(may_enter)
    with output.replacing(entry, mode & limit, limit) as file:
        if output.path.suffix.lower() == ".gz" and (entry is None or entry.format):
            # With no name or time in the header, the same text gives the same bytes.
            with gzip.GzipFile("", "wb", fileobj=file, mtime=0) as packed:
                yield lambda data: packed.writelines([data])
        else:
            yield _writer(file)


def _permissions_of_readers(mode: int) -> int:
    """Return all permissions for the owner, and for each class that may read in this mode."""
    return 0o700 | (mode & 0o044) // 4 * 7


@contextmanager
def naming_the_output(path: Path | None) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise ShiftrightError(f"Cannot write {path or 'the output'}: {error.strerror}.") from None


def _writer(file: BinaryIO) -> Callable[[bytes], None]:
    def write(data: bytes) -> None:
        file.write(data)
        file.flush()

    return write
