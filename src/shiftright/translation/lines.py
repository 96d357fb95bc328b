"""Plain text goes line by line, except that the lines of one ICU message go together."""

import re
from collections.abc import Iterable, Iterator
from itertools import zip_longest
from typing import NamedTuple

from shiftright.inputs.texts import MAX_TRANSLATED_CHARACTERS, check_text
from shiftright.translation.markup import icu
from shiftright.translation.records import Place

_MOST_LINES = 100  # of one message
_LINE_END = re.compile(r"\r\n?|\n")


class LineGroup(NamedTuple):
    lines: list[str]  # with or without their line ends
    place: Place

    @property
    def text(self) -> str:
        *others, last = self.lines
        return (
            "".join(line if line.endswith(("\n", "\r")) else f"{line}\n" for line in others) + last
        )


def grouped_lines(lines: Iterable[str], first: Place) -> Iterator[LineGroup]:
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


def restore_lines(translation: str, group: LineGroup) -> list[str]:
    """Split a translation into as many lines as its group has, with the same line ends.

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
