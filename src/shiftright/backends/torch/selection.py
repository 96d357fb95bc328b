"""Answers a step's queries on the device. decoding/answers.py is the definition.

Queries of one kind are answered together, and only their candidates go to the host. `transform`
is not read: a search that has one asks for Everything.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import accumulate, chain, pairwise
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from shiftright.decoding.answers import unpacked
from shiftright.decoding.queries import (
    Answer,
    Best,
    Draw,
    Everything,
    Given,
    Query,
    RowProcessors,
    WithLikeliest,
    row_count,
)
from shiftright.sampling import TOP_P_TOLERANCE


def score_dtype(device: torch.device) -> torch.dtype:
    """Return float64, or float32 on mps, which lacks it. There, very close scores may tie."""
    return torch.float32 if device.type == "mps" else torch.float64


def select(logits: Tensor, queries: Sequence[Query], dtype: torch.dtype) -> list[Answer]:
    """Answer the queries from [their rows, vocabulary] logits, which are not changed."""
    if not queries:
        return []
    spans = [range(*ends) for ends in pairwise(accumulate(map(row_count, queries), initial=0))]
    finite = logits.amax(1).isfinite().tolist()
    kinds: dict[Callable[[_QueryLogits, Any], list[Answer]], list[int]] = defaultdict(list)
    for index, (query, span) in enumerate(zip(queries, spans, strict=True)):
        if span and (
            isinstance(query, Everything | WithLikeliest) or all(finite[span.start : span.stop])
        ):
            kinds[_method(query)].append(index)
    answers: list[Answer] = [[] for _ in queries]
    for method, indices in kinds.items():
        rows = _QueryLogits(logits, [row for index in indices for row in spans[index]], dtype)
        found = method(rows, [queries[index] for index in indices])
        for index, answer in zip(indices, found, strict=True):
            answers[index] = answer
    return answers


class _QueryLogits:
    """The logits of the queries of one kind."""

    def __init__(self, logits: Tensor, rows: Sequence[int], dtype: torch.dtype) -> None:
        self.device, self.dtype = logits.device, dtype
        self.logits = logits if len(rows) == len(logits) else logits[self.indices(rows)]

    def indices(self, values: ArrayLike) -> Tensor:
        return torch.as_tensor(np.asarray(values, np.int64), device=self.device)

    def column(self, values: ArrayLike) -> Tensor:
        """Return the values as a [values, 1] tensor. What is finite stays finite in float32."""
        numbers, largest = np.asarray(values, np.float64), torch.finfo(self.dtype).max
        numbers = np.where(np.isinf(numbers), numbers, numbers.clip(-largest, largest))
        return torch.as_tensor(numbers, dtype=self.dtype).to(self.device)[:, None]

    def logprobs(self, tokens: Tensor | None = None) -> Tensor:
        """Return the log-probabilities of [rows, any] `tokens`, or of the whole vocabulary."""
        peak = self.logits.amax(1, keepdim=True)
        total = (self.logits - peak).exp_().sum(1, keepdim=True)  # float32: a prompt has many rows
        logits = self.logits if tokens is None else self.logits.gather(1, tokens)
        return logits.to(self.dtype, copy=True).sub_(peak).sub_(total.to(self.dtype).log())

    def processed(self, scores: Tensor, processors: Sequence[RowProcessors]) -> Tensor:
        """Return a copy of [rows, vocabulary] with the processors applied."""
        scores = scores.to(self.dtype, copy=True)
        if biases := [bias for row in processors for _, bias in row.biases]:
            cells = self._cells([[token for token, _ in row.biases] for row in processors])
            scores.index_put_(cells, self.column(biases)[:, 0], accumulate=True)  # tokens may recur
        if any(len(row.penalized) for row in processors):
            cells = self._cells([row.penalized for row in processors])
            old = scores[cells]
            penalty = self.column([row.penalty for row in processors])[cells[0], 0]
            scores[cells] = torch.where(old < 0, old * penalty, old / penalty)
        if any(len(row.banned) for row in processors):
            scores[self._cells([row.banned for row in processors])] = -torch.inf
        for index, row in enumerate(processors):
            if row.allowed is not None:
                allowed = torch.as_tensor(
                    unpacked(row.allowed, scores.shape[1]), device=self.device
                )
                scores[index].masked_fill_(~allowed, -torch.inf)
            for first, stop in row.banned_ranges:
                scores[index, first:stop] = -torch.inf
            if first := row.pooled_from:
                others, pooled = scores[index, :first], scores[index, first:]
                others.masked_fill_(pooled.logsumexp(0) > others.amax(), -torch.inf)
        return scores

    def _cells(self, tokens: Sequence[Sequence[int]]) -> tuple[Tensor, Tensor]:
        """Return each row's tokens, as an index into [rows, vocabulary]."""
        rows = np.repeat(np.arange(len(tokens)), list(map(len, tokens)))
        return self.indices(rows), self.indices(np.fromiter(chain(*tokens), np.int64))


