"""Slots for plain text in XML: an element's content, or an attribute's value."""

import re
from collections.abc import Iterator

from shiftright.documents.formats.document import Slot, prose_slot
from shiftright.documents.formats.xml.tree import (
    Element,
    attribute_span,
    escape_attribute,
    escape_text,
)
from shiftright.translation.passages import Passage, has_words, joined


def element_prose(source: str, element: Element) -> Iterator[Slot]:
    def write(passage: Passage) -> str:
        return escape_text(joined(passage))

    text = re.sub(r"[ \t\n]+", " ", element.text).strip(" ")
    if has_words([text]) and not element.elements():
        content = source[element.content_start : element.content_end]
        start = element.content_end - len(content.lstrip(" \t\r\n"))
        end = element.content_start + len(content.rstrip(" \t\r\n"))
        yield prose_slot(source, start, end, element.line, [text], write)


def attribute_prose(
    source: str, element: Element, name: str, text: str, line: int
) -> Iterator[Slot]:
    """Yield a slot for an attribute with the value `text`. `name` is spelt as in the source."""
    if (span := attribute_span(source, element, name)) and has_words([text]):
        quote = source[span[1]]
        yield prose_slot(source, *span, line, [text], lambda p: escape_attribute(joined(p), quote))
