"""Translates documents, files and folders, and leaves everything but their words as it is.

translator = model.translator("en", "de")
documents.translate_text(translator, "<p>Good <b>morning</b>.</p>", "html")
documents.translate_file(translator, "guide.md", "guide.de.md")
documents.translate_folder(translator, "docs/en", "docs/de")
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from shiftright.documents.formats import FORMATS, format_of
from shiftright.documents.review.glossary_file import read_glossary
from shiftright.documents.review.sentences import Review
from shiftright.documents.translating import translate_bytes, translate_text

if TYPE_CHECKING:
    from shiftright.documents.check import check_translation
    from shiftright.documents.folder import translate_file, translate_folder
    from shiftright.documents.review.corrections import export_corrections, read_corrections
    from shiftright.documents.review.tmx import read_memory
    from shiftright.documents.review.tmx_writing import write_memory

__all__ = [
    "FORMATS",
    "Review",
    "check_translation",
    "export_corrections",
    "format_of",
    "read_corrections",
    "read_glossary",
    "read_memory",
    "translate_bytes",
    "translate_file",
    "translate_folder",
    "translate_text",
    "write_memory",
]
# Imported when they are needed, to keep the command's start quick.
_MODULES = {
    "check_translation": "check",
    "export_corrections": "review.corrections",
    "read_corrections": "review.corrections",
    "read_memory": "review.tmx",
    "translate_file": "folder",
    "translate_folder": "folder",
    "write_memory": "review.tmx_writing",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
