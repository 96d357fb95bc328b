"""ICU messages, such as `You have {n, plural, one {# file} other {# files}}.`

A branch is seldom a sentence, and the words around it must agree with it. So those words move
into each branch: `{n, plural, one {You have # file.} other {You have # files.}}`
"""

import math
from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import regex

from shiftright.translation.passages import (
    ANY_NUMBER,
    Mark,
    Part,
    Passage,
    Range,
    Role,
    cut,
    fused,
    has_role,
    has_words,
    joined,
    marked,
    outline,
    tidied,
)

_MOST_COPIES = 100  # of the words around the choices; each further choice multiplies them
_DEEPEST = 20  # braces within braces
_HEAD = r"(?<!`)\{\s*(?P<name>[\w.]+)\s*,\s*(?P<kind>select|plural|selectordinal)\s*,"
_QUOTED = r"''|'[{}#](?:[^'\n]|''){0,200}+'"  # an apostrophe, and syntax that is meant as text
_CHOICE = regex.compile(_HEAD + r"\s*(?P<offset>offset\s*:\s*\d+)?")
_SELECTOR = regex.compile(r"\s*=?[\w.-]+\s*(?=\{)")
_CHOICE_END = regex.compile(r"\s*\}")
_BRACE = regex.compile(rf"(?P<head>{_HEAD})|{_QUOTED}|[{{}}]")
_IN_BRANCH = regex.compile(rf"{_QUOTED}|(?<!&)#")
_EXAMPLES = {"zero": 0, "one": 1, "two": 2, "few": 3}
_SYNTAX = "icu"  # the name of the marks that hold a choice's keywords and braces


class _Choice(NamedTuple):
    end: int
    branches: list[Range]  # inside their braces
    selectors: list[str]
    number: str  # another spelling of its #, or "" if there is none


def with_choices(passage: Passage) -> Passage:
    """With each outermost select or plural as one mark."""
    if not any(isinstance(part, str) and "{" in part for part in passage):
        return passage
    return fused(passage, spans_of_choices(outline(passage)), Role.CHOICE)


def spans_of_choices(text: str) -> list[Range]:
    """Where the outermost selects and plurals are."""
    closing, _ = _closing_braces(text)
    ranges: list[Range] = []
    for head in _CHOICE.finditer(text):
        is_outermost = not ranges or head.start() >= ranges[-1][1]
        if is_outermost and (choice := _parse(text, head.start(), closing)):
            ranges.append((head.start(), choice.end))
    return ranges


def is_unfinished(text: str) -> bool:
    """Whether a select or plural is still open at the end of this text."""
    return "{" in text and _closing_braces(text)[1]


def expanded(sentence: Passage) -> list[Part] | None:
    """With a choice opened up: the syntax as breaks, and the branches between them."""
    choices = [part for part in sentence if isinstance(part, Mark) and part.role is Role.CHOICE]
    if not choices:
        return None
    index = sentence.index(choices[0])
    before, after = sentence[:index], sentence[index + 1 :]
    copies = math.prod(mark.raw.count("{") for mark in choices[:10])  # at most
    if copies <= _MOST_COPIES and _can_move([*before, *after]):
        return tidied(_opened(choices[0], before, after))
    parts: list[Part] = []
    for part in sentence:
        parts += _opened(part) if isinstance(part, Mark) and part.role is Role.CHOICE else [part]
    return tidied(parts)


def escaped(passage: Passage) -> Passage:
    """An apostrophe would quote the brace or # after it, as in l'{name}. Two stand for one."""
    if not any(isinstance(part, Mark) and part.name == _SYNTAX for part in passage):
        return passage
    parts: list[Part] = []
    for part, following in pairwise([*passage, ""]):
        parts.append(part)
        is_syntax = isinstance(following, Mark) and following.raw.startswith(("{", "}", "#"))
        if is_syntax and isinstance(part, str) and part.endswith("'"):
            parts.append("'")
    return parts


