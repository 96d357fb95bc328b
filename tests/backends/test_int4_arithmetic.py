"""4-bit products on each instruction set, against NumPy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from programs import normal, packed, product

from shiftright.backends.cpu._native import Element, Linear
from shiftright.backends.cpu.weights import as_matrix

LLOYD_MAX_ERROR = 0.0975  # of the best 16 levels, as a share of a normal distribution's deviation
depths = st.sampled_from([1, 63, 64, 200, 576, 2500])


def relative_error(found, expected):
    return np.linalg.norm(found - expected) / np.linalg.norm(expected)


@given(st.sampled_from([192, 576, 1031, 2500]), st.integers(60, 150))
def test_the_error_is_that_of_the_best_16_levels(runtime, inputs, outputs):
    x, weight = normal(0, 50, inputs), normal(1, outputs, inputs)
    found = product(runtime, x, packed(runtime, weight, "int4"))
    assert relative_error(found, x @ weight.T) == pytest.approx(LLOYD_MAX_ERROR, rel=0.1)


@given(depths, st.integers(1, 150), st.integers(1, 100))
def test_gates_biases_and_parts_of_any_size(runtime, inputs, outputs, cut):
    x, weight, bias = normal(0, 5, inputs), normal(1, 2 * outputs, inputs), normal(2, 2 * outputs)
    sums = product(runtime, x, packed(runtime, weight, "int4", bias=bias))
    gated = Linear(runtime, 2 * outputs, inputs, Element.int4, True, bias, False)
    gated.fill_int4([as_matrix(part) for part in np.split(weight, [cut]) if len(part)], None)
    expected = np.maximum(sums[:, :outputs], 0) * sums[:, outputs:]
    np.testing.assert_array_equal(product(runtime, x, gated, "relu"), expected)


@given(depths, st.sampled_from([2, 6, 7, 12, 13, 36, 37, 301]))
def test_a_row_has_the_same_bits_in_any_batch(runtime, inputs, rows):
    x, weight = normal(0, rows, inputs), packed(runtime, normal(1, 70, inputs), "int4")
    assert (product(runtime, x, weight)[-1:] == product(runtime, x[-1:], weight)).all()


@pytest.mark.parametrize("width", [1024, 1536])
def test_outlier_weights_are_not_clipped(runtime, width):
    x, weight = normal(0, 50, width), normal(1, 100, width)
    weight[:, 7] *= 30
    found = product(runtime, x, packed(runtime, weight, "int4"))
    assert relative_error(found, x @ weight.T) < 1.15 * LLOYD_MAX_ERROR


@given(st.integers(0, 999), st.sampled_from([64, 200, 512, 2500]), st.sampled_from([1, 3, 8, 64]))
def test_sums_of_a_row_with_itself_do_not_overflow(runtime, seed, width, spacing):
    x = np.zeros((20, width), np.float32)
    x[:, ::spacing] = np.sign(normal(seed, *x[:, ::spacing].shape))
    found = product(runtime, x, packed(runtime, x, "int4"))
    np.testing.assert_allclose(found.diagonal(), (x * x).sum(axis=1), rtol=0.2)


def test_samples_steer_errors_away_from_inputs_like_them(runtime):
    common = normal(0, 8, 500)  # directions, in which most of every input lies
    samples, x = (normal(seed, 90, 8) @ common + 0.3 * normal(seed, 90, 500) for seed in (1, 2))
    weight = normal(3, 70, 500)
    linear = packed(runtime, weight, "int4")
    plain = relative_error(product(runtime, x, linear), x @ weight.T)
    linear.fill_int4([as_matrix(weight)], as_matrix(samples))
    assert relative_error(product(runtime, x, linear), x @ weight.T) < plain / 2


@pytest.mark.parametrize("pieces", [2, 3, 50])
def test_filling_in_pieces_gives_the_same_bytes(runtime, pieces):
    parts, samples = [as_matrix(normal(0, 300, 100))], as_matrix(normal(1, 20, 100))
    whole, cut = (Linear(runtime, 300, 100, Element.int4, True, None, False) for _ in range(2))
    whole.fill_int4(parts, samples)
    for piece in range(pieces):
        cut.fill_int4(parts, samples, piece, pieces)
    np.testing.assert_array_equal(cut.packed(), whole.packed())


def test_zeros_stay_zeros_and_damage_shows(runtime):
    weight = normal(0, 3, 100)
    weight[0], weight[1, 5] = 0, np.inf
    linear = packed(runtime, weight, "int4")
    linear.fill_int4([as_matrix(weight)], as_matrix(np.zeros((4, 100), np.float32)))
    zero, damaged, sound = product(runtime, normal(1, 1, 100), linear)[0]
    assert zero == 0
    assert np.isfinite(sound)
    assert not np.isfinite(damaged)
