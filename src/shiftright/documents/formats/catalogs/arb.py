"""Flutter's ARB: JSON with a message in each string, and metadata under keys that start with @."""

from dataclasses import replace

from shiftright.documents.formats.catalogs import json
from shiftright.documents.formats.catalogs.keyed import Entry
from shiftright.documents.formats.document import (
    Malformed,
    Slot,
    fixed_slot,
)
from shiftright.translation.markup import icu

_LOCALE = "@@locale"


class Reader(json.Reader):
    def read(self) -> Entry:
        root = super().read()
        if self.text[root.start] != "{":
            raise Malformed(root.line, "starts a list, but an ARB file is one object")
        entries = {entry.name: entry for entry in root.children or ()}
        self._set_locale(root, entries.get(_LOCALE))
        for name, entry in entries.items():
            if name.startswith("@"):
                entry.message, entry.owner, entry.is_optional = None, name[1:], True
            elif _is_not_text(entries.get(f"@{name}")):
                entry.message = None
            elif metadata := entries.get(f"@{name}"):
                entry.description = json.description_in(metadata)
        for entry in entries.values():
            entry.children = entry.inside = entry.plural = None
        return root

    def slots(self, entry: Entry) -> list[Slot]:
        # Flutter takes `=1` for another name of `one`, so a plural must not have both.
        languages = self.context.languages
        if entry.message and languages.named_source != languages.named_target:
            message = icu.with_exact_as_categories(entry.message, languages.named_target)
            entry = replace(entry, message=message)
        return super().slots(entry)

    def _set_locale(self, root: Entry, entry: Entry | None) -> None:
        languages = self.context.languages
        if self.is_translation and entry and entry.message:
            self.check_target(entry.message, entry.line)
        if self.is_translation or languages.target_tag is None:
            return
        code = json.spelled(languages.target_tag.replace("-", "_"))
        if entry:
            entry.edits = [fixed_slot(*entry.value, code)]
        elif root.children and languages.source != languages.target:
            first = root.children[0]
            added = f'"{_LOCALE}": {code},{self.gap_before(first)}'
            root.edits = [fixed_slot(first.start, first.start, added)]


def _is_not_text(metadata: Entry | None) -> bool:
    attributes = (metadata.children or ()) if metadata else ()
    return any(one.name == "type" and one.message in ("image", "css") for one in attributes)
