"""ICU messages, such as `You have {n, plural, one {# file} other {# files}}.`

A branch is seldom a sentence, and the words around it must agree with it. So those words move
into each branch: `{n, plural, one {You have # file.} other {You have # files.}}`
A plural gets the branches that the target language has.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import accumulate, pairwise
from typing import NamedTuple

import regex

from shiftright.inputs.languages import Pair
from shiftright.translation.markup import plurals
from shiftright.translation.passages import (
    Mark,
    Passage,
    PassagePart,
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
_DEEPEST_COPIED = 7  # the same, in a plural that gains branches; each level multiplies them
_HEAD = r"(?<!`)\{\s*(?P<name>[\w.]+)\s*,\s*(?P<kind>select|plural|selectordinal)\s*,"
_QUOTED = r"''|'[{}#](?:[^'\n]|''){0,200}+'"  # an apostrophe, and syntax that is meant as text
_CHOICE = regex.compile(_HEAD + r"(?P<offset>\s*offset\s*:\s*\d+)?")
_SELECTOR = regex.compile(r"\s*=?[\w.-]+\s*(?=\{)")
_CHOICE_END = regex.compile(r"\s*\}")
_BRACE = regex.compile(rf"(?P<head>{_HEAD})|{_QUOTED}|[{{}}]")
_NUMBER_SIGN = regex.compile(r"(?<!&)#")
_QUOTING = regex.compile(_QUOTED)
_ARGUMENT = regex.compile(r"\{\s*([\w.]+)\s*(?:,\s*number\s*)?\}")
_CATEGORIES = {"=0": "zero", "=1": "one", "=2": "two"}
_UNNAMED = Pair()
_SYNTAX = "icu"  # the name of the marks that hold a choice's keywords and braces


class _Choice(NamedTuple):
    end: int
    branches: list[Range]  # inside their braces
    selectors: list[str]
    kind: str
    argument: str  # whose value its # is, or "" if there is none
    head_end: int


class _Branch(NamedTuple):
    label: Passage  # its selector, from the end of the branch before to its own brace
    words: Passage
    example: int


def with_choices(passage: Passage) -> Passage:
    """Make one mark of each outermost select or plural."""
    if not any(isinstance(part, str) and "{" in part for part in passage):
        return passage
    return fused(passage, spans_of_choices(outline(passage)), Role.CHOICE)


def spans_of_choices(text: str) -> list[Range]:
    """Find the outermost selects and plurals."""
    closing, _ = _closing_braces(text)
    ranges: list[Range] = []
    for head in _CHOICE.finditer(text):
        is_outermost = not ranges or head.start() >= ranges[-1][1]
        if is_outermost and (choice := _parse(text, head.start(), closing)):
            ranges.append((head.start(), choice.end))
    return ranges


def is_unfinished(text: str) -> bool:
    """Return whether a select or plural is still open at the end of this text."""
    return "{" in text and _closing_braces(text)[1]


def expanded(sentence: Passage, languages: Pair = _UNNAMED) -> list[PassagePart] | None:
    """Expand a choice into its branches, with its syntax as breaks. None if there is none."""
    choices = [part for part in sentence if isinstance(part, Mark) and part.role is Role.CHOICE]
    if not choices:
        return None
    index = sentence.index(choices[0])
    before, after = sentence[:index], sentence[index + 1 :]
    gained = max(len(plurals.counts_by_category(languages.named_target)) - 2, 0)
    sizes = (mark.raw.count("{") + gained * mark.raw.count("plural") for mark in choices[:10])
    copies = math.prod(sizes)  # at most
    if copies <= _MOST_COPIES and _can_move([*before, *after]):
        return tidied(_opened(choices[0], languages, *map(with_quoting, (before, after))))
    parts: list[PassagePart] = []
    for part in sentence:
        if isinstance(part, Mark) and part.role is Role.CHOICE:
            parts += _opened(part, languages)
        else:
            parts.append(part)
    return tidied(parts)


def with_exact_as_categories(text: str, language: str | None) -> str:
    """Rename `=0`, `=1` and `=2` where the language would add a `zero`, `one` or `two` to them."""
    closing, counts = _closing_braces(text)[0], plurals.counts_by_category(language)
    renamed = {}
    for head in _CHOICE.finditer(text):
        if head["kind"] == "plural" and (choice := _parse(text, head.start(), closing)):
            for selector, (start, _) in zip(choice.selectors, choice.branches, strict=True):
                category = _CATEGORIES.get(selector, "")
                is_needed = any(f"={n}" not in choice.selectors for n in counts.get(category, ()))
                if is_needed and category not in choice.selectors:
                    renamed[text.rindex(selector, 0, start)] = category
    return regex.sub(r"=\d", lambda match: renamed.get(match.start(), match[0]), text)


def with_quoting(passage: Passage) -> list[PassagePart]:
    """Mark ICU's doubled apostrophes and quoted syntax."""
    return marked(passage, _quoted_spans)


