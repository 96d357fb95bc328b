"""Text from an argument, a file or standard input. A file may be gzipped."""

import gzip
import os
import sys
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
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
    def __init__(self, text: str | None, path: Path | None, encoding: str) -> None:
        if text is not None and path is not None:
            raise ShiftrightError("Give the text as an argument or as a file, not both.")
        if webencodings.lookup(encoding) is None:
            raise ShiftrightError(
                f"Unknown encoding {encoding!r}. Try a name such as windows-1252 or utf-16le."
            )
        self._text = text
        self._path = None if path == Path("-") else path
        self.encoding = encoding
        self._name = str(self._path or "standard input")
        if self._path and not os.path.exists(self._path):
            raise ShiftrightError(f"There is no file {path}. Check the path.")

    @property
    def path(self) -> Path | None:
        """Of the file that is read, standard input included. None for an argument."""
        return None if self._text is not None else self._path or Path("-")

    @property
    def is_rereadable(self) -> bool:
        return self._text is not None or (self._path is not None and self._path.is_file())

    def count_lines(self) -> int | None:
        """Reads a file through, which finds its faults before any work. None for a stream."""
        return sum(1 for _ in self.lines()) if self.is_rereadable else None

    def read(self, limit: int = MAX_CHARACTERS) -> str:
        """The whole text, with plain line ends. A file's last line end is not part of it."""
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
        """For a file that is not text, such as a zip archive."""
        if self._text is not None:
            raise ShiftrightError("This format is not text. Give its file with --input.")
        with self._open() as file:
            return file.read()

    def lines(self) -> Iterator[str]:
        """Each line with its own line end."""
        return (line for line in self.lines_and_pauses() if line is not None)

    def lines_and_pauses(self) -> Iterator[str | None]:
        """The lines, and None whenever the writer pauses, perhaps to wait for our answer."""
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
        """Decoded text, and whether more can be read without waiting."""
        if self._text is not None:
            yield self._text, True
            return
        with self._open() as file:
            chunks = iter(lambda: file.read1(_CHUNK_BYTES), b"")
            for chunk in _decoded(chunks, self._name, self.encoding):
                yield chunk, system.has_input(file)

    @contextmanager
    def _open(self) -> Iterator[BufferedIOBase]:
        if self._path is None and sys.stdin.isatty():
            print(f"Type the text, then press {system.END_OF_INPUT}.", file=sys.stderr)
        try:
            with open(self._path or 0, "rb", closefd=self._path is not None) as file:
                is_gzip = file.peek(2)[:2] == _GZIP_MARK
                yield gzip.GzipFile(fileobj=file) if is_gzip else file
        except (gzip.BadGzipFile, EOFError, zlib.error):
            raise self.error("it is cut short or damaged. Download or copy it again") from None
        except OSError as error:
            raise self.error(str(error.strerror)) from None

    def error(self, cause: str) -> Unreadable:
        return Unreadable(self._name, cause)


def decode(data: bytes, name: str, encoding: str = "utf-8") -> str:
    """The text of a file that is already in memory. Messages call it `name`."""
    Input("", None, encoding)  # checks the encoding's name
    return "".join(_decoded([data], name, encoding))


def _decoded(chunks: Iterable[bytes], name: str, encoding: str) -> Iterator[str]:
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
        if "\0" in chunk:
            raise NotText(name, "it holds NUL characters", advice)
        line += chunk.count("\n")
        yield chunk


def without_line_end(line: str) -> str:
    return line.removesuffix("\n").removesuffix("\r")
