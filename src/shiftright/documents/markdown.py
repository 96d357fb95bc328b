"""Markdown: finds each paragraph, heading and table cell in the source, by markdown-it's tokens."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from markdown_it.token import Token

from shiftright.documents import html
from shiftright.documents.document import Document, Line, Malformed, Slot, lines_of, prose_slot
from shiftright.documents.markdown_inline import MAX_NESTING, new_parser, passage_of, written
from shiftright.translation.marks import has_words

_FRONT_MATTER = re.compile(
    r"(---|\+\+\+)[ \t]*[\r\n].*?(?<=[\r\n])(\1|\.\.\.)[ \t]*(?![^\r\n])", re.S
)


def parse(text: str) -> Document:
    lines = list(lines_of(text))
    front = _FRONT_MATTER.match(text)
    body = "\n".join("" if front and line.start < front.end() else line.text for line in lines)
    parser = new_parser()
    tokens = parser.parse(body)
    slots: list[Slot] = []
    quotes, row_position = 0, 0
    for before, token in zip([Token("", "", 0), *tokens], tokens, strict=False):
        quotes += token.nesting * token.type.startswith("blockquote")
        own = lines[slice(*token.map)] if token.map and not token.nesting else []
        if token.map and token.level >= MAX_NESTING - 1:
            raise Malformed(token.map[0] + 1, "is nested too deeply. Flatten it")
        if token.type == "tr_open":
            row_position = 0
        elif token.type == "html_block" and not quotes:
            slots += _html_slots(text, own)
        elif token.type == "inline" and token.content:
            passage = passage_of(token.children or [])
            if before.type in ("td_open", "th_open"):
                cell = token.content.replace("|", "\\|")
                at = own[0].text.index(cell, row_position)
                start, row_position = own[0].start + at, at + len(cell)
                end, write = start + len(cell), partial(written, parser, in_table=True)
            else:
                start, end, line_break = _extent(token.content, own)
                width = max(map(len, token.content.split("\n"))) if len(own) > 1 else None
                write = partial(written, parser, line_break=line_break, width=width)
            if has_words(passage):
                slots.append(prose_slot(text, start, end, own[0].number, passage, write))
    return Document(text, slots)


def _extent(content: str, lines: list[Line]) -> tuple[int, int, str]:
    """Where the content starts and ends, and what stands between two of its lines."""
    rows = [row.strip() for row in content.replace("\ufffd", "\0").split("\n")]
    # The parser strips blank-looking rows from the ends.
    lines = [line for line in lines if line.text.strip()] if len(lines) > len(rows) else lines
    spans = []
    for row, line in zip(rows, lines, strict=False):
        at = max(line.text.replace("\ufffd", "\0").rfind(row), 0)
        spans.append((line.start + at, line.start + at + len(row)))
    prefix = lines[1].text[: spans[1][0] - lines[1].start] if len(spans) > 1 else ""
    return spans[0][0], spans[-1][1], lines[0].line_end + prefix


def _html_slots(text: str, lines: list[Line]) -> Iterator[Slot]:
    first = lines[0]
    start = first.start + first.text.index("<")
    try:
        document = html.parse(text[start : lines[-1].end])
    except Malformed:  # Markdown allows any HTML, and a blank line may cut a block anywhere
        return
    for slot in document.slots:
        line = slot.line + first.number - 1
        yield replace(slot, start=slot.start + start, end=slot.end + start, line=line)
