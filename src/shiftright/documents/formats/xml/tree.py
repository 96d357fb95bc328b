"""Reads XML into a tree whose nodes know their places in the source, where slots can go.

Nothing outside the text is read, and an entity that the file declares stays a node of its own.
"""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Literal
from xml.parsers import expat
from xml.parsers.expat import errors

from shiftright.documents.formats.document import Malformed, Slot, fixed_slot
from shiftright.translation.cancellation import stop_if_cancelled

XML = "http://www.w3.org/XML/1998/namespace"  # of xml:lang and xml:space
MAX_DEPTH = 200  # so that a format may walk the tree by recursion

_START_TAG = re.compile(r"""<(?:[^"'>]++|"[^"]*+"|'[^']*+')*+>""")
_ATTRIBUTE = re.compile(r"""\s([^\s=]++)\s*+=\s*+(?:"([^"]*+)"|'([^']*+)')""")
_ENCODING = re.compile(r"""\ufeff?<\?xml\s[^>]*?encoding\s*=\s*["'](?!utf-8["'])([\w.:-]+)""", re.I)
_DECLARED = re.compile(rb"""\s*<\?xml\s[^>]*?encoding\s*=\s*["'](?!utf-?16)([^"']+)""", re.I)
_REFERENCE = re.compile(r"&([^\s&;#]++);")
_PREDEFINED = {"amp": "&", "lt": "<", "gt": ">", "quot": '"', "apos": "'"}
_FORBIDDEN = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_IN_TEXT = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", "\r": "&#13;"})
_IN_ATTRIBUTE = _IN_TEXT | str.maketrans({"\n": "&#10;", "\t": "&#9;"})
_ENTITY_ALLOWANCE = 1_000_000  # characters that entities may add, besides the file's own size
_ADVICE = {
    errors.XML_ERROR_TAG_MISMATCH: "has an end tag that does not match the open element",
    errors.XML_ERROR_NO_ELEMENTS: "ends before the XML is complete",
    errors.XML_ERROR_UNCLOSED_TOKEN: "opens a tag, quote or comment that never ends",
    errors.XML_ERROR_INVALID_TOKEN: "has a character that XML forbids there, such as a bare &",
    errors.XML_ERROR_UNDEFINED_ENTITY: "uses an entity that is not declared",
    errors.XML_ERROR_UNBOUND_PREFIX: "uses a prefix that no xmlns attribute declares",
}


@dataclass(slots=True, eq=False)
class Text:
    """Anything but an element. `source[start:end]` has its delimiters too, as `<![CDATA[`."""

    kind: Literal["text", "cdata", "entity", "comment", "instruction"]
    text: str  # as a parser gives it: &amp; and &#160; resolved, and each line end a \n
    start: int
    end: int
    line: int

    @property
    def is_content(self) -> bool:
        return self.kind not in ("comment", "instruction")


@dataclass(slots=True, eq=False)
class Element:
    namespace: str
    name: str  # without a prefix
    prefix: str
    attributes: dict[str, str]  # by name, or by "{namespace}name"; xmlns is not among them
    children: list["Element | Text"]
    line: int
    start: int  # of the start tag
    content_start: int  # the end of the start tag
    content_end: int  # the start of the end tag; in <a/>, these two equal `end`
    end: int

    @property
    def tag(self) -> str:
        """The name as the source spells it."""
        return f"{self.prefix}:{self.name}" if self.prefix else self.name

    @property
    def is_self_closing(self) -> bool:
        return self.content_start == self.end

    @property
    def text(self) -> str:
        """All the text within it."""
        return "".join(c.text for c in self.children if isinstance(c, Element) or c.is_content)

    def get(self, name: str, namespace: str = "") -> str | None:
        return self.attributes.get(f"{{{namespace}}}{name}" if namespace else name)

    def elements(self, *names: str) -> list["Element"]:
        """Return the child elements, or those that have one of these names."""
        return [
            c for c in self.children if isinstance(c, Element) and (not names or c.name in names)
        ]

    def find(self, name: str) -> "Element | None":
        """Return the first child element of that name."""
        return next((c for c in self.children if isinstance(c, Element) and c.name == name), None)

    def descendants(self, *names: str) -> Iterator["Element"]:
        """Yield the elements within it, or those of these names, in the source's order."""
        waiting = self.children[::-1]
        while waiting:
            if isinstance(node := waiting.pop(), Element):
                waiting += node.children[::-1]
                if not names or node.name in names:
                    yield node


