"""The arithmetic of merging, in float32. Shapes are checked at once, and values read later."""

import math
from collections.abc import Callable

import numpy as np

from shiftright.checkpoint.adapter import Adapter, WeightDelta
from shiftright.checkpoint.tensors import Array

Read = Callable[[], Array]

# A piece of a product stays in the processor's cache, and at the usual ranks is too small for
# numpy's threads, which would compete with those that pack the weights.
_PIECE_VALUES = 1 << 14


def low_rank_update(read: Read, adapter: Adapter, update: WeightDelta, transposed: bool) -> Read:
    """Return a reader of W + scale * B A. DoRA rescales each output's weights to a trained norm."""
    is_table = "lora_embedding_A" in update.parts
    kind, shape = "lora_embedding" if is_table else "lora", read().shape
    inputs_first = transposed or is_table  # a table is a product with a one-hot input
    # A convolution's [outputs, inputs, taps] counts as [outputs, inputs * taps].
    outputs, *inputs = shape[::-1] if inputs_first else shape
    rank, scale = adapter.config.rank(update.module), adapter.config.scale(update.module)
    a = adapter.part(update, f"{kind}_A", rank, *inputs)
    b = adapter.part(update, f"{kind}_B", outputs, rank, *[1] * (len(inputs) - 1))
    lengths = None
    if adapter.config.uses_dora or "lora_magnitude_vector" in update.parts:
        as_saved = (outputs,) if len(inputs) == 1 else (1, outputs, 1)
        lengths = adapter.part(update, "lora_magnitude_vector", *as_saved)

    def merge() -> Array:
        merged = read().astype(np.float32, order="C")
        left = b.reshape(outputs, rank).astype(np.float32) * np.float32(scale)
        right = a.reshape(rank, math.prod(inputs)).astype(np.float32)
        if inputs_first:
            left, right = right.T, left.T
        matrix = merged.reshape(len(merged), -1)
        step = max(_PIECE_VALUES // matrix.shape[1], 4)
        for start in range(0, len(matrix), step):
            matrix[start : start + step] += left[start : start + step] @ right
        if lengths is not None:
            by_output = matrix.T if inputs_first else matrix
            squares = np.einsum("oi,oi->o", by_output, by_output, dtype=np.float64)
            by_output *= (lengths.ravel().astype(np.float32) / np.sqrt(squares))[:, None]
        return merged

    return merge


def rows_update(read: Read, adapter: Adapter, update: WeightDelta) -> Read:
    """Return a reader of the table in which the trained tokens' rows are replaced."""
    tokens, (count, *width) = adapter.config.trained_tokens(update.module), read().shape
    rows = adapter.part(update, "trainable_tokens_delta", len(tokens), *width)
    if not all(0 <= token < count for token in tokens):
        raise adapter.mismatch_error(
            f"sets trainable_token_indices outside the model's {count} tokens"
        )

    def merge() -> Array:
        merged = read().astype(np.float32)
        merged[tokens] = rows
        return merged

    return merge


def resized(read: Read, tokens: int) -> Read:
    """Return a reader of the table at a new size.

    New tokens get the mean row, as in transformers.
    """

    def resize() -> Array:
        table = read()
        mean = table.mean(axis=0, dtype=np.float64).astype(np.float32)
        new_rows = np.broadcast_to(mean, (max(tokens - len(table), 0), len(mean)))
        return np.concatenate([table[:tokens], new_rows], dtype=np.float32)

    return resize


def with_lora_bias(read: Read, adapter: Adapter, update: WeightDelta) -> Read:
    added = adapter.part(update, "lora_B.bias", *read().shape).astype(np.float32)
    scale = np.float32(adapter.config.scale(update.module))
    return lambda: read().astype(np.float32) + scale * added
