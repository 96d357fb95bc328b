"""The zip archive of a Word or EPUB file. It is read and written in memory, never unpacked."""

import io
import posixpath
import re
import shutil
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import TypeVar
from urllib.parse import unquote

import webencodings

from shiftright.documents.formats.document import Malformed

T = TypeVar("T")

# A parsed tag takes far more memory than its bytes, so tags have a limit of their own.
_BYTES_PER_TAG = 32
_MOST_TAGS = 10_000_000
_MOST_TEXT_BYTES = 256 << 20
_CHUNK = 1 << 20
_START = 1000
_COMPOUND_FILE = bytes.fromhex("d0cf11e0")  # Office's older container, also for encrypted files
_DECLARED = re.compile(rb"""<\?xml\s[^>]*?encoding\s*=\s*["']([\w.:-]+)""")
_ZIP_FAULTS = (zipfile.BadZipFile, zlib.error, EOFError, ValueError, NotImplementedError, OSError)


class BadPackage(Exception):
    """Its message goes on from "Cannot read a.docx as docx: "."""


class Package:
    def __init__(self, data: bytes, limit: int) -> None:
        self._data = data
        self._zip = _opened(data)
        self._members = {info.filename: info for info in self._zip.infolist()}
        self._by_folded_name = {name.lower(): name for name in self._members}
        self._tag_limit = min(limit // _BYTES_PER_TAG, _MOST_TAGS)
        self._tags = self._text_bytes = 0
        # zipfile gives no more of a member than its stated size, so these can be trusted.
        if (size := sum(info.file_size for info in self._members.values())) > limit:
            raise BadPackage(f"it unpacks to {size:,} bytes, and the limit is {limit:,}. Split it")
        for info in self._members.values():
            self._check(info)

    def find(self, reference: str, base: str = "") -> str | None:
        """The member that an address names, relative to the member `base`."""
        for path in unquote(reference.partition("#")[0]), reference:
            name = posixpath.normpath(posixpath.join("/", posixpath.dirname(base), path))
            name = name.lstrip("/")
            if found := name if name in self._members else self._by_folded_name.get(name.lower()):
                return found
        return None

    def read(self, name: str, parse: Callable[[str], T]) -> T:
        """What `parse` makes of a member's text."""
        text = self._text(name)
        with faults_in(name):
            return parse(text)

    def names(self) -> list[str]:
        return [name for name in self._members if not name.endswith("/")]

    def checksum(self, name: str) -> str:
        return f"{self._members[name].CRC:x} {self._members[name].file_size}"

    def holds(self, name: str, word: str) -> bool:
        """Whether the start of a member has this word, in UTF-8 or UTF-16."""
        with self._zip.open(self._members[name]) as member:
            return word.encode() in member.read(_START).replace(b"\0", b"")

    def packed(self, texts: Mapping[str, str]) -> bytes:
        if not texts:
            return self._data
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w") as archive:
            archive.comment = self._zip.comment
            for name, info in self._members.items():
                copy = zipfile.ZipInfo(name, info.date_time)
                copy.compress_type, copy.comment = info.compress_type, info.comment
                copy.create_system, copy.external_attr = info.create_system, info.external_attr
                if name in texts:
                    archive.writestr(copy, texts[name])
                    continue
                with self._zip.open(info) as source, archive.open(copy, "w") as destination:
                    shutil.copyfileobj(source, destination, _CHUNK)
        return buffer.getvalue()

    def _check(self, info: zipfile.ZipInfo) -> None:
        if info.flag_bits & 1:
            raise BadPackage("it is encrypted with a password. Save a copy without one")
        if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise BadPackage(f"{info.filename} is packed by another method than deflate. Repack it")
        try:
            with self._zip.open(info) as member:
                while member.read(_CHUNK):
                    pass
        except _ZIP_FAULTS:
            raise BadPackage(f"{info.filename} in it is damaged. Get the file again") from None

    def _text(self, name: str) -> str:
        info = self._members[name]
        self._text_bytes += info.file_size
        if self._text_bytes > _MOST_TEXT_BYTES:
            raise BadPackage(f"its XML has more than {_MOST_TEXT_BYTES:,} bytes. Split it")
        with self._zip.open(info) as member:
            data = member.read(info.file_size)
        self._tags += data.count(b"<")
        if self._tags > self._tag_limit:
            raise BadPackage(f"its XML has more than {self._tag_limit:,} tags. Split it")
        declared = _DECLARED.match(data)
        encoding = declared[1].decode() if declared else "utf-8"
        try:  # a declaration that can be read as ASCII is not in UTF-16, whatever it says
            return str(
                webencodings.decode(data, re.sub("(?i)utf-16", "utf-8", encoding), "strict")[0]
            )
        except (LookupError, UnicodeError):
            raise BadPackage(f"{name} in it is not valid {encoding}") from None


@contextmanager
def faults_in(name: str) -> Iterator[None]:
    try:
        yield
    except Malformed as fault:
        raise BadPackage(f"line {fault.line} of {name} {fault.problem}") from None


def _opened(data: bytes) -> zipfile.ZipFile:
    if data.startswith(_COMPOUND_FILE):
        raise BadPackage(
            "it is encrypted with a password, or in Word's older .doc format. Save it as .docx, "
            "without a password"
        )
    try:
        return zipfile.ZipFile(io.BytesIO(data), metadata_encoding="utf-8")
    except _ZIP_FAULTS:
        if data.startswith(b"PK"):
            raise BadPackage("it is cut off or damaged. Get the file again") from None
        raise BadPackage("it is not a zip archive" if data else "it is empty") from None
