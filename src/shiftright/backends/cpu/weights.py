"""A checkpoint's parameters, packed for the kernels as the model asks for them."""

import math
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from shiftright.backends.cpu import _native
from shiftright.checkpoint.parameters import Parameters
from shiftright.checkpoint.tensors import Array
from shiftright.transformer.spec import HeadSpec, ModelSpec, NormSpec

# The file's pages are released after each piece, so loading needs little beyond the packed weights.
_PIECE_VALUES = 1 << 22
_INT4_PIECE_VALUES = 1 << 25  # each piece repeats the work on the sampled inputs
_SAMPLED_ROWS = 64  # tell the length of a column to within a tenth
_SAMPLED_INPUTS = 256  # that a weight's rounding errors are weighed against
_LARGEST_INT8_SHARE = 0.2  # of an int4 model's weights, which then average 4.8 bits


class Sharing(NamedTuple):
    """When a row of an int8 beam search is spared the whole output head.

    The likeness of two rows is the cosine between their centred logits, on a sample of the tokens.
    """

    least_likeness: float = 0.95  # to one of the recent rows that got the whole head
    least_lender_likeness: float = 0.85  # of those rows whose best tokens it then scores
    tokens: int = 64  # of each
    rows: int = 12  # that count as recent


_SKETCHED_TOKENS = 512  # tell a likeness of 0.95 to within about 0.005
_MIN_VOCABULARY_TO_SHARE = 8 * _SKETCHED_TOKENS  # a smaller head costs little more than sharing it


class Table(NamedTuple):
    matrix: _native.Matrix | _native.Linear  # the latter is the output head, if it is tied
    width: int


class Norm(NamedTuple):
    gain: Array
    bias: Array | None
    center: bool
    epsilon: float


class _Product(NamedTuple):
    name: str
    outputs: int
    inputs: int
    biases: Array | None
    gated: bool = False
    rectified: bool = False


def as_matrix(array: Array) -> _native.Matrix:
    transposed = not array.flags.c_contiguous and array.strides[0] == array.itemsize
    stored = array.T if transposed else array
    return _native.Matrix(stored.view(np.uint8), _native.Element[array.dtype.name], transposed)


def needs_copy(parameters: Parameters, table: str, quantized: bool) -> bool:
    """Return whether a table needs a copy. One that is tied to an exact head is read from that."""
    return quantized or parameters.modules(table) != parameters.modules("head")


def _kept_in_int8(spec: ModelSpec) -> tuple[str, ...]:
    """Return the endings of the names of the matrices that have 8 bits in an int4 model.

    Where heads share their keys, attention has few weights, and each costs twice the usual error.
    So do the last layers' weights, whose errors reach the logits undamped.
    """
    stack, heads = spec.decoder, spec.decoder.attention
    if heads.key_heads == heads.heads:
        return ()
    per_head = stack.layers * heads.head_size
    rows = {  # of the model's width, most urgent first
        "self_attention.output": heads.heads * per_head,
        "self_attention.query_key_value": (heads.heads + 2 * heads.key_heads) * per_head,
    }
    for layer in reversed(range(stack.layers)[-2:]):
        name, width = f"decoder.{layer}.feed_forward", stack.feed_forward.width
        rows[f"{name}.contract"] = width
        rows[f"{name}.expand"] = width * (2 if stack.feed_forward.gated else 1)
    room = _LARGEST_INT8_SHARE * spec.weight_count / stack.width
    totals = zip(rows, accumulate(rows.values()), strict=True)
    return tuple(name for name, total in totals if total <= room)


