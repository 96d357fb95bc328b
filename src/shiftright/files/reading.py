"""Text from an argument, a file or standard input. A file may be gzipped."""

import gzip
import os
import sys
import zlib
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from io import BufferedIOBase
from itertools import chain
from pathlib import Path

import webencodings

from shiftright import system
from shiftright.errors import ShiftrightError, Unreadable
from shiftright.inputs.texts import MAX_CHARACTERS, MAX_TRANSLATED_CHARACTERS

_CHUNK_BYTES = 1 << 16
_GZIP_MARK = b"\x1f\x8b"


class NotText(Unreadable):
    """A file is binary, or in another encoding than was named."""


class Input:
    """A command's text argument, or else a file, or else standard input."""

    def __init__(self, text: str | None, path: Path | None, encoding: str) -> None:
        if text is not None and path is not None:
            raise ShiftrightError("Give the text as an argument or as a file, not both.")
        check_encoding(encoding)
        self._text = text
        self._path = None if path == Path("-") else path
        self.encoding = encoding
        self._name = str(self._path or "standard input")
        if self._path and not os.path.exists(self._path):
            raise ShiftrightError(f"There is no file {path}. Check the path.")

    @property
    def path(self) -> Path | None:
        """The file that is read: - for standard input, and None for an argument."""
        return None if self._text is not None else self._path or Path("-")

    @property
    def is_rereadable(self) -> bool:
        return self._text is not None or (self._path is not None and self._path.is_file())

    def count_lines(self) -> int | None:
        """Count a file's lines, which finds its faults before any work. Return None for a pipe."""
        return sum(1 for _ in self.lines()) if self.is_rereadable else None

    def read(self, limit: int = MAX_CHARACTERS) -> str:
        """Return the text with plain line ends, and without a file's last one."""
        if self._text is not None:
            return self._text
        return self.read_exactly(limit).replace("\r\n", "\n").removesuffix("\n")

    def read_exactly(self, limit: int = MAX_TRANSLATED_CHARACTERS) -> str:
        text = ""
        for chunk, _ in self._chunks():
            text += chunk
            if len(text) > limit:
                raise self.error(f"it is longer than {limit:,} characters. Split it up")
        return text

    def read_bytes(self) -> bytes:
        """Return the content of a file that is not text, such as a zip archive."""
        if self._text is not None:
            raise ShiftrightError("This format is not text. Give its file with --input.")
        with self._open() as file:
            return file.read()

    def lines(self) -> Iterator[str]:
        """Yield each line with its own line end."""
        return (line for line in self.lines_and_pauses() if line is not None)

    def lines_and_pauses(self) -> Iterator[str | None]:
        """Yield the lines, and None whenever the writer pauses, perhaps to wait for our answer."""
        unfinished = ""
        for chunk, more_ready in self._chunks():
            *lines, rest = chunk.split("\n")
            for line in lines:
                yield f"{unfinished}{line}\n"
                unfinished = ""
            unfinished += rest
            if len(unfinished) > MAX_TRANSLATED_CHARACTERS:
                raise self.error(
                    f"a line is longer than {MAX_TRANSLATED_CHARACTERS:,} characters. Split it up"
                )
            if not more_ready:
                yield None
        if unfinished:
            yield unfinished

    def _chunks(self) -> Iterator[tuple[str, bool]]:
        """Yield decoded text, and whether more can be read without waiting."""
        if self._text is not None:
            yield self._text, True
            return
        with self._open() as file:
            chunks = iter(lambda: file.read1(_CHUNK_BYTES), b"")
            for chunk in decode_chunks(chunks, self._name, self.encoding):
                yield chunk, system.has_input(file)

    def _open(self) -> AbstractContextManager[BufferedIOBase]:
        if self._path is None and sys.stdin.isatty():
            print(f"Type the text, then press {system.END_OF_INPUT}.", file=sys.stderr)
        return open_binary(self._path, self._name)

    def error(self, cause: str) -> Unreadable:
        return Unreadable(self._name, cause)


@contextmanager
def open_binary(path: str | os.PathLike[str] | None, name: str) -> Iterator[BufferedIOBase]:
    """Open a file, or for None standard input, and unzip it if it is gzipped."""
    try:
        with open(0 if path is None else path, "rb", closefd=path is not None) as file:
            is_gzip = file.peek(2)[:2] == _GZIP_MARK
            yield gzip.GzipFile(fileobj=file) if is_gzip else file
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise Unreadable(name, "it is cut short or damaged. Download or copy it again") from None
    except OSError as error:
        raise Unreadable(name, str(error.strerror)) from None


def read_start(path: str | os.PathLike[str], size: int = MAX_TRANSLATED_CHARACTERS) -> str:
    """Return a file's first bytes as text, to tell what it is. Return "" if it cannot be read."""
    if os.path.isfile(path):
        with suppress(OSError), open(path, "rb") as file:
            return str(webencodings.decode(file.read(size), "utf-8")[0])
    return ""


def is_encoding(name: str) -> bool:
    return webencodings.lookup(name) is not None


def check_encoding(name: str) -> None:
    if not is_encoding(name):
        raise ShiftrightError(
            f"Unknown encoding {name!r}. Try a name such as windows-1252 or utf-16le."
        )


def decode(data: bytes, name: str, encoding: str = "utf-8", allows_nul: bool = False) -> str:
    """Return the text of a file that is already in memory. Messages call it `name`."""
    check_encoding(encoding)
    return "".join(decode_chunks([data], name, encoding, allows_nul))


def decode_chunks(
    chunks: Iterable[bytes], name: str, encoding: str, allows_nul: bool = False
) -> Iterator[str]:
    """Decode by the byte-order mark, or else by `encoding`. Raises NotText."""
    decoder = webencodings.IncrementalDecoder(encoding, errors="strict")
    advice = "If it is text, name its encoding, as in --encoding windows-1252 or utf-16le."
    line = 1
    for data in chain(chunks, [b""]):
        try:
            chunk = decoder.decode(data, final=not data)
        except UnicodeDecodeError as error:
            line += error.object[: error.start].count(b"\n")
            problem = f"line {line} is not valid {decoder.encoding.name}"
            raise NotText(name, problem, advice) from None
        if not allows_nul and "\0" in chunk:
            raise NotText(name, "it holds NUL characters", advice)
        line += chunk.count("\n")
        yield chunk


def without_line_end(line: str) -> str:
    return line.removesuffix("\n").removesuffix("\r")
