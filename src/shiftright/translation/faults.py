"""Signs that a model's output is not a whole translation of its input."""

import re

_LOOP = re.compile(r"(.{2,60}?)\1{3}")  # the same thing four times running
_WORTH_MEASURING = 60  # bytes; a short sentence can rightly halve or double
_SHORTEST, _SUSPECT, _LONGEST = 0.4, 0.75, 3.0  # of the source's length
_OTHER_SCRIPT = 2.5  # in UTF-8, Hindi is nearly three times as long as English


def fault(source: str, translation: str) -> str | None:
    if not any(map(str.isalnum, translation)):
        return "is empty"
    loop = _LOOP.search(f"{translation} ")
    if loop and any(map(str.isalpha, loop[1])) and not _LOOP.search(f"{source} ".lower()):
        return "repeats itself"
    if _is_shorter(source, translation, _SHORTEST):
        return "is too short"
    if _is_shorter(translation, source, 1 / _LONGEST):
        return "is too long"
    return None


def may_lack_a_clause(source: str, translation: str) -> bool:
    """Some languages are that much shorter, so this is only a reason to look."""
    return _is_shorter(source, translation, _SUSPECT)


def _is_shorter(text: str, other: str, ratio: float) -> bool:
    if _is_mostly_ascii(other) and not _is_mostly_ascii(text):
        ratio /= _OTHER_SCRIPT
    size = len(text.encode())
    return size >= _WORTH_MEASURING and len(other.encode()) < size * ratio


def _is_mostly_ascii(text: str) -> bool:
    return len(text.encode()) < 1.4 * len(text)
