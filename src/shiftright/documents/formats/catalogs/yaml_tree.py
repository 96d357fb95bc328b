"""Reads YAML's events into entries that know their places."""

import re
from collections.abc import Iterator

import yaml

from shiftright.documents.formats.catalogs.keyed import MAX_DEPTH, Entry, group_of, plural_name
from shiftright.documents.formats.catalogs.yaml_scalars import NULL, STRING, Scalar, type_of_plain
from shiftright.documents.formats.document import Malformed
from shiftright.translation.passages import Range

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)  # libyaml, which Ruby reads with too
_PROPERTIES = re.compile(r"(?:\s|#[^\r\n]*|[&!][^\s,\[\]{}]*)*+")  # an anchor and a tag
_LAST_COMMENT = re.compile(r"(?:[ \t]+#[^\r\n]*)?")
_REST_OF_LINE = re.compile(r"[^\r\n]*")


class YamlTree:
    def __init__(self, text: str) -> None:
        self._text = text
        self._anchors: dict[str, Entry] = {}
        self._events: Iterator[yaml.Event] = yaml.parse(text, _LOADER)
        # These go by an entry's start, which its copies under other names share.
        self.scalars: dict[int, Scalar] = {}
        self.anchor_spans: dict[int, Range] = {}
        self.key_spans: dict[int, Range] = {}
        self.in_flow: set[int] = set()
        try:
            self.root = self._document()
        except yaml.MarkedYAMLError as error:
            raise _syntax_error(error) from None
        except yaml.reader.ReaderError:
            found = yaml.reader.Reader.NON_PRINTABLE.search(text)
            line = text.count("\n", 0, found.start() if found else 0) + 1
            raise Malformed(line, "has a control character, which YAML forbids") from None

    def _document(self) -> Entry:
        end = len(self._text.rstrip())
        root = group_of(Entry("", 1, end, end, (end, end)), [], end)
        for event in self._events:
            if not isinstance(event, yaml.NodeEvent):
                continue
            entry = self._entry("", _start(event), event, False, 0)
            if entry.message == "":
                continue  # a document of nothing but comments
            if entry.children is None:
                raise Malformed(entry.line, "starts no keys or list, as a catalog does")
            if root.children:
                raise Malformed(entry.line, "starts a second document. Give each its own file")
            root = entry
        return root

    def _entry(
        self, name: str, start: int, event: yaml.Event, is_in_flow: bool, depth: int
    ) -> Entry:
        assert isinstance(event, yaml.NodeEvent)
        text, first, last = self._text, _start(event), _end(event)
        entry = Entry(name, _line(event), start, last, (first, last))
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise Malformed(entry.line, f"uses *{event.anchor}, but no anchor has that name")
            self._anchors[event.anchor].is_pinned = True
        elif event.anchor:
            self._anchors[event.anchor] = entry
            at = text.index(f"&{event.anchor}", first)
            self.anchor_spans[start] = (at, at + len(event.anchor) + 1)
        if isinstance(event, yaml.ScalarEvent):
            self._read_scalar(entry, event, is_in_flow)
        elif isinstance(event, yaml.CollectionStartEvent):
            self._read_group(entry, event, depth)
        if is_in_flow:
            self.in_flow.add(start)
        else:
            entry.end = _skip(_LAST_COMMENT, text, entry.end)
        return entry

    def _read_scalar(self, entry: Entry, event: yaml.ScalarEvent, is_in_flow: bool) -> None:
        start, end = entry.value
        if event.anchor or event.tag:
            start = min(_skip(_PROPERTIES, self._text, start), end)
        entry.end = start + len(self._text[start:end].rstrip(" \t\r\n"))
        entry.value = (start, entry.end)
        self.scalars[entry.start] = Scalar(event.style or "", is_in_flow)
        kind = event.tag or (STRING if event.style else type_of_plain(event.value))
        if kind in (STRING, "!", NULL):
            entry.message = event.value if kind != NULL and event.value.strip() else ""

    def _read_group(self, group: Entry, opening: yaml.CollectionStartEvent, depth: int) -> None:
        if depth > MAX_DEPTH:
            raise Malformed(group.line, "is nested too deeply. Flatten it")
        text, is_flow = self._text, bool(opening.flow_style)
        children: list[Entry] = []
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            if isinstance(opening, yaml.MappingStartEvent):
                children.append(self._pair(event, is_flow, depth + 1))
                continue
            dash = _skip(_PROPERTIES, text, children[-1].end if children else _start(opening))
            start = _start(event) if is_flow else dash
            children.append(self._entry(str(len(children)), start, event, is_flow, depth + 1))
        group.end = _end(event) if is_flow else children[-1].end
        group.value = (_start(opening), group.end)
        inside = None
        if children and depth and children[0].start > group.start:
            above = _REST_OF_LINE.match(text, group.start, children[0].start)
            inside = above.end() if above and above.end() < children[0].start else None
        group_of(group, children, inside)

    def _pair(self, event: yaml.Event, is_in_flow: bool, depth: int) -> Entry:
        key = self._entry("", _start(event), event, True, depth)
        name = event.value if isinstance(event, yaml.ScalarEvent) else self._text[slice(*key.value)]
        self.in_flow.discard(key.start)
        entry = self._entry(name, key.start, next(self._events), is_in_flow, depth)
        self.key_spans[key.start] = key.value
        is_quoted = self._text[key.end - 1] in "'\""
        entry.plural = plural_name(name, self._text, key.end - is_quoted)
        entry.is_optional = name == "<<"  # a later merge would override a translation's own keys
        return entry


def _syntax_error(error: yaml.MarkedYAMLError) -> Malformed:
    """Convert a parser's error. A quote or a key that never ends is reported where it starts."""
    mark, context = error.problem_mark, error.context or ""
    if error.context_mark and ("quoted" in context or "simple key" in context):
        mark = error.context_mark
    problem = f"{error.problem} {context}".strip()
    return Malformed(mark.line + 1 if mark else 1, f"is not valid YAML: {problem}")


def _skip(pattern: re.Pattern[str], text: str, offset: int) -> int:
    found = pattern.match(text, offset)
    return found.end() if found else offset


def _start(event: yaml.Event) -> int:
    return event.start_mark.index if event.start_mark else 0


def _end(event: yaml.Event) -> int:
    return event.end_mark.index if event.end_mark else 0


def _line(event: yaml.Event) -> int:
    return event.start_mark.line + 1 if event.start_mark else 1
