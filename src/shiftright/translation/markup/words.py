"""Decides what a mark means where it touches a word or stands inside one."""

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
RAISED_ENDING = r"(?:st|nd|rd|th|er?|è?re|ème)"  # English and French ordinals
_RAISED_ORDINAL = regex.compile(rf"(?<=[\d{OBJECT}]){_TAG}{RAISED_ENDING}{_TAG}(?!\w)")
_WITH_AFFIXES = regex.compile(rf"(?:{_PREFIX})?(?:{OBJECT}(?:{_SUFFIX})?)+")
# Nobody joins a value to a word like this, except in scripts without spaces, which have no case.
_ENCLOSING = regex.compile(
    rf"(?<![\w{OBJECT}]){OBJECT}(?=\p{{Cased}}[\w ]|\d+ )"
    rf"(?:[^\n{OBJECT}]|(?<=\s){OBJECT}(?!\w)){{2,300}}?"
    rf"(?<=\p{{Cased}}[.!?:]?|\d)(?<!\b[vx]){OBJECT}(?![\w{OBJECT}])"
)


def with_whole_words(passage: Passage) -> Passage:
    """Make one mark each of `H<sub>2</sub>O`, of `{n}th`, and of the note in `word<sup>1</sup>`."""
    if all(isinstance(part, str) for part in passage):
        return passage
    passage = _with_variables_paired(passage)
    passage = fused(passage, _notes(passage), Role.HIDDEN)
    passage = fused(passage, _formulas(passage))
    return fused(passage, _affixed(passage))


def has_english_ordinal(passage: Passage) -> bool:
    return any(
        isinstance(mark, Mark) and mark.example is not None and ORDINAL_ENDING.match(joined([text]))
        for mark, text in pairwise(passage)
    )


def raised_ordinals(passage: Passage) -> dict[int, tuple[Mark, Mark]]:
    """Find the tags around an ordinal's ending, as in `3<sup>rd</sup>`, by the first's offset."""
    marks, found = marks_by_offset(passage), {}
    for match in _RAISED_ORDINAL.finditer(outline(passage, tag=_TAG)):
        count, opening, closing = map(
            marks.get, (match.start() - 1, match.start(), match.end() - 1)
        )
        is_number = count is None or count.example is not None
        if is_number and opening and closing and is_raising(opening) and closing.role is Role.CLOSE:
            found[match.start()] = opening, closing
    return found


def is_raising(mark: Mark) -> bool:
    return mark.role is Role.OPEN and mark.name in ("sup", "^")


def _with_variables_paired(passage: Passage) -> Passage:
    """Make tags of two variables that enclose words, as in `{0}log in{1}`."""
    marks = marks_by_offset(passage)
    in_order = {at for at, mark in marks.items() if mark.keeps_order}
    openings, closings = [], []
    for match in _ENCLOSING.finditer(outline(passage, tag="_")):
        first, last = ends = match.start(), match.end() - 1
        are_names = all(
            at in marks and marks[at].role is Role.WORD and marks[at].example is None for at in ends
        )
        # Tags move with their words, which a %s may not do past another one.
        if are_names and (in_order.isdisjoint(ends) or in_order.issubset(ends)):
            openings.append((first, first + 1))
            closings.append((last, last + 1))
    passage = fused(passage, openings, Role.OPEN, "variable")
    return fused(passage, closings, Role.CLOSE, "variable")


def _notes(passage: Passage) -> Iterator[Range]:
    """Find what is raised or lowered after a whole word, as a footnote's number is."""
    text, position, ordinals = outline(passage, tag=_TAG), 0, raised_ordinals(passage)
    opened: dict[str, int] = {}
    for offset, mark in marks_by_offset(passage).items():
        if mark.name in _RAISED and mark.role is Role.OPEN:
            opened[mark.name] = offset
        elif mark.role is Role.CLOSE and mark.name in opened:
            start, end = opened.pop(mark.name), offset + 1
            follows_word = _BEFORE_NOTE.search(text[max(start - 12, 0) : start])
            is_note = follows_word and not text[end : end + 1].isalnum()
            if (
                is_note
                and start not in ordinals
                and position <= start
                and end - start <= _LONGEST_NOTE
            ):
                yield start, end
                position = end


def _formulas(passage: Passage) -> Iterator[Range]:
    """Find words that are no words without their tags: 10<sup>3</sup> is not 103."""
    text, marks = outline(passage, tag=_TAG), marks_by_offset(passage)
    for at in raised_ordinals(passage):
        text = f"{text[:at]} {text[at + 1 :]}"
    if not _INNER_TAG.search(text):
        return
    for word in _WORD_WITH_TAGS.finditer(text):
        if not _INNER_TAG.search(word[0]):
            continue
        tags = {at: marks[at] for at in range(*word.span()) if at in marks}
        is_raised = any(tag.name in _RAISED for tag in tags.values())
        is_number = regex.search(rf"\d{_TAG}+\w|\w{_TAG}+[.,]?\d", word[0])
        if (is_raised or is_number) and (span := _with_paired_tags(word.span(), tags)):
            yield span


def _with_paired_tags(word: Range, tags: dict[int, Mark]) -> Range | None:
    """Leave out the tags at a word's edges that reach beyond it. None if one inside it does."""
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
    """Find variables with a unit or ending, as %dpx and v{0}. A count's ordinal ending is text."""
    text, marks = outline(passage), marks_by_offset(passage)
    for match in _WITH_AFFIXES.finditer(text):
        roles = {marks[at].role for at in range(*match.span()) if at in marks}
        count = marks.get(match.start())
        if count and count.example is not None and ORDINAL_ENDING.fullmatch(match[0][1:]):
            continue
        if match[0].strip(OBJECT) and roles - {Role.CHARACTER} == {Role.WORD}:
            yield match.span()
