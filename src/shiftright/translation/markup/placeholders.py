"""Gives the model a short made-up name in place of each mark, and puts the marks back."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from shiftright.translation.passages import (
    OPEN_ENDED,
    Mark,
    Passage,
    PassagePart,
    Role,
    has_role,
    tidied,
)

# Models copy these through, nearly always. The second kind gets its turn when the first fails.
NAMES = (
    [f"{start}{end}" for end in "XYWKV" for start in ("QZ", "KV", "JW", "XB")],
    [f"{letter}{digit}" for letter in "XYZ" for digit in range(1, 10)],
)
_GLUE = re.compile(r"\s*|[/:._@×-]")  # between two marks that can share a name


@dataclass(frozen=True)
class Placeholder:
    name: str
    parts: Passage
    # Whether it touched a word. The model reads a space there, which then goes again.
    touches_before: bool = False
    touches_after: bool = False

    @property
    def keeps_order(self) -> bool:
        """Whether it must stay in order, as %s and variables that act as a pair of tags must."""
        is_positional = any(isinstance(part, Mark) and part.keeps_order for part in self.parts)
        return is_positional or self.touches_before or self.touches_after

    def places_in(self, text: str) -> list[int]:
        pattern = rf"(?<!\d)(?<!\d[.,]){self.name}(?![.,]?\d)" if self.name.isdigit() else self.name
        return [match.start() for match in re.finditer(pattern, text)]


def example_for(parts: Passage, taken: str) -> str | None:
    """Return an unused number to stand for a count. "QZX files" would read as a kind of file."""
    if len(parts) > 1 or not isinstance(parts[0], Mark) or parts[0].example is None:
        return None
    used = re.findall(r"\d+", taken)
    numbers = (str(parts[0].example + step) for step in range(0, 90, 10))
    return next((number for number in numbers if number not in used), None)


def grouped(sentence: Passage) -> list[list[PassagePart]]:
    """Group the parts that share a placeholder, such as `{day}/{month}`. Others stand alone."""
    groups: list[list[PassagePart]] = []
    for part in sentence:
        if _is_opaque(part) and groups and _is_opaque(groups[-1][0]):
            groups[-1].append(part)
        elif _is_opaque(part) and groups[1:] and _is_glue(groups[-1]) and _is_opaque(groups[-2][0]):
            glue = groups.pop()
            groups[-1] += [*glue, part]
        else:
            groups.append([part])
    return groups


def have_survived(placeholders: Sequence[Placeholder], translation: str) -> bool:
    """Return whether each placeholder occurs once, and in order where that matters."""
    if any(len(placeholder.places_in(translation)) != 1 for placeholder in placeholders):
        return False
    places = [
        placeholder.places_in(translation)
        for placeholder in placeholders
        if placeholder.keeps_order
    ]
    return places == sorted(places)


def restored(translation: Passage, placeholders: Sequence[Placeholder]) -> list[PassagePart]:
    parts = list(translation)
    for placeholder in placeholders:
        parts = [new for part in parts for new in _replaced(part, placeholder)]
    return tidied(parts)


def _replaced(part: PassagePart, placeholder: Placeholder) -> Iterator[PassagePart]:
    if isinstance(part, Mark) or not (places := placeholder.places_in(part)):
        yield part
        return
    before, after = part[: places[0]], part[places[0] + len(placeholder.name) :]
    yield before.removesuffix(" ") if placeholder.touches_before else before
    yield from placeholder.parts
    last = placeholder.parts[-1]
    if placeholder.touches_after:
        after = after.removeprefix(" ")
    elif isinstance(last, Mark) and last.name == OPEN_ENDED:
        after = re.sub(r"^-?(?=[^\W\d_])", " ", after)  # German would write QZX-Seite
    yield after


def _is_opaque(part: PassagePart) -> bool:
    return has_role(part, Role.WORD, Role.ORNAMENT)


def _is_glue(group: Passage) -> bool:
    return isinstance(group[0], str) and bool(_GLUE.fullmatch(group[0]))