def _method(query: Query) -> Callable[[_QueryLogits, Any], list[Answer]]:
    match query:
        case Best():
            return _best
        case Draw():
            return _draw if query.temperature else _greedy
        case Given():
            return _given
        case Everything():
            return _everything
        case WithLikeliest():
            return _with_likeliest


def _with_likeliest(rows: _QueryLogits, queries: Sequence[WithLikeliest]) -> list[Answer]:
    answers = select(rows.logits, [query.query for query in queries], rows.dtype)
    each_row = [Best(query.limit, [0.0]) for query in queries for _ in range(row_count(query))]
    likeliest = iter(select(rows.logits, each_row, rows.dtype))
    for query, answer in zip(queries, answers, strict=True):
        if all(own := [next(likeliest) for _ in range(row_count(query))]):
            answer += [(0.0, ~row, t, p) for row, best in enumerate(own) for _, _, t, p in best]
    return answers


def _everything(rows: _QueryLogits, queries: Sequence[Everything]) -> list[Answer]:
    parts = rows.logits.cpu().split_with_sizes([len(query.out) for query in queries])
    for query, part in zip(queries, parts, strict=True):
        query.out[:] = part.numpy()
    return [[] for _ in queries]


def _given(rows: _QueryLogits, queries: Sequence[Given]) -> list[Answer]:
    tokens = rows.indices([token for query in queries for token in query.tokens])
    logprobs = iter(rows.logprobs(tokens[:, None])[:, 0].tolist())
    return [
        [(0.0, row, token, next(logprobs)) for row, token in enumerate(query.tokens)]
        for query in queries
    ]


def _best(rows: _QueryLogits, queries: Sequence[Best]) -> list[Answer]:
    counts = np.array([len(query.totals) for query in queries])
    processors = [
        row for query in queries for row in query.processors or [RowProcessors()] * row_count(query)
    ]
    logprobs = rows.logprobs()
    scores = rows.processed(logprobs, processors)
    renormalize = np.repeat([bool(q.renormalize and q.processors) for q in queries], counts)
    if renormalize.any():
        chosen = rows.indices(np.flatnonzero(renormalize))
        scores[chosen] = scores[chosen].log_softmax(1)
    scores += rows.column([total for query in queries for total in query.totals])
    scores.masked_fill_(scores.isnan(), -torch.inf)  # a renormalized row with no token allowed

    limit = max(1, *(query.limit for query in queries))
    k = min(limit, scores.shape[1])
    tokens = _top_tokens(scores, k)  # [rows, k]

    # Each query's rows side by side, so that a stable sort prefers the lower row, then id.
    within = np.arange(counts.max())
    grid = rows.indices(np.minimum(within + (counts.cumsum() - counts)[:, None], len(scores) - 1))
    padding = rows.column(np.where(within < counts[:, None], 0.0, -np.inf).ravel())
    merged = scores.gather(1, tokens)[grid] + padding.view(*grid.shape, 1)  # [queries, rows, k]
    best, order = (x[:, :limit] for x in merged.flatten(1).sort(descending=True, stable=True))
    row = order // k  # [queries, limit]
    token = tokens[grid].flatten(1).gather(1, order)
    found = _to_host(best, row, token, logprobs[grid.gather(1, row), token])
    return [answer[: query.limit] for query, answer in zip(queries, found, strict=True)]


def _top_tokens(scores: Tensor, k: int) -> Tensor:
    """Return the best tokens in id order, [rows, k]. The lower id wins a tie, unlike `topk`."""
    best = scores.topk(k).values
    floor = best[:, -1:]
    tied, room = scores == floor, (best == floor).sum(1, keepdim=True)
    kept = (scores > floor) | (tied & (tied.cumsum(1, dtype=torch.int32) <= room))
    ranks = torch.arange(1, k + 1, dtype=torch.int32, device=scores.device).repeat(len(scores), 1)
    return torch.searchsorted(kept.cumsum(1, dtype=torch.int32), ranks)


