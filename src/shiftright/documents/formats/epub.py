"""EPUB 2 and 3: a book's pages, its tables of contents, its title and its language."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import filterfalse

from shiftright.documents.formats.document import Document, FormatContext, Slot, fixed_slot
from shiftright.documents.formats.html.tags import direction
from shiftright.documents.formats.html.xhtml import is_chapter_number, read_xhtml
from shiftright.documents.formats.package import BadPackage, Package
from shiftright.documents.formats.xml.prose import attribute_prose, element_prose
from shiftright.documents.formats.xml.tree import (
    XML,
    Element,
    attribute_slot,
    encoding_slots,
    read_xml,
)
from shiftright.inputs.languages import Pair, is_same_language, parse

_PAGES = ("application/xhtml+xml", "text/html", "text/x-oeb1-document")
_NCX = "application/x-dtbncx+xml"  # EPUB 2's table of contents
_MAY_BE_VERTICAL = ("Hans", "Hant", "Jpan", "Kore")  # such books are turned from either side


def read_documents(package: Package, context: FormatContext) -> dict[str, Document]:
    languages = context.languages
    source, target = languages.named_source, languages.named_target
    if source and target and is_same_language(source, target):
        languages = Pair(source)  # what the book declares is right as it is
    encrypted = _encrypted(package)
    documents: dict[str, Document] = {}
    for listing in _listings(package):
        root = package.read(listing, read_xml)
        documents[listing] = package.read(listing, _reader(_listing_slots, languages))
        for name, kind in _items(package, listing, root):
            if name in encrypted:
                raise BadPackage("its text is encrypted by DRM. Use a copy without it")
            if name not in documents:
                read_page = partial(read_xhtml, languages=languages)
                read = _reader(_ncx_slots, languages) if kind == _NCX else read_page
                documents[name] = package.read(name, read)
    return documents


def read_member(source: str, languages: Pair) -> Document:
    """Read a package document, a table of contents or a page, whichever it is."""
    finders = {"package": _listing_slots, "ncx": _ncx_slots}
    find = finders.get(read_xml(source, allows_undeclared=True).name)
    return _reader(find, languages)(source) if find else read_xhtml(source, languages)


def _listings(package: Package) -> list[str]:
    """Return the package documents, which list a book's files."""
    if (container := package.find("META-INF/container.xml")) is None:
        raise BadPackage("it is a zip archive without META-INF/container.xml, so it is no book")
    paths = [e.get("full-path") for e in package.read(container, read_xml).descendants("rootfile")]
    names = (package.find(path) for path in paths if path and not path.endswith(".pdf"))
    if not (found := list(dict.fromkeys(filter(None, names)))):
        raise BadPackage(f"the package document that {container} names is missing")
    return found


def _encrypted(package: Package) -> set[str | None]:
    """Return the encrypted members. Fonts are often among them, in books without DRM too."""
    if (name := package.find("META-INF/encryption.xml")) is None:
        return set()
    references = package.read(name, read_xml).descendants("CipherReference")
    return {package.find(reference.get("URI") or "") for reference in references}


def _items(package: Package, listing: str, root: Element) -> Iterator[tuple[str, str]]:
    """Yield the members with text and their media types, first the spine's in its order."""
    spine = {ref.get("idref"): index for index, ref in enumerate(root.descendants("itemref"))}
    for item in sorted(root.descendants("item"), key=lambda i: spine.get(i.get("id"), len(spine))):
        kind, address = item.get("media-type") or "", item.get("href") or ""
        if kind not in (*_PAGES, _NCX):
            continue
        if name := package.find(address, listing):
            yield name, kind
        elif item.get("id") in spine:
            raise BadPackage(f"line {item.line} of {listing} names {address}, which is missing")


def _reader(
    find: Callable[[str, Element, str | None], Iterable[Slot]], languages: Pair
) -> Callable[[str], Document]:
    def read(source: str) -> Document:
        root, target = read_xml(source), languages.target_tag
        found = filterfalse(is_chapter_number, find(source, root, target))
        slots = [*encoding_slots(source), *found]
        slots += _language_slots(source, root, target)
        return Document(source, sorted(slots, key=lambda slot: slot.start))

    return read


def _listing_slots(source: str, root: Element, target: str | None) -> Iterator[Slot]:
    for element in root.descendants("title", "description"):
        yield from element_prose(source, element)
        yield from _language_slots(source, element, target)
    for element in root.descendants("reference"):
        yield from attribute_prose(
            source, element, "title", element.get("title") or "", element.line
        )
    if not target:
        return
    language = next(root.descendants("language"), None)
    if language and not language.is_self_closing:
        yield fixed_slot(language.content_start, language.content_end, target)
    spine, name = root.find("spine"), "page-progression-direction"
    can_turn = root.get("version") != "2.0" and parse(target).script not in _MAY_BE_VERTICAL
    if spine and can_turn and (spine.get(name) == "rtl") != (direction(target) == "rtl"):
        yield attribute_slot(source, spine, name, direction(target))


def _ncx_slots(source: str, root: Element, target: str | None) -> Iterator[Slot]:
    for part in root.elements("docTitle", "navMap", "navList"):  # not authors or page numbers
        for element in [part, *part.descendants()]:
            if element.name == "text":
                yield from element_prose(source, element)
            yield from _language_slots(source, element, target)


def _language_slots(source: str, element: Element, target: str | None) -> list[Slot]:
    if target and element.get("lang", XML):
        return [attribute_slot(source, element, "xml:lang", target)]
    return []
