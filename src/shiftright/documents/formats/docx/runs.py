"""Reads a paragraph's XML as items. Charts and diagrams name their runs as Word does."""

import re
from collections.abc import Iterator

from shiftright.documents.formats.docx.fields import FieldStack, field_item
from shiftright.documents.formats.docx.items import Container, Edge, Item, Opaque, Words
from shiftright.documents.formats.docx.styles import StyleSheet, attribute, is_on
from shiftright.documents.formats.xml.tree import XML, Element
from shiftright.translation.passages import LINE_BREAK, Range, Role

NO_BREAK_HYPHEN = "\u2011"
# Word works these out again, and they would cut words in two.
_STALE = ("proofErr", "lastRenderedPageBreak", "softHyphen")
_CONTAINERS = {
    "hyperlink": "a",
    "ins": "ins",
    "moveTo": "ins",
    "del": "del",
    "moveFrom": "del",
    "smartTag": "span",
    "customXml": "span",
    "dir": "span",
    "bdo": "span",
}
_RANGE_EDGE = re.compile(r"(bookmark|perm|\w+Range)(Start|End)")
_OPAQUE_ROLES = {
    "tab": (Role.BREAK, "tab"),
    "ptab": (Role.BREAK, "tab"),
    "br": (Role.BREAK, LINE_BREAK),
    "cr": (Role.BREAK, LINE_BREAK),
    "oMathPara": (Role.BREAK, "math"),
    "oMath": (Role.WORD, "math"),
    "fld": (Role.WORD, "field"),
    "pgNum": (Role.WORD, "field"),
    "sym": (Role.ORNAMENT, "symbol"),
    "footnoteReference": (Role.HIDDEN, "note"),
    "endnoteReference": (Role.HIDDEN, "note"),
}
_PICTURES = ("drawing", "pict", "object", "AlternateContent")
_HOLDS_A_VALUE = ("date", "checkbox", "picture", "citation")
_REPEATS_TEXT = ("dataBinding", "dropDownList", "comboBox")  # a property's, or a choice's
_BOUND_TO_TEXT = re.compile(r":(?:title|subject|description|Abstract)(?:\[1\])?$")
_WHITE_SPACE = str.maketrans("\t\r\n", "   ")


class RunReader:
    """Reads one part's paragraphs, in order, since a field may span several."""

    def __init__(self, source: str, sheet: StyleSheet, joins_ruby: bool) -> None:
        self._source, self._sheet, self._joins_ruby = source, sheet, joins_ruby
        self._deletions = 0  # around the item that is being read
        self.fields = FieldStack()

    def read(self, paragraph: Element) -> list[Item]:
        return self.fields.folded(self._items(paragraph))

    def _items(self, parent: Element) -> list[Item]:
        items: list[Item] = []
        start = content_start(parent)
        for child in parent.elements():
            if child.name == "r":
                for item in self._run_items(child):
                    if not (items and self._joins_ruby and _joins_ruby(items[-1], item)):
                        items.append(item)
            elif child.name not in (*_STALE, "endParaRPr") and child.start >= start:
                item = self._item(child)
                if not (items and _joins(items[-1], item)):
                    items.append(item)
        return items

    def _item(self, element: Element) -> Item:
        whole = [(element.start, element.end)]
        if edge := _RANGE_EDGE.fullmatch(element.name):
            side = "begin" if edge[2] == "Start" else "end"
            return Edge(side, edge[1], whole, attribute(element, "id"))  # type: ignore[arg-type]
        if element.name == "sdt" and (content := element.find("sdtContent")):
            return self._content_control(element, content)
        if element.name == "fldSimple":
            group = self._group("field", element, element)
            return field_item(attribute(element, "instr"), group)
        if name := _CONTAINERS.get(element.name):
            self._deletions += element.name == "del"
            group = self._group(name, element, element)
            self._deletions -= element.name == "del"
            group.role = Role.HIDDEN if name == "del" else None
            group.identity = None if name == "span" else _identity(element)
            return group
        return _opaque(element, whole)

    def _group(self, name: str, element: Element, content: Element) -> Container:
        start = content_start(content)
        opening, closing = (element.start, start), (content.content_end, element.end)
        return Container(name, [opening], self._items(content), [closing])

    def _content_control(self, control: Element, content: Element) -> Item:
        if holds_a_value(control):
            return Opaque([(control.start, control.end)], Role.WORD, "field")
        group = self._group("span", control, content)
        properties = control.find("sdtPr")
        if properties and properties.elements("showingPlcHdr", *_REPEATS_TEXT):
            group.role = Role.WORD
        return group

    def _run_items(self, run: Element) -> Iterator[Item]:
        style = self._sheet.style_of(run, self._source)
        head, tail = (run.start, content_start(run)), (run.content_end, run.end)
        tag = "delText" if self._deletions else "t"
        follows_note = False  # the text is then the note's own sign
        for child in run.elements():
            xml = [head, (child.start, child.end), tail]
            if child.name in ("t", "delText") and (style.is_hidden or follows_note):
                yield Opaque(xml, Role.HIDDEN, "hidden")
            elif child.name in ("t", "delText"):
                yield Words(_text(child), style, run, xml, child.name)
            elif child.name == "noBreakHyphen":
                yield Words(NO_BREAK_HYPHEN, style, run, xml, tag)
            elif child.name == "fldChar":
                yield Edge(attribute(child, "fldCharType"), "field", xml)  # type: ignore[arg-type]
            elif child.name in ("instrText", "delInstrText"):
                yield Edge("instruction", "field", xml, child.text)
            elif child.name == "ruby" and (base := child.find("rubyBase")):
                reading = child.find("rt") or base
                # The opening holds the reading, as its last span but one.
                start, end = reading.content_start, min(reading.content_end, base.content_start)
                opening = [head, (child.start, start), (start, end), (end, base.content_start)]
                closing = [(base.content_end, child.end), tail]
                yield Container("ruby", opening, self._items(base), closing)
            elif child.name != "rPr" and child.name not in _STALE:
                follows_note = attribute(child, "customMarkFollows") in ("1", "true", "on")
                yield _opaque(child, xml)


