"""Notes each position's likeliest tokens during a search, for `top_logprobs`."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial

from shiftright.decoding.queries import Answer, Query, WithLikeliest, row_count
from shiftright.decoding.strategy import Outcome, Search


class _TrieNode:
    """One position in the tree of sequences tried, with its likeliest tokens."""

    def __init__(self) -> None:
        self.likeliest: list[tuple[int, float]] = []
        self.children: dict[int, _TrieNode] = {}

    def child(self, token: int) -> "_TrieNode":
        return self.children.setdefault(token, _TrieNode())


def with_likeliest(search: Search, limit: int) -> Search:
    root = _TrieNode()
    step = next(search)
    rows = [root] * len(step.queries)
    ends = defaultdict[int, _TrieNode](lambda: root)  # of what is settled of each result
    while True:
        queries = [WithLikeliest(query, limit) for query in step.queries]
        lookahead = step.lookahead and partial(_likeliest_ahead, step.lookahead, limit)
        settled = []
        for one in step.settled:
            node, outcome = ends[one.number], one.outcome and _with_top_logprobs(one.outcome, root)
            settled.append(one._replace(outcome=outcome, likeliest=node.likeliest))
            ends[one.number] = node.child(one.token)
        answers = yield step._replace(queries=queries, settled=settled, lookahead=lookahead)
        own, first = [], 0
        for count, answer in zip(map(row_count, queries), answers, strict=True):
            own.append(_take_likeliest(answer, rows[first : first + count]))
            first += count
        try:
            step = search.send(own)
        except StopIteration as end:
            return [_with_top_logprobs(outcome, root) for outcome in end.value]
        rows = [rows[p].child(token) for p, token in zip(step.parents, step.tokens, strict=True)]


def _likeliest_ahead(
    lookahead: Callable[[Sequence[int]], list[Query]], limit: int, draft: Sequence[int]
) -> list[Query]:
    return [WithLikeliest(query, limit) for query in lookahead(draft)]


def _take_likeliest(answer: Answer, nodes: Sequence[_TrieNode]) -> Answer:
    """Give each row's node its likeliest tokens, and return the rest of the answer."""
    for node in nodes:
        node.likeliest = []
    for _, row, token, logprob in answer:
        if row < 0:
            nodes[~row].likeliest.append((token, logprob))
    return [candidate for candidate in answer if candidate[1] >= 0]


def _with_top_logprobs(outcome: Outcome, node: _TrieNode) -> Outcome:
    found = []
    for token in outcome.token_ids:
        found.append(node.likeliest)
        node = node.child(token)
    return outcome._replace(top_logprobs=found)