def escaped(passage: Passage) -> Passage:
    """Double each apostrophe that would quote the brace or # after it, as in l'{name}."""
    if not any(isinstance(part, Mark) and part.name == _SYNTAX for part in passage):
        return passage
    parts: list[PassagePart] = []
    for part, following in pairwise([*passage, ""]):
        parts.append(part)
        is_syntax = isinstance(following, Mark) and following.raw.startswith(("{", "}", "#"))
        if is_syntax and isinstance(part, str) and part.endswith("'"):
            parts.append("'")
    return parts


def _closing_braces(text: str) -> tuple[dict[int, int], bool]:
    """Return where each brace within a choice closes, and whether one is left open."""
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
    argument = head["name"] if has_number else ""
    return _Choice(end.end(), branches, selectors, head["kind"], argument, head.end())


def _opened(
    mark: Mark, languages: Pair, before: Passage = (), after: Passage = ()
) -> Iterator[PassagePart]:
    """Yield a choice's syntax and branches, with `before` and `after` around each branch."""
    text = outline(mark.parts)
    choice = _parse(text, 0, _closing_braces(text)[0])
    assert choice is not None
    offsets = (offset for start, end in choice.branches for offset in (start, end, end + 1))
    syntax, *pieces, tail = cut(mark.parts, [choice.head_end, *offsets])
    branches = [
        _Branch(label, with_quoting(with_choices(words)), _example(selector))
        for selector, label, words in zip(choice.selectors, pieces[::3], pieces[1::3], strict=True)
    ]
    depth = max(accumulate(1 if brace == "{" else -1 for brace in regex.findall("[{}]", text)))
    if choice.kind != "select" and "other" in choice.selectors and depth <= _DEEPEST_COPIED:
        branches = _for_target(choice, branches, languages)
    for label, words, count in branches:
        yield _syntax(tidied([*syntax, *label]))
        words = marked(words, partial(_number_spans, argument=choice.argument, count=count))
        yield from _with_count(_surrounded(words, before, after), choice.argument, count)
        syntax = ["}"]
    yield _syntax(tidied([*syntax, *tail]))


def _for_target(choice: _Choice, branches: list[_Branch], languages: Pair) -> list[_Branch]:
    """Replace the source's plural categories with the target's. `=1` and the like stay."""
    given = dict(zip(choice.selectors, branches, strict=True))
    has_markup = any(isinstance(part, Mark) for branch in branches for part in branch.label)
    if has_markup or len(given) < len(branches):
        return branches
    variables = {c: _variables(given[c].words) for c in plurals.CATEGORIES if c in given}
    wanted = {selector: given[selector] for selector in given if selector not in variables}
    exact = {branch.example for selector, branch in wanted.items() if selector[0] == "="}
    is_ordinal, singular = choice.kind == "selectordinal", given.get("one", given.get("=1"))
    for category, source, count in plurals.forms_for(languages, variables, is_ordinal, exact):
        label = joined(given.get(category, given["other"]).label).replace("other", category)
        words = given[source].words
        if singular and (source, count) == ("other", 1):
            words = plurals.in_singular(words, joined(singular.words))
        wanted[category] = _Branch([label], words, count)
    return [wanted[selector] for selector in (given if given.keys() == wanted.keys() else wanted)]