def content_start(element: Element) -> int:
    """Return the offset after an element's properties, which come first."""
    first = next((child for child in element.children if isinstance(child, Element)), None)
    is_properties = first and first.name.endswith("Pr") and first.name != "endParaRPr"
    return first.end if first and is_properties else element.content_start


def holds_a_value(control: Element) -> bool:
    """Whether a content control shows data, such as a date or a name, and no text."""
    properties = control.find("sdtPr")
    if properties is None or is_on(properties, "showingPlcHdr"):
        return False
    binding = properties.find("dataBinding")
    if binding and not properties.find("repeatingSection"):
        return not _BOUND_TO_TEXT.search(attribute(binding, "xpath"))
    return bool(properties.elements(*_HOLDS_A_VALUE))


def is_drawingml(element: Element) -> bool:
    return "drawingml" in element.namespace


def _text(element: Element) -> str:
    keeps_space = element.get("space", XML) == "preserve" or is_drawingml(element)
    text = element.text.translate(_WHITE_SPACE)
    return text if keeps_space else text.strip(" ")


def _opaque(element: Element, xml: list[Range]) -> Opaque:
    if element.name in _PICTURES:
        shapes = element.descendants()
        floats = any(s.name == "anchor" or "absolute" in (s.get("style") or "") for s in shapes)
        return Opaque(xml, Role.HIDDEN if floats else Role.ORNAMENT, "img")
    return Opaque(xml, *_OPAQUE_ROLES.get(element.name, (Role.HIDDEN, "hidden")))


def _identity(element: Element) -> object:
    """Return what the pieces of one link or tracked change share: all but the id and date."""
    serial = [f"{{{element.namespace}}}{name}" for name in ("id", "date")]
    attributes = element.attributes.items()
    return element.name, {k: v for k, v in attributes if k not in serial and "dateUtc" not in k}


def _joins_ruby(last: Item, item: Item) -> bool:
    """Join adjacent ruby and its readings, since each character of a word may have its own."""
    if not (isinstance(last, Container) and isinstance(item, Container)):
        return False
    if is_ruby := last.name == item.name == "ruby":
        last.opening.insert(-1, item.opening[-2])
        last.items += item.items
    return is_ruby


def _joins(last: Item, item: Item) -> bool:
    if not (isinstance(last, Container) and isinstance(item, Container) and item.identity):
        return False
    if is_same := last.identity == item.identity and bool(last.items):
        last.items += item.items
    return is_same
