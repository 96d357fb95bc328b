"""Beam search's candidates, drawn at random instead of taken best first."""

import numpy as np
from numpy.typing import NDArray

from shiftright import sampling
from shiftright.options import Options
from shiftright.queries import Answer, Best
from shiftright.search.answers import best_candidates, edited, log_softmax


def draw_candidates(
    logits: NDArray[np.float32], query: Best, options: Options, generator: "np.random.Generator"
) -> Answer:
    """Draws pairs of row and token without replacement, and returns them best first."""
    if not np.isfinite(logits.max()):
        return []
    at_least = max(2, 1 + len(options.eos_token_id))  # so that every beam can go on
    logprobs = log_softmax(logits)
    scores = np.full_like(logprobs, -np.inf)
    for row, total in enumerate(query.totals):
        allowed = edited(logprobs[row], query.edits[row]) / max(options.temperature, 1e-30)
        if allowed.max() > -np.inf:
            allowed = sampling.keep_top_k(allowed, options.top_k and max(options.top_k, at_least))
            scores[row] = total + sampling.keep_top_p(allowed, options.top_p, at_least)
    # The best few after adding Gumbel noise are a draw without replacement.
    drawn = best_candidates(scores + generator.gumbel(size=scores.shape), logprobs, query.limit)
    candidates = [(float(scores[row, token]), row, token, lp) for _, row, token, lp in drawn]
    return sorted(candidates, key=lambda candidate: -candidate[0])
