"""The head's selection against its definition in NumPy."""

import numpy as np
import programs
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from programs import batch_of, normal, packed

from shiftright.backends.cpu import _native
from shiftright.backends.cpu.selection import native_queries, pick
from shiftright.backends.cpu.weights import as_matrix
from shiftright.decoding.answers import answer, pick_in_numpy
from shiftright.decoding.queries import Best, Draw, Everything, Given, RowProcessors, WithLikeliest

vocabularies = st.sampled_from([1, 5, 33, 100, 1001, 20_011])
elements = st.sampled_from(["float32", "int8", "int4"])


def select(runtime, hidden, weight, queries, element="float32"):
    head = _native.Head(packed(runtime, weight, element), as_matrix(weight), 1.0)
    program = _native.Program(runtime)
    view = programs.given(program, hidden)
    return program.select(batch_of(len(hidden)), view, head, native_queries(queries))


def assert_matches_definition(runtime, element, query, rows, vocabulary, seed):
    hidden, weight = normal(seed, rows, 9), normal(1, vocabulary, 9)
    logits = np.empty((rows, vocabulary), np.float32)
    select(runtime, hidden, weight, [Everything(logits)], element)
    (found,), expected = select(runtime, hidden, weight, [query], element), answer(query, logits)
    assert [candidate[1:3] for candidate in found] == [candidate[1:3] for candidate in expected]
    np.testing.assert_allclose(found, expected, atol=2e-5)


def some_edits(seed, vocabulary):
    random = np.random.default_rng(seed)
    banned, penalized = (random.integers(vocabulary, size=vocabulary // 3).tolist() for _ in "ab")
    biases = [
        (token, random.normal(0, 3)) for token in random.integers(vocabulary, size=40).tolist()
    ]
    processors = RowProcessors(
        banned, penalized, random.choice([0.5, 1.7]), biases
    )  # some tokens recur
    first, stop = sorted(random.integers(vocabulary, size=2).tolist())
    return [
        RowProcessors(),
        processors,
        processors._replace(biases=()),
        RowProcessors(biases=biases),
        RowProcessors(banned_ranges=[(first, stop)]),
        processors._replace(pooled_from=first),
        RowProcessors(banned_ranges=[(0, first)], pooled_from=stop),
        RowProcessors(allowed=random.bytes(-(-vocabulary // 8))),
        processors._replace(allowed=random.bytes(vocabulary // 8 + 4), pooled_from=first),
    ][seed % 9]


@given(
    elements,
    vocabularies,
    st.integers(1, 5),
    st.sampled_from([1, 8, 40, 512]),
    st.booleans(),
    st.integers(0, 99),
)
def test_best(runtime, element, vocabulary, rows, limit, renormalize, seed):
    limit = limit if vocabulary < 1000 else min(limit, 40)  # deeper down, scores tie in float32
    processors = [some_edits(seed + row, vocabulary) for row in range(rows)]
    query = Best(limit, normal(seed, rows).tolist(), processors, renormalize)
    assert_matches_definition(runtime, element, query, rows, vocabulary, seed)


@settings(max_examples=150)
@given(
    elements,
    vocabularies,
    st.sampled_from([0, 1e-40, 1e-6, 0.3, 1, 2.5]),
    st.sampled_from([0, 0, 1, 4, 50, 10**9]),
    st.sampled_from([1e-9, 0.3, 0.9, 0.99, 1]),
    st.sampled_from([0, 0, 1e-4, 0.1, 1]),
    st.integers(0, 9999),
)
def test_draw(runtime, element, vocabulary, temperature, top_k, top_p, min_p, seed):
    uniform = np.random.default_rng(seed).random()
    query = Draw(temperature, top_k, top_p, uniform, some_edits(seed, vocabulary), min_p)
    assert_matches_definition(runtime, element, query, 1, vocabulary, seed)


@settings(max_examples=100)
@given(
    vocabularies,
    st.sampled_from([0, 0, 50]),
    st.sampled_from([0.9, 1, 1]),
    st.sampled_from([0, 0, 0.01]),
    st.sampled_from([1e-9, 0.2, 0.9, 1, 1]),
    st.sampled_from([0, 3e-4, 0.02, 0.9]),
    st.integers(0, 9999),
)
def test_typical_and_epsilon(runtime, vocabulary, top_k, top_p, min_p, typical_p, epsilon, seed):
    uniform, edits = np.random.default_rng(seed).random(), some_edits(seed, vocabulary)
    query = Draw(0.8, top_k, top_p, uniform, edits, min_p, typical_p, epsilon)
    assert_matches_definition(runtime, "float32", query, 1, vocabulary, seed)
    scores = 3 * normal(seed, vocabulary).astype(np.float64)
    assert pick(scores, query) == pick_in_numpy(scores, query)


def test_a_callbacks_scores_may_lie_beyond_float32():
    scores = np.array([-1e300, 1e300, -np.inf, 0.99e300])
    assert pick(scores, Draw(1, 0, 1, 0.999)) == 1


@given(elements, vocabularies, st.sampled_from([1, 5, 40]), st.integers(0, 99))
def test_likeliest_tokens_follow_any_answer(runtime, element, vocabulary, limit, seed):
    edits = some_edits(seed, vocabulary)
    for query, rows in [
        (Draw(1, 0, 0.9, 0.4, edits), 1),
        (Best(4, [0.0, -1.0], [edits] * 2), 2),
        (Given([0] * 3), 3),
        (Everything(np.empty((2, vocabulary), np.float32)), 2),
    ]:
        asked = WithLikeliest(query, limit)
        assert_matches_definition(runtime, element, asked, rows, vocabulary, seed)


@given(elements, vocabularies, st.sampled_from([1, 7, 200]))
def test_given(runtime, element, vocabulary, rows):
    query = Given([row * 7 % vocabulary for row in range(rows)])
    assert_matches_definition(runtime, element, query, rows, vocabulary, 0)


@pytest.mark.parametrize(
    ("distribution", "filters", "kept"),
    [
        ([0.40, 0.30, 0.15, 0.08, 0.07], (1, 0, 0.85), {0, 1, 2}),
        ([1 / 2, 1 / 4, 1 / 8, 1 / 8], (1, 0, 0.75), {0, 1}),
        ([1 / 2, 1 / 4, 1 / 8, 1 / 8], (1, 3, 1), {0, 1, 2, 3}),
        ([0.6, 0.25, 0.15], (0.5, 0, 0.75), {0}),
        ([1 / 16] * 16, (1, 0, 0.25), {0, 1, 2, 3}),
    ],
)
def test_boundaries_and_ties(runtime, distribution, filters, kept):
    queries = [Draw(*filters, uniform) for uniform in np.linspace(0, 1 - 1e-12, 100)]
    weight = np.log(distribution, dtype=np.float32)[:, None]
    answers = select(runtime, np.ones((100, 1), np.float32), weight, queries)
    assert {token for ((_, _, token, _),) in answers} == kept


@pytest.mark.parametrize("element", ["int8", "int4"])
def test_the_best_logits_are_recomputed_exactly(runtime, element):
    hidden, weight = normal(0, 3, 100), normal(1, 5000, 100)
    logits, exact = np.empty((3, 5000), np.float32), hidden @ weight.T
    select(runtime, hidden, weight, [Everything(logits)], element)
    errors = np.take_along_axis(np.abs(logits - exact), np.argsort(-exact), axis=1)
    assert errors[:, :20].max() < 1e-4 < errors[:, 100:].mean()
