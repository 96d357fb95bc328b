"""Reads catalogs by key, and brings a translated catalog up to date with its source.

A key is a string that names one message in every language: `menu/file/open`, `files_few`.
`format` is one of CATALOGS, and `name` is what an error calls the file. Texts have no BOM.
"""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager

from shiftright.documents import formats
from shiftright.documents.formats.catalogs import keyed_edits
from shiftright.documents.formats.catalogs.keyed import Catalog, leaves
from shiftright.documents.formats.document import Context, Document, Malformed
from shiftright.errors import ShiftrightError


def messages(text: str, format: str, name: str, context: Context) -> dict[str, str]:
    """Each message of a source catalog, by the key that its translation has.

    So for Russian there is a key for `few`, with the text of `other`. Empty messages are left out.
    """
    with _naming(name, format):
        source = _read(text, format, context)
        found = leaves(source.root, source.wanted)
        return _without_empty(source.sources(key, entry) for key, entry in found if entry.message)


def constants(text: str, format: str, name: str, context: Context) -> dict[str, str]:
    """What a source catalog has besides messages, as it is spelled, by key.

    These are numbers, ARB's metadata, Android's untranslatable strings and the like. `filled` takes
    their keys as `outdated` and `deleted` too, so that a translation's copies of them stay true.
    """
    with _naming(name, format):
        source = _read(text, format, context)
        found = leaves(source.root, source.wanted)
        return {key: text[slice(*e.value)] for key, e in found if not (e.message or e.edits)}


def translations(text: str, format: str, name: str, context: Context) -> dict[str, str]:
    """The translations in a translated catalog that are not empty, by the keys of `messages`."""
    if not text.strip():
        return {}
    with _naming(name, format):
        present = _read(text, format, context, is_translation=True)
        found = leaves(present.root, lambda group: group.children)
        return _without_empty(present.translations(key, entry) for key, entry in found)


def filled(
    source_text: str,
    existing_text: str,
    format: str,
    name: str,
    context: Context,
    outdated: Collection[str] = (),
    deleted: Collection[str] = (),
) -> Document:
    """The existing translation, with slots that bring it up to date. Their lines are the source's.

    Missing and empty keys are filled, `outdated` ones translated again, and `deleted` ones removed,
    unless the source has them. All else stays, also a key that only the existing file has.
    Raises ShiftrightError if the two files cannot be merged.
    """
    if not existing_text.strip():
        return formats.parse(source_text, format, name, context)
    with _naming(name, format):
        source = _read(source_text, format, context)
    with _naming(f"the translation of {name}", format):
        present = _read(existing_text, format, context, is_translation=True)
        changes = (set(map(source.entry_key, keys)) for keys in (outdated, deleted))
        document = keyed_edits.updated(source, present, *changes)
    if document.slots:
        _check_merged(document, format, name, context)
    return document


def _read(text: str, format: str, context: Context, is_translation: bool = False) -> Catalog:
    reader: type[Catalog] = formats.REGISTRY[format].module.Reader
    return reader(text, context, is_translation)


def _without_empty(entries: Iterable[dict[str, str]]) -> dict[str, str]:
    return {key: text for texts in entries for key, text in texts.items() if text}


def _check_merged(document: Document, format: str, name: str, context: Context) -> None:
    """An entry may be unfit for its new place, as an alias is where its anchor is missing."""
    sources = (passage for slot in document.slots for passage in slot.passages)
    try:
        _read("".join(piece for piece, _ in document.pieces(sources)), format, context, True)
    except Malformed as fault:
        raise ShiftrightError(
            f"Cannot add the new entries of {name} to its translation: then line {fault.line} "
            f"{fault.problem}."
        ) from None


@contextmanager
def _naming(name: str, format: str) -> Iterator[None]:
    try:
        yield
    except Malformed as fault:
        raise formats.refusal(fault, name, format) from None
