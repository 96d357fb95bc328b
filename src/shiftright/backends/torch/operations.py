"""The Ops protocol in PyTorch, over whole sequences. Autograd can follow every operation."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from shiftright.backends.torch.dropout import Dropout
from shiftright.backends.torch.grid import Grid, attention, distance_scores, pack
from shiftright.backends.torch.lora import adapted_linear
from shiftright.backends.torch.weights import DistanceBias, Head, Linear, Norm
from shiftright.transformer.ops import AttentionSite, Batch, Memory
from shiftright.transformer.spec import Activation, RotaryPositions

_ACTIVATIONS: dict[Activation, Callable[[Tensor], Tensor]] = {
    "relu": functional.relu,
    "gelu": functional.gelu,
    "gelu_tanh": partial(functional.gelu, approximate="tanh"),
    "silu": functional.silu,
}


class Logits(NamedTuple):
    """The head and its input, left uncomputed so that a loss can take a few rows at a time."""

    hidden: Tensor  # [output rows, width]
    matrix: Tensor  # [vocabulary, width]
    bias: Tensor | None

    def compute(self) -> Tensor:
        logits = functional.linear(self.hidden, self.matrix.to(self.hidden.dtype)).float()
        return logits if self.bias is None else logits.add_(self.bias)


class TorchOps:
    """Implements ops.Ops. Products are in `dtype`; residuals and norms in float32.

    `source` is the encoder's batch, whose sequences pair up with this one's.
    """

    def __init__(
        self,
        batch: Batch,
        device: torch.device,
        dtype: torch.dtype,
        source: Batch | None = None,
        dropout: Dropout | None = None,
    ) -> None:
        self.batch = batch
        self.device = device
        self.dtype = dtype
        self.positions = self.indices(batch.positions)
        self._source = source
        self._dropout = dropout
        self._own_grid: Grid | None = None  # a stack's layers all have the same masks
        self._angles: dict[RotaryPositions, tuple[Tensor, Tensor]] = {}

    def indices(self, values: Any) -> Tensor:
        return torch.as_tensor(np.asarray(values, np.int64), device=self.device)

    def embed_tokens(self, table: Tensor, scale: float) -> Tensor:
        return functional.embedding(self.indices(self.batch.token_ids), table).float() * scale

    def frames(self, width: int) -> Tensor:
        return torch.as_tensor(self.batch.frames, device=self.device)

    def convolve(self, x: Tensor, weight: Linear, stride: int, activation: Activation) -> Tensor:
        kernel, bias = weight.matrix, weight.bias
        # [sequences, channels, frames]; every window is as long as the model's limit.
        frames = x.reshape(len(self.batch.offsets) - 1, -1, kernel.shape[1]).mT.to(self.dtype)
        bias = None if bias is None else bias.to(self.dtype)
        y = functional.conv1d(frames, kernel, bias, stride, padding=1).mT
        return _ACTIVATIONS[activation](y).reshape(len(x), -1)

    def embed_positions(self, table: Tensor, offset: int) -> Tensor:
        return functional.embedding(self.positions + offset, table).float()

    def add(self, x: Tensor, y: Tensor) -> Tensor:
        return x + y

    def norm(self, x: Tensor, weight: Norm) -> Tensor:
        gain, bias, epsilon, offset = weight
        gain = gain + offset if offset else gain
        runs = x.float().reshape(len(x), -1, len(gain))
        if bias is None:
            return functional.rms_norm(runs, [len(gain)], gain, epsilon).flatten(1)
        return functional.layer_norm(runs, [len(gain)], gain, bias, epsilon).flatten(1)

    def linear(self, x: Tensor, weight: Linear, activation: Activation | None = None) -> Tensor:
        bias = None if weight.bias is None else weight.bias.to(self.dtype)
        x, matrix = x.to(self.dtype), weight.matrix.to(self.dtype)
        if weight.update is None:
            y = functional.linear(x, matrix, bias)
        else:
            y = adapted_linear(x, matrix, bias, weight.update)
        if activation is None:
            return y
        if weight.gated:
            gate, y = y.chunk(2, dim=1)
            return _ACTIVATIONS[activation](gate) * y
        return _ACTIVATIONS[activation](y)

    def split(self, x: Tensor, widths: Sequence[int]) -> Sequence[Tensor]:
        return x.split_with_sizes(list(widths), dim=1)

    def dropout(self, x: Tensor, rate: float) -> Tensor:
        return self._dropout(x, rate) if self._dropout else x

    def rotate(self, x: Tensor, rotation: RotaryPositions, head_size: int) -> Tensor:
        if rotation not in self._angles:
            self._angles[rotation] = self._cosines_and_sines(rotation)
        (cos, sin), half = self._angles[rotation], len(rotation.frequencies)
        heads = x.reshape(len(x), -1, head_size)
        first, second, rest = heads.split_with_sizes([half, half, head_size - 2 * half], dim=2)
        turned = torch.cat([first * cos - second * sin, second * cos + first * sin, rest], dim=2)
        return turned.flatten(1)

    def attend(
        self,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        site: AttentionSite,
        causal: bool,
        bias: DistanceBias | None,
    ) -> Tensor:
        if self._own_grid is None:
            lengths = np.diff(self.batch.offsets)
            self._own_grid = pack(lengths, lengths, causal, self.device)
        grid = self._own_grid
        if site.window:  # a sequence's tokens lie side by side, so columns tell their distance
            outside = torch.full(grid.mask.shape[-2:], -torch.inf, device=self.device)
            grid = grid._replace(mask=grid.mask + outside.tril(-site.window))
        if bias is not None:
            columns = torch.arange(grid.mask.shape[-1], device=self.device)
            distances = (columns - columns[:, None])[None]
            grid = grid._replace(mask=grid.mask + distance_scores(bias, distances))
        return self._attend(query, key, value, site, grid)

    def remember(self, key: Tensor, value: Tensor, site: AttentionSite) -> Memory:
        return key, value

    def attend_to_memory(self, query: Tensor, memory: Memory, site: AttentionSite) -> Tensor:
        key, value = memory
        return self._attend(query, key, value, site, self._source_grid)

    def unembed(self, x: Tensor, head: Head) -> Logits:
        hidden = x.index_select(0, self.indices(self.batch.output_rows)) * head.scale
        return Logits(hidden.to(self.dtype), head.matrix, head.bias)

    @cached_property
    def _source_grid(self) -> Grid:
        assert self._source is not None
        return pack(np.diff(self.batch.offsets), np.diff(self._source.offsets), False, self.device)

    def _cosines_and_sines(self, rotation: RotaryPositions) -> tuple[Tensor, Tensor]:
        """Return RoPE's cosines and sines, each as [tokens, 1, pairs of channels]."""
        frequencies = torch.tensor([rotation.frequencies], device=self.device)
        if rotation.long_after:
            batch, offsets = self.batch, np.asarray(self.batch.offsets)
            lengths = np.asarray(batch.positions)[offsets[1:] - 1] + 1
            is_long = np.maximum(lengths, batch.prompt_lengths or 0) > rotation.long_after
            both = torch.tensor(
                [rotation.frequencies, rotation.long_frequencies], device=self.device
            )
            frequencies = both[self.indices(is_long.repeat(np.diff(offsets)))]
        angles = (self.positions[:, None] * frequencies)[:, None]
        return angles.cos() * rotation.scale, angles.sin() * rotation.scale

    def _attend(
        self, query: Tensor, key: Tensor, value: Tensor, site: AttentionSite, grid: Grid
    ) -> Tensor:
        rate = site.spec.dropout
        dropout = partial(self._dropout, rate=rate) if self._dropout and rate else None
        query = grid.queries.spread(query.to(self.dtype))
        key, value = (grid.keys.spread(x.to(self.dtype)) for x in (key, value))
        return grid.queries.collect(attention(query, key, value, grid.mask, site, dropout))
