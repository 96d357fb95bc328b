"""Turns a paragraph's items into passages, and their translations into runs.

A mark is spelt like a short tag, as `<b1>`, so that a warning or a review list can be read.
"""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from shiftright.documents.formats.document import Unwritable
from shiftright.documents.formats.docx.emphasis import normalize_styles
from shiftright.documents.formats.docx.items import Container, Item, Opaque, Words, xml_of
from shiftright.documents.formats.docx.writer import DocxWriter
from shiftright.translation.passages import (
    Mark,
    Passage,
    PassagePart,
    Range,
    Role,
    has_words,
    tidied,
)

_RUBY_TAG = re.compile(r"</?ruby\d+>")
_SECTION_NUMBER = re.compile(r"\s*\d+(?:\.\d+)+\.?\s+")


class _Meaning(NamedTuple):
    xml: list[Range]
    sample: Words | None = None  # of the style that an opening mark starts
    own: "Marked | None" = None  # the passage within the mark, followed by `closing`
    closing: Sequence[Range] = ()


class Marked:
    def __init__(self, items: list[Item], is_heading: bool = False) -> None:
        self._meanings: dict[str, _Meaning] = {}
        self._parts: list[PassagePart] = []
        self._count = 0
        plain = self._add(items)
        self._sample = plain or next((m.sample for m in self._meanings.values() if m.sample), None)
        self._passage = _with_number_apart(self._parts) if is_heading else tidied(self._parts)

    def passages(self) -> Iterator[Passage]:
        yield self._passage
        for meaning in self._meanings.values():
            if meaning.own:
                yield from meaning.own.passages()

    def written(self, translations: Iterator[Passage], writer: DocxWriter) -> str:
        """Return the paragraph's XML, taking one translation for each of its passages."""
        translation, copy = next(translations), writer.copy
        unused = {
            raw: copy(xml) + (own.written(translations, writer) + copy(closing) if own else "")
            for raw, (xml, _, own, closing) in self._meanings.items()
        }
        # These keep their order wherever their words go, so that no range ends before it begins.
        edges = (part.raw for part in self._passage if isinstance(part, Mark) and _is_edge(part))
        pieces, opened = [], [("", self._sample)]
        for part in tidied(map(self._own_mark_or_text, translation)):
            if isinstance(part, str):
                if (sample := opened[-1][1]) is None:
                    raise Unwritable
                pieces.append(writer.runs(part, sample))
                continue
            if (raw := next(edges, "") if _is_edge(part) else part.raw) not in unused:
                raise Unwritable
            pieces.append(unused.pop(raw))
            if part.role is Role.OPEN:
                opened.append((part.raw[1:], self._meanings[part.raw].sample or opened[-1][1]))
            elif part.role is Role.CLOSE and opened.pop()[0] != part.raw[2:]:
                raise Unwritable
        # Only a person's correction can lack a ruby's marks, and then they have removed it.
        if any(xml for raw, xml in unused.items() if not _RUBY_TAG.fullmatch(raw)):
            raise Unwritable
        return "".join(pieces)

    def _own_mark_or_text(self, part: PassagePart) -> PassagePart:
        if isinstance(part, str) or (part.is_markup and part.raw in self._meanings):
            return part
        return part.raw

    def _add(self, items: list[Item]) -> Words | None:
        """Add the items' text and marks, and return a sample of their plain style."""
        items, plain = normalize_styles(items)
        opened: list[tuple[Words, str]] = []
        waiting: list[
            Opaque | Container
        ] = []  # they are inside a style only if it goes on after them
        for item in [*items, None]:
            if isinstance(item, Opaque | Container):
                waiting.append(item)
                continue
            assert item is None or isinstance(item, Words)
            styled = item if item and plain and item.style != plain.style else None
            while opened and not (styled and _goes_on(opened[-1][0], styled)):
                sample, label = opened.pop()
                self._mark(f"</{label}>", Role.CLOSE, sample.style.name, _Meaning([]))
            for other in waiting:
                self._add_other(other)
            waiting = []
            if styled and not (opened and opened[-1][0].style == styled.style):
                opened.append((styled, label := self._label(styled.style.name)))
                self._mark(f"<{label}>", Role.OPEN, styled.style.name, _Meaning([], styled))
            if item:
                self._parts.append(item.text)
        return plain

    def _add_other(self, item: Opaque | Container) -> None:
        label = self._label(item.name)
        if isinstance(item, Opaque):
            self._meanings[raw := f"<{label}/>"] = _Meaning(item.xml)
            self._parts.append(Mark(raw, item.role, item.name, example=item.number))
        elif item.role is not None:
            own = Marked(item.items)
            is_text = any(map(has_words, own.passages()))
            meaning = _Meaning(item.opening, None, own, item.closing)
            meaning = meaning if is_text else _Meaning(xml_of([item]))
            self._mark(f"<{label}/>", item.role, item.name, meaning)
        else:
            self._mark(f"<{label}>", Role.OPEN, item.name, _Meaning([]))
            self._meanings[f"<{label}>"] = _Meaning(item.opening, self._add(item.items))
            self._mark(f"</{label}>", Role.CLOSE, item.name, _Meaning(item.closing))

    def _label(self, name: str) -> str:
        self._count += 1
        return f"{name}{self._count}"

    def _mark(self, raw: str, role: Role, name: str, meaning: _Meaning) -> None:
        self._meanings[raw] = meaning
        self._parts.append(Mark(raw, role, name))


def _with_number_apart(parts: list[PassagePart]) -> list[PassagePart]:
    """Put a break after a heading's number, which only a table of contents spells out."""
    parts = tidied(parts)
    index, text = next(((i, p) for i, p in enumerate(parts) if isinstance(p, str)), (0, ""))
    if number := _SECTION_NUMBER.match(text):
        parts[index : index + 1] = [number[0], Mark("", Role.BREAK), text[number.end() :]]
    return tidied(parts)


def _is_edge(mark: Mark) -> bool:
    return mark.role is Role.HIDDEN and mark.name == "range"


def _goes_on(outer: Words, inner: Words) -> bool:
    """Whether a style continues within another, as bold does in bold italics."""
    return outer.style.properties <= inner.style.properties
