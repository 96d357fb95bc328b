"""Folds what lies between two edges into one item: a field, a bookmark, a comment's range."""

import re
from dataclasses import dataclass

from shiftright.documents.formats.docx.items import Container, Edge, Item, Opaque, text_of, xml_of
from shiftright.translation.passages import Role

# These show text from elsewhere in the file, and have to agree with its translation.
_REPEATS_TEXT = re.compile(r"\s*(?:REF|STYLEREF|TITLE|SUBJECT|COMMENTS|FORMTEXT|TOC|INDEX)\b", re.I)
_LINK = re.compile(r"\s*HYPERLINK\b", re.I)
_BIBLIOGRAPHY = re.compile(r"\s*(?:BIBLIOGRAPHY|ADDIN .{0,40}(?:BIBL|REFLIST))", re.I)
_NUMBER = re.compile(r"[1-9][0-9]{0,3}")
_MAX_DEPTH = 10  # pairs of edges within each other; any more stay single marks


@dataclass
class _OpenField:
    index: int  # of its first edge among the items
    result: int | None = None  # the index after its separator
    instruction: str = ""


class FieldStack:
    def __init__(self) -> None:
        self._unended: list[bool] = []  # for the fields still open, if they are bibliographies

    @property
    def is_in_bibliography(self) -> bool:
        # Titles of works are cited as they are.
        return any(self._unended[-_MAX_DEPTH:])

    def folded(self, items: list[Item]) -> list[Item]:
        """Return the items with each field and range folded into one, and no edges left."""
        done: list[Item] = []
        begun: list[_OpenField] = []
        for item in items:
            done.append(item)
            if isinstance(item, Container):
                item.items = self.folded(item.items)
            elif not isinstance(item, Edge) or item.name != "field":
                continue
            elif item.side == "begin":
                begun.append(_OpenField(len(done) - 1))
            elif not begun:
                if item.side == "end":
                    del self._unended[-1:]
            elif item.side == "instruction":
                begun[-1].instruction += item.text
            elif item.side == "separate":
                begun[-1].result = len(done)
            elif len(begun) <= _MAX_DEPTH:
                field = begun.pop()
                done[field.index :] = [_field(field, done)]
            else:
                begun.pop()
        self._unended += [bool(_BIBLIOGRAPHY.match(field.instruction)) for field in begun]
        return _with_ranges(done)


def field_item(instruction: str, field: Container) -> Item:
    """Return what a field is to the sentence around it."""
    shown = text_of(field.items).strip()
    if _LINK.match(instruction):
        field.name = "a"
    elif _REPEATS_TEXT.match(instruction) and any(map(str.isalpha, shown)):
        field.role = Role.WORD
    else:
        is_seen = field.items or not re.match(r"\s*(?:XE|TC|TA|SET|ADVANCE)\b", instruction)
        number = int(shown) if _NUMBER.fullmatch(shown) else None
        return Opaque(xml_of([field]), Role.WORD if is_seen else Role.HIDDEN, "field", number)
    return field


def _field(field: _OpenField, items: list[Item]) -> Item:
    result = field.result or len(items) - 1
    opening, closing = xml_of(items[field.index : result]), xml_of(items[-1:])
    group = Container("field", opening, _with_ranges(items[result:-1]), closing)
    return field_item(field.instruction, group)


def _with_ranges(items: list[Item]) -> list[Item]:
    """Fold each range that nests. A field's lone edges become breaks, which keep their order."""
    done: list[Item] = []
    ends = {(i.name, i.text) for i in items if isinstance(i, Edge) and i.side == "end"}
    begun: list[tuple[int, tuple[str, str]]] = []
    for item in items:
        if not isinstance(item, Edge):
            done.append(item)
            continue
        key = item.name, item.text
        if item.name == "field":
            done.append(Opaque(item.xml, Role.BREAK, "field"))
            continue
        if item.side == "begin" and key in ends and len(begun) < _MAX_DEPTH:
            begun.append((len(done), key))
        done.append(Opaque(item.xml, Role.HIDDEN, "range"))
        if item.side == "end" and key in (keys := [key for _, key in begun]):
            start = begun[keys.index(key)][0]
            del begun[keys.index(key) :]
            done[start:] = [_range(done[start:])]
    return done


def _range(items: list[Item]) -> Item:
    if len(items) == 2:
        return Opaque(xml_of(items), Role.HIDDEN, "range")
    return Container("range", xml_of(items[:1]), items[1:-1], xml_of(items[-1:]))
