"""What catalogs in XML share: elements as entries, and mixed content as passages."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace

from shiftright.documents.formats.catalogs.keyed import Catalog, Entry, group_of
from shiftright.documents.formats.document import Slot
from shiftright.documents.formats.xml import tree as xml_tree
from shiftright.documents.formats.xml.tree import Element
from shiftright.translation.passages import Mark, PassagePart, Role

SPACE = " \t\r\n"
_LAST_COMMENT = re.compile(r"(?s)[ \t]*(?><!--.*?-->)(?=[ \t]*[\r\n])|")
_DECLARED_PREFIX = re.compile(r"""\s(xmlns:([\w.-]+))\s*=\s*["']([^"']*)""")


class XmlCatalog(Catalog):
    COMMENT = r"(?s)<!--.*?-->"
    AFTER_LAYOUT = "<"
    top: Element

    def entry(self, name: str, element: Element) -> Entry:
        """Return an element as a constant entry, with any comment that ends its line."""
        comment = _LAST_COMMENT.match(self.text, element.end)
        end = comment.end() if comment else element.end
        return Entry(name, element.line, element.start, end, (element.start, element.end))

    def group(self, entry: Entry, element: Element, children: list[Entry]) -> Entry:
        if element.is_self_closing:
            return group_of(entry, children, None)
        inside = element.content_start if children else self.space_start(element.content_end)
        return group_of(entry, children, inside)

    def bare(self, entry: Entry) -> Entry:
        return replace(entry, end=entry.value[1])

    def adopt(self, source: Catalog, is_edited: bool) -> list[Slot]:
        """Declare UTF-8, and the namespace prefixes that the source's entries use."""
        assert isinstance(source, XmlCatalog)
        slots, top = xml_tree.encoding_slots(self.text), source.top
        if not is_edited or self.top.is_self_closing:
            return slots
        for name, prefix, uri in _DECLARED_PREFIX.findall(
            source.text, top.start, top.content_start
        ):
            is_used = source.text.find(f"{prefix}:", top.content_start) >= 0
            if is_used and not xml_tree.attribute_span(self.text, self.top, name):
                slots.append(xml_tree.attribute_slot(self.text, self.top, name, uri))
        return slots

    def content(
        self, element: Element, role_of: Callable[[Element], Role | None]
    ) -> Iterator[PassagePart]:
        """Yield mixed content. An element with a role is one mark, and any other a pair."""
        for node in element.children:
            raw = self.text[node.start : node.end]
            if isinstance(node, Element):
                if role := role_of(node):
                    yield Mark(raw, role)
                elif node.is_self_closing:
                    yield Mark(raw, Role.HIDDEN)
                else:
                    yield Mark(self.text[node.start : node.content_start], Role.OPEN, node.name)
                    yield from self.content(node, role_of)
                    yield Mark(self.text[node.content_end : node.end], Role.CLOSE, node.name)
            elif node.kind in ("text", "cdata"):
                yield node.text
            else:
                yield Mark(raw, Role.WORD if node.is_content else Role.HIDDEN)


def sole_cdata(element: Element) -> xml_tree.Text | None:
    """Return the CDATA section that is all of its content."""
    nodes = [
        n
        for n in element.children
        if isinstance(n, Element) or n.kind != "text" or n.text.strip(SPACE)
    ]
    first = nodes[0] if len(nodes) == 1 else None
    return first if isinstance(first, xml_tree.Text) and first.kind == "cdata" else None
