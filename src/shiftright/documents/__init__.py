"""Translates documents, files and folders, and leaves everything but their words as it is.

translator = model.translator("en", "de")
documents.translate_text(translator, "<p>Good <b>morning</b>.</p>", "html")
documents.translate_file(translator, "guide.md", "guide.de.md")
documents.translate_folder(translator, "docs/en", "docs/de")
"""

from shiftright.documents.folders import translate_folder
from shiftright.documents.formats import FORMATS, format_of
from shiftright.documents.glossary_file import read_glossary
from shiftright.documents.jobs import translate_bytes, translate_file, translate_text

__all__ = [
    "FORMATS",
    "format_of",
    "read_glossary",
    "translate_bytes",
    "translate_file",
    "translate_folder",
    "translate_text",
]
