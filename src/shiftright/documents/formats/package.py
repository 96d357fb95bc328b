"""The zip archive of a Word or EPUB file. It is read and written in memory, never unpacked."""

import io
import posixpath
import shutil
import zipfile
import zlib
from collections.abc import Callable, Mapping
from typing import TypeVar
from urllib.parse import unquote

from shiftright.documents.formats.document import Malformed
from shiftright.documents.formats.xml.tree import Element, read_xml, sniff_encoding
from shiftright.errors import ShiftrightError
from shiftright.files.reading import decode

T = TypeVar("T")

# A parsed tag takes far more memory than its bytes, so tags have a limit of their own.
_BYTES_PER_TAG = 32
_MAX_TAGS = 10_000_000
_MAX_TEXT_BYTES = 256 << 20
_CHUNK = 1 << 20
_START = 1000
_COMPOUND_FILE = bytes.fromhex("d0cf11e0")  # Office's older container, also for encrypted files
_SIGNATURES = ("_xmlsignatures/origin.sigs", "META-INF/signatures.xml")  # Word's and EPUB's
_ZIP_FAULTS = (zipfile.BadZipFile, zlib.error, EOFError, ValueError, NotImplementedError, OSError)


class BadPackage(Exception):
    """An archive cannot be read. The argument is the cause, as a clause."""


class Package:
    def __init__(self, data: bytes, limit: int) -> None:
        self._data = data
        self._zip = _opened(data)
        self._members = {info.filename: info for info in self._zip.infolist()}
        self._by_folded_name = {name.lower(): name for name in self._members}
        self._tag_limit = min(limit // _BYTES_PER_TAG, _MAX_TAGS)
        self._tags = self._text_bytes = 0
        # zipfile gives no more of a member than its stated size, so these can be trusted.
        if (size := sum(info.file_size for info in self._members.values())) > limit:
            raise BadPackage(f"it unpacks to {size:,} bytes, and the limit is {limit:,}. Split it")
        for info in self._members.values():
            self._check(info)

    def find(self, reference: str, base: str = "") -> str | None:
        """Return the member that an address names, relative to the member `base`."""
        for path in unquote(reference.partition("#")[0]), reference:
            name = posixpath.normpath(posixpath.join("/", posixpath.dirname(base), path))
            name = name.lstrip("/")
            if found := name if name in self._members else self._by_folded_name.get(name.lower()):
                return found
        return None

    def read(self, name: str, parse: Callable[[str], T]) -> T:
        """Return what `parse` makes of a member's text."""
        text = self._text(name)
        try:
            return parse(text)
        except Malformed as fault:
            raise BadPackage(f"line {fault.line} of {name} {fault.problem}") from None

    def relationships(self, source: str) -> list[Element]:
        """Return the relationships of a Word file's part, or for "" those of the file."""
        folder, name = posixpath.split(source)
        listing = self.find(f"{folder}/_rels/{name}.rels")
        return self.read(listing, read_xml).elements("Relationship") if listing else []

    @property
    def is_signed(self) -> bool:
        return any(map(self.find, _SIGNATURES))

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
        if self._text_bytes > _MAX_TEXT_BYTES:
            raise BadPackage(f"its XML has more than {_MAX_TEXT_BYTES:,} bytes. Split it")
        with self._zip.open(info) as member:
            data = member.read(info.file_size)
        self._tags += data.count(b"<")
        if self._tags > self._tag_limit:
            raise BadPackage(f"its XML has more than {self._tag_limit:,} tags. Split it")
        encoding = sniff_encoding(data)
        try:
            return decode(data, name, encoding, allows_nul=True)
        except ShiftrightError:
            raise BadPackage(f"{name} in it is not valid {encoding}") from None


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
