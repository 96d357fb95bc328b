"""Gathers the text and tags of HTML or XHTML into passages, one for each block."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from shiftright.documents.formats.document import Malformed, Slot, prose_slot
from shiftright.documents.formats.html import tags as html_tags
from shiftright.documents.formats.html.tags import BLOCK, SPACE, UNSEEN, VOID, OpenElements, Tag
from shiftright.translation.cancellation import stop_if_cancelled
from shiftright.translation.passages import (
    LINE_BREAK,
    SHOWN,
    Mark,
    Passage,
    PassagePart,
    Role,
    has_words,
    joined,
    tidied,
)

_MAX_DEPTH = 50  # untranslated elements within translated ones within untranslated ones
_ITEMS = re.compile(r"a|button|label|output|\w+-[\w-]*")  # each may be a text of its own
_BOXES = ("iframe", "textarea")  # inline, but too large to stand in a sentence
_NEW_LINE = re.compile(r"[ \t]*[\r\n]")
_APART = Mark("", Role.BREAK)


class _HtmlEvent(NamedTuple):
    start: int  # it ends where the next begins
    line: int
    content: str | Role  # text, or what a piece of markup is to the sentence around it
    name: str = ""
    slots: Sequence[Slot] = ()  # within it, by their offsets into the whole text


@dataclass
class _Level:
    """The document, or an element that is one mark in the sentence around it, such as `<code>`."""

    depth: int = 0  # of the open elements, with that one
    slots: list[Slot] = field(default_factory=list)
    events: list[_HtmlEvent] = field(default_factory=list)  # since the last block boundary


class Passages:
    """Builds slots from a parser's events, which come in order, each with its offset."""

    def __init__(self, text: str, markup: str, elements: OpenElements) -> None:
        self._text, self._markup = text, markup
        self._elements = elements
        self._levels = [_Level()]

    def start_tag(self, name: str, start: int, end: int, line: int) -> None:
        stop_if_cancelled()
        elements, source = self._elements, self._text[start:end]
        tag = Tag(source, name, Tag.read(source).attributes)
        elements.close_before(name)
        self._leave_levels(len(elements.stack), start)
        is_inline, depth = name not in BLOCK and elements.is_translated, len(elements.stack)
        element = elements.open(tag)
        slots = html_tags.attribute_slots(tag, element, elements.languages, line, elements.is_xml)
        slots = [slot.moved(start) for slot in slots]
        events = self._levels[-1].events
        if not is_inline:
            self.end_block(start, slots)
        elif len(elements.stack) == depth:
            role = _role_when_empty(name)
            events.append(_HtmlEvent(start, line, role, name if name == LINE_BREAK else "", slots))
        elif element.is_translated and name not in html_tags.WIDGETS:
            events.append(_HtmlEvent(start, line, Role.OPEN, name, slots))
        elif len(self._levels) > _MAX_DEPTH:
            raise Malformed(line, "is nested too deeply. Flatten it")
        else:
            self._levels.append(level := _Level(len(elements.stack), slots))
            is_unseen = name in UNSEEN or tag.is_pointer
            role = Role.HIDDEN if is_unseen else Role.BREAK if name in _BOXES else Role.WORD
            events.append(_HtmlEvent(start, line, role, slots=level.slots))

    def end_tag(self, name: str, start: int, line: int) -> None:
        elements, level = self._elements, self._levels[-1]
        ends_level = len(elements.stack) == level.depth and elements.stack[-1].name == name
        elements.close(name)
        self._leave_levels(len(elements.stack), start)
        if ends_level:
            return  # the tag is part of that level's mark
        if name in BLOCK or not elements.is_translated:
            self._end_passage(start)
        else:
            self.add(Role.HIDDEN if name in VOID else Role.CLOSE, start, line, name)

    def add(self, content: str | Role, start: int, line: int, name: str = "") -> None:
        if self._elements.is_translated:
            self._levels[-1].events.append(_HtmlEvent(start, line, content, name))

    def end_block(self, start: int, slots: Sequence[Slot] = ()) -> None:
        """End the current passage. `slots` are within the markup that ends it."""
        self._end_passage(start)
        self._levels[-1].slots += slots

    def finish(self, end: int) -> list[Slot]:
        self._leave_levels(0, end)
        self._end_passage(end)
        return self._levels[0].slots

    def _leave_levels(self, depth: int, end: int) -> None:
        while self._levels[-1].depth > depth:
            self._end_passage(end)
            self._levels.pop()

    def _end_passage(self, end: int) -> None:
        level = self._levels[-1]
        events, level.events = level.events, []
        ends = [*(event.start for event in events[1:]), end]
        first, last = _sentence_lines(events)
        level.slots += [slot for event in events[:first] for slot in event.slots]
        if first < last:
            level.slots.append(self._slot(events[first:last], ends[first:last]))
        level.slots += [slot for event in events[last:] for slot in event.slots]

    def _slot(self, events: Sequence[_HtmlEvent], ends: Sequence[int]) -> Slot:
        parts: list[PassagePart] = []
        inner: dict[Mark, Sequence[Slot]] = {}
        for (start, _, content, name, slots), end in zip(events, ends, strict=True):
            if isinstance(content, str):
                parts.append(content)
            else:
                parts.append(mark := Mark(self._text[start:end], content, name))
                if slots or mark in inner:
                    inner[mark] = [slot.moved(-start) for slot in slots]
        source = self._markup[events[0].start : ends[-1]]
        indent = source[: len(source) - len(source.lstrip(SPACE))]
        start, line = events[0].start + len(indent), events[0].line + indent.count("\n")
        end = start + len(source.strip(SPACE))
        write = partial(_written, self._markup, start, end)
        passage = _with_items_apart(tidied(parts))
        return prose_slot(self._text, start, end, line, passage, write, inner)


