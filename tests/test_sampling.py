import numpy as np
import pytest
import torch
import transformers
from hypothesis import given
from hypothesis import strategies as st

from shiftright import ShiftrightError
from shiftright.sampling import probabilities, sample

FIVE = np.log([0.40, 0.30, 0.15, 0.08, 0.07])
TEN = [2.5, 2.0, 1.2, 0.3, 0.1, -0.5, -0.8, -1.0, -1.5, -2.0]


@pytest.mark.parametrize("setting", [{"top_k": 3}, {"top_p": 0.85}])
def test_five_words(setting):
    assert probabilities(FIVE, **setting).round(2).tolist() == [0.47, 0.35, 0.18, 0, 0]


@pytest.mark.parametrize(
    ("setting", "beginning"),
    [
        ({}, [0.449, 0.272, 0.122, 0.050, 0.041, 0.022, 0.017, 0.014, 0.008, 0.005]),
        ({"temperature": 0}, [1, 0]),
        ({"top_k": 3}, [0.532, 0.323, 0.145, 0]),
        ({"top_p": 0.85}, [0.503, 0.305, 0.137, 0.056, 0]),
        ({"temperature": 0.5}, [0.681, 0.251, 0.051]),
        ({"temperature": 2}, [0.266, 0.207, 0.139]),
    ],
)
def test_ten_words(setting, beginning):
    assert probabilities(TEN, **setting)[: len(beginning)].round(3).tolist() == beginning


@pytest.mark.parametrize(("top_p", "kept"), [(0.75, 2), (1e-9, 1), (1, 4)])
def test_top_p_keeps_the_smallest_set_that_reaches_p(top_p, kept):
    assert np.count_nonzero(probabilities(np.log([4, 2, 1, 1]), top_p=top_p)) == kept


def test_temperature_comes_before_top_p():
    assert probabilities(np.log([0.6, 0.25, 0.15]), 0.5, top_p=0.75).tolist() == [1, 0, 0]


def test_top_k_keeps_ties():
    assert np.count_nonzero(probabilities([3, 1, 1, 0], top_k=2)) == 3


@pytest.mark.parametrize("temperature", [0, 1e-6, 1e-40, 5e-324])
def test_tiny_temperatures_are_greedy(temperature):
    assert {sample(TEN[::-1], temperature, seed=seed) for seed in range(20)} == {9}


@pytest.mark.parametrize(
    "arguments",
    [(TEN, -1), (TEN, np.nan), (TEN, 1, -1), (TEN, 1, 0, 0), ([],), ([np.nan],), ([[1]],), ("x",)],
)
def test_nonsense_is_refused(arguments):
    with pytest.raises(ShiftrightError):
        probabilities(*arguments)


def test_draws_follow_the_distribution():
    counts = np.bincount([sample(TEN, top_p=0.85, seed=seed) for seed in range(4000)], minlength=10)
    np.testing.assert_allclose(counts / 4000, probabilities(TEN, top_p=0.85), atol=0.025)


@given(st.integers(0, 999), st.floats(0.1, 3), st.integers(1, 60), st.floats(0.01, 0.99))
def test_filters_match_transformers(seed, temperature, top_k, top_p):
    logits = np.random.default_rng(seed).normal(0, 2, 50)
    scores = torch.tensor(logits)[None] / temperature
    scores = transformers.TopKLogitsWarper(top_k)(None, scores)
    scores = transformers.TopPLogitsWarper(top_p)(None, scores)
    found = probabilities(logits, temperature, top_k, top_p)
    np.testing.assert_allclose(found, scores.softmax(-1)[0], atol=1e-9)
