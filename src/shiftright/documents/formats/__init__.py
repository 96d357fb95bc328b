"""The registry of formats. Whatever its format, `parse_file` reads a file as documents."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from importlib import import_module
from pathlib import PurePath
from typing import TYPE_CHECKING, Literal, NamedTuple

from shiftright.documents.formats.document import Document, FormatContext, Malformed
from shiftright.errors import ShiftrightError, Unreadable
from shiftright.files.reading import read_start

if TYPE_CHECKING:
    from types import ModuleType

    from shiftright.documents.formats.package import Package

MAX_UNPACKED_BYTES = 1 << 30


class Format(NamedTuple):
    """A kind and its module: prose has `parse`, an archive `read_documents`, a catalog `Reader`."""

    kind: Literal["prose", "archive", "catalog"]
    module_name: str
    extensions: tuple[str, ...]

    @property
    def module(self) -> "ModuleType":
        # Imported on first use, to keep the command's start quick.
        return import_module(f"{__name__}.{self.module_name}")


REGISTRY = {
    "text": Format("prose", "text", (".txt", ".text")),
    "markdown": Format("prose", "markdown", (".md", ".markdown", ".mdown", ".mkd", ".mdx")),
    "html": Format("prose", "html", (".html", ".htm", ".xhtml")),
    "srt": Format("prose", "subtitles.srt", (".srt",)),
    "vtt": Format("prose", "subtitles.vtt", (".vtt",)),
    "po": Format("catalog", "catalogs.po", (".po", ".pot")),
    "json": Format("catalog", "catalogs.json", (".json",)),
    "arb": Format("catalog", "catalogs.arb", (".arb",)),
    "yaml": Format("catalog", "catalogs.yaml", (".yml", ".yaml")),
    "xliff": Format("catalog", "catalogs.xliff", (".xlf", ".xliff")),
    "android": Format("catalog", "catalogs.android", (".xml",)),
    "docx": Format("archive", "docx", (".docx",)),
    "epub": Format("archive", "epub", (".epub",)),
}
FORMATS = {name: format.extensions for name, format in REGISTRY.items()}
ARCHIVES = tuple(name for name, format in REGISTRY.items() if format.kind == "archive")
CATALOGS = tuple(name for name, format in REGISTRY.items() if format.kind == "catalog")
BILINGUAL = ("xliff", "po")  # they hold a source and its translation
_ONLY_ON_REQUEST = ("json", "yaml")  # in a folder, most such files are settings
_FOR_PROGRAMS = re.compile(  # text files that tools read, and those that must stay as they are
    r"(?i)(?:^|/)(?:(?:[\w.]+[-_.])?(?:requirements|constraints)(?:[-_.][\w.-]+|/[^/]+)?|robots|ads|app-ads"
    r"|security|sitemap|runtime|packages|CMakeLists|conanfile|licen[cs]e|copying|notice|OFL)\.txt$"
)
_RESOURCES = re.compile(
    r"(?:\s|<\?.*?\?>|<!--.*?-->|<!DOCTYPE[^\[>]*(?:\[.*?\]\s*)?>)*+<resources[\s>/]", re.DOTALL
)
_STRING_RESOURCE = re.compile(r"<(?:string|string-array|plurals)\s[^<>]*?\bname\s*=")
_SNIFFED_BYTES = 1 << 20
_SYNONYMS = {"webvtt": "vtt", "gettext": "po", "plain": "text", "word": "docx"}
# Read as plain text, these would have their keys and syntax translated.
_UNREADABLE = {
    "a data or settings file": "cfg conf csv env geojson ini json json5 jsonc jsonl ndjson "
    "plist toml tsv xml yaml yml",
    "a message catalog": "ftl lang mo properties qm resw resx strings stringsdict tbx tmx "
    "xcstrings",
    "a document with markup": "adoc asciidoc bib dita docbook eml fb2 ipynb latex ltx mediawiki "
    "org qmd rmd rst rtf tex texi textile typ",
    "a subtitle file": "ass dfxp lrc sbv smi ssa sub ttml",
    "an office document": "doc key mobi odp ods odt pages pdf ppt pptx xls xlsx",
    "source code": "asp aspx astro bash bat c cc cjs cmake cpp cs css dart ejs erb ex go gradle "
    "h hbs hpp hs j2 java jinja js jsp jsx kt less liquid lua m mjs njk php ps1 pug py r rb rs "
    "sass scala scss sh sql svelte swift ts tsx twig ui vue xaml xsl zsh",
}
_MEDIA = (
    "7z avi bmp bz2 flac gif ico jpeg jpg m4a mkv mov mp3 mp4 ogg png svg tar wav webm webp xz zip"
)


def format_of(name: str | os.PathLike[str]) -> str | None:
    """Return the format that a file name's extension stands for."""
    suffix = PurePath(name).suffix.lower()
    return next((format for format, suffixes in FORMATS.items() if suffix in suffixes), None)