def _written(markup: str, start: int, end: int, translation: Passage) -> str:
    return joined(translation, html_tags.escaper(markup[start:end])).strip(SPACE)


def _sentence_lines(events: Sequence[_HtmlEvent]) -> tuple[int, int]:
    """Return the range of events to rewrite, without outer tags on lines of their own."""
    texts = [event.content if isinstance(event.content, str) else "" for event in events]
    if not has_words(texts):
        return 0, 0
    shown = [i for i, e in enumerate(events) if texts[i].strip(SPACE) or e.content in SHOWN]
    above = (i for i in range(shown[0], -1, -1) if _NEW_LINE.match(texts[i]))
    below = (i for i in range(shown[-1], len(events)) if _NEW_LINE.match(texts[i][::-1]))
    return next(above, 0), next(below, len(events) - 1) + 1


def _role_when_empty(name: str) -> Role:
    if name == LINE_BREAK:
        return Role.BREAK
    return Role.ORNAMENT if name in VOID and name not in UNSEEN else Role.HIDDEN


def _with_items_apart(passage: Passage) -> Passage:
    """Put breaks between adjacent elements that are texts of their own, which a style sets apart.

    So are links with no word around them, buttons in a row, and words that have no space between.
    """
    placed = list(zip(passage, _depths_in_items(passage), strict=True))
    is_menu = not has_words([part for part, depth in placed if not depth])
    parts: list[PassagePart] = []
    follows_item, last_text = False, ""
    for index, (part, depth) in enumerate(placed):
        if isinstance(part, str):
            follows_item = follows_item and not any(c.isalnum() or c == "," for c in part)
            parts += [_APART, part, _APART] if is_menu and not depth else [html_tags.flowing(part)]
            last_text = part
            continue
        is_item, following = bool(_ITEMS.fullmatch(part.name)), passage[index + 1 : index + 2]
        if part.role is Role.OPEN:
            is_in_row = follows_item and is_item and (is_menu or part.name != "a")
            starts_word = has_words(following) and joined(following)[:2].istitle()
            if is_in_row or (last_text[-1:].islower() and starts_word):
                parts.append(_APART)
        elif part.role is Role.CLOSE:
            follows_item = follows_item or is_item
        elif part.role is not Role.HIDDEN:
            last_text = ""
        parts.append(part)
    return parts


def _depths_in_items(passage: Passage) -> Iterator[int]:
    depth = 0
    for part in passage:
        if isinstance(part, Mark) and _ITEMS.fullmatch(part.name):
            depth = depth + 1 if part.role is Role.OPEN else max(depth - 1, 0)
        yield depth
