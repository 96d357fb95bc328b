"""Which formats there are. Each has a module with a `parse`, imported when it is needed."""

import os
import re
from importlib import import_module
from pathlib import PurePath

import webencodings

from shiftright.documents.collector import pausing_collection
from shiftright.documents.document import Context, Document, Malformed
from shiftright.errors import ShiftrightError

FORMATS = {
    "text": (".txt", ".text"),
    "markdown": (".md", ".markdown", ".mdown", ".mkd", ".mdx"),
    "html": (".html", ".htm", ".xhtml"),
    "srt": (".srt",),
    "vtt": (".vtt",),
    "po": (".po", ".pot"),
    "json": (".json",),
    "arb": (".arb",),
    "yaml": (".yml", ".yaml"),
    "xliff": (".xlf", ".xliff"),
    "android": (".xml",),
    "docx": (".docx",),
    "epub": (".epub",),
}
ARCHIVES = ("docx", "epub")  # zip files, which are read as bytes
CATALOGS = ("json", "arb", "yaml", "xliff", "android", "po")  # their messages have keys
BILINGUAL = ("xliff", "po")  # they hold a source and its translation
_ONLY_ON_REQUEST = ("json", "yaml")  # in a folder, most such files are settings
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
    """The format that a file name's extension stands for."""
    suffix = PurePath(name).suffix.lower()
    return next((format for format, suffixes in FORMATS.items() if suffix in suffixes), None)


def format_in_folder(name: str | os.PathLike[str]) -> str | None:
    """The format in which a folder job reads a file unasked. None if the job copies it.

    `name` is the whole path, because only the content tells Android's strings from other XML.
    """
    format = format_of(name)
    if format in _ONLY_ON_REQUEST or (format == "android" and not _holds_android_strings(name)):
        return None
    return format


def is_android_resources(text: str) -> bool:
    return bool(_RESOURCES.match(text))


def _holds_android_strings(path: str | os.PathLike[str]) -> bool:
    if PurePath(path).name.startswith("donottranslate"):  # Android's own convention
        return False
    try:
        with open(path, "rb") as file:
            text, _ = webencodings.decode(file.read(_SNIFFED_BYTES), "utf-8")
    except OSError:  # the job reports that when it copies the file
        return False
    return is_android_resources(text) and bool(_STRING_RESOURCE.search(text))


def unreadable_kind(name: str | os.PathLike[str]) -> str | None:
    """What a file that is not translated is, if its extension says that it holds text."""
    extension = PurePath(name).suffix.lower().removeprefix(".")
    return next((kind for kind, known in _UNREADABLE.items() if extension in known.split()), None)


def format_to_read(name: str, given: str | None) -> str:
    """The given format, or else the extension's. An extension that says nothing means text."""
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
    """Takes a format's name or one of its extensions."""
    name = str(given).lower().lstrip(".")
    found = name if name in FORMATS else _SYNONYMS.get(name) or format_of(f"file.{name}")
    if found is None:
        raise ShiftrightError(f"Unknown format {given!r}. {known_formats()}")
    return found


@pausing_collection()
def parse(text: str, format: str, name: str, context: Context) -> Document:
    try:
        document: Document = import_module(f"{__name__}.{format}").parse(text, context)
    except Malformed as fault:
        raise refusal(fault, name, format) from None
    return document


def refusal(fault: Malformed, name: str, format: str) -> ShiftrightError:
    return ShiftrightError(f"Cannot read {name} as {format}: line {fault.line} {fault.problem}.")
