"""Which formats there are. Each has a module with a `parse`, imported when it is needed."""

import os
from importlib import import_module
from pathlib import PurePath

from shiftright.documents.document import Context, Document, Malformed
from shiftright.errors import ShiftrightError

FORMATS = {
    "text": (".txt", ".text"),
    "markdown": (".md", ".markdown", ".mdown", ".mkd", ".mdx"),
    "html": (".html", ".htm", ".xhtml"),
    "srt": (".srt",),
    "vtt": (".vtt",),
    "po": (".po", ".pot"),
}
_SYNONYMS = {"webvtt": "vtt", "gettext": "po", "plain": "text"}
# Read as plain text, these would have their keys and syntax translated.
_UNREADABLE = {
    "a data or settings file": "arb cfg conf csv env geojson ini json json5 jsonc jsonl ndjson "
    "plist toml tsv xml yaml yml",
    "a message catalog": "ftl lang mo properties qm resw resx strings stringsdict tbx tmx "
    "xcstrings xlf xliff",
    "a document with markup": "adoc asciidoc bib dita docbook eml fb2 ipynb latex ltx mediawiki "
    "org qmd rmd rst rtf tex texi textile typ",
    "a subtitle file": "ass dfxp lrc sbv smi ssa sub ttml",
    "an office document": "doc docx epub key mobi odp ods odt pages pdf ppt pptx xls xlsx",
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


def unreadable_kind(name: str | os.PathLike[str]) -> str | None:
    """What a file is, if its extension says that it holds text in a format that is not here."""
    extension = PurePath(name).suffix.lower().removeprefix(".")
    return next((kind for kind, known in _UNREADABLE.items() if extension in known.split()), None)


def format_to_read(name: str, given: str | None) -> str:
    """The given format, or else the extension's. An extension that says nothing means text."""
    if given:
        return checked_format(given)
    inner = name.removesuffix(".gz")
    is_media = PurePath(inner).suffix.lower().removeprefix(".") in _MEDIA.split()
    if kind := unreadable_kind(inner) or (is_media and "a picture, recording or archive"):
        raise ShiftrightError(
            f"{name} is {kind} that shiftright cannot translate. {known_formats()} To translate "
            "every line as plain text, give --format text."
        )
    return format_of(inner) or "text"


def known_formats() -> str:
    return f"The formats are {', '.join(FORMATS)}."


def checked_format(given: str) -> str:
    """Takes a format's name or one of its extensions."""
    name = str(given).lower().lstrip(".")
    found = name if name in FORMATS else _SYNONYMS.get(name) or format_of(f"file.{name}")
    if found is None:
        raise ShiftrightError(f"Unknown format {given!r}. {known_formats()}")
    return found


def parse(text: str, format: str, name: str, context: Context) -> Document:
    try:
        document: Document = import_module(f"{__name__}.{format}").parse(text, context)
    except Malformed as fault:
        raise ShiftrightError(
            f"Cannot read {name} as {format}: line {fault.line} {fault.problem}."
        ) from None
    return document
