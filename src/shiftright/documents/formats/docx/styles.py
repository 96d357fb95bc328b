"""How a run looks, without the differences that Word records and no reader sees."""

import re
from typing import NamedTuple

from shiftright.documents.formats.html.tags import name_set
from shiftright.documents.formats.xml.tree import Element

Property = tuple[str, str]

# Proofing, letter spacing, and the twins that apply to other scripts. Then DrawingML's attributes.
_UNSEEN = name_set(
    "lang noProof webHidden kern spacing w snapToGrid ligatures bCs iCs szCs cs rtl "
    "altLang dirty err smtClean smtId"
)
_TOGGLES = name_set("b i caps smallCaps strike dstrike vanish")
_OFF = ("0", "false", "off", "none", "baseline")
_SEEN_ON_SPACES = name_set("u strike dstrike highlight shd bdr vanish")
_EMPHASES = _TOGGLES | _SEEN_ON_SPACES | {"rStyle", "vertAlign", "color", "rPrChange"}
_CODE_STYLE = re.compile(
    r"(?:source|inline|html)? ?code(?: ?(?:block|listing|char))?|verbatim char|macro text"
    r"|html (?:preformatted|keyboard|sample|typewriter|variable)"
)
_MONOSPACED = re.compile(r"courier|consolas|menlo|monaco|lucida console|\b(?:mono|code)\b", re.I)
_LONGEST_INHERITANCE = 20


class Style(NamedTuple):
    properties: frozenset[Property] = frozenset()
    name: str = "span"  # what HTML would call it
    is_code: bool = False
    is_monospaced: bool = False

    @property
    def emphases(self) -> int:
        count = sum(name in _EMPHASES and value not in _OFF for name, value in self.properties)
        return count + self.is_monospaced

    @property
    def is_hidden(self) -> bool:
        return ("vanish", "") in self.properties

    def has_spaces_like(self, other: "Style") -> bool:
        differences = self.properties ^ other.properties
        return not any(name in _SEEN_ON_SPACES and value not in _OFF for name, value in differences)


class StyleSheet:
    def __init__(self, root: Element | None) -> None:
        styles = root.elements("style") if root else []
        self._styles = {attribute(style, "styleId"): style for style in styles}
        self._known: dict[str, Style] = {}

    def names(self, style_id: str) -> list[str]:
        """Return the names of a style and its bases. Unlike ids, they are English everywhere."""
        return [value_of(style, "name").lower() for style in self._lineage(style_id)]

    def is_code(self, style_id: str) -> bool:
        return any(map(_CODE_STYLE.fullmatch, self.names(style_id)))

    def style_of(self, run: Element, source: str) -> Style:
        if (properties := run.find("rPr")) is None:
            return Style()
        spelling = source[properties.start : properties.end]
        if spelling not in self._known:
            self._known[spelling] = self._read(properties)
        return self._known[spelling]

    def _read(self, properties: Element) -> Style:
        own, style_id = _properties(properties), value_of(properties, "rStyle")
        inherited = (style.find("rPr") for style in self._lineage(style_id))
        effective: dict[str, str] = {}
        for level in [own, *map(_properties, filter(None, inherited))]:
            effective = level | effective
        is_monospaced = bool(_MONOSPACED.search(effective.get("rFonts", "")))
        return Style(
            frozenset(own.items()), _name(effective), self.is_code(style_id), is_monospaced
        )

    def _lineage(self, style_id: str) -> list[Element]:
        styles: list[Element] = []
        while style_id and style_id in self._styles and len(styles) < _LONGEST_INHERITANCE:
            styles.append(self._styles[style_id])
            style_id = value_of(styles[-1], "basedOn")
        return styles


def attribute(element: Element, name: str) -> str:
    """Return an attribute in the element's own namespace, which differs in strict files."""
    return element.get(name, element.namespace) or ""


def value_of(parent: Element | None, name: str) -> str:
    child = parent and parent.find(name)
    return attribute(child, "val") if child else ""


def is_on(parent: Element | None, name: str) -> bool:
    return bool(parent and parent.find(name)) and value_of(parent, name) not in _OFF


def _properties(properties: Element) -> dict[str, str]:
    found = properties.attributes | {one.name: _value(one) for one in properties.elements()}
    is_unset = ("rFonts", "")
    return {k: value for k, value in found.items() if k not in _UNSEEN and (k, value) != is_unset}


def _value(element: Element) -> str:
    if element.name == "rFonts":
        return attribute(element, "asciiTheme") or attribute(element, "ascii")
    if element.name in _TOGGLES:
        return "0" if attribute(element, "val") in _OFF else ""
    if element.name == "rPrChange":
        return attribute(element, "author")
    values = (
        value for one in [element, *element.descendants()] for value in one.attributes.values()
    )
    return attribute(element, "val") if element.name in ("u", "vertAlign") else " ".join(values)


def _name(properties: dict[str, str]) -> str:
    if position := {"superscript": "sup", "subscript": "sub"}.get(properties.get("vertAlign", "")):
        return position
    return next((name for name in "biu" if properties.get(name, "0") not in _OFF), "span")
