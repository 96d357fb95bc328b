"""The ways to tell a stack where each token stands."""

import numpy as np
from numpy.typing import NDArray

from shiftright.transformer.ops import AttentionSite, Ops, Tensor, Weight, Weights
from shiftright.transformer.spec import (
    LearnedPositions,
    RelativePositions,
    RotaryPositions,
    SinusoidalPositions,
    StackSpec,
)


class Positions:
    """A table added to embeddings, a bias on attention scores, or a turn of queries and keys."""

    def __init__(self, weights: Weights, name: str, spec: StackSpec, causal: bool) -> None:
        self.table: Weight | None = None
        self.offset = 0
        self.bias: Weight | None = None
        self.rotations: tuple[RotaryPositions | None, ...] = (None,) * spec.layers
        name = f"{name}.positions"
        match spec.positions:
            case LearnedPositions(offset):
                self.table = weights.table(name, spec.max_length + offset, spec.width)
                self.offset = offset
            case SinusoidalPositions() as waves:
                self.table = weights.fixed_table(sinusoids(waves, spec.max_length, spec.width))
            case RelativePositions(buckets, max_distance):
                row_of = relative_buckets(buckets, max_distance, causal)
                self.bias = weights.distance_bias(name, buckets, spec.attention.heads, row_of)
            case RotaryPositions() as rotation:
                self.rotations = spec.rotations or (rotation,) * spec.layers

    def add_to(self, ops: Ops, x: Tensor) -> Tensor:
        return x if self.table is None else ops.add(x, ops.embed_positions(self.table, self.offset))

    def rotate(self, ops: Ops, x: Tensor, site: AttentionSite) -> Tensor:
        rotation = self.rotations[site.layer]
        return ops.rotate(x, rotation, site.spec.head_size) if rotation else x


def sinusoids(spec: SinusoidalPositions, length: int, width: int) -> NDArray[np.float32]:
    """Return the paper's positional encodings: [length, width]."""
    number: type = np.float32 if spec.single_precision else np.float64
    exponents = np.arange(width // 2, dtype=number) * number(-np.log(10_000) / spec.steps)
    frequencies = np.exp(exponents, dtype=np.float64).astype(number)
    angles = np.arange(spec.first, spec.first + length, dtype=number)[:, None] * frequencies
    return np.concatenate([np.sin(angles), np.cos(angles)], axis=1, dtype=np.float32)


def relative_buckets(buckets: int, max_distance: int, causal: bool) -> list[int]:
    """Return T5's bucket for each distance key - query, from -max_distance to max_distance.

    Near distances get a bucket each, and far ones share logarithmically wider buckets.
    """
    distance = np.arange(-max_distance, max_distance + 1)
    side = buckets if causal else buckets // 2
    gap = np.maximum(-distance, 0) if causal else np.abs(distance)
    near = side // 2
    # In float32, as the checkpoints were trained: float64 moves some boundaries.
    growth = np.log(np.maximum(gap, near) / near).astype(np.float32)
    far = growth / np.float32(np.log(max_distance / near)) * np.float32(side - near)
    bucket = np.where(gap < near, gap, np.minimum(near + far.astype(int), side - 1))
    return [int(row) for row in (bucket if causal else bucket + side * (distance > 0))]
