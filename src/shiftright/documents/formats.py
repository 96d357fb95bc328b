"""Which formats there are. Each has a module with a `parse`, imported when it is needed."""

import os
from importlib import import_module
from pathlib import PurePath

from shiftright.documents.document import Document, Malformed
from shiftright.errors import ShiftrightError

FORMATS = {
    "text": (".txt", ".text"),
    "markdown": (".md", ".markdown", ".mdown", ".mkd"),
    "html": (".html", ".htm", ".xhtml"),
    "srt": (".srt",),
    "vtt": (".vtt",),
    "po": (".po", ".pot"),
}
_SYNONYMS = {"webvtt": "vtt", "gettext": "po", "plain": "text"}


def format_of(name: str | os.PathLike[str]) -> str | None:
    """The format that a file name's extension stands for."""
    suffix = PurePath(name).suffix.lower()
    return next((format for format, suffixes in FORMATS.items() if suffix in suffixes), None)


def checked_format(given: str) -> str:
    """Takes a format's name or one of its extensions."""
    name = str(given).lower().lstrip(".")
    found = name if name in FORMATS else _SYNONYMS.get(name) or format_of(f"file.{name}")
    if found is None:
        raise ShiftrightError(f"Unknown format {given!r}. The formats are {', '.join(FORMATS)}.")
    return found


def parse(text: str, format: str, name: str) -> Document:
    try:
        document: Document = import_module(f"shiftright.documents.{format}").parse(text)
    except Malformed as fault:
        raise ShiftrightError(
            f"Cannot read {name} as {format}: line {fault.line} {fault.problem}."
        ) from None
    return document