def format_in_folder(name: str | os.PathLike[str]) -> str | None:
    """Return the format in which a folder job reads a file unasked, or None if it copies it.

    `name` is the whole path, because only the content tells Android's strings from other XML.
    """
    format = format_of(name)
    if format == "android":
        is_marked = PurePath(name).name.startswith("donottranslate")  # Android's own convention
        start = read_start(name, _SNIFFED_BYTES)
        has_strings = is_android_resources(start) and _STRING_RESOURCE.search(start)
        return format if has_strings and not is_marked else None
    is_for_programs = _FOR_PROGRAMS.search(PurePath(name).as_posix())
    return None if format in _ONLY_ON_REQUEST or is_for_programs else format


def is_android_resources(text: str) -> bool:
    return bool(_RESOURCES.match(text))


def is_android_values(path: str | os.PathLike[str]) -> bool:
    return format_of(path) == "android" and is_android_resources(read_start(path, _SNIFFED_BYTES))


def unreadable_kind(name: str | os.PathLike[str]) -> str | None:
    """Say what a file is, if its extension stands for text that cannot be translated."""
    extension = PurePath(name).suffix.lower().removeprefix(".")
    return next((kind for kind, known in _UNREADABLE.items() if extension in known.split()), None)


def format_to_read(name: str, given: str | None) -> str:
    """Return the given format, or else the extension's. One that says nothing means text."""
    if given:
        return checked_format(given)
    inner = name.removesuffix(".gz")
    if format := format_of(inner):
        return format
    is_media = PurePath(inner).suffix.lower().removeprefix(".") in _MEDIA.split()
    if kind := unreadable_kind(inner) or (is_media and "a picture, recording or archive"):
        raise ShiftrightError(
            f"{name} is {kind} that shiftright cannot translate. {known_formats()} To translate "
            "every line as plain text, give --format text."
        )
    return "text"


def known_formats() -> str:
    return f"The formats are {', '.join(FORMATS)}."


def checked_format(given: str) -> str:
    """Return the format that a name or an extension stands for."""
    name = str(given).lower().lstrip(".")
    found = name if name in FORMATS else _SYNONYMS.get(name) or format_of(f"file.{name}")
    if found is None:
        raise ShiftrightError(f"Unknown format {given!r}. {known_formats()}")
    return found


@dataclass(frozen=True)
class ParsedFile:
    """A file's documents in reading order: an archive's by member, and a text's one as ""."""

    documents: dict[str, Document]
    package: "Package | None" = None

    @property
    def archive(self) -> "Package":
        assert self.package is not None
        return self.package

    def packed(self, texts: Mapping[str, str]) -> bytes:
        """Return the file with these documents' texts replaced, and all else as it was."""
        if self.package is None:
            return texts[""].encode()
        changed = {name: text for name, text in texts.items() if text != self.documents[name].text}
        return self.package.packed(changed)


def parse_file(
    content: str | bytes,
    format: str,
    name: str,
    context: FormatContext,
    limit: int = MAX_UNPACKED_BYTES,
) -> ParsedFile:
    """Read text, or an archive's bytes. `limit` is the archive's unpacked size."""
    if isinstance(content, str):
        return ParsedFile({"": parse(content, format, name, context)})
    from shiftright.documents.formats.package import BadPackage, Package

    try:
        package = Package(content, limit)
        return ParsedFile(REGISTRY[format].module.read_documents(package, context), package)
    except BadPackage as fault:
        raise Unreadable(f"{name} as {format}", str(fault)) from None
    except RecursionError:
        raise Unreadable(f"{name} as {format}", "it is nested too deeply") from None


def parse(text: str, format: str, name: str, context: FormatContext) -> Document:
    module = REGISTRY[format].module
    try:
        if format in CATALOGS:
            from shiftright.documents.formats.catalogs.keyed_edits import translated

            return translated(module.Reader(text, context))
        document: Document = module.parse(text, context)
    except Malformed as fault:
        raise refusal(fault, name, format) from None
    return document


def refusal(fault: Malformed, name: str, format: str) -> Unreadable:
    return Unreadable(f"{name} as {format}", f"line {fault.line} {fault.problem}")
