"""Stage 4: signs in the two texts that an output is not a whole translation of its source."""

import re
from collections import Counter
from enum import StrEnum

import regex

from shiftright.text.scripts import LETTER, UNSPACED
from shiftright.translation.passages import Range


class Fault(StrEnum):
    """Each completes "its translation ..."."""

    EMPTY = "is empty"
    CUT_OFF = "hits the length limit"
    ANNOUNCED = "is only announced"
    LOOP = "repeats itself"
    SHORT = "is too short"
    LONG = "is too long"
    UNTRANSLATED = "is still in the source language"
    MARK_LOST = "loses a protected span or glossary term"
    NUMBER_LOST = "loses or changes a number"
    NAME_LOST = "changes a name from a program"
    INVENTED = "seems to be invented"


# The same thing four times running. Looking for long ones at every letter would be slow.
_LOOP = re.compile(r"(.{2,8}?)\1{3}|(?<!\w)(.{9,60}?)\2{3}")
_WORTH_MEASURING = 60  # in length; a short sentence can rightly halve or double
_SHORTEST, _SUSPECT, _LONGEST = 0.4, 0.75, 3.0  # of the source's length
_SUSPECT_OF_TWO = 0.85
_INNER_STOP = regex.compile(r"\p{Ll}{2}\. \p{Lu}\p{Ll}")
_IDENTIFIER = regex.compile(r"\b(?:[A-Z][a-z]{3,}+|[a-z]{2,}+)(?:[A-Z][a-z]+)+\b")
_WORD = regex.compile(rf"(?=\p{{L}}){LETTER}+|[{UNSPACED}]{{2}}")
_SYLLABLE = regex.compile(r"[\p{Hiragana}\p{Katakana}\p{Hangul}\p{Ethiopic}]")
_HAN = regex.compile(r"\p{Han}")


def find_fault(source: str, translation: str) -> Fault | None:
    if not any(map(str.isalnum, translation)):
        return Fault.EMPTY
    loop = _LOOP.search(f"{translation} ")
    if loop and any(map(str.isalpha, loop[0])) and not _LOOP.search(f"{source} ".lower()):
        return Fault.LOOP
    if _is_shorter(source, translation, _SHORTEST):
        return Fault.SHORT
    if _is_shorter(translation, source, 1 / _LONGEST):
        return Fault.LONG
    return None


def may_lack_a_clause(source: str, translation: str) -> bool:
    """Some languages are that much shorter, so this is only a reason to look."""
    may_be_two = _INNER_STOP.search(source)  # as after "etc.", which may or may not end one
    is_short = may_be_two and _length(translation) < _SUSPECT_OF_TWO * _length(source)
    return bool(is_short) or _is_shorter(source, translation, _SUSPECT)


def lost_identifiers(source: str, translation: str) -> list[Range]:
    """Where the source has a name such as RequestError that the translation lacks."""
    return [name.span() for name in _IDENTIFIER.finditer(source) if name[0] not in translation]


def copied_share(source: str, translation: str) -> float:
    """Of the source's words that are still there. Names do not count, if it has other words."""
    words = ordinary_words(source) or _WORD.findall(source)
    wanted = Counter(word.lower() for word in words)
    found = Counter(word.lower() for word in _WORD.findall(translation))
    if found.total() > 1 and found.keys() <= set(_WORD.findall(source.lower())):
        return 1.0  # leaving some out translates none
    return (wanted & found).total() / max(wanted.total(), 1)


def count_words(text: str) -> int:
    """Where a script has no spaces, two characters count as one."""
    return len(_WORD.findall(text))


def ordinary_words(source: str) -> list[str]:
    """Those that cannot be names. The first word has a capital either way."""
    words = _WORD.findall(source)
    small = [word for word in words if word == word.lower()]
    return [words[0], *small] if small and words[0].istitle() else small


def _is_shorter(text: str, other: str, ratio: float) -> bool:
    length = _length(text)
    return length >= _WORTH_MEASURING and _length(other) < length * ratio


def _length(text: str) -> float:
    """In Latin letters. A Chinese character says about as much as three, and a syllable as two."""
    return len(text) + len(_SYLLABLE.findall(text)) * 0.8 + len(_HAN.findall(text)) * 2
