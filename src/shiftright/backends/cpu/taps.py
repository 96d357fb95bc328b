"""One teacher-forced pass that keeps what the fast path throws away.

It runs the kernels and weights of decoding, so its values are the ones that decoding saw.
"""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from shiftright import masks
from shiftright.backends.cpu import _native
from shiftright.backends.cpu.graph import Graph, Symbol
from shiftright.backends.cpu.recorder import Recorder
from shiftright.backends.cpu.weights import as_matrix
from shiftright.checkpoint.tensors import Array
from shiftright.decoding.queries import Answer, Best
from shiftright.transformer.decoder import Decoder, DecoderLayer
from shiftright.transformer.encoder import Encoder
from shiftright.transformer.ops import NO_SLOT, AttentionSite, Batch, Frames, Source

Floats = NDArray[np.float32]
Pause = Callable[[], AbstractContextManager[None]]


class Caches(NamedTuple):
    kv_cache: _native.Cache
    source: _native.Cache | None
    memory: _native.Cache | None


class AttentionTap(NamedTuple):
    site: AttentionSite
    queries: Floats  # [tokens, heads * head_size]
    keys: Floats  # [key tokens, key_heads * head_size]
    bias: Array | None = None  # [heads * distances], as from Weights.distance_bias


class LayerTap(NamedTuple):
    self_attention: AttentionTap
    cross_attention: AttentionTap | None
    output: Floats  # [tokens, width], through the stack's final norm


