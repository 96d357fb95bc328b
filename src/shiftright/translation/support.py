"""Tells an invented output from a translation, by how much it depends on its source.

A model that is at a loss writes something common from its training data, and would write the same
for a source with other words. A translation becomes unlikely once its source's words are gone.
All figures are mean log-probabilities per token. docs/translation.md says how they were chosen.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise

import numpy as np
import regex

from shiftright.tokenization.scripts import UNSPACED
from shiftright.translation.candidates import Candidate
from shiftright.translation.decoding import Work, score
from shiftright.translation.passages import Range

_SURE = -0.55  # an output that is likelier than this needs no second look
# How much likelier the output is than it would be with no source.
_PLAINLY_INVENTED, _PLAINLY_TRANSLATED = 1.0, 3.0
_LEAST_GAIN = 2.0  # between those two, as a multiple of how surprising it is
# How much more surprising it must typically become when a quarter of the source is left out.
_LEAST_SUPPORT = 0.4  # as a share of how surprising it is
_STRICT_SUPPORT = 0.6
_A_WORDS_WORTH = 3.0  # in summed log-probability
_OTHER_DIGITS = str.maketrans("0123456789", "5678923452")
_PARTS = 4
_UNIT = regex.compile(rf"\s*(?:[^\s{UNSPACED}]+|\S\p{{M}}*)")  # a word, or an unspaced letter


def is_invented(
    source: str, candidate: Candidate, framed: Callable[[str], str], is_strict: bool
) -> Work[bool]:
    """`framed` gives a source what stood around this one when the model read it."""
    if candidate.mean_logprob >= _SURE:
        return False
    (without_source,) = yield from score([framed(".")], candidate)
    gain = _gain(candidate, without_source)
    if gain >= _PLAINLY_TRANSLATED:
        return False
    if gain < max(_PLAINLY_INVENTED, _LEAST_GAIN * -candidate.mean_logprob):
        return True
    reduced = yield from score(map(framed, _with_parts_left_out(source)), candidate)
    gains = [_gain(candidate, logprobs) for logprobs in reduced]
    least = _STRICT_SUPPORT if is_strict else _LEAST_SUPPORT
    return float(np.median(gains)) < least * -candidate.mean_logprob


def spells_out(
    source: str, numbers: Sequence[Range], candidate: Candidate, framed: Callable[[str], str]
) -> Work[bool]:
    """Whether the output has these numbers in words. Then it would not fit other numbers."""
    changed = (source[:a] + source[a:b].translate(_OTHER_DIGITS) + source[b:] for a, b in numbers)
    others = yield from score(map(framed, changed), candidate)
    return all(_gain(candidate, one) * len(candidate.logprobs) >= _A_WORDS_WORTH for one in others)


def _gain(candidate: Candidate, logprobs: Sequence[float]) -> float:
    count = len(candidate.logprobs)
    return candidate.mean_logprob - sum(logprobs[-count:]) / count


def _with_parts_left_out(source: str) -> Iterator[str]:
    units = _UNIT.findall(source)
    count = min(len(units), _PARTS)
    for start, end in pairwise(round(part * len(units) / count) for part in range(count + 1)):
        yield "".join(units[:start] + units[end:]).strip() or "."
