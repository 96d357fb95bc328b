"""JSON catalogs, as i18next and FormatJS have them: only string values are translated."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from shiftright.documents.formats.catalogs.keyed import (
    MAX_DEPTH,
    Catalog,
    Entry,
    group_of,
    leaves,
    plural_name,
)
from shiftright.documents.formats.document import (
    Malformed,
    Slot,
    fixed_slot,
    prose_slot,
)
from shiftright.translation.markup import icu
from shiftright.translation.passages import Passage, joined

_TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+"|[\[\]{}]|[^\s\[\]{}",:]+|(?P<line_end>\r\n?|\n)')
# What FormatJS extracts for a message. All but the default is for translators and tools.
_DESCRIPTOR = {"defaultMessage", "description", "id", "file", "start", "end", "line", "col", "meta"}
# What Chrome's extensions and Docusaurus have for a message. Only the first is shown.
_MESSAGE = {"message", "description", "placeholders"}
_SURROGATE = re.compile("[\ud800-\udfff]")
_QUOTES_SYNTAX = re.compile(r"(?<!')'++(?=[{}#<])")


class _Lexeme(NamedTuple):
    text: str
    start: int
    end: int
    line: int


class Reader(Catalog):
    def read(self) -> Entry:
        _check(self.text)
        tokens = _tokens(self.text)
        first = next(tokens)
        if first.text not in "[{":
            raise Malformed(first.line, "starts no object or list, as a catalog does")
        root = self._entry("", first, first, tokens, 0)
        if first.text == "{" and all(map(_is_message_object, root.children or ())):
            for entry in root.children or ():
                _leave_only_message(entry)
        return root

    def slots(self, entry: Entry) -> list[Slot]:
        source = entry.message or ""
        passage = entry.for_model([source])
        if "''" in source and not icu.spans_of_choices(source):
            passage = icu.with_quoting(passage)

        def write(translation: Passage) -> str:
            return spelled(_without_quoting(joined(translation), source))

        return [prose_slot(self.text, *entry.value, entry.line, passage, write)]

    def rewrite(self, entry: Entry, key: str, message: Passage) -> list[Slot]:
        return [fixed_slot(*entry.value, spelled(joined(message)))]

    def refill(self, entry: Entry, source: Catalog, wanted: Entry) -> list[Slot]:
        start, end = entry.value
        return [replace(slot, start=start, end=end) for slot in source.slots(wanted)]

    def reshape(self, entry: Entry, group: Entry, destination: Catalog) -> list[Slot] | None:
        """Copy a FormatJS descriptor as a plain string, if the translation has only those."""
        if not (_is_descriptor(entry) and isinstance(destination, Reader) and destination.is_plain):
            return None
        opening = self.text.index("{", next(_tokens(self.text, entry.start)).end)
        around = [
            fixed_slot(opening, entry.value[0], ""),
            fixed_slot(entry.value[1], entry.end, ""),
        ]
        return around + self.slots(entry) if self.text[entry.start] == '"' else None

    def separator(self, group: Entry) -> str:
        return ","

    @cached_property
    def is_plain(self) -> bool:
        messages = [entry for entry in self.root.children or () if entry.message is not None]
        return bool(messages) and not any(map(_is_descriptor, messages))

    def _entry(
        self, name: str, key: _Lexeme, value: _Lexeme, tokens: Iterator[_Lexeme], depth: int
    ) -> Entry:
        entry = Entry(name, value.line, key.start, value.end, (value.start, value.end))
        if value.text[0] == '"' or value.text == "null":
            entry.message = json.loads(value.text) or ""
            entry.plural = plural_name(name, self.text, key.end - 1, "_")
        if value.text not in "[{":
            return entry
        if depth > MAX_DEPTH:
            raise Malformed(value.line, "is nested too deeply. Flatten it")
        children: list[Entry] = []
        while (token := next(tokens)).text not in "]}":
            if value.text == "{":
                child = self._entry(json.loads(token.text), token, next(tokens), tokens, depth + 1)
            else:
                child = self._entry(str(len(children)), token, token, tokens, depth + 1)
            children.append(child)
        entry.end, entry.value = token.end, (value.start, token.end)
        texts = {child.name: child for child in children if child.message is not None}
        for singular in (one for name, one in texts.items() if f"{name}_plural" in texts):
            singular.count = 1  # as i18next's older catalogs have it
        default = texts.get("defaultMessage")
        if depth and default and _DESCRIPTOR.issuperset(child.name for child in children):
            name = texts["id"].message or name if key is value and "id" in texts else name
            default.description = description_in(replace(entry, children=children))
            return replace(default, name=name, start=entry.start, end=entry.end)
        return group_of(entry, children, value.end if children else None)


def spelled(text: str) -> str:
    """Write a JSON string with readable letters. Half of a surrogate pair needs escapes."""
    return json.dumps(text, ensure_ascii=bool(_SURROGATE.search(text)))


def _check(text: str) -> None:
    try:
        json.loads(text, parse_int=str)
    except json.JSONDecodeError as error:
        line = len(re.findall(r"\r\n?|\n", text[: error.pos])) + 1
        reason = error.msg.removesuffix(" at").removesuffix(" starting")
        raise Malformed(line, f"is not valid JSON. {reason} at column {error.colno}") from None
    except RecursionError:
        pass  # the reader gives up sooner, and knows the line


def _tokens(text: str, start: int = 0) -> Iterator[_Lexeme]:
    """Yield the tokens of valid JSON, without commas and colons."""
    line = 1
    for match in _TOKEN.finditer(text, start):
        if match["line_end"]:
            line += 1
        else:
            yield _Lexeme(match[0], *match.span(), line)


def _is_descriptor(entry: Entry) -> bool:
    return entry.message is not None and entry.end != entry.value[1]


def _fields(group: Entry) -> dict[str, str | None]:
    return {child.name: child.message for child in group.children or ()}


def _is_message_object(entry: Entry) -> bool:
    fields = _fields(entry)
    return fields.get("message") is not None and _MESSAGE.issuperset(fields)


def description_in(group: Entry) -> str:
    return _fields(group).get("description") or ""


def _leave_only_message(entry: Entry) -> None:
    description = description_in(entry)
    for key, field in leaves(entry):
        field.description = description
        if key != "message":
            field.message = None
        if key == "description":
            field.owner, field.is_optional = "message", True


def _without_quoting(translation: str, source: str) -> str:
    """Replace the apostrophe of l'{name}, which in ICU would make text of the variable.

    Some libraries want it doubled and others would show both, but all take a typographic one.
    """
    if _QUOTES_SYNTAX.search(source) or ("{{" in source and not icu.spans_of_choices(source)):
        return translation
    return _QUOTES_SYNTAX.sub("’", translation) if re.search("[{<]", source) else translation