def _variables(words: Passage) -> set[str]:
    text, marks = joined(words), (joined([p]) for p in words if has_role(p, Role.WORD))
    return {*_ARGUMENT.findall(text), *_NUMBER_SIGN.findall(text), *marks}


def _example(selector: str) -> int:
    is_exact = selector.startswith("=") and selector[1:].isdecimal() and len(selector) < 6
    return int(selector[1:]) if is_exact else plurals.usual_count(selector)


def _syntax(piece: Passage) -> Mark:
    parts = (Mark(p, Role.BREAK, is_markup=False) if isinstance(p, str) else p for p in piece)
    return Mark(joined(piece), Role.BREAK, _SYNTAX, parts=tuple(parts))


def _quoted_spans(text: str) -> Iterator[tuple[int, int, Mark]]:
    for match in _QUOTING.finditer(text):
        role, name = (Role.CHARACTER, "'") if match[0] == "''" else (Role.WORD, "")
        yield *match.span(), Mark(match[0], role, name, is_markup=False)


def _number_spans(text: str, argument: str, count: int) -> Iterator[tuple[int, int, Mark]]:
    spelled_out = f"{{{argument}, number}}" if argument else ""
    for match in _NUMBER_SIGN.finditer(text):
        yield *match.span(), Mark("#", name=spelled_out, is_markup=False, example=count)


def _with_count(passage: Passage, argument: str, count: int) -> Iterator[PassagePart]:
    """Give each `{n}` in a plural over `n` the branch's example number."""

    def spans(text: str) -> Iterator[tuple[int, int, Mark]]:
        for match in _ARGUMENT.finditer(text):
            is_whole = not text.endswith(("{", "$", "%"), 0, match.start())  # not so in {{n}}
            if match[1] == argument and is_whole:
                yield *match.span(), Mark(match[0], is_markup=False)

    for part in marked(passage, spans):
        if isinstance(part, Mark) and (found := _ARGUMENT.fullmatch(part.name or part.raw)):
            part = replace(part, example=count) if found[1] == argument else part
        yield part


def _can_move(around: Passage) -> bool:
    """Return whether the words around a choice can, and need to, move into its branches.

    Inside another choice, a # would change its meaning, unless it can be spelled out.
    """
    loose_number = any(
        "#" in part if isinstance(part, str) else part.raw == "#" and not part.name
        for part in around
    )
    marks = (part for part in around if isinstance(part, Mark))
    has_arguments = any(m.role is Role.CHOICE or _ARGUMENT.fullmatch(m.raw) for m in marks)
    return not loose_number and (has_words(around) or has_arguments)


def _surrounded(branch: Passage, before: Passage, after: Passage) -> list[PassagePart]:
    """Put `before` and `after` around a branch, inside any line breaks at its edges."""
    text = outline(branch, tag="_")
    start = len(text) - len(text.lstrip()) if text.lstrip(" \t")[:1] in "\r\n" else 0
    end = len(text.rstrip()) if text.rstrip(" \t")[-1:] in "\r\n" else len(text)
    opening, words, closing = cut(branch, [start, max(start, end)])
    return [*opening, *map(_spelled_out, before), *words, *map(_spelled_out, after), *closing]


def _spelled_out(part: PassagePart) -> PassagePart:
    if isinstance(part, Mark) and part.raw == "#":
        return Mark(part.name, is_markup=False, example=part.example)
    return part
