"""Each instruction set against NumPy, on odd shapes."""

import math

import numpy as np
import programs
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from ml_dtypes import bfloat16
from programs import batch_of, normal, packed, product, result

from shiftright import masks
from shiftright.backends.cpu._native import Cache, Element, Linear, Program, Scope
from shiftright.backends.cpu.weights import as_matrix

ACTIVATIONS = {
    "none": lambda x: x,
    "relu": lambda x: np.maximum(x, 0),
    "gelu": lambda x: x / 2 * (1 + np.vectorize(math.erf)(x / math.sqrt(2))),
    "gelu_tanh": lambda x: x / 2 * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))),
    "silu": lambda x: x / 2 * (1 + np.tanh(x / 2)),
}
STORED = {"float32": np.float32, "float16": np.float16, "bfloat16": bfloat16, "int8": np.float32}


@pytest.mark.parametrize("element", STORED)
@example(rows=5, inputs=1, outputs=1, activation="none", gated=True, transposed=False)
@given(
    rows=st.sampled_from([1, 2, 3, 4, 5, 6, 7, 13, 97, 301]),
    inputs=st.sampled_from([1, 3, 63, 64, 65, 200, 1031, 2500]),
    outputs=st.integers(1, 150),
    activation=st.sampled_from(list(ACTIVATIONS)),
    gated=st.booleans(),
    transposed=st.booleans(),
)
def test_linear(runtime, element, rows, inputs, outputs, activation, gated, transposed):
    x, residual = normal(0, rows, inputs), normal(1, rows, outputs)
    weight = (normal(2, outputs * (1 + gated), inputs) / inputs**0.5).astype(STORED[element])
    bias = normal(3, len(weight))
    sums = x @ weight.astype(np.float64).T + bias
    expected = ACTIVATIONS[activation](sums[:, :outputs]) * (sums[:, outputs:] if gated else 1)
    stored = np.asfortranarray(weight) if transposed else weight
    found = product(runtime, x, packed(runtime, stored, element, gated, bias), activation, residual)
    error = np.abs(found - expected - residual)
    if element != "int8":
        assert error.max() < 1e-4
        assert error.mean() < 1e-5
        return
    # Rounding to 8 bits errs in proportion to a sum's typical size, and a gate multiplies that.
    size = np.outer(np.linalg.norm(x, axis=1), np.linalg.norm(weight, axis=1)) / inputs**0.5
    if gated:
        largest = np.abs(sums) + 0.1 * size
        size = size[:, :outputs] * largest[:, outputs:] + size[:, outputs:] * largest[:, :outputs]
    relative = error / (size + 1e-3)  # float32 rounds too, however small the sum
    assert relative.max() < 0.12
    assert relative.mean() < 0.04


def test_gains_round_small_inputs_of_large_weights_more_finely(runtime):
    sizes = 10 ** np.linspace(-0.6, 0.6, 200, dtype=np.float32)
    x, weight, errors = normal(0, 30, 200) / sizes, normal(1, 70, 200) * sizes, []
    for gains in np.ones_like(sizes), sizes:
        linear = Linear(runtime, 70, 200, Element.int8, False, None, False)
        linear.balance(gains)
        linear.fill(0, as_matrix(weight))
        errors.append(np.abs(product(runtime, x, linear) - x @ weight.T).mean())
    assert errors[1] < errors[0] / 2


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_activations_over_their_whole_range(runtime, activation):
    x = np.concatenate([np.linspace(-12, 12, 4001), [-1e6, -100, 100, 1e6]], dtype=np.float32)[
        :, None
    ]
    found = product(runtime, x, packed(runtime, np.ones((1, 1), np.float32), "float32"), activation)
    np.testing.assert_allclose(
        found, ACTIVATIONS[activation](x.astype(float)), rtol=1e-6, atol=5e-7
    )


@pytest.mark.parametrize("element", STORED)
@given(st.sampled_from([1, 5, 40]), st.sampled_from([1, 63, 200, 2500]), st.integers(1, 150))
def test_skipping_zeros_changes_no_bit(runtime, element, rows, inputs, outputs):
    weight = (normal(0, outputs, inputs) / inputs**0.5).astype(STORED[element])
    linear = packed(runtime, weight, element, rectified=True)
    sparse, dense = np.maximum(normal(1, rows, inputs) - 2, 0), np.abs(normal(2, rows, inputs))
    alone = product(runtime, sparse, linear)
    assert (product(runtime, np.vstack([sparse, dense]), linear)[:rows] == alone).all()
    tolerance = 0.03 if element == "int8" else 1e-5
    np.testing.assert_allclose(alone, sparse @ weight.astype(float).T, atol=tolerance)


def test_int8_sums_do_not_saturate(runtime):
    """One non-zero channel per block rotates into ±127 everywhere: the largest possible sums."""
    x = np.zeros((2, 4096), np.float32)
    x[0, ::64], x[1, ::64] = 1, -1
    found = product(runtime, x, packed(runtime, x, "int8"))
    np.testing.assert_allclose(found, [[64, -64], [-64, 64]], rtol=0.016)  # rounding at 63


