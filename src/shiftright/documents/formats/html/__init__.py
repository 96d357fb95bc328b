"""HTML: the text of each block is one passage, with its inline tags as marks."""

import re
from html.parser import HTMLParser

from shiftright.documents.formats.document import Document, FormatContext, Malformed, Slot
from shiftright.documents.formats.front_matter import read_front_matter
from shiftright.documents.formats.html import tags as html_tags
from shiftright.documents.formats.html.passages import Passages
from shiftright.documents.formats.html.tags import OpenElements
from shiftright.translation.passages import Role


def parse(text: str, context: FormatContext) -> Document:
    front_end, slots = read_front_matter(text)  # as a site generator's pages have
    markup = re.sub(r"[^\r\n]", " ", text[:front_end]) + text[front_end:]
    return Document(text, [*slots, *read_slots(text, OpenElements(context.languages), markup)])


def read_slots(text: str, elements: OpenElements, markup: str | None = None) -> list[Slot]:
    """Find HTML's slots. `markup` is the text with blanks in place of what is not HTML."""
    return _HtmlParser(text, markup or text, elements).read()


class _HtmlParser(HTMLParser):
    CDATA_CONTENT_ELEMENTS = ("script", "style", "textarea", "xmp")  # type: ignore[misc]

    def __init__(self, text: str, markup: str, elements: OpenElements) -> None:
        super().__init__()
        self._text, self._markup = text, markup
        self._line_starts = [0, *(match.end() for match in re.finditer("\n", text))]
        self._passages = Passages(text, markup, elements)

    def read(self) -> list[Slot]:
        try:
            self.feed(self._markup)
        except AssertionError:  # how some versions of the parser refuse a declaration
            raise Malformed(self.getpos()[0], "has a broken <! declaration. Remove it") from None
        if self.cdata_elem or re.match("<[A-Za-z/!?]", self.rawdata):
            what = f"<{self.cdata_elem}>" if self.cdata_elem else "a tag, quote or comment"
            raise Malformed(self.getpos()[0], f"opens {what} that never ends. Close it")
        self.close()
        return self._passages.finish(len(self._text))

    def handle_starttag(self, name: str, _: object) -> None:
        start, line = self._place()
        self._passages.start_tag(name, start, start + len(self.get_starttag_text() or ""), line)

    def handle_startendtag(self, name: str, attributes: object) -> None:
        self.handle_starttag(name, attributes)

    def handle_endtag(self, name: str) -> None:
        self._passages.end_tag(name, *self._place())

    def handle_data(self, data: str) -> None:
        self._passages.add(data, *self._place())

    def handle_comment(self, data: str) -> None:
        self._passages.add(Role.HIDDEN, *self._place())

    def handle_pi(self, data: str) -> None:
        start, _ = self._place()
        declared = html_tags.charset_slots(f"<?{data}") if data.startswith("xml ") else ()
        self._passages.end_block(start, [slot.moved(start) for slot in declared])

    def handle_decl(self, decl: str) -> None:
        self._passages.end_block(self._place()[0])

    unknown_decl = handle_decl  # type: ignore[assignment]  # only the argument's name differs

    def _place(self) -> tuple[int, int]:
        """Return the parser's offset and line."""
        line, column = self.getpos()
        return self._line_starts[line - 1] + column, line
