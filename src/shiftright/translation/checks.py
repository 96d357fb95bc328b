"""Stage 4: signs in the two texts that an output is not a whole translation of its source."""

import math
import re
from collections import Counter
from enum import StrEnum
from itertools import pairwise

import regex

from shiftright.tokenization.scripts import LETTER, UNSPACED


class TranslationFault(StrEnum):
    """Why an output fails. Each value completes "its translation ..."."""

    EMPTY = "is empty"
    CUT_OFF = "hits the length limit"
    ANNOUNCED = "is only announced"
    ANSWERED = "answers it instead"
    LOOP = "repeats itself"
    SHORT = "is too short"
    LONG = "is too long"
    UNTRANSLATED = "is still in the source language"
    MARK_LOST = "loses a protected span or glossary term"
    NUMBER_LOST = "loses or changes a number"
    OMISSION = "leaves a part out"
    INVENTED = "seems to be invented"


# The same thing four times running. Looking for long ones at every letter would be slow.
_SHORT_LOOP = re.compile(r"(.{2,8}?)\1{3}")
_LOOP = re.compile(rf"{_SHORT_LOOP.pattern}|(?<!\w)(.{{9,60}}?)\2{{3}}")
# A short sentence can rightly halve or double, so it is only checked for being far too short.
_MIN_LENGTH_FOR_GROSS_CHECK, _MIN_LENGTH_FOR_RATIO = 20, 60
_SHORTEST, _LONGEST = 0.4, 3.0  # of the source's length
SUSPECT_LENGTH_RATIO = 0.85  # some languages are that much shorter, so it is only a reason to look
# An abbreviation may be spelled out, as USA is in "Vereinigte Staaten von Amerika".
_LONGEST_EXPANSION, _LONGEST_IF_SHORT = 32, 8.0  # in length, and in times the source's
_FINAL_STOP = regex.compile(r"\p{Sentence_Terminal}\W*$")
_WORD = regex.compile(rf"(?=\p{{L}}){LETTER}+|[{UNSPACED}]{{2}}")
_SYLLABLE = regex.compile(r"[\p{Hiragana}\p{Katakana}\p{Hangul}\p{Ethiopic}]")
_HAN = regex.compile(r"\p{Han}")


def find_fault(source: str, translation: str) -> TranslationFault | None:
    if not any(map(str.isalnum, translation)):
        return TranslationFault.EMPTY
    words = translation.split()  # a long loop repeats a pair of them, or lies within one
    may_be_long = len(set(pairwise(words))) < len(words) - 1 or max(map(len, words)) >= 4 * 9
    loop = (_LOOP if may_be_long else _SHORT_LOOP).search(f"{translation} ")
    if loop and any(map(str.isalpha, loop[0])) and not _LOOP.search(f"{source} ".lower()):
        return TranslationFault.LOOP
    given, written = _length(source), _length(translation)
    is_far_shorter = given >= _MIN_LENGTH_FOR_GROSS_CHECK and written * _LONGEST_IF_SHORT < given
    if is_far_shorter or _shrinks(given, written, _SHORTEST):
        return TranslationFault.SHORT
    is_far_longer = written > max(_LONGEST_EXPANSION, _LONGEST_IF_SHORT * given)
    if is_far_longer or _shrinks(written, given, 1 / _LONGEST):
        return TranslationFault.LONG
    return None


def has_doubled(source: str, translation: str) -> bool:
    """Return whether a long output has over twice its source's length, as few translations do."""
    return _shrinks(_length(translation), _length(source), 0.5)


def is_announcement(source: str, line: str) -> bool:
    """Return whether the line only introduces a translation, as "Here it is:" does."""
    return line.endswith((":", "：")) and not source.endswith((":", "："))


def is_answer(source: str, line: str) -> bool:
    """Return whether a question has become a statement."""
    return source.endswith(("?", "？", "؟")) and line.endswith((".", "!"))


def seems_unfinished(source: str, line: str) -> bool:
    """Return whether more of the translation may follow this line."""
    return lacks_final_stop(source, line) or length_ratio(source, line) < SUSPECT_LENGTH_RATIO


def lacks_final_stop(source: str, translation: str) -> bool:
    return bool(_FINAL_STOP.search(source)) and not _FINAL_STOP.search(translation)


def length_ratio(source: str, translation: str) -> float:
    return _length(translation) / max(_length(source), 1)


def length_mismatch(source: str, translation: str) -> float:
    """Return |log| of the ratio of lengths: 0 if equal, and the same for half as for double."""
    return abs(math.log(length_ratio(source, translation)))


def copied_share(source: str, translation: str) -> float:
    """Return the share of the source's words that the translation still has.

    Names do not count, if the source has other words.
    """
    words = _WORD.findall(source)
    wanted = Counter(map(str.lower, _ordinary(words) or words))
    found = Counter(map(str.lower, _WORD.findall(translation)))
    if found.total() > 1 and found.keys() <= set(map(str.lower, words)):
        return 1.0  # leaving some out translates none
    if len(words) > 2 and source.replace(" ", "") == translation.replace(" ", ""):
        return 1.0  # nor does joining some, though two may make a compound, as "Login" does
    return (wanted & found).total() / max(wanted.total(), 1)


def count_words(text: str) -> int:
    """Count the words. In a script without spaces, two characters count as one."""
    return len(_WORD.findall(text))


def ordinary_words(source: str) -> list[str]:
    return _ordinary(_WORD.findall(source))


def _ordinary(words: list[str]) -> list[str]:
    """Return the words that cannot be names. The first word has a capital either way."""
    small = [word for word in words if word == word.lower()]
    return [words[0], *small] if small and words[0].istitle() else small


def _shrinks(length: float, other: float, ratio: float) -> bool:
    return length >= _MIN_LENGTH_FOR_RATIO and other < length * ratio


def _length(text: str) -> float:
    """Measure a text in Latin letters: a Chinese character is three, and a syllable 1.8."""
    if text.isascii():
        return len(text)
    return len(text) + len(_SYLLABLE.findall(text)) * 0.8 + len(_HAN.findall(text)) * 2