Node = Element | Text


def read_xml(source: str, allows_undeclared: bool = False) -> Element:
    """Return the root element. Offsets count the characters of `source`.

    With `allows_undeclared`, any entity may be used, as if an outside DTD had declared it.
    """
    return _XmlParser(source, allows_undeclared).read()


def attribute_span(source: str, element: Element, name: str) -> tuple[int, int] | None:
    """Return a value's span within its quotes. The name is spelt as in the source: `xml:lang`."""
    matches = _ATTRIBUTE.finditer(source, element.start, element.content_start)
    return next((m.span(2 if m[2] is not None else 3) for m in matches if m[1] == name), None)


def attribute_slot(source: str, element: Element, name: str, value: str) -> Slot:
    """Set an attribute, and add it after the others if it is missing."""
    if span := attribute_span(source, element, name):
        return fixed_slot(*span, escape_attribute(value, source[span[1]]))
    start_tag = source[element.start : element.content_start]
    end = element.start + len(start_tag[:-1].removesuffix("/").rstrip())
    return fixed_slot(end, end, f' {name}="{escape_attribute(value)}"')


def sniff_encoding(start: bytes) -> str:
    """Return the encoding of XML with no byte-order mark. What reads as ASCII is no UTF-16."""
    if 0 in start[:2]:
        return "utf-16le" if start[0] else "utf-16be"
    declared = _DECLARED.match(start)
    return declared[1].decode("latin-1") if declared else "utf-8"


def encoding_slots(source: str) -> list[Slot]:
    """Make the XML declaration say UTF-8, which the output always is."""
    found = _ENCODING.match(source)
    return [fixed_slot(*found.span(1), "UTF-8")] if found else []


def without_forbidden(text: str) -> str:
    """Remove the control characters that XML cannot hold, even as references."""
    return _FORBIDDEN.sub(lambda found: " " if found[0] in "\x0b\x0c" else "", text)


def escape_text(text: str) -> str:
    return without_forbidden(text).translate(_IN_TEXT)


def escape_attribute(text: str, quote: str = '"') -> str:
    escaped = without_forbidden(text).translate(_IN_ATTRIBUTE)
    return escaped.replace(quote, "&quot;" if quote == '"' else "&apos;")


def escape_cdata(text: str) -> str:
    return without_forbidden(text).replace("]]>", "]]]]><![CDATA[>")


def _split_name(name: str) -> tuple[str, str, str]:
    """Split expat's name into a namespace, a local name and a prefix."""
    pieces = name.split("\x01")
    return ("", name, "") if len(pieces) == 1 else (pieces[0], pieces[1], "".join(pieces[2:]))


def _attribute_key(name: str) -> str:
    namespace, local, _ = _split_name(name)
    return f"{{{namespace}}}{local}" if namespace else local


