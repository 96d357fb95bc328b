"""Fits a model's 4-bit weights to the activations of a text that it writes itself.

The model comes with plainly rounded weights, which are good enough to write with. One pass over the
text then runs each product in int8, and rounds its weight again in view of the inputs that it met.
A part of the text is held out, to measure how far the result is from the int8 model.
"""

import random
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from itertools import accumulate

import numpy as np
from numpy.typing import NDArray

from shiftright.backends.cpu import _native
from shiftright.backends.cpu.backend import CpuBackend
from shiftright.backends.cpu.calibration_prompts import CalibrationPrompt
from shiftright.backends.cpu.graph import Graph, Symbol
from shiftright.backends.cpu.selection import native_queries
from shiftright.backends.cpu.weights import as_matrix
from shiftright.decoding.answers import log_softmax
from shiftright.decoding.queries import Draw, Everything
from shiftright.transformer.ops import NO_SLOT, Batch

Floats = NDArray[np.float32]

_LENGTH = 56  # of each sequence, with its prompt
_COMPARED_ROWS = 16  # at a time, because rows of logits are large


def calibrate(
    backend: CpuBackend,
    prompts: Sequence[CalibrationPrompt],
    end_tokens: Collection[int],
    on_weight: Callable[[], object],
) -> float:
    """Round the weights again, and return the mean KL divergence that they still cause."""
    fitted = len(prompts)  # sequences
    prompts = [*prompts, *prompts[::4]]  # the others are held out
    sources = _batch([one.source for one in prompts])
    memory_slots = [end - 1 if sources.token_ids else NO_SLOT for end in sources.offsets[1:]]
    encoder, decoder, (hidden, head) = backend.programs
    if encoder:
        backend.encode(sources)
    head_weight = backend.weights.packed_head
    int8_head = backend.weights.in_int8(head_weight)  # some are useless until they are fitted
    with _replaced(head_weight, int8_head):
        text = _batch(_sample(backend, prompts, memory_slots, end_tokens), memory_slots)
    held_out = text.offsets[fitted]  # the first such row

    if encoder:
        _fit(backend, encoder, sources, sources.offsets[fitted], on_weight)
    (reference,) = _fit(backend, decoder, text, held_out, on_weight, hidden)
    backend.weights.refit(head_weight, reference[:held_out])
    on_weight()

    if encoder:
        backend.encode(sources)
    program, views = decoder.compile(backend.runtime, hidden)
    found = np.empty_like(reference)
    program.run(text, views, [found])
    total = 0.0
    for first in range(held_out, len(found), _COMPARED_ROWS):
        rows = slice(first, first + _COMPARED_ROWS)
        with _replaced(head_weight, int8_head):
            p = log_softmax(_logits(backend, head, reference[rows]))
        q = log_softmax(_logits(backend, head, found[rows]))
        total += (np.exp(p) * (p - q)).sum()
    return total / (len(found) - held_out)


@contextmanager
def _replaced(weight: _native.Linear, other: _native.Linear) -> Iterator[None]:
    """Let the recorded programs use another weight for a while."""
    weight.swap(other)
    yield
    weight.swap(other)


def _sample(
    backend: CpuBackend,
    prompts: Sequence[CalibrationPrompt],
    memory_slots: Sequence[int],
    end_tokens: Collection[int],
) -> list[list[int]]:
    """Return the prompts, each with a sampled continuation."""
    sequences, stream = [list(one.prompt) for one in prompts], random.Random(0)
    length = min(_LENGTH, backend.spec.decoder.max_length)
    running = list(range(len(sequences)))
    for position in range(length - 1):
        slots = [index * length + position for index in running]
        batch = Batch(
            [sequences[index][position] for index in running],
            [position] * len(slots),
            slots,
            range(len(slots) + 1),
            [slot - 1 if position else NO_SLOT for slot in slots],
            [memory_slots[index] for index in running],
            range(len(slots)),
        )
        answers = backend.decode(batch, [Draw(1.0, 0, 0.95, stream.random()) for _ in slots])
        for index, answer in zip(running, answers, strict=True):
            if len(sequences[index]) == position + 1:
                sequences[index] += [token for _, _, token, _ in answer if token not in end_tokens]
        if not (running := [index for index in running if len(sequences[index]) > position + 1]):
            break
    return sequences


def _fit(
    backend: CpuBackend,
    graph: Graph,
    batch: Batch,
    fitted_rows: int,
    on_weight: Callable[[], object],
    *results: Symbol,
) -> list[Floats]:
    """Run the graph in int8, refit each weight on the way, and return the results."""
    program, views = graph.compile(backend.runtime, *results)
    run = _native.Pass(program, batch)

    def read(view: _native.View) -> Floats:
        rows = np.empty((len(batch.token_ids), view.width), np.float32)
        run.read(view, rows)
        return rows

    is_finished = False
    while not is_finished:
        if (product := run.next_product()) and product[0] in backend.weights.in_int4:
            weight, inputs = product
            with _replaced(weight, backend.weights.in_int8(weight)):
                samples = read(inputs)[:fitted_rows]
                is_finished = run.advance(0)
            backend.weights.refit(weight, samples)
            on_weight()
        else:
            is_finished = run.advance(0)
    return list(map(read, views))


def _logits(backend: CpuBackend, head: _native.Head, hidden: Floats) -> Floats:
    program = _native.Program(backend.runtime)
    view = program.buffer(hidden.shape[1])
    program.embed(as_matrix(hidden), False, 0, 1.0, view)  # row i is "token" i
    logits = np.empty((len(hidden), backend.spec.decoder.vocabulary), np.float32)
    program.select(_batch([range(len(hidden))]), view, head, native_queries([Everything(logits)]))
    return logits


def _batch(sequences: Sequence[Sequence[int]], memory_slots: Sequence[int] = ()) -> Batch:
    """Return whole sequences in consecutive slots, with every token as an output row."""
    tokens = [token for sequence in sequences for token in sequence]
    positions = [position for sequence in sequences for position in range(len(sequence))]
    offsets = [0, *accumulate(map(len, sequences))]
    each, none = range(len(tokens)), [NO_SLOT] * len(sequences)
    return Batch(tokens, positions, each, offsets, none, memory_slots or none, each)