@given(st.integers(0, 999), st.sampled_from([64, 200, 512, 2500]), st.sampled_from([1, 3, 8, 64]))
def test_int8_sums_of_a_row_with_itself_do_not_overflow(runtime, seed, width, spacing):
    """Every product is positive, and few channels make the rotated values equally large."""
    x = np.zeros((20, width), np.float32)
    x[:, ::spacing] = np.sign(normal(seed, *x[:, ::spacing].shape))
    found = product(runtime, x, packed(runtime, x, "int8"))
    np.testing.assert_allclose(found.diagonal(), (x * x).sum(axis=1), rtol=0.016)


def test_int8_survives_an_outlier_channel(runtime):
    x, weight = normal(0, 20, 512), normal(1, 40, 512)
    x[:, 7], weight[:, 7] = 100, 0
    error = product(runtime, x, packed(runtime, weight, "int8")) - x @ weight.T
    assert error.std() < 0.06 * (x @ weight.T).std()  # a plain row scale gives 0.23


@given(st.integers(1, 150), st.booleans())
def test_norm(runtime, width, center):
    x, gain, bias = normal(0, 11, width) + 3, normal(1, width), normal(2, width)
    program = Program(runtime)
    out = program.buffer(width)
    program.normalize(programs.given(program, x), gain, bias if center else None, center, 1e-3, out)
    deviation = x - center * x.mean(axis=1, keepdims=True, dtype=float)
    expected = deviation / np.sqrt((deviation**2).mean(axis=1, keepdims=True) + 1e-3) * gain
    np.testing.assert_allclose(
        result(program, out, batch_of(11)), expected + center * bias, atol=1e-4
    )


@given(st.integers(1, 40), st.integers(1, 3))
def test_rotation(runtime, half, heads):
    x, frequencies = normal(0, 9, heads * 2 * half), normal(1, half)
    program = Program(runtime)
    angles, out = program.buffer(2 * half), program.buffer(x.shape[1])
    program.angles(frequencies.tolist(), frequencies.tolist(), 0, 1, angles)
    program.rotate(programs.given(program, x), angles, 2 * len(frequencies), out)
    pairs = x.reshape(9, heads, 2, half)
    turned = (pairs[:, :, 0] + 1j * pairs[:, :, 1]) * np.exp(
        1j * np.arange(9)[:, None, None] * frequencies
    )
    expected = np.stack([turned.real, turned.imag], axis=2).reshape(x.shape)
    np.testing.assert_allclose(result(program, out, batch_of(9)), expected, atol=1e-5)


@given(
    lengths=st.lists(st.sampled_from([1, 2, 5, 16, 17, 67, 150]), min_size=1, max_size=3),
    size=st.sampled_from([1, 7, 16, 40, 64, 100, 128]),
    key_heads=st.integers(1, 3),
    group=st.sampled_from([1, 2, 3, 19]),
    causal=st.booleans(),
    reach=st.sampled_from([0, 3, 40]),
)
def test_packed_attention_equals_padded_attention_with_masks(
    runtime, lengths, size, key_heads, group, causal, reach
):
    tokens, heads, longest = sum(lengths), key_heads * group, max(lengths)
    q, k, v = (
        normal(seed, tokens, n * size) for seed, n in enumerate([heads, key_heads, key_heads])
    )
    bias = normal(4, heads, 2 * reach + 1)
    program, cache = Program(runtime), Cache(runtime, 2, key_heads, size, Element.float32)
    program.store(programs.given(program, k), programs.given(program, v), cache, 1)
    out, scope = program.buffer(q.shape[1]), Scope.causal if causal else Scope.sequence
    table = bias.ravel() if reach else None
    program.attend(programs.given(program, q), cache, 1, scope, size**-0.5, table, 0, out)
    found = result(program, out, batch_of(*lengths))

    distance = np.arange(longest) - np.arange(longest)[:, None]
    for end, length in zip(np.cumsum(lengths), lengths, strict=True):
        rows = np.pad(np.arange(end - length, end), (0, longest - length), constant_values=-1)
        query = q[rows].reshape(longest, heads, size).swapaxes(0, 1).astype(float)
        key, value = (
            x[rows].reshape(longest, key_heads, size).repeat(group, 1).swapaxes(0, 1)
            for x in (k, v)
        )
        scores = query @ key.mT * size**-0.5 + bias[:, distance.clip(-reach, reach) + reach]
        weights = np.exp(
            scores + masks.padding(rows, -1) + (masks.causal(longest) if causal else 0)
        )
        expected = (weights / weights.sum(axis=-1, keepdims=True) @ value).swapaxes(0, 1)
        np.testing.assert_allclose(
            found[end - length : end], expected[:length].reshape(length, -1), atol=2e-5
        )
