"""Keeps words and numbers whole where a mark stands inside them."""

from collections.abc import Iterator
from itertools import accumulate, pairwise

import regex

from shiftright.tokenization.scripts import LETTER
from shiftright.translation.passages import (
    OBJECT,
    Mark,
    Passage,
    Range,
    Role,
    fused,
    joined,
    marks_by_offset,
    outline,
)

_TAG = "\ufff9"  # for a tag in an outline
_RAISED = ("sub", "sup", "~", "^")  # the last two are Markdown's
_LONGEST_NOTE = 40  # characters and tags
_BEFORE_NOTE = regex.compile(rf"(?:\p{{L}}\p{{M}}*){{3}}{_TAG}*$|[^\w\s({_TAG}]{_TAG}*$")
_WORD_WITH_TAGS = regex.compile(
    rf"\p{{Sc}}?(?:{LETTER}|{_TAG}|[.,](?={_TAG}*\d)|(?<={_TAG})[+−-])+"
)
_INNER_TAG = regex.compile(rf"\w{_TAG}+[\w.,+−-]")
_PREFIX = rf"(?<!{LETTER})(?:[vx]|\d+)"
_SUFFIX = rf"(?:\d+|[A-Za-z]|[kA-Z][A-Z]|st|nd|rd|th|p[xt]|em|ms|[kcm][gm])(?!{LETTER})"
ORDINAL_ENDING = regex.compile(r"(?:st|nd|rd|th)\b")
_WITH_AFFIXES = regex.compile(rf"(?:{_PREFIX})?(?:{OBJECT}(?:{_SUFFIX})?)+")


def with_whole_words(passage: Passage) -> Passage:
    """`H<sub>2</sub>O` and `{n}th` become one mark each, as does the note in `word<sup>1</sup>`."""
    if all(isinstance(part, str) for part in passage):
        return passage
    passage = fused(passage, _notes(passage), Role.HIDDEN)
    passage = fused(passage, _formulas(passage))
    return fused(passage, _affixed(passage))


def has_english_ordinal(passage: Passage) -> bool:
    return any(
        isinstance(mark, Mark) and mark.example is not None and ORDINAL_ENDING.match(joined([text]))
        for mark, text in pairwise(passage)
    )


def _notes(passage: Passage) -> Iterator[Range]:
    """What is raised or lowered after a whole word, as a footnote's number is."""
    text, position = outline(passage, tag=_TAG), 0
    opened: dict[str, int] = {}
    for offset, mark in marks_by_offset(passage).items():
        if mark.name in _RAISED and mark.role is Role.OPEN:
            opened[mark.name] = offset
        elif mark.role is Role.CLOSE and mark.name in opened:
            start, end = opened.pop(mark.name), offset + 1
            follows_word = _BEFORE_NOTE.search(text[max(start - 12, 0) : start])
            is_note = follows_word and not text[end : end + 1].isalnum()
            if is_note and position <= start and end - start <= _LONGEST_NOTE:
                yield start, end
                position = end


def _formulas(passage: Passage) -> Iterator[Range]:
    """Words with a tag inside that are no words without it: 10<sup>3</sup> is not 103."""
    text, marks = outline(passage, tag=_TAG), marks_by_offset(passage)
    for word in _WORD_WITH_TAGS.finditer(text) if _INNER_TAG.search(text) else ():
        if not _INNER_TAG.search(word[0]):
            continue
        tags = {at: marks[at] for at in range(*word.span()) if at in marks}
        is_raised = any(tag.name in _RAISED for tag in tags.values())
        is_number = regex.search(rf"\d{_TAG}+\w|\w{_TAG}+[.,]?\d", word[0])
        if (is_raised or is_number) and (span := _with_paired_tags(word.span(), tags)):
            yield span


def _with_paired_tags(word: Range, tags: dict[int, Mark]) -> Range | None:
    """Without the tags at its edges that reach beyond it. None if one inside it does."""
    start, end = word
    for _ in range(min(len(tags), 10) + 1):
        inside = [tag.role for at, tag in tags.items() if start <= at < end]
        steps = [(role is Role.OPEN) - (role is Role.CLOSE) for role in inside]
        depths = list(accumulate(steps, initial=0))
        if min(depths) < 0 and end - 1 in tags:
            end -= 1
        elif depths[-1] > 0 and start in tags:
            start += 1
        else:
            return (start, end) if min(depths) == depths[-1] == 0 else None
    return None


def _affixed(passage: Passage) -> Iterator[Range]:
    """A variable with its unit or ending: %dpx, {n}th, v{0}. A count's ordinal ending is text."""
    text, marks = outline(passage), marks_by_offset(passage)
    for match in _WITH_AFFIXES.finditer(text):
        roles = {marks[at].role for at in range(*match.span()) if at in marks}
        count = marks.get(match.start())
        if count and count.example is not None and ORDINAL_ENDING.fullmatch(match[0][1:]):
            continue
        if match[0].strip(OBJECT) and roles - {Role.CHARACTER} == {Role.WORD}:
            yield match.span()
