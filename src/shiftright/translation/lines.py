"""Plain text goes line by line, but for the lines of an ICU message or a wrapped sentence."""

import re
from collections.abc import Iterable, Iterator
from itertools import zip_longest
from typing import NamedTuple

from shiftright.inputs.texts import MAX_TRANSLATED_CHARACTERS, check_text
from shiftright.translation import hard_wraps
from shiftright.translation.markup import icu
from shiftright.translation.passages import Passage, tidied
from shiftright.translation.records import Place

_MOST_LINES = 100  # of one group
_LINE_END = re.compile(r"\r\n?|\n")


class LineGroup(NamedTuple):
    lines: list[str]  # with or without their line ends
    place: Place
    is_wrapped: bool = False

    @property
    def text(self) -> str:
        *others, last = self.lines
        return (
            "".join(line if line.endswith(("\n", "\r")) else f"{line}\n" for line in others) + last
        )

    @property
    def passage(self) -> Passage:
        return hard_wraps.with_breaks_as_seams(self.text) if self.is_wrapped else [self.text]


def grouped_lines(lines: Iterable[str], first: Place) -> Iterator[LineGroup]:
    """Strings that come without their line ends are never taken for wrapped prose."""
    held: list[LineGroup] = []  # single lines, of a sentence that is still open
    for group in _grouped_by_message(lines, first):
        is_one_line = len(group.lines) == 1 and "\n" not in group.text.rstrip()
        if held and not (is_one_line and hard_wraps.can_continue(group.text)):
            yield from held
            held = []
        held.append(group)
        texts = [one.text for one in held]
        if is_one_line and len(held) < _MOST_LINES and hard_wraps.may_go_on(texts):
            continue
        is_wrapped = len(held) > 1 and hard_wraps.is_wrapped(texts)
        yield from [LineGroup(texts, held[0].place, is_wrapped)] if is_wrapped else held
        held = []
    yield from held


def passage_of(text: str) -> Passage:
    """A whole text, with the line breaks of its wrapped sentences as seams."""
    if "\n" not in text.rstrip():
        return [text]
    groups = grouped_lines(re.findall(r"[^\n]*\n|[^\n]+", text), Place())
    return tidied(part for group in groups for part in group.passage)


def _grouped_by_message(lines: Iterable[str], first: Place) -> Iterator[LineGroup]:
    group = LineGroup([], first)
    for number, line in enumerate(lines, 1 if first.line is None else first.line):
        place = Place(first.name, number)
        group = group if group.lines else LineGroup([], place)
        group.lines.append(check_text(line, str(place), MAX_TRANSLATED_CHARACTERS))
        is_one_line = "\n" not in line.rstrip()
        if len(group.lines) == _MOST_LINES or not (is_one_line and icu.is_unfinished(group.text)):
            yield group
            group = LineGroup([], place)
    if group.lines:
        yield group


def lines_again(translation: str, group: LineGroup) -> list[str]:
    """As many as the group has, each with the line end that it came with.

    A plural may have gained or lost branches. Its last lines are then joined, or empty ones follow.
    """
    if len(group.lines) == 1:
        return [translation]
    ends = [line[len(line.rstrip("\r\n")) :] for line in group.lines]
    lines = _LINE_END.split(translation.removesuffix(ends[-1]))
    if (surplus := len(lines) - len(ends)) > 0:
        first, *others = lines[-2 - surplus : -1]
        lines[-2 - surplus : -1] = [" ".join([first.rstrip(), *map(str.strip, others)])]
    return [line + end for line, end in zip_longest(lines, ends, fillvalue="")]
