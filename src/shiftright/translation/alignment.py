"""Asks the model which words of its translation come from which words of the source."""

import math
from collections.abc import Sequence
from operator import sub

import regex

from shiftright.tokenization.scripts import LETTER
from shiftright.translation.candidates import Candidate, Detokenize
from shiftright.translation.decoding import Work, score
from shiftright.translation.markup.tags import Evidence
from shiftright.translation.passages import Range

_WORD = regex.compile(rf"{LETTER}+|\w")
_EPSILON = 1e-4  # keeps the odds of a certain word finite


def gather_evidence(
    source: str,
    ranges: Sequence[Range],
    candidate: Candidate,
    translation: str,
    detokenize: Detokenize,
) -> Work[Evidence]:
    """Return each word's log-odds given the range, less those given the rest of the source.

    Odds still tell 0.999 from 0.9, which matters where the words before give a word away, as "ten"
    does "years". A word's value stands at its last character.
    `translation` has the candidate's words, though its case and punctuation may differ.
    """
    if not ranges:
        return {}
    # Without a sign of the gap, a model reads the rest as a whole sentence of another meaning.
    texts = [text for a, b in ranges for text in (source[a:b], f"{source[:a]}...{source[b:]}")]
    logprobs = yield from score(map(str.strip, texts), candidate)
    word_ends = [word.end() - 1 for word in _WORD.finditer(translation)]
    skipped = len(candidate.token_ids) - len(candidate.logprobs)
    words = [None] * skipped + _word_of_each_token(candidate.token_ids[skipped:], detokenize)

    def log_odds(of_tokens: Sequence[float]) -> list[float]:
        totals = [0.0] * len(translation)
        for word, logprob in zip(words, of_tokens, strict=True):
            if word is not None and word < len(word_ends):
                totals[word_ends[word]] += logprob
        return [total - math.log(_EPSILON - math.expm1(min(total, 0))) for total in totals]

    odds = list(map(log_odds, logprobs))
    return {
        span: list(map(sub, inside, outside))
        for span, inside, outside in zip(ranges, odds[::2], odds[1::2], strict=True)
    }


def _word_of_each_token(token_ids: Sequence[int], detokenize: Detokenize) -> list[int | None]:
    """Return each token's word by index, or None for punctuation and special tokens."""
    words: list[int | None] = []
    letters = 0
    for count in range(1, len(token_ids) + 1):
        found = _WORD.findall(detokenize(token_ids[:count]))
        before, letters = letters, sum(map(len, found))
        words.append(len(found) - 1 if letters > before else None)
    return words
