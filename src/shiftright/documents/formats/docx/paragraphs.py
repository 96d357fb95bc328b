"""Finds the slots of one part: its paragraphs, and the few texts that lie outside them."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice

import regex

from shiftright.documents.formats.document import Document, Malformed, Slot, fixed_slot
from shiftright.documents.formats.docx.index_entries import index_slots
from shiftright.documents.formats.docx.items import words_in
from shiftright.documents.formats.docx.language import LanguageChange
from shiftright.documents.formats.docx.marking import Marked
from shiftright.documents.formats.docx.runs import (
    RunReader,
    content_start,
    holds_a_value,
    is_drawingml,
)
from shiftright.documents.formats.docx.styles import StyleSheet, attribute, value_of
from shiftright.documents.formats.docx.writer import DocxWriter
from shiftright.documents.formats.xml import tree as xml_tree
from shiftright.documents.formats.xml.prose import attribute_prose, element_prose
from shiftright.documents.formats.xml.tree import Element
from shiftright.translation.cancellation import stop_if_cancelled
from shiftright.translation.passages import Passage, Range, has_words, joined

_PROPERTIES = {
    "coreProperties": ("title", "subject", "description"),
    "CoverPageProperties": ("Abstract",),
}
_READ_ATTRIBUTES = {
    "docPr": ("title", "descr"),  # a picture's description
    "textpath": ("string",),  # a watermark
    "hyperlink": ("w:tooltip",),
    "listItem": ("w:displayText",),
    "tblCaption": ("w:val",),
    "tblDescription": ("w:val",),
    "lvlText": ("w:val",),  # as in "Chapter %1"
}
_WORD = re.compile(r"[^\W\d_]{3}|[^\W\d_\x00-\u2e7f]")
_INITIAL = regex.compile(r"\p{P}*\X?")
_HEADING_OR_ENTRY = re.compile(r"(?:heading|toc) \d")


def read_part(
    source: str, sheet: StyleSheet, change: LanguageChange | None, is_main: bool, is_source: bool
) -> Document:
    """Read one XML part. A slot's line is its paragraph's number, as the XML has one line."""
    root = xml_tree.read_xml(source)
    if is_main and root.name != "document":
        raise Malformed(root.line, f"starts a {root.name}, and no Word document")
    if root.name in _PROPERTIES:
        slots = list(_property_slots(source, root, change))
    else:
        slots = _XmlPart(source, sheet, change, is_source).slots(root)
    slots = [*xml_tree.encoding_slots(source), *slots] if slots else []
    return Document(source, sorted(slots, key=lambda slot: slot.start))


def _property_slots(source: str, root: Element, change: LanguageChange | None) -> Iterator[Slot]:
    for element in root.elements():
        if element.name in _PROPERTIES[root.name]:
            yield from element_prose(source, element)
        elif element.name == "language" and element.text and change:
            yield fixed_slot(element.content_start, element.content_end, change.tag)


class _XmlPart:
    def __init__(
        self, source: str, sheet: StyleSheet, change: LanguageChange | None, is_source: bool
    ) -> None:
        self._source, self._sheet, self._change = source, sheet, change
        self._reader = RunReader(source, sheet, joins_ruby=is_source)
        self._number = 0
        self._drop_cap: Element | None = None  # the text of the last paragraph, if it was one

    def slots(self, element: Element) -> list[Slot]:
        if element.name == "sdt" and holds_a_value(element):
            return []
        return self._paragraph_slots(element) if element.name == "p" else self._within(element)

    def _within(self, element: Element, is_translated: bool = True) -> list[Slot]:
        slots: list[Slot] = []
        for name in _READ_ATTRIBUTES.get(element.name, ()):
            local = name.removeprefix("w:")
            text = attribute(element, local) if local != name else element.get(name)
            if text and _WORD.search(text):
                spelt = name.replace("w:", f"{element.prefix}:")
                slots += attribute_prose(self._source, element, spelt, text, self._number or 1)
        if self._change and is_translated and not is_drawingml(element):
            slots += self._change.slots(self._source, element)
        for child in element.children:
            if isinstance(child, Element):
                slots += self.slots(child)
        return slots

    def _paragraph_slots(self, paragraph: Element) -> list[Slot]:
        stop_if_cancelled()
        self._number += 1
        number, initial = self._number, self._drop_cap
        marked = self._marked(paragraph, initial.text if initial else "")
        slots = self._within(paragraph, is_translated=marked is not None)
        slots += index_slots(self._source, paragraph, number)
        self._drop_cap = _drop_cap(paragraph)
        if marked is None:
            return slots
        start, ending = content_start(paragraph), paragraph.find("endParaRPr")
        end = ending.start if ending else paragraph.content_end
        inner = [slot for slot in slots if start <= slot.start < end]
        slots = [slot for slot in slots if not start <= slot.start < end]
        if initial:
            slots.append(_initial_slot(initial, number, marked))
        return [*slots, self._slot((start, end), number, marked, inner, bool(initial))]

    def _marked(self, paragraph: Element, initial: str) -> Marked | None:
        """Return a paragraph as passages, or None if it has nothing to translate."""
        was_cited = self._reader.fields.is_in_bibliography
        items = self._reader.read(paragraph)
        style_id = value_of(paragraph.find("pPr"), "pStyle")
        is_cited = was_cited or self._reader.fields.is_in_bibliography
        if is_cited or self._sheet.is_code(style_id) or _drop_cap(paragraph):
            return None
        if first := next(words_in(items), None):
            first.text = initial + first.text
        marked = Marked(items, any(map(_HEADING_OR_ENTRY.fullmatch, self._sheet.names(style_id))))
        return marked if any(map(has_words, marked.passages())) else None

    def _slot(
        self, span: Range, number: int, marked: Marked, inner: Sequence[Slot], has_initial: bool
    ) -> Slot:
        source, own = self._source, list(marked.passages())
        is_right_to_left = bool(self._change and self._change.is_right_to_left)

        def write(*translations: Passage) -> str:
            remaining = iter(translations[len(own) :])
            edits = ((s.start, s.end, s.write(*islice(remaining, len(s.passages)))) for s in inner)
            writer = DocxWriter(source, edits, is_right_to_left)
            if list(map(joined, own)) == list(map(joined, translations[: len(own)])):
                return writer.copy([span])
            first = _split_initial(translations[0])[1] if has_initial else translations[0]
            return marked.written(iter([first, *translations[1:]]), writer)

        return Slot(*span, number, [*own, *(one for slot in inner for one in slot.passages)], write)


def _drop_cap(paragraph: Element) -> Element | None:
    """Return the text of a large first letter, which Word keeps in a paragraph of its own."""
    properties = paragraph.find("pPr")
    frame = properties and properties.find("framePr")
    if not frame or attribute(frame, "dropCap") in ("", "none"):
        return None
    texts = list(paragraph.descendants("t"))
    return texts[0] if len(texts) == 1 and texts[0].text else None


def _initial_slot(initial: Element, number: int, marked: Marked) -> Slot:
    own, old = list(marked.passages()), initial.text

    def write(*translations: Passage) -> str:
        is_same = list(map(joined, own)) == list(map(joined, translations))
        return xml_tree.escape_text(old if is_same else _split_initial(translations[0])[0])

    return Slot(initial.content_start, initial.content_end, number, own, write)


def _split_initial(passage: Passage) -> tuple[str, Passage]:
    """Split off the first letter, with any quotation mark before it."""
    for index, part in enumerate(passage):
        if isinstance(part, str):
            initial = _INITIAL.match(part)[0]  # type: ignore[index]  # it matches any text
            return initial, [*passage[:index], part[len(initial) :], *passage[index + 1 :]]
    return "", passage
