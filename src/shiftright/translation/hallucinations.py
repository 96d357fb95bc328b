"""Tells a hallucination from a translation, by how much it depends on its source.

A model that is at a loss writes something common from its training data, and would write the same
for a source with other words. A translation becomes unlikely once its source's words are gone.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from statistics import median

import regex

from shiftright.tokenization.scripts import UNSPACED
from shiftright.translation.candidates import Candidate
from shiftright.translation.checks import has_doubled
from shiftright.translation.decoding import Work, score

# In mean log-probability per token:
SURE_LOGPROB = -0.55  # a likelier output needs no second look, if its length fits
ENOUGH_GAIN = 3.0  # over what it would have with no source
# As multiples of how surprising the output is:
MIN_GAIN = 2.0
MIN_GAIN_PER_QUARTER = 0.4  # of the source, at the median

_UNIT = regex.compile(rf"\s*(?:[^\s{UNSPACED}]+|\S\p{{M}}*)")  # a word, or an unspaced letter


def is_hallucination(
    source: str, candidate: Candidate, perturb: Callable[[str], str]
) -> Work[bool]:
    """Return whether the output hardly depends on its source.

    `perturb` changes a text as the source was changed before the model read it.
    """
    own = candidate.mean_logprob
    if own >= SURE_LOGPROB and not has_doubled(source, candidate.text):
        return False
    (without_source,) = yield from score([perturb(".")], candidate)
    if (gain := _gain(candidate, without_source)) >= ENOUGH_GAIN:
        return False
    if gain < MIN_GAIN * -own:
        return True
    reduced = yield from score(map(perturb, _without_each_quarter(source)), candidate)
    return median(_gain(candidate, one) for one in reduced) < MIN_GAIN_PER_QUARTER * -own


def _gain(candidate: Candidate, logprobs: Sequence[float]) -> float:
    count = len(candidate.logprobs)
    return candidate.mean_logprob - sum(logprobs[-count:]) / count


def _without_each_quarter(source: str) -> Iterator[str]:
    units = _UNIT.findall(source)
    count = min(len(units), 4)
    for start, end in pairwise(round(part * len(units) / count) for part in range(count + 1)):
        yield "".join(units[:start] + units[end:]).strip() or "."
