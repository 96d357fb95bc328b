"""Reads catalogs by key, and edits a translated catalog.

A key is a string that names one message in every language: `menu/file/open`, `files_few`.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import NamedTuple

from shiftright.documents import formats
from shiftright.documents.formats.catalogs import keyed_edits
from shiftright.documents.formats.catalogs.keyed import Catalog, Entry, key_of, leaves
from shiftright.documents.formats.document import Document, FormatContext, Malformed, Slot
from shiftright.errors import ShiftrightError
from shiftright.translation.passages import Passage


class CatalogMessage(NamedTuple):
    text: str
    entry: Entry
    catalog: Catalog

    @property
    def passage(self) -> Passage:
        return self.catalog.passage(self.entry, self.text)

    @property
    def declared_source(self) -> str:
        return self.catalog.declared_source(self.entry)

    @property
    def is_fuzzy(self) -> bool | None:
        return self.catalog.is_fuzzy(self.entry)


class CatalogFile:
    """A source catalog or a translated one, as `context` says. An error calls it `name`."""

    def __init__(self, text: str, format: str, name: str, context: FormatContext) -> None:
        self.text, self.format, self.name, self.context = text, format, name, context
        with self._naming():
            reader: type[Catalog] = formats.REGISTRY[format].module.Reader
            self.catalog = catalog = reader(text, context, context.is_translation)
            self._children = (lambda g: g.children) if context.is_translation else catalog.wanted
            self._leaves = list(leaves(catalog.root, self._children))

    @cached_property
    def messages(self) -> dict[str, CatalogMessage]:
        """The messages that are not empty, by the keys that the translation has.

        So a source has a key for Russian's `few`, with the text of `other`.
        """
        catalog = self.catalog
        read = catalog.translations if self.context.is_translation else catalog.sources
        with self._naming():
            return {
                key: CatalogMessage(text, entry, catalog)
                for path, entry in self._leaves
                for key, text in read(path, entry).items()
                if text
            }

    @cached_property
    def constants(self) -> dict[str, str]:
        """The values that are no messages, such as numbers, as they are spelled."""
        plain = ((key, e) for key, e in self._leaves if not (e.message or e.edits))
        return {key: self.text[slice(*entry.value)] for key, entry in plain}

    @cached_property
    def descriptions(self) -> set[str]:
        """The constants that describe a message, and come and go with it."""
        return {key for key, entry in self._leaves if entry.owner}

    @cached_property
    def lists(self) -> dict[str, list[list[str]]]:
        """Map each outermost list to the keys within each of its items."""
        return dict(self._lists(self.catalog.root, ""))

    @cached_property
    def plurals(self) -> dict[str, str]:
        """Map each plural form of a source to the texts of all forms of its message."""
        groups = defaultdict(list)
        for key, (_, entry, catalog) in self.messages.items():
            if entry.plural and entry.count is not None:
                groups[key.rpartition("/")[0], entry.plural.stem].append(key)
            elif catalog.entry_key(key) != key:
                groups[catalog.entry_key(key), ""].append(key)
        forms = (
            (keys, {self.messages[key].text: None for key in keys}) for keys in groups.values()
        )
        return {key: " ".join(texts) for keys, texts in forms for key in keys}

    def filled(self, present: "CatalogFile | None", *changes: Collection[str]) -> Document:
        """Return this source's translation, with the slots that bring it up to date.

        The changes are keys: outdated, deleted, and of lists to leave alone. Missing and empty
        keys are filled, and all else stays. Without a `present` translation, all is new.
        """
        if present is None:
            with self._naming():
                return keyed_edits.translated(self.catalog)
        with present._naming():
            keys = (set(map(self.catalog.entry_key, own)) for own in changes)
            document = keyed_edits.updated(self.catalog, present.catalog, *keys)
        try:  # an entry may be unfit for its new place, as an alias is without its anchor
            text = document.render(passage for slot in document.slots for passage in slot.passages)
            if document.slots:
                type(self.catalog)(text, present.context, True)
        except Malformed as fault:
            raise ShiftrightError(
                f"Cannot add the new entries of {self.name} to its translation: then line "
                f"{fault.line} {fault.problem}."
            ) from None
        return document

    def edited(self, slots: Iterable[Slot]) -> "CatalogFile":
        if not (ordered := sorted(slots, key=lambda slot: (slot.start, slot.end))):
            return self
        text = Document(self.text, ordered).render(())
        return CatalogFile(text, self.format, self.name, self.context)

    def _lists(self, group: Entry, path: str) -> Iterator[tuple[str, list[list[str]]]]:
        children = self._children(group) or []
        keys = [key_of(child, path) for child in children]
        if children and all(child.name == str(index) for index, child in enumerate(children)):
            items = (
                [one for one, _ in leaves(child, self._children, key)] if child.children else [key]
                for child, key in zip(children, keys, strict=True)
            )
            yield path, list(items)
            return
        for child, key in zip(children, keys, strict=True):
            if child.children:
                yield from self._lists(child, key)

    @contextmanager
    def _naming(self) -> Iterator[None]:
        try:
            yield
        except Malformed as fault:
            raise formats.refusal(fault, self.name, self.format) from None