class _XmlParser:
    def __init__(self, source: str, allows_undeclared: bool) -> None:
        self._source, self._bytes = source, source.encode(errors="surrogatepass")
        self._byte = self._character = 0  # one place, counted in both ways
        self._open = [Element("", "", "", {}, [], 0, 0, 0, 0, 0)]
        self._run: Text | None = None  # the text or CDATA that is being read
        self._pieces: list[str] = []
        self._entities = dict(_PREDEFINED)
        self._references: Counter[str] = Counter()
        self._allowance = _ENTITY_ALLOWANCE + len(source)
        self._split_name, self._attribute_key = cache(_split_name), cache(_attribute_key)
        self._parser = parser = expat.ParserCreate("utf-8", "\x01")
        parser.UseForeignDTD(allows_undeclared)
        parser.namespace_prefixes = parser.specified_attributes = True
        parser.StartElementHandler, parser.EndElementHandler = self._start, self._end
        parser.CharacterDataHandler = self._characters
        parser.StartCdataSectionHandler = lambda: self._begin_run("cdata")
        parser.EndCdataSectionHandler = lambda: self._end_run(self._offset() + len("]]>"))
        parser.CommentHandler = lambda text: self._add("comment", text, "-->", 4)
        parser.ProcessingInstructionHandler = lambda _, text: self._add("instruction", text, "?>")
        parser.EntityDeclHandler = self._declare
        # With a default handler, expat reports an entity in the content and does not expand it.
        parser.DefaultHandler = lambda _: None
        parser.SkippedEntityHandler = self._entity

    def read(self) -> Element:
        try:
            self._parser.Parse(self._bytes, True)
        except expat.ExpatError as error:
            reason = expat.ErrorString(error.code)
            problem = _ADVICE.get(reason, f"is not well-formed XML: {reason}")
            raise Malformed(error.lineno, f"{problem} (column {error.offset + 1})") from None
        finally:
            del self._parser  # its handlers hold this reader, and with it the whole tree
        return self._open[0].elements()[0]

    def _offset(self) -> int:
        byte = self._parser.CurrentByteIndex
        if len(self._bytes) == len(self._source):
            return byte
        self._character += len(self._bytes[self._byte : byte].decode())
        self._byte = byte
        return self._character

    def _start(self, name: str, attributes: dict[str, str]) -> None:
        stop_if_cancelled()
        start, line = self._offset(), self._parser.CurrentLineNumber
        self._end_run(start)
        if len(self._open) > MAX_DEPTH:
            raise Malformed(line, f"is nested more than {MAX_DEPTH} elements deep. Flatten it")
        tag = _START_TAG.match(self._source, start)
        assert tag is not None
        if attributes:
            attributes = {self._attribute_key(key): value for key, value in attributes.items()}
        end = tag.end()
        element = Element(*self._split_name(name), attributes, [], line, start, end, end, end)
        self._open[-1].children.append(element)
        self._open.append(element)

    def _end(self, _: str) -> None:
        element = self._open.pop()
        if self._source[element.end - 2] != "/":
            element.content_end = self._offset()
            element.end = self._source.index(">", element.content_end) + 1
            self._end_run(element.content_end)

    def _characters(self, text: str) -> None:
        if self._run is None:
            self._begin_run("text")
        self._pieces.append(text)

    def _begin_run(self, kind: Literal["text", "cdata"]) -> None:
        start = self._offset()
        self._end_run(start)
        self._run = Text(kind, "", start, start, self._parser.CurrentLineNumber)
        self._open[-1].children.append(self._run)

    def _end_run(self, end: int) -> None:
        if self._run is not None:
            self._run.text, self._run.end = "".join(self._pieces), end
            self._run, self._pieces = None, []

    def _add(
        self, kind: Literal["entity", "comment", "instruction"], text: str, end: str, skip: int = 1
    ) -> None:
        start, line = self._offset(), self._parser.CurrentLineNumber
        self._end_run(start)
        stop = self._source.index(end, start + skip) + len(end)
        self._open[-1].children.append(Text(kind, text, start, stop, line))

    def _entity(self, name: str, is_parameter: bool) -> None:
        """Add an entity's node. One that only an outside DTD declares has no text."""
        if not is_parameter:
            self._add("entity", self._entities.get(name, ""), ";")

    def _declare(self, name: str, is_parameter: bool, value: str | None, *_: object) -> None:
        """Note an entity and check its expanded size, since expat does expand it in attributes."""
        line = self._parser.CurrentLineNumber
        if value is None:
            raise Malformed(line, f"declares {name}, an entity outside the file. Put its text in")
        if is_parameter:
            return
        self._references = self._references or Counter(_REFERENCE.findall(self._source))
        inner = _REFERENCE.findall(value)
        if unknown := [other for other in inner if other not in self._entities]:
            raise Malformed(line, f"uses the entity {unknown[0]} before it is declared")
        size = len(value) + sum(len(self._entities[other]) for other in inner)
        self._allowance -= size * (self._references[name] + 1)
        if self._allowance < 0:
            raise Malformed(line, f"declares {name}, an entity that expands to too much text")
        self._entities[name] = _REFERENCE.sub(lambda found: self._entities[found[1]], value)
