"""Signs that a model's output is not a whole translation of its input."""

import re

_LOOP = re.compile(r"(.{2,60}?)\1{3}")  # the same thing four times running
_WORTH_MEASURING = 60  # bytes; a short sentence can rightly halve or double
# In UTF-8 bytes, the same text is about as long in Chinese as in English, and in Hindi nearly
# three times as long. So lengths are compared within one alphabet only.
_SHORTEST, _LONGEST = 0.5, 3.0


def fault(source: str, translation: str) -> str | None:
    if not any(map(str.isalnum, translation)):
        return "is empty"
    loop = _LOOP.search(f"{translation} ")
    if loop and any(map(str.isalpha, loop[1])) and not _LOOP.search(f"{source} ".lower()):
        return "repeats itself"
    slack = 1 if _is_mostly_ascii(source) == _is_mostly_ascii(translation) else 2.5
    given, written = len(source.encode()), len(translation.encode())
    if given >= _WORTH_MEASURING and written < given * _SHORTEST / slack:
        return "is too short"
    if written > max(given * _LONGEST * slack, _WORTH_MEASURING):
        return "is too long"
    return None


def _is_mostly_ascii(text: str) -> bool:
    return len(text.encode()) < 1.4 * len(text)
