"""A checkpoint's parameters, packed for the kernels as the model asks for them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from shiftright.backends.cpu import _native
from shiftright.checkpoint.parameters import Parameters
from shiftright.checkpoint.tensors import Array
from shiftright.transformer.spec import HeadSpec, NormSpec

# The file's pages are released after each piece, so loading needs little beyond the packed weights.
_PIECE_VALUES = 1 << 22
_SAMPLED_ROWS = 64  # tell the length of a column to within a tenth


class Sharing(NamedTuple):
    """When a row of an int8 beam search is spared the whole output head.

    The likeness of two rows is the cosine between their centred logits, on a sample of the tokens.
    """

    least_likeness: float = 0.95  # to one of the recent rows that got the whole head
    least_lender_likeness: float = 0.85  # of those rows whose best tokens it then scores
    tokens: int = 64  # of each
    rows: int = 12  # that count as recent


_SKETCHED_TOKENS = 512  # tell a likeness of 0.95 to within about 0.005
_FEWEST_TO_SHARE = 8 * _SKETCHED_TOKENS  # a smaller head costs little more than sharing it


class Table(NamedTuple):
    matrix: _native.Matrix | _native.Linear  # the latter is the output head, if it is tied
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


def needs_copy(parameters: Parameters, table: str, int8: bool) -> bool:
    """A table that is tied to an exact output head can be read from that instead."""
    return int8 or parameters.modules(table) != parameters.modules("head")


def _balancing_gains(parts: Sequence[Array]) -> Array:
    """Large weights tend to meet small inputs. Meeting halfway, both are rounded more finely."""
    step = max(sum(map(len, parts)) // _SAMPLED_ROWS, 1)
    sample = np.concatenate([part[::step] for part in parts], dtype=np.float32)
    with np.errstate(all="ignore"):  # a weight may be zero, or damaged
        lengths = np.abs(sample).sum(axis=0)
        gains: Array = np.sqrt(lengths / lengths.mean()).clip(1 / 4, 4)
    return np.where(np.isnan(gains), 1, gains)


class PackedWeights:
    """Implements ops.Weights."""

    def __init__(
        self, runtime: _native.Runtime, parameters: Parameters, int8: bool, head: HeadSpec
    ) -> None:
        self.runtime = runtime
        self.parameters = parameters
        self.int8 = int8
        self._head_spec = head
        self._packed_head: _native.Linear | None = None

    def table(self, name: str, rows: int, width: int) -> Table:
        """Never a view of the file, which may be overwritten while the model is in use."""
        if not needs_copy(self.parameters, name, self.int8):
            self.parameters.weight(name, rows, width)  # checks the shape
            return Table(self._pack_head(rows, width), width)
        return Table(as_matrix(self.parameters.copy(name, rows, width)), width)

    def fixed_table(self, values: Array) -> Table:
        return Table(as_matrix(values), values.shape[1])

    def norm(self, name: str, width: int, spec: NormSpec) -> Norm:
        (gain,) = self.parameters.weight(name, width)
        center = spec.kind == "layer"
        bias = self.parameters.bias(name, width) if center else None
        return Norm(
            gain.astype(np.float32) + np.float32(spec.gain_offset), bias, center, spec.epsilon
        )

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
        if name == "head" and self.int8:  # it is copied anyway, so the file is read only once
            parts = [self.parameters.copy(name, outputs, inputs)]
        biases = self.parameters.bias(name, outputs) if bias else None
        # Not the head: a table that it is tied to makes its large columns meet large inputs.
        return self._pack(parts, biases, gated, rectified, balances=name != "head")

    def convolution(self, name: str, outputs: int, inputs: int) -> _native.Linear:
        """As a product with three frames side by side."""
        (kernel,) = self.parameters.weight(name, outputs, inputs, 3)
        matrix = kernel.swapaxes(1, 2).reshape(outputs, 3 * inputs)
        return self._pack([np.ascontiguousarray(matrix)], self.parameters.bias(name, outputs))

    def distance_bias(self, name: str, rows: int, heads: int, row_of: Sequence[int]) -> Array:
        (table,) = self.parameters.weight(name, rows, heads)
        return table.astype(np.float32)[list(row_of)].T.ravel()  # [heads, distances]

    def head(self, name: str, vocabulary: int, width: int, spec: HeadSpec) -> _native.Head:
        packed = self._pack_head(vocabulary, width)
        if self.int8:
            exact = self.parameters.copy(name, vocabulary, width)
        else:  # nothing is rescored, so it is never read, and takes no memory
            exact = np.empty((vocabulary, width), np.float16)
        head = _native.Head(packed, as_matrix(exact), spec.scale)
        if self.int8 and vocabulary >= _FEWEST_TO_SHARE:
            tokens = np.linspace(0, vocabulary - 1, _SKETCHED_TOKENS, dtype=int)
            sample = exact[tokens].astype(np.float32)
            head.share(self._pack([sample - sample.mean(axis=0)], None, balances=False), Sharing())
        return head

    def _pack_head(self, vocabulary: int, width: int) -> _native.Linear:
        if self._packed_head is None:
            self._packed_head = self.linear("head", vocabulary, width, self._head_spec.bias)
        return self._packed_head

    def _pack(
        self,
        parts: Sequence[Array],
        biases: Array | None,
        gated: bool = False,
        rectified: bool = False,
        balances: bool = True,
    ) -> _native.Linear:
        # 16-bit weights stay 16-bit. The kernel widens them, which is exact and reads half as much.
        stored, *others = {part.dtype.name for part in parts}
        element = _native.Element["int8" if self.int8 else "float32" if others else stored]
        outputs, inputs = sum(map(len, parts)), parts[0].shape[1]
        weight = _native.Linear(self.runtime, outputs, inputs, element, gated, biases, rectified)
        if self.int8 and balances and not rectified:
            weight.balance(_balancing_gains(parts))
        first, step = 0, 64 * max(1, _PIECE_VALUES // inputs // 64)
        for part in parts:
            for start in range(0, len(part), step):
                weight.fill(first + start, as_matrix(part[start : start + step]))
                self.parameters.tensors.release()
            first += len(part)
        return weight
