"""Finds the parts of a Word file that hold text, by the relationships between them."""

from collections.abc import Iterator
from functools import partial

from shiftright.documents.formats.document import Document, FormatContext
from shiftright.documents.formats.docx.language import LanguageChange
from shiftright.documents.formats.docx.paragraphs import read_part
from shiftright.documents.formats.docx.styles import StyleSheet
from shiftright.documents.formats.html.tags import name_set
from shiftright.documents.formats.package import BadPackage, Package
from shiftright.documents.formats.xml.tree import read_xml

_WITH_TEXT = name_set(
    "officeDocument header footer footnotes endnotes comments glossaryDocument numbering styles "
    "stylesWithEffects chart chartUserShapes diagramData diagramDrawing core-properties customXml"
)
_COVER_PAGE = "coverPageProps"  # of the custom XML, only this is text and no program's data


def read_documents(package: Package, context: FormatContext) -> dict[str, Document]:
    kinds = _parts(package)
    if "officeDocument" not in kinds.values():
        raise BadPackage("it is a zip archive with no Word document in it")
    if "aFChunk" in kinds.values():
        raise BadPackage(
            "it holds another file that Word merges in on opening. Open it in Word and save it"
        )
    styles = next((name for name, kind in kinds.items() if kind == "styles"), None)
    sheet = StyleSheet(package.read(styles, read_xml) if styles else None)
    change = LanguageChange.between(context.languages)
    documents, is_source = {}, not context.is_translation
    for name, kind in kinds.items():
        if kind == "customXml" and not package.holds(name, _COVER_PAGE):
            continue
        is_main = kind == "officeDocument"
        read = partial(read_part, sheet=sheet, change=change, is_main=is_main, is_source=is_source)
        if (document := package.read(name, read)).slots or is_main:
            documents[name] = document
    return documents


def _parts(package: Package) -> dict[str, str]:
    """Return each part's kind, with the main part first."""
    kinds: dict[str, str] = {}
    waiting = [""]
    for source in waiting:
        for name, kind in _related(package, source):
            if name not in kinds and kind in (*_WITH_TEXT, "aFChunk"):
                kinds[name] = kind
                waiting.append(name)
    return dict(sorted(kinds.items(), key=lambda part: part[1] != "officeDocument"))


def _related(package: Package, source: str) -> Iterator[tuple[str, str]]:
    for relationship in package.relationships(source):
        target = package.find((relationship.get("Target") or "").replace("\\", "/"), source)
        if target and relationship.get("TargetMode") != "External":
            yield target, (relationship.get("Type") or "").rpartition("/")[2]
