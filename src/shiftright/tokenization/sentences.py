"""Cuts text into the pieces that a model translates whole. The pieces join to the text again.

A model given several sentences tends to translate only the first.
"""

import re
from collections.abc import Iterator
from itertools import pairwise

import sentencex

from shiftright.tokenization.abbreviations import is_abbreviated

_LINE_BREAK = re.compile(r"([\n\r\v\f\x85\u2028\u2029\t]+)")  # tabs too: they separate columns
_WIDE_SPACE = re.compile(r"[^\S\x00-\x7f]")  # sentencex panics at one before a full stop
STOPS = (".", "!", "?", "。", "！", "？")
_ENCLOSING = re.compile(r"""["“”„«»‘()\[\]]|(?<!\w)['’]|['’](?!\w)""")
_CLOSING = re.compile(r"""['"]+(?:\s+|$)|[”’」』）]+\s*""")
_OPENING = re.compile(r"""(?<=\s)(?:['"“‘„(\[]+|«\s?)$""")
_CLAUSE_ENDS = [
    re.compile(pattern)
    for pattern in (r"[.!?]\s+", r"[;:؛]\s+|[；：]|\s[-–—]\s", r"[,،]\s+|[，、]", r"\s+")
]


def split_sentences(text: str, language: str) -> list[str]:
    return [
        line[start:end]
        for line in _LINE_BREAK.split(text)
        for start, end in pairwise(sorted({0, *_sentence_starts(line, language), len(line)}))
    ]


def _sentence_starts(text: str, language: str) -> Iterator[int]:
    previous = len(text) - len(text.lstrip())
    for start in sorted({_outside_quotes(text, at) for at in _possible_starts(text, language)}):
        before, after = text[max(start - 24, 0) : start], text[start : start + 2]
        first = after[:1]
        is_inside_word = before.endswith((".", "!", "?")) and first.isalnum() and first.isascii()
        follows_quotation = first.islower() and before.rstrip().endswith(('"', "”", "'", "’", "»"))
        uses_capitals = not text[previous : previous + 1].islower()
        is_false = is_inside_word or follows_quotation
        if not (is_false or is_abbreviated(before, after, language, uses_capitals)):
            previous = max(previous, start)
            yield start


def _possible_starts(text: str, language: str) -> Iterator[int]:
    yield from _boundaries(text, language)
    # sentencex leaves quotations and brackets whole. Hidden from it, they show their sentences.
    if (bare := _ENCLOSING.sub(" ", text)) != text:
        for start in _boundaries(bare, language):
            before, after = text[max(start - 8, 0) : start].rstrip(), text[start : start + 1]
            if before.endswith(STOPS) and after.strip() and not after.islower():
                yield start


def _boundaries(text: str, language: str) -> list[int]:
    found = sentencex.get_sentence_boundaries(language, _WIDE_SPACE.sub(" ", text))
    return [sentence["start_index"] for sentence in found]


def _outside_quotes(text: str, start: int) -> int:
    """Move a sentence's start so that a quotation mark stays with the words it touches."""
    if closing := _CLOSING.match(text, start):
        return closing.end() if text[start - 1 : start].strip() else start
    opening = _OPENING.search(text, max(start - 4, 0), start)
    return opening.start() if opening else start


def split_in_two(text: str) -> tuple[str, str] | None:
    """Cut a text near its middle: between clauses if possible, else between words."""
    for margin in len(text) // 5, 0:
        for pattern in _CLAUSE_ENDS:
            cuts = [
                m.end() for m in pattern.finditer(text) if margin < m.end() < len(text) - margin
            ]
            if cuts:
                cut = min(cuts, key=lambda at: abs(2 * at - len(text)))
                return text[:cut], text[cut:]
    return None
