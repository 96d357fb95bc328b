"""Merged beams against plain beam search, on tables of probabilities."""

from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from shiftright import decode
from shiftright.decoding import merging
from shiftright.decoding.answers import answer, log_softmax
from shiftright.decoding.choice import new_search
from shiftright.decoding.constraints import Constraints
from shiftright.decoding.space import SearchSpace
from shiftright.options import Options

VOCABULARY, END = 5, 0
seeds = st.integers(0, 10_000)


def logprobs_after(table, tokens, memory):
    """They depend on the length, and on the last `memory` tokens."""
    random = np.random.default_rng([table, len(tokens), *tokens[-memory:]])
    return log_softmax(random.normal(0, 2, VOCABULARY))


def search(table, memory, merges, constraints=None, **options):
    """Return the outcomes, and how many rows were computed."""
    options = {"num_beams": 4, "num_return_sequences": 4, "eos_token_id": (END,)} | options
    space = SearchSpace(Options(merge_beams=merges, **options), [1], 12, constraints)
    running = new_search(space, VOCABULARY, 0)
    step, rows, count = next(running), [()], 0
    while True:
        count += len(rows)
        logits = np.array([logprobs_after(table, row, memory) for row in rows])
        try:
            step = running.send([answer(step.queries[0], logits)])
        except StopIteration as end:
            return end.value, count
        rows = [(*rows[p], token) for p, token in zip(step.parents, step.tokens, strict=True)]


@given(seeds, st.booleans(), st.sampled_from([None, 0]))
def test_nothing_changes_if_two_tokens_decide_what_follows(table, early_stopping, last):
    options = {"early_stopping": early_stopping, "forced_eos_token_id": (END,) * (last == 0)}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(merging, "FAR_BEHIND", np.inf)
        merged, rows = search(table, 2, True, **options)
    plain, all_rows = search(table, 2, False, **options)
    scores = {one.token_ids: one.score for one in plain}
    assert merged[0].token_ids == plain[0].token_ids
    assert [one.score for one in merged] == pytest.approx([scores[o.token_ids] for o in merged])
    assert rows <= all_rows


@given(seeds, st.integers(2, 9), st.sampled_from([(), (2, 3)]))
def test_the_result_was_computed_itself_whatever_the_table(table, beams, prefix):
    options = {"num_beams": beams, "num_return_sequences": 1}
    (best,), _ = search(table, 100, True, Constraints(prefix=prefix), **options)
    tokens = best.token_ids
    true = [logprobs_after(table, tokens[:at], 100)[token] for at, token in enumerate(tokens)]
    assert (tokens[: len(prefix)], best.logprobs) == (prefix, pytest.approx(true))


@given(seeds)
def test_a_hypothesis_that_followed_another_is_no_alternative(table):
    outcomes, _ = search(table, 100, True)
    for tokens, logprobs, *_ in outcomes:
        true = [logprobs_after(table, tokens[:at], 100)[token] for at, token in enumerate(tokens)]
        assert logprobs == pytest.approx(true)


@pytest.mark.parametrize("count", [2, 4])
def test_a_caller_gets_as_many_results_as_it_asks_for(count):
    options = {"num_beams": 4, "num_return_sequences": count, "max_new_tokens": 12}
    for table in range(20):
        model = partial(logprobs_after, table, memory=2)
        result = decode(model, merge_beams=True, eos_token_id=END, **options)
        assert len(result.alternatives) == count - 1
        assert result == decode(model, eos_token_id=END, **options)


def test_it_spares_rows_and_mostly_finds_the_same():
    pairs = [[search(table, 2, merges) for merges in (True, False)] for table in range(100)]
    merged, plain = (sum(pair[side][1] for pair in pairs) for side in (0, 1))
    assert merged < 0.9 * plain
    assert sum(one[0][0].token_ids == other[0][0].token_ids for one, other in pairs) >= 90
