"""Attention over an int8 cache: close to NumPy's, and the same bits however it is cut up."""

import numpy as np
import programs
import pytest
from hypothesis import given
from hypothesis import strategies as st
from programs import normal, result

from shiftright import masks
from shiftright.backends.cpu._native import Cache, Element, Program, Scope
from shiftright.transformer.ops import NO_SLOT, Batch


def attention(runtime, q, k, v, size, scope, bias=None, window=0):
    program, cache = Program(runtime), Cache(runtime, 19, k.shape[1] // size, size, Element.int8)
    program.store(programs.given(program, k), programs.given(program, v), cache, 18)
    out = program.buffer(q.shape[1])
    program.attend(programs.given(program, q), cache, 18, scope, size**-0.5, bias, window, out)
    return program, out


def attend(runtime, q, k, v, size, scope, cuts=(), bias=None, window=0):
    """One sequence, fed in the chunks that `cuts` makes."""
    program, out = attention(runtime, q, k, v, size, scope, bias, window)
    parts = []
    for chunk in np.split(np.arange(len(q)), sorted({cut for cut in cuts if 0 < cut < len(q)})):
        rows, previous = chunk.tolist(), int(chunk[0]) - 1
        batch = Batch(rows, rows, rows, [0, len(rows)], [previous], [NO_SLOT], range(len(rows)))
        parts.append(result(program, out, batch))
    return np.concatenate(parts)


def inputs(tokens, size, key_heads, group):
    q, k, v = (
        normal(n, tokens, h * size) for n, h in enumerate([key_heads * group] + [key_heads] * 2)
    )
    return 2 * q, k, v * 10 ** normal(3, tokens, 1).clip(-2, 0)  # values of very unequal size


WINDOWS = st.sampled_from([0, 0, 1, 7, 64, 100])
SHAPES = {
    "tokens": st.sampled_from([1, 2, 5, 17, 63, 64, 65, 130, 300]),
    "size": st.sampled_from([3, 22, 64, 80, 128]),
    "key_heads": st.integers(1, 3),
    "group": st.sampled_from([1, 2, 3, 7]),
}


@given(**SHAPES, causal=st.booleans(), biased=st.booleans(), window=WINDOWS)
def test_it_is_close_to_exact_attention(
    runtime, tokens, size, key_heads, group, causal, biased, window
):
    q, k, v = inputs(tokens, size, key_heads, group)
    bias = normal(4, key_heads * group, 11) * biased
    scope = Scope.causal if causal else Scope.sequence
    window *= causal
    found = attend(runtime, q, k, v, size, scope, (), bias.ravel() if biased else None, window)
    query = q.reshape(tokens, -1, size).swapaxes(0, 1).astype(float)
    key, value = (x.reshape(tokens, -1, size).repeat(group, 1).swapaxes(0, 1) for x in (k, v))
    distances = (np.arange(tokens) - np.arange(tokens)[:, None]).clip(-5, 5)
    scores = query @ key.mT * size**-0.5 + bias[:, distances + 5]
    scores += np.tril(np.full((tokens, tokens), -np.inf), -(window or tokens))
    weights = np.exp(scores + (masks.causal(tokens) if causal else 0))
    expected = (weights / weights.sum(axis=-1, keepdims=True) @ value).swapaxes(0, 1)
    errors = found - expected.reshape(tokens, -1)
    assert np.abs(errors).max() < 0.25
    assert np.linalg.norm(errors) < 0.025 * np.linalg.norm(expected)


@given(**SHAPES, cuts=st.lists(st.integers(1, 300), max_size=6), window=WINDOWS)
def test_any_chunks_give_the_same_bits(runtime, tokens, size, key_heads, group, cuts, window):
    arrays = inputs(tokens, size, key_heads, group)
    whole = attend(runtime, *arrays, size, Scope.causal, window=window)
    for chunks in cuts, range(tokens):
        found = attend(runtime, *arrays, size, Scope.causal, chunks, window=window)
        np.testing.assert_array_equal(found, whole)


@given(**SHAPES, beams=st.integers(2, 11))
def test_beams_in_one_step_get_the_bits_that_each_gets_alone(
    runtime, tokens, size, key_heads, group, beams
):
    q, k, v = inputs(tokens + beams, size, key_heads, group)
    program, out = attention(runtime, q, k, v, size, Scope.causal)
    prompt, ends = list(range(tokens)), list(range(tokens, tokens + beams))
    result(program, out, Batch(prompt, prompt, prompt, [0, tokens], [NO_SLOT], [NO_SLOT], [0]))
    each = list(range(beams + 1))
    step = Batch(
        ends, [tokens] * beams, ends, each, [tokens - 1] * beams, [NO_SLOT] * beams, each[:-1]
    )
    for end, row in zip(ends, result(program, out, step), strict=True):
        own = (x[[*prompt, end]] for x in (q, k, v))
        np.testing.assert_array_equal(row, attend(runtime, *own, size, Scope.causal)[-1])


@pytest.mark.parametrize("value", [1e-12, 1.0, -3e8])
def test_the_largest_sums_do_not_overflow(runtime, value):
    same = np.full((200, 64), value, np.float32)
    np.testing.assert_allclose(attend(runtime, same, same, same, 64, Scope.causal), same, rtol=1e-3)


@pytest.mark.parametrize("damaged", range(3))
@pytest.mark.parametrize("cuts", [(), range(40)])
def test_values_that_are_not_finite_show_in_the_output(runtime, damaged, cuts):
    arrays = list(inputs(40, 64, 1, 1))
    arrays[damaged][:, 5] = np.nan
    assert not np.isfinite(attend(runtime, *arrays, 64, Scope.causal, cuts)).any()


@pytest.mark.parametrize("damaged", [1, 2])
@pytest.mark.parametrize("cuts", [(), range(40), range(0, 40, 3)])
def test_one_damaged_token_reaches_later_ones_and_no_earlier_one(runtime, damaged, cuts):
    arrays = list(inputs(40, 64, 1, 1))
    healthy = attend(runtime, *arrays, 64, Scope.causal)
    arrays[damaged][13, 5] = np.inf
    found = attend(runtime, *arrays, 64, Scope.causal, cuts)
    np.testing.assert_array_equal(found[:13], healthy[:13])
    assert np.isnan(found[13:]).all()
