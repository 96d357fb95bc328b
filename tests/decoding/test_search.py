"""The strategies against a table of probabilities, with no model."""

from collections import Counter
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from shiftright import ShiftrightError
from shiftright.decoding.answers import answer, log_softmax
from shiftright.decoding.beam import beam_search
from shiftright.decoding.choice import new_search
from shiftright.decoding.processors import repeating_tokens
from shiftright.decoding.queries import Draw
from shiftright.decoding.sample import sample
from shiftright.decoding.space import SearchSpace
from shiftright.options import Options

VOCABULARY, END = 4, 0
seeds = st.integers(0, 10_000)


def logprobs_after(table, tokens):
    return log_softmax(
        np.random.default_rng([table, len(tokens), *tokens]).normal(0, 2, VOCABULARY)
    )


def drive(search, table):
    step = next(search)
    rows = [()] * len(step.queries)
    while True:
        logits = np.array([logprobs_after(table, row) for row in rows])
        parts = np.split(logits, len(step.queries))
        try:
            step = search.send(list(map(answer, step.queries, parts)))
        except StopIteration as end:
            return end.value
        rows = [(*rows[p], token) for p, token in zip(step.parents, step.tokens, strict=True)]


def space(steps=4, **options):
    return SearchSpace(Options(eos_token_id=(END,), **options), [1], steps)


@given(seeds, st.sampled_from([-1, 0, 1, 2]))
def test_a_wide_beam_equals_exhaustive_search(table, penalty):
    def score(tokens):
        total = sum(logprobs_after(table, tokens[:i])[token] for i, token in enumerate(tokens))
        return total / len(tokens) ** penalty

    complete = [
        tokens
        for length in range(1, 5)
        for tokens in product(range(VOCABULARY), repeat=length)
        if END not in tokens[:-1] and (tokens[-1] == END or length == 4)
    ]
    wide = space(num_beams=200, num_return_sequences=5, length_penalty=penalty)
    found = drive(beam_search(wide), table)
    best = sorted(complete, key=score, reverse=True)[:5]
    assert [outcome.token_ids for outcome in found] == best
    assert [outcome.score for outcome in found] == pytest.approx(list(map(score, best)))


@given(seeds)
def test_one_beam_equals_greedy(table):
    (beam,) = drive(beam_search(space(9, early_stopping=True)), table)
    (greedy,) = drive(sample(space(9), 0), table)
    assert beam.token_ids == greedy.token_ids
    assert beam.score == pytest.approx(greedy.score)
    assert beam.finish_reason == ("stop" if greedy.token_ids[-1] == END else "length")


@given(seeds)
def test_the_first_sample_does_not_depend_on_how_many_follow(seed):
    one = drive(sample(space(9, do_sample=True), seed), 1)
    many = drive(sample(space(9, do_sample=True, num_return_sequences=4), seed), 1)
    assert len(many) == 4
    assert many[0] == one[0]


def test_beam_sampling_is_seeded_varied_and_within_the_filter():
    def run(seed):
        sampled = space(6, num_beams=2, do_sample=True, temperature=5, top_k=3, min_new_tokens=6)
        return drive(new_search(sampled, VOCABULARY, seed), 3)[0].token_ids

    counts = Counter(map(run, range(30)))
    assert run(7) == run(7)
    assert len(counts) > 3
    assert not any(END in tokens for tokens in counts)


def test_a_forced_end_counts_as_reaching_the_limit():
    forced = space(3, forced_bos_token_id=2, forced_eos_token_id=(END,), min_new_tokens=3)
    for search in sample(forced, 0), beam_search(forced):
        (outcome,) = drive(search, 5)
        assert (outcome.token_ids[0], outcome.token_ids[2]) == (2, END)
        assert outcome.logprobs[0] == logprobs_after(5, ())[2]
        assert outcome.finish_reason == "length"


def test_banning_every_token_is_an_error():
    nothing = space(suppress_tokens=tuple(range(VOCABULARY)))
    for search in sample(nothing, 0), beam_search(nothing):
        with pytest.raises(ShiftrightError, match="No token"):
            drive(search, 0)


def test_greedy_asks_for_temperature_zero_whatever_the_checkpoint_sets():
    (query,) = next(sample(space(temperature=0.7, top_p=0.5), 0)).queries
    assert isinstance(query, Draw)
    assert (query.temperature, query.top_p) == (0, 1)


@given(st.lists(st.integers(0, 2), min_size=1, max_size=12).map(tuple), st.integers(1, 4))
def test_repeating_tokens_are_those_that_complete_a_seen_ngram(sequence, size):
    seen = {sequence[i : i + size] for i in range(len(sequence) - size + 1)}
    expected = {token for token in range(3) if (*sequence, token)[-size:] in seen}
    assert set(repeating_tokens(sequence, size)) == expected
