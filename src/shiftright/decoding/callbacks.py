"""Fetches whole rows of logits for a search whose `logits_callback` must see them.

The callback runs here, in the search's own update. So its errors end only its own request, and it
never sees a drafted position that is not accepted.
"""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from shiftright.decoding.answers import answer
from shiftright.decoding.queries import Everything, Pick, Query, row_count
from shiftright.decoding.strategy import Search


def with_whole_rows(search: Search, vocabulary: int, pick: Pick) -> Search:
    step = next(search)
    while True:
        parts = [np.empty((row_count(query), vocabulary), np.float32) for query in step.queries]
        lookahead = step.lookahead and partial(_whole_rows_ahead, step.lookahead, vocabulary)
        yield step._replace(queries=list(map(Everything, parts)), lookahead=lookahead)
        try:
            step = search.send(list(map(partial(answer, pick=pick), step.queries, parts)))
        except StopIteration as end:
            return list(end.value)


def _whole_rows_ahead(
    lookahead: Callable[[Sequence[int]], list[Query]], vocabulary: int, draft: Sequence[int]
) -> list[Query]:
    return [Everything(np.empty((1, vocabulary), np.float32)) for _ in lookahead(draft)]