def _greedy(rows: _QueryLogits, queries: Sequence[Draw]) -> list[Answer]:
    scores = rows.processed(rows.logits, [query.processors for query in queries])
    return _drawn(rows, scores.argmax(1, keepdim=True), scores.amax(1, keepdim=True).isfinite())


def _draw(rows: _QueryLogits, queries: Sequence[Draw]) -> list[Answer]:
    scores = rows.processed(rows.logits, [query.processors for query in queries])
    peak = scores.amax(1, keepdim=True)
    allowed = peak.isfinite()
    temperature = rows.column([query.temperature for query in queries])
    scores.sub_(peak).div_(temperature.clamp(min=torch.finfo(rows.dtype).tiny))
    scores.masked_fill_(~allowed, 0.0)  # keeps NaN out of rows whose answer is dropped

    vocabulary = scores.shape[1]
    top_k = np.array([query.top_k if query.top_k < vocabulary else 0 for query in queries])
    if top_k.any():
        k = rows.indices(top_k)[:, None]
        floor = scores.topk(int(top_k.max())).values.gather(1, (k - 1).clamp(min=0))
        scores.masked_fill_((scores < floor) & (k > 0), -torch.inf)
    top_p = np.array([query.top_p for query in queries])
    if (top_p < 1).any():  # only these rows pay for a sort
        chosen = rows.indices(np.flatnonzero(top_p < 1))
        mass = rows.column(top_p[top_p < 1] - TOP_P_TOLERANCE)
        scores[chosen] = _keep_mass(scores[chosen], -scores[chosen], mass)
    if any(min_p := [query.min_p for query in queries]):
        scores.masked_fill_(scores < rows.column(min_p).log(), -torch.inf)  # the best scores 0
    typical_p = np.array([query.typical_p for query in queries])
    if (typical_p < 1).any():
        chosen = rows.indices(np.flatnonzero(typical_p < 1))
        own, mass = scores[chosen], rows.column(typical_p[typical_p < 1] - TOP_P_TOLERANCE)
        expected = (own.softmax(1) * own).nansum(1, keepdim=True)
        scores[chosen] = _keep_mass(own, (own - expected).abs(), mass)
    if any(epsilon := [query.epsilon_cutoff for query in queries]):
        unlikely = scores.softmax(1) < rows.column(epsilon)
        scores.masked_fill_(unlikely & (scores < scores.amax(1, keepdim=True)), -torch.inf)

    uniform = rows.column([query.uniform for query in queries])
    return _drawn(rows, _token_at(scores.softmax(1), uniform), allowed)


def _keep_mass(scores: Tensor, ranks: Tensor, mass: Tensor) -> Tensor:
    """Keeps each row's fewest of lowest rank that reach its `mass`. The lower id wins a tie."""
    order = ranks.argsort(stable=True)
    ordered = scores.gather(1, order)
    reached = ordered.softmax(1).cumsum(1) >= mass
    ordered[:, 1:].masked_fill_(reached[:, :-1], -torch.inf)
    return scores.scatter(1, order, ordered)


def _token_at(distribution: Tensor, uniform: Tensor) -> Tensor:
    """Draw [rows, 1] tokens, and never an impossible one, however the sums are rounded."""
    cumulative = distribution.cumsum(1).masked_fill_(distribution == 0, 0.0)
    total = cumulative.amax(1, keepdim=True)
    passed = (cumulative > uniform * total) | (cumulative == total)
    return passed.to(torch.uint8).argmax(1, keepdim=True)


def _drawn(rows: _QueryLogits, tokens: Tensor, allowed: Tensor) -> list[Answer]:
    scores = torch.where(allowed, 0.0, -torch.inf)
    return _to_host(scores, torch.zeros_like(tokens), tokens, rows.logprobs(tokens))


def _to_host(scores: Tensor, rows: Tensor, tokens: Tensor, logprobs: Tensor) -> list[Answer]:
    """Copy four [queries, candidates] tensors as one table. float32 holds ids up to 2 ** 24."""
    table = torch.stack([x.to(logprobs.dtype) for x in (scores, rows, tokens, logprobs)], dim=2)
    return [
        [(score, int(row), int(token), p) for score, row, token, p in answer if score > -np.inf]
        for answer in table.tolist()
    ]
