"""Cuts text into the pieces that a model translates whole. The pieces join to the text again.

A model given several sentences tends to translate only the first.
"""

import re
from itertools import pairwise

import sentencex

_LINE_BREAK = re.compile(r"([\n\r\v\f\x85\u2028\u2029\t]+)")  # tabs too: they separate columns
_ENCLOSING = re.compile(r"""["“”„«»‘()\[\]]|(?<!\w)['’]|['’](?!\w)""")
_AT_QUOTE = re.compile(r"""(?:[.!?]['’"”]+ +['"“‘]?|[a-z]{4}[.!?] +['"“‘])(?=[A-Z])""")
# A headline has no full stop, and in pasted text it runs into the first sentence.
_AFTER_HEADLINE = re.compile(r"\w['’]? +(?=(?:The|There|This|They|It|Its|He|She|When) [a-z]{2})")
_CLOSING = re.compile(r"""['"]+(?:\s+|$)""")
_OPENING = re.compile(r"""(?<=\s)['"“‘]+$""")
_NOT_AN_END = re.compile(r"\b(?:(?:Mr|Mrs|Ms|Dr|Prof)\. +|[A-Z]\.)$")  # the latter as in O.K.
_CLAUSE_ENDS = [re.compile(p) for p in (r"[;:；：]\s*|\s[-–—]\s", r",\s+|[，、]", r"\s+")]


def split_sentences(text: str, language: str) -> list[str]:
    return [
        part[start:end]
        for part in _LINE_BREAK.split(text)
        for start, end in pairwise(sorted({0, *_sentence_starts(part, language), len(part)}))
    ]


def _sentence_starts(text: str, language: str) -> list[int]:
    starts = _boundaries(text, language)
    # sentencex leaves quotations and brackets whole. Hidden from it, they show their sentences.
    if (bare := _ENCLOSING.sub(" ", text)) != text:
        for start in _boundaries(bare, language):
            before, after = text[max(start - 8, 0) : start].rstrip(), text[start : start + 1]
            if (
                before.endswith((".", "!", "?", "。", "！", "？"))
                and after.strip()
                and not after.islower()
            ):
                starts.append(start)
    starts += [match.end() for match in _AT_QUOTE.finditer(text)]
    if language == "en":
        starts += [match.end() for match in _AFTER_HEADLINE.finditer(text)]
    return [_outside_quotes(text, start) for start in starts if not _is_false_start(text, start)]


def _outside_quotes(text: str, start: int) -> int:
    """A straight quote goes with the words that it touches."""
    if closing := _CLOSING.match(text, start):
        return closing.end() if text[start - 1 : start].strip() else start
    opening = _OPENING.search(text, max(start - 4, 0), start)
    return opening.start() if opening else start


def _is_false_start(text: str, start: int) -> bool:
    return bool(_NOT_AN_END.search(text, max(start - 8, 0), start))


def _boundaries(text: str, language: str) -> list[int]:
    found = sentencex.get_sentence_boundaries(language, text)
    return [sentence["start_index"] for sentence in found]


def split_in_two(text: str) -> tuple[str, str] | None:
    """Cuts near the middle: between clauses if it can, else between words."""
    for margin in len(text) // 5, 0:
        for pattern in _CLAUSE_ENDS:
            cuts = [
                m.end() for m in pattern.finditer(text) if margin < m.end() < len(text) - margin
            ]
            if cuts:
                cut = min(cuts, key=lambda at: abs(2 * at - len(text)))
                return text[:cut], text[cut:]
    return None
