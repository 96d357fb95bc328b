"""Tells prose that was wrapped to a width from text that has a sentence or an item per line."""

from collections.abc import Sequence
from itertools import pairwise

import regex

from shiftright.translation.markup import icu
from shiftright.translation.markup.seams import runs_on
from shiftright.translation.passages import Mark, Passage, Role, marked

_NARROWEST, _WIDEST = 40, 120  # columns that prose is wrapped to
_FULL = 0.85  # of the widest line; people who wrap by hand are not exact
_STARTS_SENTENCE = regex.compile(r"\P{L}*\p{Lu}")
_ENDS_SENTENCE = regex.compile(r"[.!?:…][\p{Pe}\p{Pi}\p{Pf}\"']*\s*$")
_CONTINUES = regex.compile(r" *(?!\w{1,3}[.)] +\p{Lu})[\w\p{Ps}\p{Pi}\p{Sc}\"']")  # no list item
_LINE_BREAK = regex.compile(r" *\r?\n *(?=\S)")


def may_go_on(lines: Sequence[str]) -> bool:
    """Whether a sentence starts in the first of these lines, and is still open after the last."""
    last = lines[-1]
    return (
        last.endswith("\n")
        and _NARROWEST / 2 <= len(last.rstrip()) <= _WIDEST
        and not _ENDS_SENTENCE.search(last)
        and bool(_STARTS_SENTENCE.match(lines[0]))
    )


def can_continue(line: str) -> bool:
    return len(line.rstrip()) <= _WIDEST and bool(_CONTINUES.match(line))


def is_wrapped(lines: Sequence[str]) -> bool:
    """Whether all lines but the last are full, and a sentence plainly runs over one break."""
    bare = [line.rstrip() for line in lines]
    width, text = max(map(len, bare)), "".join(lines)
    if width < _NARROWEST or not _ENDS_SENTENCE.search(bare[-1]) or "\t" in text:
        return False
    breaks = [(line, following.split()[0]) for line, following in pairwise(bare)]
    return (
        all(len(f"{line} {word}") > _FULL * width for line, word in breaks)
        and any(runs_on(line, word) and word.islower() for line, word in breaks)
        and not icu.spans_of_choices(text)
    )


def with_breaks_as_seams(text: str) -> Passage:
    """The model then reads whole sentences, whose translations are shared out over the lines."""
    return marked(
        [text],
        lambda text: (
            (*found.span(), Mark(found[0], Role.SEAM, is_markup=False))
            for found in _LINE_BREAK.finditer(text)
        ),
    )
