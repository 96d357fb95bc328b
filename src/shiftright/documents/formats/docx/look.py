"""A digest of everything in a Word file but its wording: formatting, pictures, links and the rest.

It leaves out what Word changes unasked on saving. Any other difference counts, so a program that
spells the same formatting otherwise gives another digest, which is the safe side.
"""

import hashlib
from collections.abc import Iterable, Iterator, Mapping
from itertools import groupby

from shiftright.documents.formats.document import Document
from shiftright.documents.formats.docx.styles import attribute
from shiftright.documents.formats.html.tags import name_set
from shiftright.documents.formats.package import Package
from shiftright.documents.formats.xml.tree import Element, read_xml

_UNSEEN_PARTS = name_set(
    "settings webSettings fontTable people extended-properties core-properties thumbnail "
    "stylesWithEffects"
)
_UNSEEN = name_set("proofErr lastRenderedPageBreak softHyphen lang noProof rsid latentStyles")
_BLANK = "\ue000"
_TEXT = name_set("t delText")
# Serial numbers, and the attributes that are translated.
_UNSEEN_ATTRIBUTES = name_set(
    "paraId textId anchorId editId durableId Ignorable hint descr title tooltip displayText"
)


def look_of(package: Package, documents: Iterable[Document]) -> str:
    untranslated = sorted(filter(None, map(_untranslated, documents)))
    return _digest([_Looks(package).of_related(""), untranslated])


def _untranslated(document: Document) -> str:
    """Return the text that is never translated: code, hidden text and fields' values."""
    passages = (passage for slot in document.slots for passage in slot.passages)
    blanks = ([_BLANK if isinstance(part, str) else part for part in one] for one in passages)
    text = document.render(blanks, lambda slot: None)
    left = "".join(element.text for element in read_xml(text).descendants(*_TEXT))
    return "".join(left.replace(_BLANK, "").split())


class _Looks:
    """Digests parts by their content, since saving numbers them and their relationships anew."""

    def __init__(self, package: Package) -> None:
        self._package = package
        self._parts: dict[str, str] = {}

    def of_related(self, source: str) -> str:
        return _digest(sorted(self._relationships(source).values()))

    def _relationships(self, source: str) -> dict[str, str]:
        found = {}
        for one in self._package.relationships(source):
            kind, target = (one.get("Type") or "").rpartition("/")[2], one.get("Target") or ""
            is_external = one.get("TargetMode") == "External"
            part = None if is_external else self._package.find(target, source)
            if kind not in _UNSEEN_PARTS:
                found[one.get("Id") or ""] = self._of_part(part) if part else target
        return found

    def _of_part(self, name: str) -> str:
        if name not in self._parts:
            self._parts[name] = ""  # parts may refer to each other
            related = self._relationships(name)
            if name.endswith(".xml") and not name.startswith("customXml"):
                own = _of_element(self._package.read(name, read_xml), related)
            else:
                own = self._package.checksum(name)
            self._parts[name] = _digest([own, sorted(related.values())])
        return self._parts[name]


def _of_element(element: Element, related: Mapping[str, str]) -> str:
    attributes = sorted(
        (name, related.get(value, value) if "relationships}" in key else value)
        for key, value in element.attributes.items()
        if (name := key.rpartition("}")[2]) not in _UNSEEN_ATTRIBUTES
        and not name.startswith("rsid")
    )
    children = list(_of_children(element, related))
    if element.name in ("rPr", "pPr") and not (attributes or children):
        return ""
    # A translation or a correction may put a paragraph's pieces in another order.
    content = sorted(children) if element.name == "p" else children
    text = "" if element.elements() else element.text.strip()
    return _digest([element.name, attributes, content, text])


def _of_children(element: Element, related: Mapping[str, str]) -> Iterator[str]:
    """Digest an element's children. Word cuts runs at will, so equal neighbours count once."""
    children = (child for child in element.elements() if _is_seen(child))
    for is_run, group in groupby(children, key=lambda child: child.name == "r"):
        if not is_run:
            yield from filter(None, (_of_element(child, related) for child in group))
            continue
        styles = []
        for run in group:
            properties = run.find("rPr")
            styles.append(_of_element(properties, related) if properties else "")
            things = (c for c in run.elements() if c.name not in (*_UNSEEN, *_TEXT, "rPr"))
            yield from (_of_element(thing, related) for thing in things)
        yield from (style for style, _ in groupby(styles) if style)


def _is_seen(element: Element) -> bool:
    """Whether an element is a visible change. Word's own bookmarks start with an underscore."""
    if element.name.startswith("bookmark"):
        return attribute(element, "name")[:1] not in ("", "_")
    return element.name not in _UNSEEN


def _digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:32]
