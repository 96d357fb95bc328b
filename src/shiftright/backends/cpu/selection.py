"""Queries in the form that the kernels' selection takes."""

from collections.abc import Sequence

import numpy as np

from shiftright.backends.cpu import _native
from shiftright.decoding.queries import Best, Draw, Everything, Given, Query, Scores


def native_queries(queries: Sequence[Query]) -> _native.Queries:
    native = _native.Queries()
    for query in queries:
        _add(native, query)
    return native


def _add(native: _native.Queries, query: Query) -> None:
    if isinstance(query, Best):
        native.best(*query)
    elif isinstance(query, Draw):
        native.draw(*query)
    elif isinstance(query, Given):
        native.given(*query)
    elif isinstance(query, Everything):
        native.everything(*query)
    else:
        _add(native, query.query)
        native.add_likeliest(query.limit)


def pick(scores: Scores, draw: Draw) -> int:
    """Draw a token from edited scores, as the kernels do. Implements queries.Pick."""
    with np.errstate(over="ignore"):  # what lies that far below the best is never drawn
        shifted = (scores - scores.max()).astype(np.float32)
    return _native.pick(shifted, draw.filters, draw.uniform)