def attention_weights(tap: AttentionTap, heads: Sequence[int], causal: bool = False) -> Floats:
    """Return softmax(Q Kᵀ · scale + bias + mask) as [heads, queries, keys]."""
    spec, wanted = tap.site.spec, np.array(heads, int)
    queries = tap.queries.reshape(-1, spec.heads, spec.head_size)[:, wanted]
    keys = tap.keys.reshape(-1, spec.key_heads, spec.head_size)
    keys = keys[:, wanted // (spec.heads // spec.key_heads)]
    scores = queries.transpose(1, 0, 2) @ keys.transpose(1, 2, 0) * tap.site.scale
    if tap.bias is not None:
        bias = tap.bias.reshape(spec.heads, -1)[wanted]
        reach = bias.shape[1] // 2
        distances = np.arange(len(keys)) - np.arange(len(queries))[:, None]
        scores += bias[:, distances.clip(-reach, reach) + reach]
    if causal:
        scores += masks.causal(len(queries))
    if causal and tap.site.window:
        scores += np.tril(np.full(scores.shape[1:], -np.inf, np.float32), -tap.site.window)
    return _softmax(scores)


def _softmax(scores: Floats) -> Floats:
    weights: Floats = np.exp(scores - scores.max(axis=-1, keepdims=True))
    weights /= weights.sum(axis=-1, keepdims=True)
    return weights


class Taps:
    """Looks into the layers. Pause the scheduler first: the runtime takes one call at a time."""

    def __init__(
        self,
        runtime: _native.Runtime,
        encoder: Encoder | None,
        decoder: Decoder,
        caches: Caches,
    ) -> None:
        self._runtime = runtime
        self._encoder = encoder
        self._decoder = decoder
        self._caches = caches
        self.depth = len(decoder.layers)

    def layers(
        self,
        source: Source,
        tokens: Sequence[int],
        wanted: Sequence[int],
        paused: Pause = nullcontext,
    ) -> list[LayerTap]:
        """Return what the wanted layers compute. `paused` is held for one layer at a time."""
        if not wanted:
            return []
        encoded = self._encoded(self._encoder, source, paused) if self._encoder else None
        with paused():
            ops = Recorder(self._caches.kv_cache, None)
            (rows,) = self._run(ops.graph, _run_of(tokens), [self._decoder.embeddings(ops)])
        taps = {}
        for index, layer in enumerate(self._decoder.layers[: max(wanted) + 1]):
            with paused():
                rows, tap = self._decoder_layer(layer, rows, encoded)
            if index in wanted:
                taps[index] = tap
        return [taps[index] for index in wanted]

    def _encoded(self, encoder: Encoder, source: Source, paused: Pause) -> Floats:
        assert self._caches.source
        with paused():
            ops = Recorder(self._caches.source, None)
            (rows,) = self._run(ops.graph, _source_batch(source), [encoder.embeddings(ops)])
        stack: list[Callable[[Recorder, Symbol], Symbol]] = [*encoder.layers, encoder.final_norm]
        for layer in stack:
            with paused():
                ops = Recorder(self._caches.source, None)
                x = layer(ops, _entered(ops.graph, rows))
                (rows,) = self._run(ops.graph, _run_of(range(len(rows))), [x])
        return rows

    def _decoder_layer(
        self, layer: DecoderLayer, rows: Floats, encoded: Floats | None
    ) -> tuple[Floats, LayerTap]:
        """Run one layer. It reads only slots that it has just written, so traces may alternate."""
        kv_cache, source_cache, memory_cache = self._caches
        memory, last_slot = None, NO_SLOT
        if encoded is not None and source_cache:
            ops = _NotingRecorder(source_cache, memory_cache)
            memory = layer.cross_attention.remember(ops, _entered(ops.graph, encoded))
            (source_keys,) = self._run(ops.graph, _run_of(range(len(encoded))), ops.keys)
            last_slot = len(encoded) - 1

        ops = _NotingRecorder(kv_cache, memory_cache)
        x = layer(ops, _entered(ops.graph, rows), memory)
        noted = [x, self._decoder.final_norm(ops, x), *ops.queries, *ops.keys, *ops.cross_queries]
        batch = _run_of(range(len(rows)), last_slot)
        rows, output, queries, keys, *cross_queries = self._run(ops.graph, batch, noted)
        ((site, bias),), cross = ops.sites, None
        if cross_queries:
            cross = AttentionTap(ops.cross_sites[0], cross_queries[0], source_keys)
        return rows, LayerTap(AttentionTap(site, queries, keys, bias), cross, output)

    def picks(self, hidden: Floats) -> list[tuple[int, float]]:
        """Return the head's best token and its log-probability for each row of [rows, width]."""
        queries = _native.Queries()
        for _ in hidden:
            queries.best(*Best(1, [0.0]))
        return [(token, logprob) for ((_, _, token, logprob),) in self._ask(hidden, queries)]

    def cross_attention(
        self,
        tokens: Sequence[int],
        heads: Sequence[tuple[int, int]],
        memory: _native.Cache,
        last_slot: int,
        length: int,
    ) -> Floats:
        """Return [heads, tokens, length] weights over a source, for some (layer, head) pairs."""
        ops, layers = _NotingRecorder(self._caches.kv_cache, memory), sorted(dict(heads))
        x = self._decoder.embeddings(ops)
        for index, layer in enumerate(self._decoder.layers[: layers[-1] + 1]):
            x = layer(ops, x, index)
        noted = [ops.cross_queries[layer] for layer in layers]
        queries = dict(
            zip(layers, self._run(ops.graph, _run_of(tokens, last_slot), noted), strict=True)
        )
        weights = np.empty((len(heads), len(tokens), length), np.float32)
        for out, (at, head) in zip(weights, heads, strict=True):
            site = ops.cross_sites[at]
            keys = np.empty((length, site.spec.head_size), np.float32)
            memory.read_keys(last_slot, at, head, keys)
            own = queries[at].reshape(len(tokens), site.spec.heads, -1)[:, head] * site.scale
            out[:] = _softmax(self._product(own, keys))
        return weights

    def _product(self, x: Floats, y: Floats) -> Floats:
        """Return x yᵀ. NumPy's product would keep BLAS's threads spinning beside ours."""
        weight = _native.Linear(
            self._runtime, len(y), y.shape[1], _native.Element.float32, False, None, False
        )
        weight.fill(0, as_matrix(y))
        ops = Recorder(self._caches.kv_cache, None)
        product = ops.linear(_entered(ops.graph, x), weight)
        return self._run(ops.graph, _run_of(range(len(x))), [product])[0]

    def _ask(self, hidden: Floats, queries: _native.Queries) -> list[Answer]:
        graph, rows = Graph(), np.ascontiguousarray(hidden)
        program, (view,) = graph.compile(self._runtime, _entered(graph, rows))
        return program.select(_run_of(range(len(rows))), view, self._decoder.head, queries)

    def _run(self, graph: Graph, batch: Batch, symbols: list[Symbol]) -> list[Floats]:
        program, views = graph.compile(self._runtime, *symbols)
        outs = [np.empty((len(batch.token_ids), s.width), np.float32) for s in symbols]
        program.run(batch, views, outs)
        return outs


class _NotingRecorder(Recorder):
    """Notes the inputs of a decoder layer's attention."""

    def __init__(self, cache: _native.Cache, memory: _native.Cache | None) -> None:
        super().__init__(cache, memory)
        self.queries: list[Symbol] = []
        self.keys: list[Symbol] = []
        self.sites: list[tuple[AttentionSite, Array | None]] = []
        self.cross_queries: list[Symbol] = []
        self.cross_sites: list[AttentionSite] = []

    def attend(
        self,
        query: Symbol,
        key: Symbol,
        value: Symbol,
        site: AttentionSite,
        causal: bool,
        bias: Array | None,
    ) -> Symbol:
        if causal:
            self.queries.append(query)
            self.keys.append(key)
            self.sites.append((site, bias))
        return super().attend(query, key, value, site, causal, bias)

    def remember(self, key: Symbol, value: Symbol, site: AttentionSite) -> int:
        self.keys.append(key)
        return super().remember(key, value, site)

    def attend_to_memory(self, query: Symbol, memory: int, site: AttentionSite) -> Symbol:
        self.cross_queries.append(query)
        self.cross_sites.append(site)
        return super().attend_to_memory(query, memory, site)


def _entered(graph: Graph, rows: Floats) -> Symbol:
    """Feed rows into a program as an embedding table, in which row i is "token" i."""
    return graph.record(_native.Program.embed, as_matrix(rows), False, 0, 1.0, width=rows.shape[1])


def _source_batch(source: Source) -> Batch:
    if isinstance(source, Frames):
        return _run_of([0] * len(source))._replace(frames=source.values)
    return _run_of(source)


def _run_of(tokens: Sequence[int], memory_slot: int = NO_SLOT) -> Batch:
    """Return a batch of one sequence, with token i in slot i."""
    each = list(range(len(tokens)))
    return Batch(list(tokens), each, each, [0, len(each)], [NO_SLOT], [memory_slot], each)
