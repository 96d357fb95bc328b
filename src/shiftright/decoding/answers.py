"""The answer to each kind of query, in NumPy: the definition that the kernels must match."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shiftright import sampling
from shiftright.decoding.queries import (
    Answer,
    Best,
    Draw,
    Everything,
    Given,
    Query,
    RowProcessors,
    Scores,
)


def answer(query: Query, logits: NDArray[Any]) -> Answer:
    """`logits` is [the query's rows, vocabulary]."""
    if isinstance(query, Everything):
        query.out[:] = logits
        return []
    if not np.isfinite(logits.max(axis=1)).all():
        return []
    logprobs = log_softmax(logits)
    match query:
        case Given(tokens):
            return [(0.0, row, t, float(logprobs[row, t])) for row, t in enumerate(tokens)]
        case Draw(temperature, top_k, top_p, uniform, processors, min_p, typical_p):
            scores = process(logits[0].astype(np.float64), processors)
            if scores.max() == -np.inf:
                return []
            distribution = sampling.probabilities(
                scores, temperature, top_k, top_p, min_p, typical_p
            )
            token = sampling.token_at(distribution, uniform)
            return [(0.0, 0, token, float(logprobs[0, token]))]
        case Best(limit, totals, processors, renormalize):
            rows = process_rows(logprobs, processors, renormalize) if processors else logprobs
            return best_candidates(rows + np.array(totals)[:, None], logprobs, limit)


def log_softmax(logits: NDArray[Any]) -> Scores:
    shifted: Scores = logits.astype(np.float64) - logits.max(axis=-1, keepdims=True)
    shifted -= np.log(np.exp(shifted).sum(axis=-1, keepdims=True))
    return shifted


def process(scores: Scores, processors: RowProcessors) -> Scores:
    result, penalized = scores.copy(), list(processors.penalized)
    for token, bias in processors.biases:
        result[token] += bias
    old = result[penalized]
    result[penalized] = np.where(old < 0, old * processors.penalty, old / processors.penalty)
    result[list(processors.banned)] = -np.inf
    if processors.transform:
        result = processors.transform(result)
    for first, stop in processors.banned_ranges:
        result[first:stop] = -np.inf
    if first := processors.pooled_from:
        others, pooled = result[:first], result[first:]
        if np.logaddexp.reduce(pooled) > others.max():
            others[:] = -np.inf
    return result


def process_rows(
    logprobs: Scores, processors: Sequence[RowProcessors], renormalize: bool
) -> Scores:
    rows = map(process, logprobs, processors)
    return np.stack([log_softmax(r) if renormalize and r.max() > -np.inf else r for r in rows])


def best_candidates(scores: Scores, logprobs: Scores, limit: int) -> Answer:
    """The best allowed entries of [rows, vocabulary]. The lower row, then id, wins a tie."""
    flat = scores.ravel()
    floor = np.partition(flat, -limit)[-limit] if limit < len(flat) else -np.inf
    kept = np.flatnonzero(flat >= max(floor, np.finfo(np.float64).min))
    rows, tokens = np.divmod(kept, scores.shape[1])
    order = np.argsort(-scores[rows, tokens], kind="stable")[:limit]
    return [
        (float(scores[row, token]), int(row), int(token), float(logprobs[row, token]))
        for row, token in zip(rows[order], tokens[order], strict=True)
    ]
