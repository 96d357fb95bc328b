"""Answers a search's queries in NumPy, for the options that need whole rows of logits."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from shiftright.decoding.answers import answer, best_candidates, log_softmax
from shiftright.decoding.queries import Everything, Query, row_count
from shiftright.decoding.strategy import Outcome, Search


class _Node:
    """One position in the tree of sequences tried, with its likeliest tokens."""

    def __init__(self) -> None:
        self.likeliest: list[tuple[int, float]] = []
        self.children: dict[int, _Node] = {}

    def child(self, token: int) -> "_Node":
        return self.children.setdefault(token, _Node())


def in_python(search: Search, vocabulary: int, top_logprobs: int = 0) -> Search:
    root = _Node()
    step = next(search)
    rows = [root] * len(step.queries)
    while True:
        parts = [np.empty((row_count(query), vocabulary), np.float32) for query in step.queries]
        lookahead = step.lookahead and partial(_whole_rows_ahead, step.lookahead, vocabulary)
        yield step._replace(queries=list(map(Everything, parts)), lookahead=lookahead)
        if top_logprobs:
            for node, logits in zip(rows, np.concatenate(parts), strict=True):
                node.likeliest = _likeliest(logits, top_logprobs)
        try:
            step = search.send(list(map(answer, step.queries, parts)))
        except StopIteration as end:
            return [_with_likeliest(o, root) if top_logprobs else o for o in end.value]
        if top_logprobs:
            rows = [
                rows[p].child(token) for p, token in zip(step.parents, step.tokens, strict=True)
            ]


def _whole_rows_ahead(
    lookahead: Callable[[Sequence[int]], list[Query]], vocabulary: int, draft: Sequence[int]
) -> list[Query]:
    return [Everything(np.empty((1, vocabulary), np.float32)) for _ in lookahead(draft)]


def _likeliest(logits: Any, count: int) -> list[tuple[int, float]]:
    logprobs = log_softmax(logits[None])
    return [(token, logprob) for *_, token, logprob in best_candidates(logprobs, logprobs, count)]


def _with_likeliest(outcome: Outcome, node: _Node) -> Outcome:
    found = []
    for token in outcome.token_ids:
        found.append(node.likeliest)
        node = node.child(token)
    return outcome._replace(top_logprobs=found)
