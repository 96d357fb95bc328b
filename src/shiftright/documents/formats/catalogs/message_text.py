"""The text of a program's message: its variables, its count and its line breaks."""

import re
from collections.abc import Iterator
from dataclasses import replace

from shiftright.documents.formats.html.tags import BLOCK, VOID, name_set
from shiftright.translation.markup import icu, printf
from shiftright.translation.markup.spans import with_spans
from shiftright.translation.passages import (
    ANY_NUMBER,
    LINE_BREAK,
    Mark,
    Passage,
    Role,
    cut,
    marked,
    marks_by_offset,
    outline,
    unfused,
)

_LINE_BREAK = re.compile(r"\r?\n[ \t]*")
_LIBRARY_SYNTAX = re.compile(
    r"\$t\((?:[^()\n]|\([^()\n]{0,200}\)){1,300}\)"  # i18next's reference to another key
    r"|(?<!\w)@(?:\.\w{1,20})?:(?:\([\w.-]{1,200}\)|\{[^{}]{1,200}\}|[\w.-]{0,200}\w)"  # Vue's
    r"|%<\w{1,80}>[-+#0\d.]{0,10}[a-zA-Z]"  # Ruby's %<price>.2f
    r"|%[A-Za-z_][\w.]{1,80}%(?![A-Za-z\d])"  # Symfony's %name%
    rf"|(?P<grouped>{printf.JAVA_GROUPED_NUMBER})"
)
_BRACKETED = re.compile(r"<([A-Za-z]{2,})(?: [A-Za-z]+)*>")
_ELEMENTS = BLOCK | VOID | name_set("big code em font kbd small span strong sub sup tt")
# Between the plural forms of Vue, Symfony and Laravel, with the range that one may start with.
_BAR = re.compile(r"\|+(?: ?[\[\]]-?\w{1,9}, ?(?:\+?\w{1,9}|\*)[\[\]])?")


def message_passage(passage: Passage, count: int | None = None) -> Passage:
    """Mark the syntax of localisation libraries. A sentence may run over a line break."""
    text = outline(passage)
    if is_bracketed_label(text):
        opening, closing = (Mark(sign, Role.BREAK, is_markup=False) for sign in "<>")
        return [opening, text[1:-1], closing]
    passage = marked(passage, _library_spans)
    if not icu.spans_of_choices(text):
        if "|" in text:  # one within a variable is no bar
            passage = _with_singular(marked(with_spans(passage), _bars))
        passage = marked(passage, _line_breaks)
    return with_count(passage, count)


def is_bracketed_label(message: str) -> bool:
    """Whether it is a label such as `<not set>`. No app shows a lone tag as a message."""
    found = _BRACKETED.fullmatch(message)
    return bool(found and found[1].lower() not in _ELEMENTS)


def with_count(passage: Passage, count: int | None) -> Passage:
    """Have the model read this number in place of the variable that a plural depends on."""
    if count is None:
        return passage
    parts = with_spans(icu.with_choices(passage))
    numbers = [(i, p) for i, p in enumerate(parts) if isinstance(p, Mark) and p.example]
    for index, mark in sorted(numbers, key=lambda pair: "count" not in pair[1].raw)[:1]:
        parts[index] = replace(mark, example=count)
    return list(unfused(parts))


def variables(passage: Passage) -> set[str]:
    parts = with_spans(marked(passage, _library_spans))
    return {part.raw for part in parts if isinstance(part, Mark) and part.role is Role.WORD}


def _with_singular(passage: Passage) -> Passage:
    """Give the count 1 to the singular among forms between bars: `none | one | many`."""
    marks = marks_by_offset(passage)
    bars = [at for at, mark in marks.items() if mark.role is Role.BREAK and mark.raw[:1] == "|"]
    if len(bars) not in (1, 2):
        return passage
    *zero, one, many = cut(passage, bars)
    has_range = bool(zero) and marks[bars[0]].raw != "|"
    numbers = {part.raw for part in one if isinstance(part, Mark) and part.example}
    if has_range or numbers.isdisjoint(variables(many)):  # as in `{n} files | {m} folders`
        return passage
    return [*(zero[0] if zero else ()), *with_count(one, 1), *many]


def _library_spans(text: str) -> Iterator[tuple[int, int, Mark]]:
    for match in _LIBRARY_SYNTAX.finditer(text):
        example = ANY_NUMBER if match["grouped"] or match[0] == "%count%" else None
        keeps_order = bool(match["grouped"]) and "$" not in match[0]
        mark = Mark(match[0], is_markup=False, keeps_order=keeps_order, example=example)
        yield *match.span(), mark


def _bars(text: str) -> Iterator[tuple[int, int, Mark]]:
    for match in _BAR.finditer(text):
        yield *match.span(), Mark(match[0], Role.BREAK, is_markup=False)


def _line_breaks(text: str) -> Iterator[tuple[int, int, Mark]]:
    for match in _LINE_BREAK.finditer(text):
        yield *match.span(), Mark(match[0], Role.BREAK, LINE_BREAK, is_markup=False)
