"""A checkpoint's parameters as PyTorch tensors, made as the model asks for them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from shiftright.backends.torch.lora import LowRank
from shiftright.checkpoint.parameters import Parameters
from shiftright.checkpoint.tensors import Array
from shiftright.transformer.spec import HeadSpec, NormSpec

# A matrix whose entries are about 0.1 gets the scale 16 / rank, as with peft's lora_alpha=16.
_LORA_SCALE = 160


class Norm(NamedTuple):
    gain: Tensor
    bias: Tensor | None  # None for an RMS norm
    epsilon: float
    gain_offset: float


class Linear(NamedTuple):
    matrix: Tensor  # [outputs, inputs]
    bias: Tensor | None
    gated: bool
    update: LowRank | None = None  # that a frozen matrix learns


class DistanceBias(NamedTuple):
    table: Tensor  # [rows, heads]
    row_of: Tensor  # for each distance from -reach to reach


class Head(NamedTuple):
    matrix: Tensor  # [vocabulary, width]
    bias: Tensor | None
    scale: float


class TorchWeights:
    """Implements ops.Weights. Matrices are kept as `dtype`, and the rest as float32."""

    def __init__(self, parameters: Parameters, device: torch.device, dtype: torch.dtype) -> None:
        self.parameters = parameters
        self.device = device
        self.dtype = dtype
        # By the model's name plus ".weight" or ".bias". Tied parameters are one tensor.
        self.tensors: dict[str, Tensor] = {}
        # The layers' matrices, unlike tables and the head, with the rows of each stacked module.
        self.projections: dict[str, list[int]] = {}
        self._tieable: list[Tensor] = []

    def table(self, name: str, rows: int, width: int) -> Tensor:
        return self._weight(name, self.dtype, rows, width)

    def fixed_table(self, values: Array) -> Tensor:
        return self._tensor([values], torch.float32)

    def norm(self, name: str, width: int, spec: NormSpec) -> Norm:
        bias = self._bias(name, width) if spec.kind == "layer" else None
        return Norm(self._weight(name, torch.float32, width), bias, spec.epsilon, spec.gain_offset)

    def linear(
        self,
        name: str,
        outputs: int,
        inputs: int,
        bias: bool,
        gated: bool = False,
        rectified: bool = False,
    ) -> Linear:
        self.projections[name] = list(map(len, self.parameters.weight(name, outputs, inputs)))
        matrix = self._weight(name, self.dtype, outputs, inputs)
        return Linear(matrix, self._bias(name, outputs) if bias else None, gated)

    def convolution(self, name: str, outputs: int, inputs: int) -> Linear:
        kernel = self._weight(name, self.dtype, outputs, inputs, 3)
        return Linear(kernel, self._bias(name, outputs), gated=False)

    def distance_bias(
        self, name: str, rows: int, heads: int, row_of: Sequence[int]
    ) -> DistanceBias:
        table = self._weight(name, torch.float32, rows, heads)
        return DistanceBias(table, torch.tensor(row_of, device=self.device))

    def head(self, name: str, vocabulary: int, width: int, spec: HeadSpec) -> Head:
        bias = self._bias(name, vocabulary) if spec.bias else None
        return Head(self.table(name, vocabulary, width), bias, spec.scale)

    def _weight(self, name: str, dtype: torch.dtype, *shape: int) -> Tensor:
        tensor = self._tensor(self.parameters.weight(name, *shape), dtype)
        if self.parameters.layout[name].tied_to:
            # By value, because some files store a tied table once for each of its uses.
            tensor = next((other for other in self._tieable if other.equal(tensor)), tensor)
            self._tieable.append(tensor)
        self.tensors[f"{name}.weight"] = tensor
        return tensor

    def _bias(self, name: str, size: int) -> Tensor:
        tensor = self._tensor([self.parameters.bias(name, size)], torch.float32)
        self.tensors[f"{name}.bias"] = tensor
        return tensor

    def _tensor(self, parts: Sequence[Array], dtype: torch.dtype) -> Tensor:
        values = np.concatenate(parts).astype(np.float32, order="C", copy=False)
        self.parameters.tensors.release()
        return torch.from_numpy(values).to(self.device, dtype)


class AdaptedWeights(TorchWeights):
    """Weights in which every projection has LoRA factors, whose product starts at zero.

    Its scale falls with the rank and grows with the frozen matrix, whose entries are tens of times
    larger in some models than in others. So one learning rate suits them all.
    """

    def __init__(
        self, parameters: Parameters, device: torch.device, dtype: torch.dtype, rank: int, seed: int
    ) -> None:
        super().__init__(parameters, device, dtype)
        self.updates: dict[str, LowRank] = {}
        self._rank = rank
        self._random = np.random.default_rng([seed, 5])

    def linear(
        self,
        name: str,
        outputs: int,
        inputs: int,
        bias: bool,
        gated: bool = False,
        rectified: bool = False,
    ) -> Linear:
        frozen, rows = super().linear(name, outputs, inputs, bias, gated), self.projections[name]
        draws = self._random.uniform(-1, 1, (len(rows) * self._rank, inputs))
        down = torch.as_tensor(draws * inputs**-0.5, dtype=torch.float32).to(self.device)
        up = down.new_zeros(outputs, self._rank)
        parts = self.parameters.weight(name, outputs, inputs)
        sizes = [np.sqrt(np.square(part, dtype=np.float32).mean()) for part in parts]
        self.parameters.tensors.release()
        scales = down.new_tensor(np.repeat(sizes, rows)[:, None] * _LORA_SCALE / self._rank)
        self.updates[name] = LowRank(down, up, rows, scales)
        return frozen._replace(update=self.updates[name])
