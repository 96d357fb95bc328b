"""A checkpoint's parameters as PyTorch tensors, made as the model asks for them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from shiftright.checkpoint.parameters import Parameters
from shiftright.checkpoint.tensors import Array
from shiftright.transformer.spec import HeadSpec, NormSpec


class Norm(NamedTuple):
    gain: Tensor
    bias: Tensor | None  # None for an RMS norm
    epsilon: float


class Linear(NamedTuple):
    matrix: Tensor  # [outputs, inputs]
    bias: Tensor | None
    gated: bool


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
        self.projections: list[str] = []  # the layers' matrices, unlike tables and the head
        self._tieable: list[Tensor] = []

    def table(self, name: str, rows: int, width: int) -> Tensor:
        return self._weight(name, self.dtype, rows, width)

    def fixed_table(self, values: Array) -> Tensor:
        return self._tensor([values], torch.float32)

    def norm(self, name: str, width: int, spec: NormSpec) -> Norm:
        bias = self._bias(name, width) if spec.kind == "layer" else None
        return Norm(self._weight(name, torch.float32, width), bias, spec.epsilon)

    def linear(
        self,
        name: str,
        outputs: int,
        inputs: int,
        bias: bool,
        gated: bool = False,
        rectified: bool = False,
    ) -> Linear:
        self.projections.append(name)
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
