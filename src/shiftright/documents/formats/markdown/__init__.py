"""Markdown: finds each paragraph, heading and table cell in the source, by markdown-it's tokens."""

import re
from collections.abc import Iterator
from typing import Any

from markdown_it.token import Token

from shiftright.documents.formats import html
from shiftright.documents.formats.document import (
    Document,
    FormatContext,
    Line,
    Malformed,
    Slot,
    lines_of,
    prose_slot,
)
from shiftright.documents.formats.front_matter import read_front_matter
from shiftright.documents.formats.html import tags as html_tags
from shiftright.documents.formats.html.tags import OpenElements, Tag
from shiftright.documents.formats.markdown import jsx
from shiftright.documents.formats.markdown.anchors import Anchors, OldAnchors
from shiftright.documents.formats.markdown.blocks import Block, read_blocks
from shiftright.documents.formats.markdown.inline import InlineReader
from shiftright.documents.formats.markdown.parser import inline_tokens
from shiftright.documents.formats.markdown.writing import MarkdownWriter
from shiftright.documents.formats.sites import fragments_in
from shiftright.translation.passages import Passage, has_words, joined, outline

_MARKDOWN_ATTRIBUTE = re.compile(r"\smarkdown(?:=\S{1,10})?>")
# The title of a shortcode. One with a dot or slash in a word is a file's name.
_TITLE = re.compile(
    r"(?:\b(?:title|caption|summary|alt)=|\{\{[<%] *(?:details|expand|tab) +)"
    r'"((?![^"]*[./_\\]\w)[^"\s{}]+(?: [^"\s{}]+)+)"'
)
_QUOTATION_MARKS = re.compile(r"(?<=[\r\n])[ \t>]*>")
_MIN_WIDTH = 40  # columns; a paragraph of shorter lines was not wrapped for its width


def parse(text: str, context: FormatContext) -> Document:
    front_end, slots = read_front_matter(text)
    return Document(text, [*slots, *_Page(text, front_end, context).slots()])


class _Page:
    def __init__(self, text: str, front_end: int, context: FormatContext) -> None:
        self._text = text
        self._lines = list(lines_of(text))
        self._body = "\n".join(line.text if line.start >= front_end else "" for line in self._lines)
        self._env: dict[str, Any] = {
            "is_mdx": jsx.is_mdx(self._body),
            "has_markdown_in_html": bool(_MARKDOWN_ATTRIBUTE.search(text)),
        }
        self._elements = OpenElements(context.languages)
        self._reader = InlineReader(self._elements)
        site = context.site.with_page(text)
        self._anchors = Anchors(site, self._env["is_mdx"], fragments_in(text))
        self._last_cell_end = 0

    def slots(self) -> Iterator[Slot]:
        for block in read_blocks(self._body, self._env):
            lines = self._lines[block.first_line : block.end_line]
            if block.kind == "html_block":
                yield from self._html_slots(lines, block.is_quoted)
            elif block.kind != "markup":
                yield from self._prose_slots(block, lines)
            elif block.tags:
                yield from self._tag_slots(block, lines)
            elif self._elements.is_translated:
                yield from self._title_slots(lines[0])

    def _prose_slots(self, block: Block, lines: list[Line]) -> Iterator[Slot]:
        tokens, number = inline_tokens(block.content, self._env), lines[0].number
        passage, inner = self._reader.read(tokens, number, keeps_lines=block.is_term)
        is_cell, is_paragraph = block.kind in ("td_open", "th_open"), block.kind == "paragraph_open"
        start, end, line_break = (
            self._cell_extent(block.content, lines[0]) if is_cell else _extent(block.content, lines)
        )
        is_wrapped = is_paragraph and outline(passage).count("\n") < len(lines) - 1
        width = max(_MIN_WIDTH, *map(len, block.content.split("\n"))) if is_wrapped else None
        anchors = self._old_anchors(block, tokens)
        if has_words(passage) or any(inner.values()):
            writer = MarkdownWriter(
                self._env, passage, block.content, line_break, width, is_paragraph, is_cell, anchors
            )
            yield prose_slot(self._text, start, end, number, passage, writer, inner)

    def _cell_extent(self, content: str, row: Line) -> tuple[int, int, str]:
        after = max(self._last_cell_end - row.start, 0)
        start = row.start + row.text.replace("\0", "\ufffd").index(content, after)
        self._last_cell_end = start + len(content)
        return start, self._last_cell_end, "\n"

    def _old_anchors(self, block: Block, tokens: list[Token]) -> OldAnchors | None:
        if block.kind == "heading_open":
            return self._anchors.of_heading(block.content, tokens, block.is_title)
        return self._anchors.of_tab(tokens) if block.kind == "tab" else None

    def _html_slots(self, lines: list[Line], is_quoted: bool) -> Iterator[Slot]:
        first = lines[0]
        start = first.start + first.text.index("<")
        source = self._text[start : lines[-1].end]
        markup = _QUOTATION_MARKS.sub(lambda m: " " * len(m[0]), source) if is_quoted else source
        try:
            slots = html.read_slots(source, self._elements, markup)
        except Malformed:  # Markdown allows any HTML, and a blank line may cut a block anywhere
            return
        yield from (slot.moved(start, first.number - 1) for slot in slots)

    def _title_slots(self, line: Line) -> Iterator[Slot]:
        for title in _TITLE.finditer(line.text):
            start, end = (line.start + at for at in title.span(1))
            yield prose_slot(self._text, start, end, line.number, [title[1]], _without_quotes)

    def _tag_slots(self, block: Block, lines: list[Line]) -> Iterator[Slot]:
        first = lines[0]
        start = first.start + first.text.replace("\0", "\ufffd").rindex(
            block.content.split("\n")[0]
        )
        for begin, end in block.tags:
            # The parser's lines end in \n alone.
            rows = block.content.count("\n", 0, begin)
            column = begin - block.content.rfind("\n", 0, begin) - 1
            begin_at = lines[rows].start + column if rows else start + begin
            source = block.content[begin:end].replace("\n", first.line_end)
            tag = Tag.read(source)
            if source.startswith("</"):
                self._elements.close(tag.name)
                continue
            element = self._elements.open(tag)
            slots = html_tags.attribute_slots(tag, element, self._elements.languages, first.number)
            if self._text.startswith(source, begin_at):
                yield from (slot.moved(begin_at, rows) for slot in slots)


def _without_quotes(translation: Passage) -> str:
    """Replace quotes and backslashes, since no two generators agree on how to escape them."""
    return re.sub(r'["`\\]', "'", joined(translation))


def _extent(content: str, lines: list[Line]) -> tuple[int, int, str]:
    """Return where the content starts and ends, and what stands between two of its lines."""
    rows = [row.strip() for row in content.replace("\ufffd", "\0").split("\n")]
    # The parser strips blank-looking rows from the ends.
    lines = [line for line in lines if line.text.strip()] if len(lines) > len(rows) else lines
    spans = []
    for row, line in zip(rows, lines, strict=False):
        at = max(line.text.replace("\ufffd", "\0").rfind(row), 0)
        spans.append((line.start + at, line.start + at + len(row)))
    prefix = lines[1].text[: spans[1][0] - lines[1].start] if len(spans) > 1 else ""
    return spans[0][0], spans[-1][1], lines[0].line_end + prefix
