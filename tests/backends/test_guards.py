"""Wrong shapes and indices raise errors. None may crash the process."""

from contextlib import suppress

import numpy as np
import programs
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from programs import batch_of, normal, packed

from shiftright.backends.cpu import _native
from shiftright.backends.cpu._native import Activation, Cache, Element, Program, Scope, View
from shiftright.backends.cpu.selection import native_queries
from shiftright.backends.cpu.weights import as_matrix
from shiftright.decoding.queries import Best, Draw, Everything, Given, RowProcessors, WithLikeliest

RUNTIME = _native.Runtime(_native.instruction_sets()[0], 2)
TABLE = normal(0, 10, 8)
WEIGHT = packed(RUNTIME, TABLE, "int8")
HEAD = _native.Head(WEIGHT, as_matrix(TABLE), 1.0)
numbers = st.sampled_from([-(2**31), -2, -1, 0, 1, 2, 3, 4, 8, 10, 16, 2**31 - 1])


def attending():
    program, cache = Program(RUNTIME), Cache(RUNTIME, 1, 2, 4, Element.int8)
    x, out = programs.given(program, TABLE), program.buffer(8)
    program.store(x, x, cache, 0)
    program.attend(x, cache, 0, Scope.causal, 1, normal(0, 6), 0, out)
    return program, cache, out


def stored():
    return _native.Linear(RUNTIME, *TABLE.shape, Element.int8, False, None, False, WEIGHT.packed())


def select(batch, queries):
    program, _, out = attending()
    return program.select(batch, out, HEAD, native_queries(queries))


@pytest.mark.parametrize(
    "change",
    [
        {"token_ids": [0, 1, 10]},
        {"token_ids": []},
        {"positions": [0, 1, 3]},
        {"slots": [0, 1, -1]},
        {"slots": [0, 0, 1]},
        {"slots": [0, 1, 2**31 - 1]},
        {"offsets": [0, 4]},
        {"offsets": []},
        {"previous_slots": [99]},
        {"memory_slots": []},
        {"output_rows": [0, 1, 3]},
        {"output_rows": [0]},
    ],
    ids=str,
)
def test_a_wrong_batch(change):
    with pytest.raises(ValueError, match=r"\w"):
        select(batch_of(3)._replace(**change), [Given([0, 0, 0])])


@pytest.mark.parametrize(
    "query",
    [
        Given([10]),
        Best(0, [0]),
        Best(2, [np.nan]),
        Best(2, [0], [RowProcessors([-1])]),
        Best(2, [0], [RowProcessors(), RowProcessors()]),
        Draw(np.nan, 0, 1, 0.5),
        Draw(1, 0, 1, 0.5, typical_p=0),
        Draw(1, 0, 1, 0.5, RowProcessors(allowed=b"")),
        WithLikeliest(Given([0]), -1),
        Draw(1, 0, 1, 0.5, RowProcessors([], [3], 0)),
        Everything(np.zeros((1, 9), np.float32)),
    ],
    ids=repr,
)
def test_a_wrong_query(query):
    with pytest.raises(ValueError, match=r"\w"):
        select(batch_of(1), [query])


@pytest.mark.parametrize(
    "call",
    [
        lambda: _native.Runtime("abacus", 1),
        lambda: _native.Runtime("portable", -1),
        lambda: _native.Matrix(np.zeros((2, 7), np.uint8), Element.float32, False),
        lambda: _native.Matrix(np.zeros((2, 16), np.uint8)[:, ::2], Element.float32, False),
        lambda: _native.Linear(RUNTIME, 3, 8, Element.int8, True, None, False),
        lambda: _native.Linear(RUNTIME, 3, 8, Element.int8, False, normal(0, 2), False),
        lambda: _native.Linear(None, 3, 8, Element.int8, False, None, False),
        lambda: _native.Linear(RUNTIME, 10, 99, Element.int8, False, None, False, WEIGHT.packed()),
        lambda: stored().fill(0, as_matrix(TABLE)),
        lambda: stored().balance(TABLE[0]),
        lambda: WEIGHT.fill_int4([as_matrix(TABLE)], None),
        lambda: packed(RUNTIME, TABLE, "int4").fill_int4([as_matrix(TABLE[:9])], None),
        lambda: packed(RUNTIME, TABLE, "int4").fill_int4(
            [as_matrix(TABLE)], as_matrix(TABLE[:, :3])
        ),
        lambda: packed(RUNTIME, TABLE, "int4").fill_int4([as_matrix(TABLE)], None, 2, 2),
        lambda: WEIGHT.swap(packed(RUNTIME, TABLE[:9], "int4")),
        lambda: WEIGHT.fill(1, as_matrix(TABLE)),
        lambda: _native.Head(WEIGHT, as_matrix(TABLE[:9]), 1),
        lambda: _native.Head(None, as_matrix(TABLE), 1),
        lambda: Cache(RUNTIME, 1, 1, 2**31 - 1, Element.float32),
        lambda: Cache(None, 1, 1, 1, Element.float32),
        lambda: Program(None),
        lambda: attending()[0].linear(View(0, 0, 8), None, Activation.none, None, View(1, 0, 8)),
        lambda: attending()[0].store(View(0, 0, 8), View(0, 0, 8), None, 0),
        lambda: attending()[0].attend(
            View(0, 0, 8), None, 0, Scope.causal, 1, None, 0, View(1, 0, 8)
        ),
    ],
)
def test_a_wrong_construction(call):
    with pytest.raises((ValueError, TypeError)):
        call()


@settings(max_examples=300)
@given(st.data())
def test_arbitrary_calls_leave_the_runtime_working(data):
    expected = select(batch_of(3), [Given([1, 2, 3])])
    program, cache, out = attending()
    program.buffer(10)
    views = st.builds(View, numbers, numbers, numbers) | st.sampled_from([out, View(2, 0, 10)])
    a, b, c = (data.draw(views) for _ in range(3))
    number, scope = data.draw(numbers), data.draw(st.sampled_from(Scope))
    field, values = data.draw(st.sampled_from(batch_of(1)._fields)), data.draw(st.lists(numbers))
    if field == "frames":
        values = normal(0, len(values), 8)
    for call in [
        lambda: program.add(a, b, c),
        lambda: program.rotate(a, b, number, c),
        lambda: program.linear(a, WEIGHT, Activation.relu, b, c),
        lambda: program.frames(a),
        lambda: program.convolve(a, WEIGHT, Activation.gelu, b),
        lambda: program.store(a, b, cache, number),
        lambda: program.attend(a, cache, number, scope, 1, None, number, b),
        lambda: program.select(batch_of(3), a, HEAD, native_queries([Best(number, [0, 0, 0])])),
        lambda: programs.result(program, out, batch_of(3)._replace(**{field: values})),
    ]:
        with suppress(ValueError):
            call()
    assert select(batch_of(3), [Given([1, 2, 3])]) == expected


def test_a_pass_refuses_a_program_that_has_grown_since_it_began():
    program, _, _ = attending()
    paused = _native.Pass(program, batch_of(3))
    assert not paused.advance(0)
    program.buffer(8)
    with pytest.raises(ValueError, match="has grown"):
        paused.advance(0)
