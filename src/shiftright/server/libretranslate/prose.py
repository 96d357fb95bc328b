"""A document's words. Markup, addresses and placeholders say nothing about its language."""

from shiftright.documents.formats import ParsedFile, parse
from shiftright.documents.formats.document import Document, FormatContext
from shiftright.translation.markup.spans import with_spans
from shiftright.translation.passages import Passage

_MAX_DETECTED = 200_000  # characters of an archive, which may hold far more than a request


def prose_of(text: str, format: str) -> str:
    if format != "text":
        text = _all_words(parse(text.removeprefix("\ufeff"), format, "the text", FormatContext()))
    return _words(with_spans([text])).strip()


def archive_prose(archive: ParsedFile) -> str:
    return " ".join(map(_all_words, archive.documents.values()))[:_MAX_DETECTED]


def _all_words(document: Document) -> str:
    return _words([part for slot in document.slots for one in slot.passages for part in one])


def _words(passage: Passage) -> str:
    return " ".join(part for part in passage if isinstance(part, str))
