"""HTML: the text of each block is one passage, with its inline tags as marks."""

import html
import re
from collections import Counter
from html.parser import HTMLParser
from typing import NamedTuple

from shiftright.documents.document import Document, Malformed, Slot, fixed_slot, prose_slot
from shiftright.translation.marks import Mark, Passage, Role, has_words, joined, tidied


def _names(names: str) -> frozenset[str]:
    return frozenset(names.split())


INLINE = _names(
    "a abbr b bdi bdo big cite code data del dfn em font i img input ins kbd mark math nobr q s "
    "samp small span strike strong sub sup svg time tt u var wbr"
)
VOID = _names("area base br col embed hr img input link meta param source track wbr")
_UNTRANSLATED = _names("code iframe kbd math pre samp script style svg textarea tt var xmp")
_ENDS_PARAGRAPH = _names(
    "address article aside blockquote dd details div dl dt fieldset figure footer form h1 h2 h3 h4 "
    "h5 h6 header hr li main menu nav ol p pre section table td th tr ul"
)
# The open elements that a start tag closes, where HTML lets their end tags be left out.
_CLOSES = {
    "li": "li",
    "dt": "dt dd",
    "dd": "dt dd",
    "td": "td th",
    "th": "td th",
    "tr": "td th tr",
    "tbody": "td th tr thead tbody",
    "tfoot": "td th tr thead tbody",
    "option": "option",
    "body": "head",
}
_SPACE = " \t\r\n\f"
_CHARSET = re.compile(r"""(?:charset|encoding)\s*=\s*["']?(?!utf-?8)([\w.:-]+)""", re.IGNORECASE)


def parse(text: str) -> Document:
    reader = _Reader(text)
    reader.read()
    return Document(text, reader.slots)


def is_untranslated(tag: str, attributes: dict[str, str | None]) -> bool:
    return (
        tag in _UNTRANSLATED
        or (attributes.get("translate") or "").lower() == "no"
        or "notranslate" in (attributes.get("class") or "").split()
    )


class _Event(NamedTuple):
    start: int  # it ends where the next begins
    line: int
    content: str | Role  # text, or what a piece of markup is to the sentence around it
    name: str = ""


class _Open(NamedTuple):
    tag: str
    is_kept: bool  # its content is not translated
    is_block_kept: bool  # and it is no part of a sentence


