"""The inside of a Markdown paragraph: from its tokens to a passage."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise

from markdown_it.token import Token

from shiftright.documents.formats.document import Slot, prose_slot
from shiftright.documents.formats.html import tags as html_tags
from shiftright.documents.formats.html.tags import OpenElements, Tag
from shiftright.translation.passages import (
    LINE_BREAK,
    Mark,
    Passage,
    PassagePart,
    Role,
    has_role,
    has_words,
    joined,
    tidied,
)

NEWLINE = Mark("\n", Role.BREAK)
_SHORTCODE = re.compile(r"\{\{[<%]\s*(/?)\s*([\w./-]+)(?:[^{}]|\{[^{}]*\})*\}\}$")
_TITLE = re.compile(r"""[ \n]"([^"\\]+)"\s*\)$""")
_BRACKETS = re.compile(r"[\\\[\]]")


class InlineReader:
    """Reads a document's paragraphs in order, since a tag in one may reach into the next."""

    def __init__(self, elements: OpenElements) -> None:
        self._elements = elements

    def read(
        self, tokens: Sequence[Token], line: int = 0, keeps_lines: bool = False
    ) -> tuple[Passage, dict[Mark, list[Slot]]]:
        """Return the passage, and the slots within its marks."""
        self._line, self._inner = line, dict[Mark, list[Slot]]()
        depth = len(self._elements.stack)
        parts = list(self._with_kept_elements_whole(tokens))
        # An inline element ends with its paragraph. A lone <file> or <code> in prose is no start.
        for element in self._elements.stack[depth:][::-1]:
            if element.name not in html_tags.BLOCK:
                self._elements.close(element.name)
        return _with_line_ends(_with_pairs_matched(parts), keeps_lines), self._inner

    def _with_kept_elements_whole(self, tokens: Sequence[Token]) -> Iterator[PassagePart]:
        """Yield the parts, with an untranslated element such as `<kbd>Ctrl</kbd>` as one mark."""
        closed = {_tag_of(t).name for t in tokens if _is_tag(t) and t.content.startswith("</")}
        read = [self._read_token(token, closed) for token in tokens]
        for is_kept, run in groupby(read, key=lambda pair: pair[1]):
            parts = [part for part, _ in run]
            if not is_kept:
                yield from parts
                continue
            names = {part.name for part in parts[:1] if isinstance(part, Mark)}
            is_block = names & html_tags.BLOCK
            role = (
                Role.BREAK if is_block else Role.HIDDEN if names & html_tags.UNSEEN else Role.WORD
            )
            yield Mark(joined(parts), role)

    def _read_token(self, token: Token, closed: set[str]) -> tuple[PassagePart, bool]:
        """Return a token's part, and whether that is within an element which stays as it is."""
        was_translated = self._elements.is_translated
        if _is_tag(token):
            mark = self._tag(_tag_of(token), closed)
            return mark, not (was_translated and self._elements.is_translated)
        if not was_translated and token.type == "text_special":
            return token.markup, True
        return self._part(token), not was_translated

    def _part(self, token: Token) -> PassagePart:
        match token.type:
            case "text":
                return token.content
            case "softbreak":
                return "\n"
            case "hardbreak":
                return Mark("  \n", Role.BREAK, LINE_BREAK)
            case "text_special":  # an entity or an escape
                is_plain = not token.content.isascii() or token.content in "&'\""
                return token.content if is_plain and token.info != "escape" else token.markup
            case "html_inline":
                return Mark(token.content, Role.HIDDEN)
            case "link_open":
                return Mark("[", Role.OPEN, "link")
            case "link_close":
                return self._with_texts(Mark(token.meta["source"], Role.CLOSE, "link"))
            case "image":
                return self._with_texts(
                    Mark(token.meta["source"], Role.ORNAMENT), token.meta["label_end"]
                )
        if token.nesting:
            return Mark(token.markup, Role.OPEN if token.nesting > 0 else Role.CLOSE, token.markup)
        return Mark(token.meta["source"], token.meta.get("role", Role.WORD))

    def _tag(self, tag: Tag, closed: set[str]) -> Mark:
        elements, name = self._elements, tag.name
        is_block = name in html_tags.BLOCK or name == LINE_BREAK
        if tag.source.startswith("</"):
            elements.close(name)
            return Mark(tag.source, Role.BREAK if is_block else Role.CLOSE, name)
        element = elements.open(tag)
        if is_block:
            mark = Mark(tag.source, Role.BREAK, name)
        elif name in closed and not tag.source.endswith("/>"):
            mark = Mark(tag.source, Role.OPEN, name)
        else:
            mark = Mark(tag.source, Role.HIDDEN if name in html_tags.UNSEEN else Role.ORNAMENT)
            if elements.stack[-1] is element:
                elements.close(name)
        self._inner[mark] = html_tags.attribute_slots(tag, element, elements.languages, self._line)
        return mark

    def _with_texts(self, mark: Mark, label_end: int = 0) -> Mark:
        """Note the slots for an image's description, and for the title of an image or link."""
        self._inner[mark] = slots = list[Slot]()
        label, target = mark.raw[2:label_end], mark.raw[label_end:]
        if label_end and has_words([label]) and not _BRACKETS.search(label):
            is_named_by_label = target in ("]", "][]")
            end = len(mark.raw) if is_named_by_label else label_end
            ending = f"][{label}]" if is_named_by_label else ""

            def write(translation: Passage) -> str:
                return _BRACKETS.sub(r"\\\g<0>", joined(translation)) + ending

            slots.append(prose_slot(mark.raw, 2, end, self._line, [" ".join(label.split())], write))
        if title := _TITLE.search(mark.raw, label_end):
            passage = [" ".join(title[1].split())]
            slots.append(prose_slot(mark.raw, *title.span(1), self._line, passage, _title))
        return mark


