"""From a translated passage to Markdown that is read as that passage again."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from shiftright.documents.formats.document import Unwritable
from shiftright.documents.formats.html.tags import OpenElements, spellings
from shiftright.documents.formats.markdown.anchors import OldAnchors
from shiftright.documents.formats.markdown.inline import InlineReader
from shiftright.documents.formats.markdown.parser import parser
from shiftright.inputs.languages import Pair
from shiftright.translation.passages import Mark, Passage, PassagePart, Role, joined, tidied

_ALWAYS_SPECIAL = re.compile(r"[\\`]|(?<!\s)\*|\*(?!\s)|(?<![^\W_])_|_(?![^\W_])")
_SOMETIMES_SPECIAL = re.compile(r"[\[\]{}~^=+$!]")
_STARTS_MARKUP = re.compile(r"<(?!\s)|&(?=#?\w+;)")
_BLOCK_START = re.compile(r"\d{1,9}(?=[.)](?:\s|$))|(?=[-+*:]\s|[>#]|[-=]+$|!!!|:::)")
_HASHTAG = re.compile(r"#+[^#\s]")
_WRAP_POINT = re.compile(r"(?= [^\W\d_])")
_STARTS_A_LINE = re.compile(r"\[$|`[^`]")
_NAMED_TWICE = re.compile(r"(\[[^\[\]\n]+\])\1(?!\s?[\[(:])")  # a link whose text has not changed
_EMPHASIS = {"*": "em", "_": "em", "**": "strong", "__": "strong", "~~": "s"}


@dataclass(frozen=True, slots=True)
class MarkdownWriter:
    env: dict[str, Any]  # the parser's, with the document's references
    source: Passage
    source_text: str
    line_break: str = "\n"
    width: int | None = None
    is_paragraph: bool = False
    is_cell: bool = False
    anchors: OldAnchors | None = None

    def __call__(self, translation: Passage) -> str:
        if self.anchors:
            translation = self.anchors.added_to(translation, self.source)
        # Whatever the source itself does not read back as cannot be asked of the translation.
        allowed = None
        for passage, text in self._spellings(tidied(translation)):
            if difference := self._difference(passage, text):
                allowed = allowed or self._difference(*next(self._spellings(self.source)))
            if not difference or difference == allowed:
                return text.replace("\n", self.line_break)
        raise Unwritable

    def _spellings(self, translation: Passage) -> Iterator[tuple[Passage, str]]:
        """Yield ways to write it, the plainest first. HTML works where * would be no emphasis."""
        for passage in translation, [_as_html(part) for part in translation]:
            yield passage, self._spelled(passage, self.width, escapes_all=False)
            yield passage, self._spelled(passage, None, escapes_all=True)

    def _difference(self, passage: Passage, text: str) -> Counter[str]:
        """Return the markup that only the passage or only the parsed text has."""
        env = dict(self.env)
        tokens = (parser().parse if self.is_paragraph else parser().parseInline)(text, env)
        blocks = [token.type for token in tokens if token.type != "inline"]
        children = [child for token in tokens for child in token.children or []]
        read, _ = InlineReader(OpenElements(Pair())).read(children)
        wanted, found = _markup(passage), _markup(read)
        if blocks not in ([], ["paragraph_open", "paragraph_close"]) or not tokens:
            found["another block"] += 1
        return (wanted - found) + (found - wanted)

    def _spelled(self, passage: Passage, width: int | None, escapes_all: bool) -> str:
        text = self._wrapped(self._pieces(passage, escapes_all), width)
        text = _NAMED_TWICE.sub(lambda m: m[0] if m[0] in self.source_text else m[1], text)
        if not (self.is_paragraph and passage):
            return text
        # Python-Markdown takes a leading #12 for a heading, and a backslash would undo its link.
        if _HASHTAG.match(text):
            return text if self.source_text.startswith("#") else f"&#8203;{text}"
        if isinstance(passage[0], Mark):
            return text
        if text.startswith(("import ", "export ")):  # MDX would take the paragraph for code
            return text[0].upper() + text[1:]
        if start := _BLOCK_START.match(text):  # "1. Mai" would start a list
            return f"{start[0]}\\{text[start.end() :]}"
        return text

    def _pieces(self, passage: Passage, escapes_all: bool) -> list[str]:
        """Cut before words, links and code only, so that no line starts another kind of block."""
        pieces = [""]
        for part in passage:
            raw = joined([part])
            if isinstance(part, str) or part.role is Role.TERM:
                first, *others = _WRAP_POINT.split(self._escaped(raw, escapes_all))
                pieces[-1] += first
                pieces += others
            elif pieces[-1].endswith(" ") and _STARTS_A_LINE.match(raw):
                pieces[-1:] = [pieces[-1][:-1], f" {raw}"]
            else:
                pieces[-1] += raw
        return pieces

    def _wrapped(self, pieces: list[str], width: int | None) -> str:
        lines = pieces[0].split("\n")
        for piece in pieces[1:]:
            first, *others = piece.split("\n")
            if width and lines[-1].strip() and len(lines[-1]) + len(first) > width:
                lines[-1:] = [lines[-1].rstrip(), first[1:]]
            else:
                lines[-1] += first
            lines += others
        return "\n".join(lines)

    def _escaped(self, text: str, escapes_all: bool) -> str:
        text = _ALWAYS_SPECIAL.sub(r"\\\g<0>", text)
        if escapes_all:
            text = _SOMETIMES_SPECIAL.sub(r"\\\g<0>", text)
        # Python-Markdown has no backslash for these two.
        text = _STARTS_MARKUP.sub(lambda match: "&lt;" if match[0] == "<" else "&amp;", text)
        return (text.replace("|", "\\|") if self.is_cell else text).translate(
            spellings(self.source_text)
        )


def _markup(passage: Passage) -> Counter[str]:
    """Count the emphases and the signs of the markup, however its marks are grouped."""
    marks = [part for part in passage if isinstance(part, Mark) and part.is_markup]
    emphases = [f"emphasis {mark.raw}" for mark in marks if mark.raw in _EMPHASIS]
    return Counter([*emphases, *"".join(joined(marks).split())])


def _as_html(part: PassagePart) -> PassagePart:
    if isinstance(part, str) or part.role not in (Role.OPEN, Role.CLOSE):
        return part
    tag = _EMPHASIS.get(part.raw)
    return Mark(f"<{'/' if part.role is Role.CLOSE else ''}{tag}>") if tag else part
