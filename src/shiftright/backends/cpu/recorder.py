"""The Ops protocol, recorded instead of computed. The model's Python runs once, at load time."""

from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

from shiftright.backends.cpu import _native
from shiftright.backends.cpu.graph import Graph, Symbol
from shiftright.backends.cpu.weights import Norm, Table
from shiftright.checkpoint.tensors import Array
from shiftright.transformer.ops import AttentionSite
from shiftright.transformer.spec import Activation, RotaryPositions

Program, Scope = _native.Program, _native.Scope


class Logits(NamedTuple):
    """The head and its input, left uncomputed so that selection can take a few rows at a time."""

    hidden: Symbol
    head: _native.Head


class Recorder:
    """Implements ops.Ops, for a stack whose own keys and values go to `cache`."""

    def __init__(self, cache: _native.Cache, memory: _native.Cache | None) -> None:
        self.graph = Graph()
        self._record = self.graph.record
        self._cache = cache
        self._memory = memory
        self._angles: dict[RotaryPositions, Symbol] = {}

    def embed_tokens(self, table: Table, scale: float) -> Symbol:
        if isinstance(table.matrix, _native.Linear):
            return self._record(Program.embed_tied, table.matrix, scale, width=table.width)
        return self._record(Program.embed, table.matrix, False, 0, scale, width=table.width)

    def frames(self, width: int) -> Symbol:
        return self._record(Program.frames, width=width)

    def convolve(
        self, x: Symbol, weight: _native.Linear, stride: int, activation: Activation
    ) -> Symbol:
        function, width = _native.Activation[activation], weight.width * 2 // stride
        return self._record(Program.convolve, x, weight, function, width=width)

    def embed_positions(self, table: Table, offset: int) -> Symbol:
        return self._record(Program.embed, table.matrix, True, offset, 1.0, width=table.width)

    def add(self, x: Symbol, y: Symbol) -> Symbol:
        whole = x.width == x.source.width and y.width == y.source.width
        if whole and y.source.method == Program.linear and y.source.arguments[-1] is None:
            # The product adds x as it writes. Its first recording goes unused, and is dropped.
            return self._record(Program.linear, *y.source.arguments[:-1], x, width=y.width)
        return self._record(Program.add, x, y, width=x.width)

    def norm(self, x: Symbol, weight: Norm) -> Symbol:
        return self._record(Program.normalize, x, *weight, width=x.width)

    def linear(
        self, x: Symbol, weight: _native.Linear, activation: Activation | None = None
    ) -> Symbol:
        function = _native.Activation[activation or "none"]
        return self._record(Program.linear, x, weight, function, None, width=weight.width)

    def split(self, x: Symbol, widths: Sequence[int]) -> list[Symbol]:
        firsts = accumulate(widths, initial=x.first)
        return [Symbol(x.source, *columns) for columns in zip(firsts, widths, strict=False)]

    def dropout(self, x: Symbol, rate: float) -> Symbol:
        return x

    def rotate(self, x: Symbol, rotation: RotaryPositions, head_size: int) -> Symbol:
        if rotation not in self._angles:
            short = rotation.frequencies
            tables = short, rotation.long_frequencies or short
            arguments = (*tables, rotation.long_after, rotation.scale)
            self._angles[rotation] = self._record(Program.angles, *arguments, width=2 * len(short))
        return self._record(Program.rotate, x, self._angles[rotation], head_size, width=x.width)

    def attend(
        self,
        query: Symbol,
        key: Symbol,
        value: Symbol,
        site: AttentionSite,
        causal: bool,
        bias: Array | None,
    ) -> Symbol:
        # No later step reads the encoder's keys, so its layers take turns in one layer of cache.
        layer, scope = (site.layer, Scope.causal) if causal else (0, Scope.sequence)
        self._record(Program.store, key, value, self._cache, layer)
        arguments = (query, self._cache, layer, scope, site.scale, bias, site.window)
        return self._record(Program.attend, *arguments, width=query.width)

    def remember(self, key: Symbol, value: Symbol, site: AttentionSite) -> int:
        self._record(Program.store, key, value, self._memory, site.layer)
        return site.layer

    def attend_to_memory(self, query: Symbol, memory: int, site: AttentionSite) -> Symbol:
        arguments = (query, self._memory, memory, Scope.memory, site.scale, None, 0)
        return self._record(Program.attend, *arguments, width=query.width)

    def unembed(self, x: Symbol, head: _native.Head) -> Logits:
        return Logits(x, head)
