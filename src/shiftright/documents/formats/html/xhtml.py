"""A book's XHTML. It is read as XML, so that it stays well-formed, and translated as HTML."""

from dataclasses import replace
from html.entities import html5
from itertools import filterfalse

from shiftright.documents.formats.document import Document, Slot
from shiftright.documents.formats.html.passages import Passages
from shiftright.documents.formats.html.tags import VOID, OpenElements
from shiftright.documents.formats.xml.tree import (
    Element,
    encoding_slots,
    read_xml,
    without_forbidden,
)
from shiftright.inputs.languages import Pair
from shiftright.translation.passages import Role, outline

_ALTERNATIVES = ("switch", "case", "default")  # a reader shows one of them


def read_xhtml(source: str, languages: Pair) -> Document:
    root = read_xml(source, allows_undeclared=True)  # many books use &nbsp; without a DTD
    passages = Passages(source, source, OpenElements(languages, is_xml=True))
    _walk(source, root, passages)
    slots = map(_without_forbidden, filterfalse(is_chapter_number, passages.finish(root.end)))
    return Document(source, [*encoding_slots(source), *slots])


def is_chapter_number(slot: Slot) -> bool:
    """Whether it is a lone I, the one Roman numeral that a model takes for a word."""
    return [outline(passage).strip() for passage in slot.passages] in (["I"], ["I."])


def _walk(source: str, element: Element, passages: Passages) -> None:
    name = "div" if element.name in _ALTERNATIVES else element.name.lower()
    passages.start_tag(name, element.start, element.content_start, element.line)
    if element.is_self_closing or name in VOID:
        return  # the mark for <br> goes on up to the next node, and so takes in a </br>
    line = element.line
    for child in element.children:
        line = child.line
        if isinstance(child, Element):
            _walk(source, child, passages)
        elif child.kind == "entity":
            text = child.text or html5.get(source[child.start + 1 : child.end], "")
            passages.add(text if text and "<" not in text else Role.WORD, child.start, line)
        else:
            passages.add(child.text if child.is_content else Role.HIDDEN, child.start, line)
    passages.end_tag(name, element.content_end, line)


def _without_forbidden(slot: Slot) -> Slot:
    return replace(slot, write=lambda *translations: without_forbidden(slot.write(*translations)))
