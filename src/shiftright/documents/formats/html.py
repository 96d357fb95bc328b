"""HTML: the text of each block is one passage, with its inline tags as marks."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from html.parser import HTMLParser
from typing import NamedTuple

from shiftright.documents.document import Context, Document, Malformed, Slot, prose_slot
from shiftright.documents.formats import html_tags
from shiftright.documents.formats.front_matter import read_front_matter
from shiftright.documents.formats.html_tags import BLOCK, SPACE, UNSEEN, VOID, OpenElements, Tag
from shiftright.translation.passages import (
    LINE_BREAK,
    SHOWN,
    Mark,
    Part,
    Passage,
    Role,
    has_words,
    joined,
    tidied,
)

_DEEPEST = 50  # untranslated elements within translated ones within untranslated ones
_ITEMS = re.compile(r"a|button|label|output|\w+-[\w-]*")  # each may be a text of its own
_BOXES = ("iframe", "textarea")  # inline, but too large to stand in a sentence
_NEW_LINE = re.compile(r"[ \t]*[\r\n]")
_APART = Mark("", Role.BREAK)


def parse(text: str, context: Context) -> Document:
    front_end, slots = read_front_matter(text)  # as a site generator's pages have
    markup = re.sub(r"[^\r\n]", " ", text[:front_end]) + text[front_end:]
    return Document(text, [*slots, *read_slots(text, OpenElements(context.languages), markup)])


def read_slots(text: str, elements: OpenElements, markup: str | None = None) -> list[Slot]:
    """`markup` is the text with blanks in place of what is not HTML, if some of it is not."""
    return _Reader(text, markup or text, elements).read()


class _Event(NamedTuple):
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
    events: list[_Event] = field(default_factory=list)  # since the last block boundary


class _Reader(HTMLParser):
    CDATA_CONTENT_ELEMENTS = ("script", "style", "textarea", "xmp")  # type: ignore[misc]

    def __init__(self, text: str, markup: str, elements: OpenElements) -> None:
        super().__init__()
        self._text, self._markup = text, markup
        self._line_starts = [0, *(match.end() for match in re.finditer("\n", text))]
        self._elements = elements
        self._levels = [_Level()]

    def read(self) -> list[Slot]:
        try:
            self.feed(self._markup)
        except AssertionError:  # how some versions of the parser refuse a declaration
            raise Malformed(self.getpos()[0], "has a broken <! declaration. Remove it") from None
        if self.cdata_elem or re.match("<[A-Za-z/!?]", self.rawdata):
            what = f"<{self.cdata_elem}>" if self.cdata_elem else "a tag, quote or comment"
            raise Malformed(self.getpos()[0], f"opens {what} that never ends. Close it")
        self.close()
        self._leave_levels(0, len(self._text))
        self._end_passage(len(self._text))
        return self._levels[0].slots

    def handle_starttag(self, name: str, _: object) -> None:
        elements, start, line = self._elements, self._offset(), self.getpos()[0]
        tag = Tag.read(self._text[start : start + len(self.get_starttag_text() or "")])
        tag = tag._replace(name=name)
        elements.close_before(name)
        self._leave_levels(len(elements.stack), start)
        is_inline, depth = name not in BLOCK and elements.is_translated, len(elements.stack)
        element = elements.open(tag)
        slots = html_tags.attribute_slots(tag, element, elements.languages, line)
        slots = [slot.moved(start) for slot in slots]
        is_empty = len(elements.stack) == depth
        if not is_inline:
            self._end_passage(start)
            self._levels[-1].slots += slots
        elif is_empty:
            self._add(_role_when_empty(name), name if name == LINE_BREAK else "", slots)
        elif element.is_translated and name not in html_tags.WIDGETS:
            self._add(Role.OPEN, name, slots)
        elif len(self._levels) > _DEEPEST:
            raise Malformed(line, "is nested too deeply. Flatten it")
        else:
            self._levels.append(level := _Level(len(elements.stack), slots))
            role = Role.HIDDEN if name in UNSEEN else Role.BREAK if name in _BOXES else Role.WORD
            self._levels[-2].events.append(_Event(start, line, role, slots=level.slots))

    def handle_startendtag(self, name: str, attributes: object) -> None:
        self.handle_starttag(name, attributes)

    def handle_endtag(self, name: str) -> None:
        elements, level = self._elements, self._levels[-1]
        ends_level = len(elements.stack) == level.depth and elements.stack[-1].name == name
        elements.close(name)
        self._leave_levels(len(elements.stack), self._offset())
        if ends_level:
            return  # the tag is part of that level's mark
        if name in BLOCK or not elements.is_translated:
            self._end_passage(self._offset())
        else:
            self._add(Role.HIDDEN if name in VOID else Role.CLOSE, name)

    def handle_data(self, data: str) -> None:
        if self._elements.is_translated:
            self._add(data)

    def handle_comment(self, data: str) -> None:
        if self._elements.is_translated:
            self._add(Role.HIDDEN)

    def handle_pi(self, data: str) -> None:
        self._end_passage(self._offset())
        if data.startswith("xml "):
            declared = html_tags.charset_slots(f"<?{data}")
            self._levels[-1].slots += [slot.moved(self._offset()) for slot in declared]

    def handle_decl(self, decl: str) -> None:
        self._end_passage(self._offset())

    unknown_decl = handle_decl  # type: ignore[assignment]  # only the argument's name differs

    def _add(self, content: str | Role, name: str = "", slots: Sequence[Slot] = ()) -> None:
        event = _Event(self._offset(), self.getpos()[0], content, name, slots)
        self._levels[-1].events.append(event)

    def _offset(self) -> int:
        line, column = self.getpos()
        return self._line_starts[line - 1] + column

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

    def _slot(self, events: Sequence[_Event], ends: Sequence[int]) -> Slot:
        parts: list[Part] = []
        inner: dict[Mark, Sequence[Slot]] = {}
        for (start, _, content, name, slots), end in zip(events, ends, strict=True):
            if isinstance(content, str):
                parts.append(content)
            else:
                parts.append(mark := Mark(self._text[start:end], content, name))
                inner[mark] = [slot.moved(-start) for slot in slots]
        source = self._markup[events[0].start : ends[-1]]
        indent = source[: len(source) - len(source.lstrip(SPACE))]
        start, line = events[0].start + len(indent), events[0].line + indent.count("\n")
        end, escape = start + len(source.strip(SPACE)), html_tags.escaper(source)

        def write(translation: Passage) -> str:
            return joined(translation, escape).strip(SPACE)

        passage = _with_items_apart(tidied(parts))
        return prose_slot(self._text, start, end, line, passage, write, inner)


def _sentence_lines(events: Sequence[_Event]) -> tuple[int, int]:
    """The range of events that is rewritten. Tags on lines of their own at its edges stay there."""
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
    """Elements that follow each other are often texts of their own, which a style sets apart.

    So are links with no word around them, buttons in a row, and words that have no space between.
    """
    placed = list(zip(passage, _depths_in_items(passage), strict=True))
    is_menu = not has_words([part for part, depth in placed if not depth])
    parts: list[Part] = []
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
            parts += [_APART] if is_in_row or (last_text[-1:].islower() and starts_word) else []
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
