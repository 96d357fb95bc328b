"""Runs native operations on given arrays."""

from itertools import accumulate

import numpy as np

from shiftright.backends.cpu import _native
from shiftright.backends.cpu.weights import as_matrix
from shiftright.transformer.ops import NO_SLOT, Batch


def normal(seed, *shape):
    return np.random.default_rng([seed, *shape]).normal(size=shape).astype(np.float32)


def batch_of(*lengths):
    """Sequences whose token ids, slots and output rows all count through the batch."""
    rows, none = list(range(sum(lengths))), [NO_SLOT] * len(lengths)
    positions = [position for length in lengths for position in range(length)]
    return Batch(rows, positions, rows, [0, *accumulate(lengths)], none, none, rows)


def given(program, array):
    view = program.buffer(array.shape[1])
    program.embed(as_matrix(array), False, 0, 1.0, view)
    return view


def result(program, view, batch):
    out = np.empty((len(batch.output_rows), view.width), np.float32)
    program.run(batch, [view], [out])
    return out


def packed(runtime, weight, element, gated=False, bias=None, rectified=False):
    linear = _native.Linear(
        runtime, *weight.shape, _native.Element[element], gated, bias, rectified
    )
    if element == "int4":
        linear.fill_int4([as_matrix(weight)], None)
    else:
        linear.fill(0, as_matrix(weight))
    return linear


def product(runtime, x, weight, activation="none", residual=None):
    program = _native.Program(runtime)
    added = None if residual is None else given(program, residual)
    out = program.buffer(weight.width)
    program.linear(given(program, x), weight, _native.Activation[activation], added, out)
    return result(program, out, batch_of(len(x)))
