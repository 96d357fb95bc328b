"""A checkpoint's parameters, packed for the kernels as the model asks for them."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from shiftright.backends.cpu import _native
from shiftright.checkpoint.parameters import Parameters
from shiftright.checkpoint.tensors import Array
from shiftright.transformer.spec import HeadSpec, NormSpec

# The file's pages are released after each piece, so loading needs little beyond the packed weights.
_PIECE_VALUES = 1 << 22


class Table(NamedTuple):
    matrix: _native.Matrix
    width: int


class Norm(NamedTuple):
    gain: Array
    bias: Array | None
    center: bool
    epsilon: float


def as_matrix(array: Array) -> _native.Matrix:
    transposed = not array.flags.c_contiguous and array.strides[0] == array.itemsize
    stored = array.T if transposed else array
    return _native.Matrix(stored.view(np.uint8), _native.Element[array.dtype.name], transposed)


class PackedWeights:
    """Implements ops.Weights."""

    def __init__(self, runtime: _native.Runtime, parameters: Parameters, int8: bool) -> None:
        self.runtime = runtime
        self.parameters = parameters
        self.int8 = int8
        self._tables: dict[tuple[str, ...], Table] = {}  # by module, so that tied ones are shared

    def table(self, name: str, rows: int, width: int) -> Table:
        """A copy, because the file may be overwritten while the model is in use."""
        (stored,) = self.parameters.weight(name, rows, width)
        modules = tuple(self.parameters.modules(name))
        if modules not in self._tables:
            copy = np.empty_like(stored)
            for piece in self._pieces(stored):
                copy[piece] = stored[piece]
            self._tables[modules] = Table(as_matrix(copy), width)
        return self._tables[modules]

    def fixed_table(self, values: Array) -> Table:
        return Table(as_matrix(values), values.shape[1])

    def norm(self, name: str, width: int, spec: NormSpec) -> Norm:
        (gain,) = self.parameters.weight(name, width)
        center = spec.kind == "layer"
        bias = self.parameters.bias(name, width) if center else None
        return Norm(gain.astype(np.float32), bias, center, spec.epsilon)

    def linear(
        self,
        name: str,
        outputs: int,
        inputs: int,
        bias: bool,
        gated: bool = False,
        rectified: bool = False,
    ) -> _native.Linear:
        parts = self.parameters.weight(name, outputs, inputs)
        # 16-bit weights stay 16-bit. The kernel widens them, which is exact and reads half as much.
        stored, *others = {part.dtype.name for part in parts}
        element = _native.Element["int8" if self.int8 else "float32" if others else stored]
        biases = self.parameters.bias(name, outputs) if bias else None
        weight = _native.Linear(self.runtime, outputs, inputs, element, gated, biases, rectified)
        first = 0
        for part in parts:
            for piece in self._pieces(part):
                weight.fill(first + piece.start, as_matrix(part[piece]))
            first += len(part)
        return weight

    def distance_bias(self, name: str, rows: int, heads: int, row_of: Sequence[int]) -> Array:
        (table,) = self.parameters.weight(name, rows, heads)
        return table.astype(np.float32)[list(row_of)].T.ravel()  # [heads, distances]

    def head(self, name: str, vocabulary: int, width: int, spec: HeadSpec) -> _native.Head:
        packed = self.linear(name, vocabulary, width, spec.bias)
        return _native.Head(packed, self.table(name, vocabulary, width).matrix, spec.scale)

    def _pieces(self, matrix: Array) -> Iterator[slice]:
        step = 64 * max(1, _PIECE_VALUES // matrix.shape[1] // 64)
        for start in range(0, len(matrix), step):
            yield slice(start, start + step)
            self.parameters.tensors.release()
