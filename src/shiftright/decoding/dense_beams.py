"""Beam searches that look at whole rows of scores."""

import numpy as np

from shiftright import sampling
from shiftright.decoding.answers import best_candidates, log_softmax, process_rows
from shiftright.decoding.beam import Beams
from shiftright.decoding.queries import Answer, Everything, Query, Scores
from shiftright.decoding.space import SearchSpace


class DenseBeams(Beams):
    def __init__(self, space: SearchSpace, vocabulary: int) -> None:
        super().__init__(space, space.options.num_beams)
        self._vocabulary = vocabulary

    def query(self, step: int) -> Query:
        self._logits = np.empty((len(self.running), self._vocabulary), np.float32)
        return Everything(self._logits)

    def candidates(self, step: int, answer: Answer) -> Answer:
        if not np.isfinite(self._logits.max(axis=1)).all():
            return []
        logprobs = log_softmax(self._logits)
        processors = self.space.processors(step, self.running)
        return self.choose(
            process_rows(logprobs, processors, self.space.options.renormalize_logits), logprobs
        )

    def choose(self, scores: Scores, logprobs: Scores) -> Answer:
        """Return candidates, from [beams, vocabulary] after and before the processors."""
        raise NotImplementedError


class SampledBeams(DenseBeams):
    """Draws its candidates without replacement, instead of taking the best."""

    def __init__(self, space: SearchSpace, vocabulary: int, seed: int) -> None:
        super().__init__(space, vocabulary)
        self._random = np.random.default_rng(seed)

    def choose(self, scores: Scores, logprobs: Scores) -> Answer:
        options = self.space.options
        filters = (
            options.top_k,
            options.top_p,
            options.min_p,
            options.typical_p,
            options.epsilon_cutoff,
        )
        for row, beam in enumerate(self.running):
            if scores[row].max() > -np.inf:
                tempered = scores[row] / max(options.temperature, 1e-30)
                kept = sampling.filtered(tempered, *filters, at_least=self.limit // self.width)
                scores[row] = beam.total + (
                    log_softmax(kept) if options.renormalize_logits else kept
                )
        # The best few after adding Gumbel noise are a draw without replacement.
        drawn = best_candidates(
            scores + self._random.gumbel(size=scores.shape), logprobs, self.limit
        )
        candidates = [(float(scores[row, token]), row, token, lp) for _, row, token, lp in drawn]
        return sorted(candidates, key=lambda candidate: -candidate[0])
