"""What a program fills into a text. A translation must ask for the same, however it spells them."""

import re
from collections.abc import Iterator
from itertools import count

from shiftright.translation.markup import icu
from shiftright.translation.markup.spans import variable_spans
from shiftright.translation.passages import Role, has_role, joined

# As in {n, number}. A choice that comes whole could not be parsed, so it equals nothing else.
_IN_BRACES = re.compile(r"(\{+)\s*([\w.]+)\s*,(?!\s*(?:select|plural))")
_CHOICE_NAME = re.compile(r"\{\s*([\w.]+)\s*,")
_BRACE = re.compile("[{}]")


def variables_of(text: str) -> set[str]:
    """Return a text's variables, with positions numbered: %s equals %1$s, and {} equals {0}."""
    printf_positions, brace_positions = count(1), count()
    found = set()
    for variable in _as_spelled(text):
        if named := _IN_BRACES.match(variable):
            variable = f"{named[1]}{named[2]}{'}' * len(named[1])}"
        elif re.match(r"%(?![({]|\d+\$|L?\d+$|[A-Z_]+%)", variable):
            variable = f"%{next(printf_positions)}${variable[1:]}"
        elif re.fullmatch(r"\{[^{}]*\|[^{}]*\}", variable):  # {on|off} has words to translate
            continue
        elif re.match(r"\{[:!}]", variable):
            variable = f"{{{next(brace_positions)}{variable[1:]}"
        found.add("".join(variable.split()))
    return found


def _as_spelled(text: str) -> Iterator[str]:
    """Yield the variables as they are written, and stray braces, which break a message."""
    for part in icu.with_choices([text]):
        if has_role(part, Role.CHOICE):
            if head := _CHOICE_NAME.match(joined([part])):
                yield head[0]
            for piece in icu.expanded([part]) or ():
                if isinstance(piece, str) or piece.role is Role.CHOICE:
                    yield from _as_spelled(joined([piece]))
            continue
        rest, position = joined([part]), 0
        for start, end in [*variable_spans(rest), (len(rest), len(rest))]:
            yield from _BRACE.findall(rest, position, start)
            if rest[start:end] not in ("", "%%"):
                yield rest[start:end]
            position = end
