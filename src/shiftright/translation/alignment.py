"""Asks the model which words of its translation come from which words of the source."""

from collections.abc import Callable, Sequence

import regex

from shiftright.tokenization.scripts import LETTER
from shiftright.translation.candidates import Candidate
from shiftright.translation.decoding import Work, score
from shiftright.translation.markup.tags import Evidence
from shiftright.translation.passages import Range

_WORD = regex.compile(rf"{LETTER}+|\w")


def gather_evidence(
    source: str,
    ranges: Sequence[Range],
    candidate: Candidate,
    translation: str,
    detokenize: Callable[[Sequence[int]], str],
) -> Work[Evidence]:
    """log P(word | the range) - log P(word | the rest), on each word's last character.

    `translation` has the candidate's words, though its case and punctuation may differ.
    """
    if not ranges:
        return {}
    texts = [text for a, b in ranges for text in (source[a:b], source[:a] + source[b:])]
    logprobs = yield from score((text.strip() or "." for text in texts), candidate)
    word_ends = [word.end() - 1 for word in _WORD.finditer(translation)]
    skipped = len(candidate.token_ids) - len(candidate.logprobs)
    words = [None] * skipped + _word_of_each_token(candidate.token_ids[skipped:], detokenize)
    evidence = {}
    for span, inside, outside in zip(ranges, logprobs[::2], logprobs[1::2], strict=True):
        evidence[span] = weights = [0.0] * len(translation)
        for word, given_inside, given_outside in zip(words, inside, outside, strict=True):
            if word is not None and word < len(word_ends):
                weights[word_ends[word]] += given_inside - given_outside
    return evidence


def _word_of_each_token(
    token_ids: Sequence[int], detokenize: Callable[[Sequence[int]], str]
) -> list[int | None]:
    """None for punctuation and special tokens."""
    words: list[int | None] = []
    letters = 0
    for count in range(1, len(token_ids) + 1):
        found = _WORD.findall(detokenize(token_ids[:count]))
        before, letters = letters, sum(map(len, found))
        words.append(len(found) - 1 if letters > before else None)
    return words
