"""Asks the model which source a person's text was written for, when both have changed.

docs/performance.md says how often each answer is wrong.
"""

from shiftright.errors import ShiftrightError
from shiftright.translation.translator import Translator

_MIN_MARGIN = 2.0  # in summed log-probability
_MAX_SURPRISAL_RATIO = 0.6  # of a translation, as a share of how surprising it is with no source


def is_rather_for(translator: Translator, text: str, source: str, other: str) -> bool:
    """Whether a text translates one source, and clearly better than it does the other."""
    own, others, alone = _log_likelihoods(translator, text, source, other, ".")
    return own > _MAX_SURPRISAL_RATIO * alone and own >= others + _MIN_MARGIN


def is_translation(translator: Translator, text: str, source: str) -> bool:
    own, alone = _log_likelihoods(translator, text, source, ".")
    return own > _MAX_SURPRISAL_RATIO * alone


def _log_likelihoods(translator: Translator, text: str, *sources: str) -> list[float]:
    request = translator.request
    try:
        jobs = [request.scoring(source, text, "A sentence") for source in sources]
    except ShiftrightError:  # it is too long for the model, which then cannot tell
        return [0.0] * len(sources)
    request.run(jobs)
    return [sum(job.logprobs) for job in jobs]
