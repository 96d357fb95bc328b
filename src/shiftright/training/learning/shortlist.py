"""A sampled softmax (Bengio and Senécal, 2008): each batch scores only part of the vocabulary.

In a small model the head is a third of the arithmetic, and most of it goes to rare tokens. Raising
each sampled logit by -log(its chance of being sampled) leaves the best weights what they were.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

_FLATTENING = 0.75  # rare tokens are sampled more often than they occur
_UNSEEN = 0.05  # the count of a token that was never a label


class Sample(NamedTuple):
    tokens: NDArray[np.int64]  # in rising order; every label is among them
    chances: NDArray[np.float64]  # that each had of being here


class Shortlist:
    def __init__(self, per_batch: NDArray[np.float64], size: int, seed: int) -> None:
        """`per_batch` says how often each token is a label in an average batch."""
        self._absent = np.exp(-per_batch)  # the chance that a batch has no such label
        self._weights = (per_batch + _UNSEEN * per_batch[per_batch > 0].min()) ** _FLATTENING
        self._size = size
        self._seed = seed

    def sample(self, batch: int, labels: NDArray[np.int64]) -> Sample | None:
        """Return the labels and a priority sample of other tokens, or None for all tokens."""
        size = max(self._size, 2 * len(np.unique(labels)))
        if size >= len(self._weights):
            return None
        draws = 1 - np.random.default_rng([self._seed, 4, batch]).random(len(self._weights))
        priorities = self._weights / draws
        priorities[labels] = np.inf
        order = np.argpartition(-priorities, size)
        tokens, threshold = np.sort(order[:size]), priorities[order[size]]
        passed_over = np.maximum(1 - self._weights[tokens] / threshold, 0)
        return Sample(tokens, 1 - passed_over * self._absent[tokens])
