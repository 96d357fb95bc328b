"""A pass that stops between operations, and between the parts of a long attention."""

import numpy as np
import programs
import pytest
from programs import batch_of, normal, packed

from shiftright.backends.cpu import _native
from shiftright.backends.cpu._native import Cache, Element, Pass, Program, Scope
from shiftright.backends.cpu.selection import native_queries
from shiftright.backends.cpu.weights import as_matrix
from shiftright.decoding.queries import Everything


@pytest.mark.parametrize("scope", [Scope.sequence, Scope.causal])
@pytest.mark.parametrize("element", [Element.float32, Element.int8])
def test_attention_in_parts_gives_the_bits_of_a_whole_run(scope, element):
    runtime, tokens = _native.Runtime(_native.instruction_sets()[0], 1), 1700
    program, cache = Program(runtime), Cache(runtime, 1, 8, 4, element)
    x, out = programs.given(program, normal(0, tokens, 32)), program.buffer(32)
    program.store(x, x, cache, 0)
    program.attend(x, cache, 0, scope, 1, None, 0, out)
    table = normal(1, 40, 32)
    head = _native.Head(packed(runtime, table, "float32"), as_matrix(table), 1.0)
    whole, in_parts = np.empty((2, tokens, 40), np.float32)
    program.select(batch_of(tokens), out, head, native_queries([Everything(whole)]))

    paused, pauses = Pass(program, batch_of(tokens)), 0
    while not paused.advance(0):
        programs.result(program, out, batch_of(3)._replace(slots=[2000, 2001, 2002]))
        pauses += 1
    paused.select(out, head, native_queries([Everything(in_parts)]))
    assert pauses > 3  # which is the number of operations
    assert np.array_equal(whole, in_parts)
