"""A row that is like a recent one of its search, against the whole head."""

import numpy as np
import programs
import pytest
from hypothesis import given
from hypothesis import strategies as st
from programs import batch_of, normal, packed

from shiftright.backends.cpu import _native
from shiftright.backends.cpu.selection import native_queries
from shiftright.backends.cpu.weights import Sharing, as_matrix
from shiftright.decoding.queries import Best, RowProcessors

WEIGHT = normal(1, 5000, 64)
WEIGHT[:, 0], WEIGHT[4321, 0] = 0, 1  # so that one input raises one token, unseen by the sketch
seeds = st.integers(0, 999)


def select(runtime, hidden, queries):
    head = _native.Head(packed(runtime, WEIGHT, "int8"), as_matrix(WEIGHT), 1.0)
    head.share(packed(runtime, WEIGHT[:512] - WEIGHT[:512].mean(axis=0), "int8"), Sharing())
    program = _native.Program(runtime)
    view = programs.given(program, hidden)
    return program.select(batch_of(len(hidden)), view, head, native_queries(queries))


def alike(seed, rows):
    return (normal(seed, 1, 64) + 0.05 * normal(seed, rows, 64)) * np.float32(0.6)


@given(seeds, st.booleans(), st.sampled_from([0.7, 1.5]))
def test_it_gets_the_whole_heads_tokens_and_nearly_its_scores(runtime, seed, renormalize, penalty):
    hidden = alike(seed, 3)
    top = np.argsort(-WEIGHT @ hidden[0]).tolist()
    processors = [RowProcessors(top[:2], top[1:6], penalty, [(top[7], -1.0), (top[900], 30.0)])] * 3
    whole, shared = (
        select(runtime, hidden, [Best(8, [0, 0.1, 0.2], processors, renormalize, notes)])[0]
        for notes in (None, [])
    )
    assert {one[1:3] for one in shared[:3]} == {(row, top[900]) for row in range(3)}
    scores = {(row, token): (score, logprob) for score, row, token, logprob in whole}
    found = [(scores[row, token], (s, p)) for s, row, token, p in shared if (row, token) in scores]
    assert len(found) >= 7
    np.testing.assert_allclose(
        *zip(*found, strict=True), atol=0.3
    )  # the whole head rounds the rare ones


def best_tokens(runtime, rows, notes, processors=()):
    """Each row in a step of its own."""
    queries = (Best(1, [0.0], processors, False, notes) for _ in rows)
    return [select(runtime, row[None], [q])[0][0][2] for row, q in zip(rows, queries, strict=True)]


def test_only_a_like_row_of_its_own_search_goes_without_the_whole_head(runtime):
    rows = np.concatenate([alike(0, 2), alike(1, 1)])
    rows[:, 0] = -50, 50, 50
    assert [token == 4321 for token in best_tokens(runtime, rows, [])] == [False, False, True]
    assert best_tokens(runtime, rows[1:2], []) == best_tokens(runtime, rows[1:2], None) == [4321]


@pytest.mark.parametrize(
    "processors",
    [
        RowProcessors(biases=[(4321, 0.1)]),
        RowProcessors(penalized=[4321], penalty=0.5),
        RowProcessors(banned=range(100)),
        RowProcessors(biases=[(token, -100) for token in range(100)]),
        RowProcessors(penalized=range(100), penalty=2),
        RowProcessors(banned_ranges=[(0, 9)]),
        RowProcessors(pooled_from=4000),
    ],
)
def test_a_token_that_a_processor_may_ask_for_is_scored(runtime, processors):
    rows = alike(0, 2)
    rows[:, 0] = -50, 50
    assert best_tokens(runtime, rows, [], [processors])[1] == 4321


@given(seeds)
def test_other_searches_in_the_batch_change_no_bit(runtime, seed):
    hidden = np.concatenate([alike(seed, 90), normal(seed, 90, 64)])
    together = select(runtime, hidden, [Best(8, [0.0] * 3, notes=[]) for _ in range(60)])
    for search in 0, 29, 59:
        rows = hidden[3 * search : 3 * search + 3]
        assert select(runtime, rows, [Best(8, [0.0] * 3, notes=[])]) == [together[search]]


def test_a_row_that_is_not_finite_has_no_answer(runtime):
    hidden = alike(0, 2)
    hidden[0, 3] = np.nan
    assert select(runtime, hidden, [Best(8, [0.0] * 2, notes=[])]) == [[]]