def _balancing_gains(parts: Sequence[Array]) -> Array:
    """Return input gains that even out the weight's columns, so both round more finely."""
    step = max(sum(map(len, parts)) // _SAMPLED_ROWS, 1)
    sample = np.concatenate([part[::step] for part in parts], dtype=np.float32)
    with np.errstate(all="ignore"):  # a weight may be zero, or damaged
        lengths = np.abs(sample).sum(axis=0)
        gains: Array = np.sqrt(lengths / lengths.mean()).clip(1 / 4, 4)
    return np.where(np.isnan(gains), 1, gains)


def _clip_row_norms(inputs: Array) -> Array:
    """Shorten the longest rows. A first token's can be a thousand times the others'."""
    lengths = np.sqrt(np.square(inputs).mean(axis=1, keepdims=True))
    with np.errstate(all="ignore"):
        shortened: Array = inputs * np.fmin(2 * np.median(lengths) / lengths, 1)
    return shortened


def _input_gains(inputs: Array) -> Array:
    """Return gains that take each channel's size nearly halfway to the others'."""
    squares = np.square(inputs).mean(axis=0)
    with np.errstate(all="ignore"):  # a short text may never excite a channel that matters
        gains: Array = (squares / squares.mean() + 0.1) ** -0.2
    return np.where(np.isnan(gains), 1, gains)


class PackedWeights:
    """Implements ops.Weights."""

    def __init__(
        self,
        runtime: _native.Runtime,
        parameters: Parameters,
        precision: str,
        spec: ModelSpec,
        stored: dict[str, Array] | None = None,
    ) -> None:
        """Take packed weights and tables from `stored`, and add those that are missing there.

        The tables that it adds are views of the file, so the caller must not keep them for long.
        """
        self.runtime = runtime
        self.parameters = parameters
        self.quantized = precision != "float32"
        self._precision = precision
        self._stored = stored
        self._head_spec = spec.head
        self._finer = _kept_in_int8(spec) if precision == "int4" else ()
        self.in_int4: dict[_native.Linear, _Product] = {}  # those that it has rounded itself

    def table(self, name: str, rows: int, width: int) -> Table:
        if not needs_copy(self.parameters, name, self.quantized):
            self.parameters.weight(name, rows, width)  # checks the shape
            return Table(self._pack_head(rows, width), width)
        return Table(as_matrix(self._exact(name, rows, width)), width)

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
        biases = self.parameters.bias(name, outputs) if bias else None
        product = _Product(name, outputs, inputs, biases, gated, rectified)
        precision = "int8" if name.endswith(self._finer) else self._precision
        if self._stored and name in self._stored:
            return self._new(product, precision, self._stored[name])
        weight = self._pack(product, self._parts(product), precision)
        if precision == "int4":
            self.in_int4[weight] = product
        if self._stored is not None:
            self._stored[name] = weight.packed()
        return weight

    def convolution(self, name: str, outputs: int, inputs: int) -> _native.Linear:
        """Pack a convolution as a product with three frames side by side."""
        (kernel,) = self.parameters.weight(name, outputs, inputs, 3)
        matrix = kernel.swapaxes(1, 2).reshape(outputs, 3 * inputs)
        product = _Product(name, *matrix.shape, self.parameters.bias(name, outputs))
        return self._pack(product, [np.ascontiguousarray(matrix)], self._precision)

    def distance_bias(self, name: str, rows: int, heads: int, row_of: Sequence[int]) -> Array:
        (table,) = self.parameters.weight(name, rows, heads)
        return table.astype(np.float32)[list(row_of)].T.ravel()  # [heads, distances]

    def head(self, name: str, vocabulary: int, width: int, spec: HeadSpec) -> _native.Head:
        packed = self._pack_head(vocabulary, width)
        if self.quantized:
            exact = self._exact(name, vocabulary, width)
        else:  # nothing is rescored, so it is never read, and takes no memory
            exact = np.empty((vocabulary, width), np.float16)
        head = _native.Head(packed, as_matrix(exact), spec.scale)
        if self.quantized and vocabulary >= _MIN_VOCABULARY_TO_SHARE:
            head.share(self._sketch(exact), Sharing())
        return head

    def in_int8(self, weight: _native.Linear) -> _native.Linear:
        """Return a weight's values packed anew, in 8 bits."""
        product = self.in_int4[weight]
        return self._pack(product, self._parts(product), "int8")

    def refit(self, weight: _native.Linear, inputs: Array) -> None:
        """Round a 4-bit weight again, to err least on such [rows, inputs]."""
        parts, inputs = self._parts(self.in_int4[weight]), _clip_row_norms(inputs)
        weight.balance(_balancing_gains(parts) * _input_gains(inputs))
        rows = np.linspace(0, len(inputs) - 1, min(len(inputs), _SAMPLED_INPUTS), dtype=int)
        self._fill_int4(weight, parts, as_matrix(inputs[rows]))

    def _exact(self, name: str, rows: int, width: int) -> Array:
        """Return a table that stays as it is if the file is overwritten, but see `stored`."""
        if self._stored is None:
            return self.parameters.copy(name, rows, width)
        (module,) = self.parameters.modules(name)
        if (key := f"table {module}") not in self._stored:
            (self._stored[key],) = self.parameters.weight(name, rows, width)
        return self._stored[key]

    def _parts(self, product: _Product) -> list[Array]:
        name, outputs, inputs, *_ = product
        if name == "head" and self.quantized:  # it is copied anyway, so the file is read only once
            return [self._exact(name, outputs, inputs)]
        return self.parameters.weight(name, outputs, inputs)

    def _pack_head(self, vocabulary: int, width: int) -> _native.Linear:
        if not hasattr(self, "packed_head"):
            self.packed_head = self.linear("head", vocabulary, width, self._head_spec.bias)
        return self.packed_head

    def _sketch(self, head: Array) -> _native.Linear:
        product = _Product("sketch", _SKETCHED_TOKENS, head.shape[1], None)
        if self._stored and product.name in self._stored:
            return self._new(product, "int8", self._stored[product.name])
        sample = head[np.linspace(0, len(head) - 1, _SKETCHED_TOKENS, dtype=int)].astype(np.float32)
        sketch = self._pack(product, [sample - sample.mean(axis=0)], "int8")
        if self._stored is not None:
            self._stored[product.name] = sketch.packed()
        return sketch

    def _new(self, product: _Product, element: str, stored: Array | None = None) -> _native.Linear:
        _, outputs, inputs, biases, gated, rectified = product
        kind = _native.Element[element]
        return _native.Linear(self.runtime, outputs, inputs, kind, gated, biases, rectified, stored)

    def _pack(self, product: _Product, parts: Sequence[Array], precision: str) -> _native.Linear:
        # 16-bit weights stay 16-bit. The kernel widens them, which is exact and reads half as much.
        dtype, *others = {part.dtype.name for part in parts}
        weight = self._new(product, dtype if precision == "float32" and not others else precision)
        is_rotated = precision == "int4" or (precision == "int8" and not product.rectified)
        # Not the head: a table that it is tied to makes its large columns meet large inputs.
        if is_rotated and product.name not in ("head", "sketch"):
            weight.balance(_balancing_gains(parts))
        if precision == "int4":
            self._fill_int4(weight, parts, None)
            return weight
        first, step = 0, 64 * max(1, _PIECE_VALUES // product.inputs // 64)
        for part in parts:
            for start in range(0, len(part), step):
                weight.fill(first + start, as_matrix(part[start : start + step]))
                self.parameters.tensors.release()
            first += len(part)
        return weight

    def _fill_int4(
        self, weight: _native.Linear, parts: Sequence[Array], samples: _native.Matrix | None
    ) -> None:
        matrices = [as_matrix(np.ascontiguousarray(part)) for part in parts]
        pieces = math.ceil(sum(part.size for part in parts) / _INT4_PIECE_VALUES)
        for piece in range(pieces):
            weight.fill_int4(matrices, samples, piece, pieces)
            self.parameters.tensors.release()