def is_attribute_list(part: PassagePart) -> bool:
    """Whether it is an attribute list, such as `{ .button }`."""
    return isinstance(part, Mark) and part.role is Role.HIDDEN and part.raw.startswith("{")


def _title(translation: Passage) -> str:
    return joined(translation).replace("\\", "\\\\").replace('"', "&quot;")


def _is_tag(token: Token) -> bool:
    return token.type == "html_inline" and not token.content.startswith(("<!", "<?"))


def _tag_of(token: Token) -> Tag:
    return Tag.read(token.content)


def _with_pairs_matched(parts: list[PassagePart]) -> list[PassagePart]:
    """Pair opening and closing shortcodes, and tie attributes to what they follow."""
    codes = {i: _SHORTCODE.match(p.raw) for i, p in enumerate(parts) if isinstance(p, Mark)}
    closed = {code[2] for code in codes.values() if code and code[1]}
    matched: list[PassagePart] = []
    for index, part in enumerate(parts):
        last = matched[-1] if matched else ""
        if (code := codes.get(index)) and code[2] in closed and has_role(part, Role.WORD):
            part = Mark(code[0], Role.CLOSE if code[1] else Role.OPEN, code[2])
        elif is_attribute_list(part) and has_role(last, Role.WORD, Role.ORNAMENT):
            part = Mark(joined([part]), Role.ORNAMENT)  # so that they share a placeholder
        matched.append(part)
    return matched


def _with_line_ends(parts: list[PassagePart], keeps_lines: bool) -> Passage:
    """Join hard-wrapped lines. A line of markers, or of links alone, stays a line."""
    lines = [list(run) for is_end, run in groupby(parts, key=lambda p: p == "\n") if not is_end]
    passage = list(lines[0]) if lines else []
    for above, line in pairwise(lines):
        is_kept = keeps_lines or has_role(above[-1], Role.BREAK) or has_role(line[0], Role.BREAK)
        is_wordless = not (has_words(above) or has_words(line))
        is_attributes = is_attribute_list(line[0])
        passage += [NEWLINE if is_kept or is_wordless or is_attributes else " ", *line]
    return tidied(passage)
