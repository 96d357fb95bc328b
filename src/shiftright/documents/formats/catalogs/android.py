"""Android's string resources: strings, string arrays and plurals."""

import re
from dataclasses import replace

from shiftright.documents.formats import is_android_resources, known_formats
from shiftright.documents.formats.catalogs import android_strings
from shiftright.documents.formats.catalogs.keyed import Entry, plural_name
from shiftright.documents.formats.catalogs.xml_catalog import SPACE, XmlCatalog, sole_cdata
from shiftright.documents.formats.document import (
    Malformed,
    Slot,
    prose_slot,
)
from shiftright.documents.formats.xml.tree import (
    Element,
    attribute_slot,
    attribute_span,
    escape_cdata,
    escape_text,
    read_xml,
)
from shiftright.translation.markup import printf
from shiftright.translation.markup.spans import with_spans
from shiftright.translation.passages import Mark, Passage, PassagePart, Range, Role, joined, tidied

_REFERENCE = re.compile(r"\s*[@?]\S+\s*")  # to another resource
_GROUPS = ("plurals", "string-array")


class Reader(XmlCatalog):
    def read(self) -> Entry:
        if not is_android_resources(self.text):
            problem = "does not start Android's <resources>, and other XML cannot be translated"
            raise Malformed(1, f"{problem}. {known_formats().removesuffix('.')}")
        self.top = top = read_xml(self.text)
        self._strings: dict[int, tuple[Element, Passage]] = {}  # by start
        self._others: set[int] = set()  # the starts of the resources that are no strings
        is_translated = top.get("translatable") != "false"
        root = self.entry("", top)
        self.group(root, top, [self._resource(one, is_translated) for one in top.elements()])
        target = self.context.languages.target_tag
        if target and not self.is_translation and attribute_span(self.text, top, "tools:locale"):
            root.edits = [attribute_slot(self.text, top, "tools:locale", target)]
        return root

    def slots(self, entry: Entry) -> list[Slot]:
        element, passage = self._strings[entry.start]
        start, end = self._span(element)
        escape = escape_cdata if sole_cdata(element) else escape_text
        is_quoted = self.text[start] == self.text[end - 1] == '"' and not element.elements()

        passage = entry.for_model(passage)
        is_format = android_strings.is_format(passage)

        def write(translation: Passage) -> str:
            return android_strings.escaped(translation, escape, is_quoted, is_format)

        return [prose_slot(self.text, start, end, entry.line, passage, write)]

    def passage(self, entry: Entry, message: str) -> Passage:
        return self._strings[entry.start][1]

    def wanted(self, group: Entry) -> list[Entry]:
        """Leave out colours and styles, since a translation's copy would override dark mode's."""
        languages = self.context.languages
        is_copy = group is not self.root or languages.source == languages.target
        return [e for e in super().wanted(group) if is_copy or e.start not in self._others]

    def is_plural_set(self, forms: dict[str, Entry], group: Entry) -> bool:
        return True

    def variables(self, entry: Entry) -> set[str]:
        """Return only the conversions, as one form may say %d where another says %1$d."""
        return set(re.findall(printf.JAVA_DIRECTIVE, entry.message or ""))

    def _resource(self, element: Element, is_translated: bool) -> Entry:
        kind = (element.name == "item" and element.get("type")) or element.name
        names = [] if kind == "string" else [kind]
        names += filter(None, [element.get("name"), element.get("product")])
        entry = self.entry(":".join(names), element)
        if kind not in ("string", *_GROUPS) and element.get("name"):
            self._others.add(entry.start)
        if is_translated and element.get("translatable") != "false":
            if kind == "string":
                self._read_string(entry, element)
            elif kind in _GROUPS:
                items = [self._item(one, index) for index, one in enumerate(element.elements())]
                self.group(entry, element, items)
        # Android falls back on the source's own file for what has no words.
        entry.is_optional = not any(one.message for one in entry.children or [entry])
        return entry

    def _item(self, element: Element, index: int) -> Entry:
        entry = self.entry(element.get("quantity") or str(index), element)
        if span := attribute_span(self.text, element, "quantity"):
            entry.plural = plural_name(entry.name, self.text, span[1])
        if element.get("translatable") != "false":
            self._read_string(entry, element)
        return entry

    def _read_string(self, entry: Entry, element: Element) -> None:
        if _REFERENCE.fullmatch(element.text) and not element.elements():
            return
        parts = [_as_variable(part) for part in self.content(element, _role)]
        escape = escape_cdata if sole_cdata(element) else escape_text
        passage = android_strings.unescaped(_stripped(parts), escape)
        self._strings[entry.start], entry.message = (element, passage), joined(passage)

    def _span(self, element: Element) -> Range:
        """Return the span of an element's text, without the space that lays it out."""
        start, end = element.content_start, element.content_end
        if cdata := sole_cdata(element):
            start, end = cdata.start + len("<![CDATA["), cdata.end - len("]]>")
        content = self.text[start:end]
        start += len(content) - len(content.lstrip(SPACE))
        return start, start + len(_without_end_space(content.lstrip(SPACE)))


def _role(element: Element) -> Role | None:
    if element.name == "g":  # xliff:g, around what must not be translated
        return Role.WORD
    return Role.BREAK if element.name == "br" else None


def _as_variable(part: PassagePart) -> PassagePart:
    """Give an xliff:g the example number and the fixed order of the directive that it holds."""
    if isinstance(part, Mark) and part.role is Role.WORD:
        inner = [p for p in with_spans([re.sub("<[^<>]*>", "", part.raw)]) if isinstance(p, Mark)]
        example = inner[0].example if len(inner) == 1 else None
        return replace(part, keeps_order=any(p.keeps_order for p in inner), example=example)
    return part


def _stripped(parts: Passage) -> Passage:
    parts = tidied(parts)
    if parts and isinstance(parts[0], str):
        parts[0] = parts[0].lstrip(SPACE)
    if parts and isinstance(parts[-1], str):
        parts[-1] = _without_end_space(parts[-1])
    return parts


def _without_end_space(text: str) -> str:
    """Strip trailing space, except one with a backslash before it."""
    bare = text.rstrip(SPACE)
    return text[: len(bare) + (len(bare) - len(bare.rstrip("\\"))) % 2]