def _closing_braces(text: str) -> tuple[dict[int, int], bool]:
    """Where each brace within a choice closes, and whether one is left open."""
    closing: dict[int, int] = {}
    opened: list[int] = []
    for match in _BRACE.finditer(text):
        if match["head"] or (opened and match[0] == "{"):
            opened.append(match.start())
        elif opened and match[0] == "}":
            if len(opened) > _DEEPEST:
                return {}, False
            closing[opened.pop()] = match.start()
    return closing, bool(opened)


def _parse(text: str, start: int, closing: dict[int, int]) -> _Choice | None:
    head = _CHOICE.match(text, start)
    if head is None:
        return None
    branches, selectors, position = [], [], head.end()
    while (selector := _SELECTOR.match(text, position)) and selector.end() in closing:
        branches.append((selector.end() + 1, closing[selector.end()]))
        selectors.append(selector[0].strip())
        position = closing[selector.end()] + 1
    end = _CHOICE_END.match(text, position)
    if not (branches and end):
        return None
    has_number = head["kind"] != "select" and not head["offset"]
    number = f"{{{head['name']}, number}}" if has_number else ""
    return _Choice(end.end(), branches, selectors, number)


def _opened(mark: Mark, before: Passage = (), after: Passage = ()) -> Iterator[Part]:
    """With these parts around each branch."""
    text = outline(mark.parts)
    choice = _parse(text, 0, _closing_braces(text)[0])
    assert choice is not None
    pieces = cut(mark.parts, [offset for branch in choice.branches for offset in branch])
    for selector, syntax, words in zip(choice.selectors, pieces[::2], pieces[1::2], strict=False):
        spans = partial(_branch_spans, number=choice.number, example=_example(selector))
        yield _syntax(syntax)
        yield from _surrounded(marked(with_choices(words), spans), before, after)
    yield _syntax(pieces[-1])


def _example(selector: str) -> int:
    is_exact = selector.startswith("=") and selector[1:].isdecimal() and len(selector) < 6
    return int(selector[1:]) if is_exact else _EXAMPLES.get(selector, ANY_NUMBER)


def _syntax(piece: Passage) -> Mark:
    parts = (Mark(p, Role.BREAK, is_markup=False) if isinstance(p, str) else p for p in piece)
    return Mark(joined(piece), Role.BREAK, _SYNTAX, parts=tuple(parts))


def _branch_spans(text: str, number: str, example: int) -> Iterator[tuple[int, int, Mark]]:
    for match in _IN_BRANCH.finditer(text):
        if match[0] == "''":
            yield *match.span(), Mark("''", Role.CHARACTER, "'", is_markup=False)
        elif match[0] == "#":
            yield *match.span(), Mark(match[0], name=number, is_markup=False, example=example)
        else:
            yield *match.span(), Mark(match[0], is_markup=False)


def _can_move(around: Passage) -> bool:
    """Inside another choice, a # would change its meaning, unless it can be spelled out."""
    loose_number = any(
        "#" in part if isinstance(part, str) else part.raw == "#" and not part.name
        for part in around
    )
    return not loose_number and (has_words(around) or any(has_role(p, Role.CHOICE) for p in around))


def _surrounded(branch: Passage, before: Passage, after: Passage) -> list[Part]:
    """Line breaks that only lay the message out stay at the edges."""
    text = outline(branch, tag="_")
    start = len(text) - len(text.lstrip()) if text.lstrip(" \t")[:1] in "\r\n" else 0
    end = len(text.rstrip()) if text.rstrip(" \t")[-1:] in "\r\n" else len(text)
    opening, words, closing = cut(branch, [start, max(start, end)])
    return [*opening, *map(_spelled_out, before), *words, *map(_spelled_out, after), *closing]


def _spelled_out(part: Part) -> Part:
    if isinstance(part, Mark) and part.raw == "#":
        return Mark(part.name, is_markup=False, example=part.example)
    return part
