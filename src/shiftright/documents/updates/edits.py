"""Finds what a person has changed in a draft, and in which of its units.

A unit is only taken for found if it can be in no other place. What lies between two found units
is one edit. So doubt makes an edit wider, and never puts it on the wrong sentence.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from shiftright.documents.updates.drafts import Kind, Unit, unwrapped, with_plain_line_ends
from shiftright.documents.updates.separators import (
    Stretch,
    ends_sentence,
    find_separators,
    words_of,
)


class Edit(NamedTuple):
    start: int  # of the units that it replaces; with none, it is an insertion
    end: int
    text: str
    is_layout: bool = False  # only spaces and line breaks differ
    is_certain: bool = True  # False if it may hold text that belongs to other sentences


def find_edits(units: Sequence[Unit], text: str, language: str) -> list[Edit]:
    """In order. Line ends, and those that an editor adds or drops at the end, make no edit."""
    draft = _text(units)
    text = with_plain_line_ends(text).rstrip("\n") + draft[len(draft.rstrip("\n")) :]
    if text == draft:
        return []
    edits = []
    for first, last, start, end in sorted(_changed_stretches(units, text, language)):
        old, new = _text(units[first:last]), text[start:end]
        is_layout = unwrapped(old) == unwrapped(new) and _is_as_many_blocks(
            old, new, units[first:last]
        )
        edits.append(
            Edit(first, last, new, is_layout, not _has_more_blocks(units, first, last, new))
        )
    moved = _with_moved_text(units, edits)
    return [edit._replace(is_certain=False) if edit in moved else edit for edit in edits]


def _changed_stretches(units: Sequence[Unit], text: str, language: str) -> Iterator[Stretch]:
    stretches = [Stretch(0, len(units), 0, len(text))]
    while stretches:
        first, last, start, end = stretch = _trimmed(units, text, stretches.pop())
        separators = find_separators(units, text, stretch, language)
        if not separators and _text(units[first:last]) != text[start:end]:
            yield stretch
        for separator in separators:
            stretches.append(Stretch(first, separator.first, start, separator.start))
            first, start = separator.last, separator.end
            if _text(units[separator.first : first]) != text[separator.start : start]:
                yield separator
        if separators:
            stretches.append(Stretch(first, last, start, end))


def _trimmed(units: Sequence[Unit], text: str, stretch: Stretch) -> Stretch:
    """Without the unchanged units at its ends. Words that were added to a sentence change it."""
    first, last, start, end = stretch
    while first < last and text.startswith(own := units[first].text, start, end):
        if units[first].is_prose and not _ends_as_before(units, first, text, start + len(own)):
            break
        first, start = first + 1, start + len(own)
    while first < last and text.endswith(own := units[last - 1].text, start, end):
        if not _starts_as_before(units, last - 1, text, end - len(own)):
            break
        last, end = last - 1, end - len(own)
    return Stretch(first, last, start, end)


def _ends_as_before(units: Sequence[Unit], index: int, text: str, end: int) -> bool:
    if index + 1 == len(units):
        return text[end : end + 1] in ("", "\n")
    following = units[index + 1].text
    return text.startswith(following[: len(following) - len(following.lstrip()) + 1], end)


def _starts_as_before(units: Sequence[Unit], index: int, text: str, start: int) -> bool:
    if index == 0:
        return start == 0 or text[start - 1] == "\n"
    unit, previous = units[index], units[index - 1]
    if unit.is_space:
        return ends_sentence(text, start) or text.endswith(previous.text[-4:], 0, start)
    if previous.is_prose:
        return True
    flank = previous.text[max(len(previous.text.rstrip(" \t")) - 1, 0) :]
    if not text.endswith(flank, 0, start):
        return False
    return not previous.is_space or _starts_as_before(units, index - 1, text, start - len(flank))


def _is_as_many_blocks(old: str, new: str, units: Sequence[Unit]) -> bool:
    """A blank line that cuts or joins paragraphs is more than layout."""
    return not any(unit.is_prose for unit in units) or old.count("\n\n") == new.count("\n\n")


def _has_more_blocks(units: Sequence[Unit], first: int, last: int, new: str) -> bool:
    """Whether it may hold a paragraph or a line of the person's own, besides a correction."""
    if not any(unit.is_prose for unit in units[first:last]):
        return False
    ends = {"\n\n"}
    for index in range(max(first - 1, 1), min(last + 1, len(units))):
        previous, (text, kind, _), *following = units[index - 1 : index + 2]
        if kind is not Kind.BETWEEN:
            continue
        if text.strip(" \t\n>"):  # such as a tag, or the bullet that starts a line
            ends.add("\n" * previous.text.endswith("\n") + text)
        elif text == "\n" and previous.is_prose and any(unit.is_prose for unit in following):
            ends.add(text)  # lines are not wrapped here
    old = _text(units[first:last])
    return any(new.count(end) > old.count(end) for end in ends)


def _with_moved_text(units: Sequence[Unit], edits: Sequence[Edit]) -> set[Edit]:
    """The pairs of edits of which one has gained most of a sentence that the other has lost."""
    gained: defaultdict[tuple[str, str], list[Edit]] = defaultdict(list)
    for edit in edits:
        for pair in _word_pairs(edit.text) - _word_pairs(_text(units[edit.start : edit.end])):
            gained[pair].append(edit)
    moved = set()
    for edit in edits:
        kept = _word_pairs(edit.text)
        for unit in (unit for unit in units[edit.start : edit.end] if unit.is_prose):
            pairs = _word_pairs(unit.text)
            takers = Counter(gained[pair][0] for pair in pairs - kept if len(gained[pair]) == 1)
            for taker, count in takers.most_common(1):
                is_same_sentence = _numbers(units, taker) == set(unit.sentences)  # in other cues
                if 2 * count > len(pairs) and not is_same_sentence:
                    moved |= {edit, taker}
    return moved


def _word_pairs(text: str) -> set[tuple[str, str]]:
    """With each line's first and last word, so that a text of one word has some."""
    lines = (["", *words_of(line), ""] for line in re.split("\n|<[^<>]*>", text))
    return {pair for words in lines for pair in pairwise(words) if any(pair)}


def _numbers(units: Sequence[Unit], edit: Edit) -> set[int]:
    return {number for unit in units[edit.start : edit.end] for number in unit.sentences}


def _text(units: Sequence[Unit]) -> str:
    return "".join(unit.text for unit in units)
