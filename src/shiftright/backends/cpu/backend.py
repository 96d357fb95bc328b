"""A model on the CPU: each stack is recorded once, and a step replays it in one native call."""

from collections.abc import Generator, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from shiftright.backends.cpu import _native, machine
from shiftright.backends.cpu.graph import Graph
from shiftright.backends.cpu.recorder import Logits, Recorder
from shiftright.backends.cpu.selection import native_queries
from shiftright.backends.cpu.taps import Caches, Taps
from shiftright.backends.cpu.weights import PackedWeights
from shiftright.checkpoint.parameters import Parameters
from shiftright.checkpoint.tensors import Array
from shiftright.decoding.queries import Answer, Query
from shiftright.errors import ShiftrightError
from shiftright.transformer.decoder import Decoder
from shiftright.transformer.encoder import Encoder
from shiftright.transformer.ops import Backend, Batch, Frames
from shiftright.transformer.spec import ModelSpec, StackSpec


class Programs(NamedTuple):
    encoder: Graph | None
    decoder: Graph
    logits: Logits


class CpuLane:
    """Implements ops.Lane."""

    def __init__(self, runtime: _native.Runtime, programs: Programs) -> None:
        self.runtime = runtime
        if programs.encoder:
            self._encoder, _ = programs.encoder.compile(runtime)
        hidden, self._head = programs.logits
        self._decoder, (self._hidden,) = programs.decoder.compile(runtime, hidden)

    def encode(self, batch: Batch) -> None:
        self._encoder.run(batch, [], [])

    def decode(self, batch: Batch, queries: Sequence[Query]) -> list[Answer]:
        return self._decoder.select(batch, self._hidden, self._head, native_queries(queries))


class CpuBackend(CpuLane):
    """Implements ops.Backend."""

    def __init__(
        self,
        spec: ModelSpec,
        parameters: Parameters,
        threads: int | None,
        precision: str,
        stored: dict[str, Array] | None = None,
    ) -> None:
        """`stored` is as PackedWeights takes it."""
        self.spec, self.precision = spec, precision
        self.is_quantized = precision != "float32"
        self.threads = threads or machine.default_threads()
        self._instruction_set = machine.instruction_set()
        runtime = _native.Runtime(self._instruction_set, self.threads)
        self.weights = weights = PackedWeights(runtime, parameters, precision, spec, stored)

        def cache(layers: int, stack: StackSpec) -> _native.Cache:
            element = _native.Element.int8 if self.is_quantized else _native.Element.float32
            heads, head_size = stack.attention.key_heads, stack.attention.head_size
            return _native.Cache(runtime, layers, heads, head_size, element)

        def caches() -> Caches:
            layers = spec.decoder.layers
            if not spec.encoder:
                return Caches(cache(layers, spec.decoder), None, None)
            kv_cache, memory = (cache(layers, spec.decoder) for _ in range(2))
            return Caches(kv_cache, cache(1, spec.encoder), memory)

        decoder = Decoder(weights, spec)
        encoder = Encoder(weights, spec.encoder) if spec.encoder else None
        kv_cache, source, memory = caches()
        self.page_slots = kv_cache.page_slots
        self.decoder_page_bytes = kv_cache.page_bytes
        self.source_page_bytes = 0
        self.long_after = spec.decoder.long_after
        memories = encoding = None

        if encoder and source and memory:
            self.source_page_bytes = source.page_bytes + memory.page_bytes
            ops = Recorder(source, memory)
            memories = decoder.remember(ops, encoder(ops))
            encoding = ops.graph

        ops = Recorder(kv_cache, memory)
        self.programs = Programs(encoding, ops.graph, decoder(ops, memories))
        super().__init__(runtime, self.programs)
        self._memory = memory
        self._lanes: dict[int, CpuLane] = {}
        # Caches of their own leave running jobs their slots, and take no memory until written.
        self.taps = Taps(runtime, encoder, decoder, caches())

    def align(
        self,
        source: Frames,
        prompt: Sequence[int],
        tokens: Sequence[int],
        heads: Sequence[tuple[int, int]],
        memory_slot: int,
    ) -> NDArray[np.float32]:
        assert self._memory
        ids = [*prompt, *tokens]
        weights = self.taps.cross_attention(ids, heads, self._memory, memory_slot, len(source))
        return weights[:, len(prompt) - 1 :]

    def lane(self, number: int, threads: int) -> CpuLane:
        if number not in self._lanes:
            runtime = _native.Runtime(self._instruction_set, threads)
            self._lanes[number] = CpuLane(runtime, self.programs)
        self._lanes[number].runtime.resize(threads)
        return self._lanes[number]

    def encode_in_slices(self, batch: Batch, seconds: float) -> Iterator[None]:
        encoding = _native.Pass(self._encoder, batch)
        while not encoding.advance(seconds):
            yield

    def decode_in_slices(
        self, batch: Batch, queries: Sequence[Query], seconds: float
    ) -> Generator[None, None, list[Answer]]:
        decoding = _native.Pass(self._decoder, batch)
        while not decoding.advance(seconds):
            yield
        return decoding.select(self._hidden, self._head, native_queries(queries))


def taps_of(backend: Backend) -> Taps:
    if not isinstance(backend, CpuBackend):
        raise ShiftrightError(
            'Attention can be recorded only on the CPU. Load the model with device="cpu" '
            "(--device cpu)."
        )
    return backend.taps