class _Reader(HTMLParser):
    CDATA_CONTENT_ELEMENTS = ("script", "style", "textarea", "xmp")  # type: ignore[misc]

    def __init__(self, text: str) -> None:
        super().__init__()
        self.slots: list[Slot] = []
        self._text = text
        self._line_starts = [0, *(match.end() for match in re.finditer("\n", text))]
        self._events: list[_Event] = []  # since the last block boundary
        self._stack = [_Open("", False, False)]
        self._open_counts: Counter[str] = Counter()

    def read(self) -> None:
        try:
            self.feed(self._text)
        except AssertionError:  # how some versions of the parser refuse a declaration
            raise Malformed(self.getpos()[0], "has a broken <! declaration. Remove it") from None
        if self.cdata_elem or re.match("<[A-Za-z/!?]", self.rawdata):
            what = f"<{self.cdata_elem}>" if self.cdata_elem else "a tag, quote or comment"
            raise Malformed(self.getpos()[0], f"opens {what} that never ends. Close it")
        self.close()
        self._end_passage(len(self._text))

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        closed = _CLOSES.get(tag, "").split() + ["p"] * (tag in _ENDS_PARAGRAPH)
        while self._stack[-1].tag in closed:
            self._pop()
        parent, attributes = self._stack[-1], dict(attrs)
        again = attributes.get("translate") == "yes" and tag not in INLINE
        is_kept = is_untranslated(tag, attributes) or (parent.is_kept and not again)
        starts_block = tag not in INLINE and not parent.is_kept
        element = _Open(tag, is_kept, is_kept and (parent.is_block_kept or starts_block))
        self._markup(element, Role.OPEN)
        if tag == "meta" and not attributes.get("name"):
            self._declare_utf_8(self.get_starttag_text() or "")
        if tag not in VOID:
            self._stack.append(element)
            self._open_counts[tag] += 1

    def handle_startendtag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self.handle_starttag(tag, attrs)
        if tag not in VOID:
            self._pop()
        if self._events and self._events[-1].content is Role.OPEN:
            self._events[-1] = self._events[-1]._replace(content=Role.HIDDEN)

    def handle_endtag(self, tag: str) -> None:
        element = self._stack[-1]._replace(tag=tag)
        while self._open_counts[tag] and (element := self._pop()).tag != tag:
            pass
        self._markup(element, Role.CLOSE)

    def handle_data(self, data: str) -> None:
        self._add(Role.WORD if self._stack[-1].is_kept else data)

    def handle_comment(self, data: str) -> None:
        self._add(Role.WORD if self._stack[-1].is_kept else Role.HIDDEN)

    def handle_pi(self, data: str) -> None:
        self._end_passage(self._offset())
        if data.startswith("xml "):
            self._declare_utf_8(f"<?{data}")

    def handle_decl(self, decl: str) -> None:
        self._end_passage(self._offset())

    unknown_decl = handle_decl  # type: ignore[assignment]  # only the argument's name differs

    def _declare_utf_8(self, markup: str) -> None:
        """The output is UTF-8, whatever the input was."""
        if found := _CHARSET.search(markup):
            start, end = (self._offset() + at for at in found.span(1))
            self._end_passage(self._offset())
            self.slots.append(fixed_slot(start, end, "utf-8"))

    def _pop(self) -> _Open:
        self._open_counts[self._stack[-1].tag] -= 1
        return self._stack.pop()

    def _markup(self, element: _Open, role: Role) -> None:
        if element.is_block_kept or not (element.is_kept or element.tag in INLINE):
            self._end_passage(self._offset())
        elif element.is_kept:
            self._add(Role.WORD)
        elif element.tag in VOID:
            self._add(Role.HIDDEN if element.tag == "wbr" else Role.ORNAMENT)
        else:
            self._add(role, element.tag)

    def _add(self, content: str | Role, name: str = "") -> None:
        continues = content is Role.WORD and self._events and self._events[-1].content is content
        if not continues and not self._stack[-1].is_block_kept:
            self._events.append(_Event(self._offset(), self.getpos()[0], content, name))

    def _offset(self) -> int:
        line, column = self.getpos()
        return self._line_starts[line - 1] + column

    def _end_passage(self, end: int) -> None:
        events, self._events = self._events, []
        ends = [*(event.start for event in events[1:]), end]
        passage = tidied(
            _flowing(event.content)
            if isinstance(event.content, str)
            else Mark(self._text[event.start : stop], event.content, event.name)
            for event, stop in zip(events, ends, strict=False)
        )
        if has_words(passage):
            source = self._text[events[0].start : end]
            indent = source[: len(source) - len(source.lstrip(_SPACE))]
            start, line = events[0].start + len(indent), events[0].line + indent.count("\n")
            end = start + len(source.strip(_SPACE))
            items = _with_menu_items_apart(passage)
            self.slots.append(prose_slot(self._text, start, end, line, items, _written))


def _with_menu_items_apart(passage: Passage) -> Passage:
    """Links with no word between or around them are a menu, and not a sentence."""
    parts: list[str | Mark] = []
    in_link, apart = False, Mark("", Role.BREAK)
    for part in passage:
        if isinstance(part, Mark) and part.name == "a":
            in_link = part.role is Role.OPEN
            parts += [apart, part] if in_link else [part, apart]
        elif in_link or not has_words([part]):
            parts.append(part)
        else:
            return passage
    return parts


def _flowing(text: str) -> str:
    return re.sub(f"[{_SPACE}]+", " ", text)


def _written(passage: Passage) -> str:
    return joined(passage, _escaped).strip(_SPACE)


def _escaped(text: str) -> str:
    escaped = html.escape(text, quote=False)
    # In a template's {% if a > b %} or {{> partial}}, the sign is code. It is harmless in HTML.
    return escaped.replace("&gt;", ">") if text.startswith(("{%", "{{")) else escaped
