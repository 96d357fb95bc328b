"""The answer to each kind of query, in NumPy: the definition that the kernels must match."""

import math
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
    Pick,
    Query,
    RowProcessors,
    Scores,
    WithLikeliest,
)


def pick_in_numpy(scores: Scores, draw: Draw) -> int:
    return sampling.token_at(sampling.probabilities(scores, *draw.filters), draw.uniform)


def answer(query: Query, logits: NDArray[Any], pick: Pick = pick_in_numpy) -> Answer:
    """Answer a query from its logits, which are [the query's rows, vocabulary]."""
    if isinstance(query, Everything):
        query.out[:] = logits
        return []
    if isinstance(query, WithLikeliest):
        return answer(query.query, logits, pick) + _likeliest(logits, query.limit)
    if not np.isfinite(logits.max(axis=1)).all():
        return []
    match query:
        case Given(tokens):
            return [(0.0, row, t, _logprob(logits[row], t)) for row, t in enumerate(tokens)]
        case Draw():
            scores = process(logits[0], query.processors)
            if scores.max() == -np.inf:
                return []
            token = pick(scores, query)
            return [(0.0, 0, token, _logprob(logits[0], token))]
        case Best(limit, totals, processors, renormalize):
            logprobs = log_softmax(logits)
            rows = process_rows(logprobs, processors, renormalize) if processors else logprobs
            return best_candidates(rows + np.array(totals)[:, None], logprobs, limit)


def _logprob(logits: NDArray[Any], token: int) -> float:
    top = logits.max()
    return float(logits[token]) - float(top) - math.log(np.exp(logits - top).sum(dtype=np.float64))


def _likeliest(logits: NDArray[Any], limit: int) -> Answer:
    if not np.isfinite(logits.max(axis=1)).all():
        return []
    return [
        (0.0, ~row, token, logprob)
        for row, logprobs in enumerate(log_softmax(logits)[:, None])
        for *_, token, logprob in best_candidates(logprobs, logprobs, limit)
    ]


def log_softmax(logits: NDArray[Any]) -> Scores:
    shifted: Scores = logits.astype(np.float64) - logits.max(axis=-1, keepdims=True)
    shifted -= np.log(np.exp(shifted).sum(axis=-1, keepdims=True))
    return shifted


def process(scores: NDArray[Any], processors: RowProcessors) -> Scores:
    result, penalized = scores.astype(np.float64), list(processors.penalized)
    for token, bias in processors.biases:
        result[token] += bias
    old = result[penalized]
    result[penalized] = np.where(old < 0, old * processors.penalty, old / processors.penalty)
    result[list(processors.banned)] = -np.inf
    if processors.transform:
        result = processors.transform(result)
    if processors.allowed is not None:
        result[~unpacked(processors.allowed, len(result))] = -np.inf
    for first, stop in processors.banned_ranges:
        result[first:stop] = -np.inf
    if first := processors.pooled_from:
        others, pooled = result[:first], result[first:]
        if np.logaddexp.reduce(pooled) > others.max():
            others[:] = -np.inf
    return result


def unpacked(bits: bytes, count: int) -> NDArray[np.bool_]:
    packed = np.frombuffer(bits, np.uint8)
    return np.unpackbits(packed, count=count, bitorder="little").view(np.bool_)


def process_rows(
    logprobs: Scores, processors: Sequence[RowProcessors], renormalize: bool
) -> Scores:
    rows = map(process, logprobs, processors)
    return np.stack([log_softmax(r) if renormalize and r.max() > -np.inf else r for r in rows])


def best_candidates(scores: Scores, logprobs: Scores, limit: int) -> Answer:
    """Return the best allowed entries of [rows, vocabulary]. The lower row, then id, wins a tie."""
    flat = scores.ravel()
    floor = np.partition(flat, -limit)[-limit] if limit < len(flat) else -np.inf
    kept = np.flatnonzero(flat >= max(floor, np.finfo(np.float64).min))
    rows, tokens = np.divmod(kept, scores.shape[1])
    order = np.argsort(-scores[rows, tokens], kind="stable")[:limit]
    return [
        (float(scores[row, token]), int(row), int(token), float(logprobs[row, token]))
        for row, token in zip(rows[order], tokens[order], strict=True)
    ]
