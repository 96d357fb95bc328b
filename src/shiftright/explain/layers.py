"""Inside the decoder stack: attention weights, and the token that each layer would pick."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import exp

import numpy as np

from shiftright import masks
from shiftright.backends.cpu.backend import CpuBackend
from shiftright.backends.cpu.taps import AttentionTap, Floats, Taps
from shiftright.errors import ShiftrightError
from shiftright.explain.labels import Token
from shiftright.generation.request import Request
from shiftright.transformer.ops import Backend


@dataclass(frozen=True)
class Pick:
    token: Token
    probability: float


@dataclass(frozen=True)
class Layer:
    index: int
    self_attention: Floats  # [heads, decoder positions, decoder positions]
    cross_attention: Floats | None  # [heads, decoder positions, source tokens]
    picks: list[Pick]  # per step: the output head's best token for this layer's output


def taps_of(backend: Backend) -> Taps:
    if not isinstance(backend, CpuBackend):
        raise ShiftrightError(
            'Attention can be recorded only on the CPU. Load the model with device="cpu" '
            "(--device cpu)."
        )
    return backend.taps


def replay_layers(
    taps: Taps,
    request: Request,
    source: Sequence[int],
    decoder_input: Sequence[int],
    steps: int,
    layers: list[int],
    heads: list[int],
    label: Callable[[int], Token],
) -> list[Layer]:
    with request.paused():
        tapped = taps.layers(source, decoder_input, layers)
        picks = [taps.picks(tap.output[-steps:]) for tap in tapped]
    return [
        Layer(
            index,
            attention_weights(tap.self_attention, heads, causal=True),
            attention_weights(tap.cross_attention, heads) if tap.cross_attention else None,
            [Pick(label(token), exp(logprob)) for token, logprob in picked],
        )
        for index, tap, picked in zip(layers, tapped, picks, strict=True)
    ]


def attention_weights(tap: AttentionTap, heads: Sequence[int], causal: bool = False) -> Floats:
    """softmax(Q Kᵀ · scale + bias + mask): [heads, queries, keys]. The kernels never store it."""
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
    weights: Floats = np.exp(scores - scores.max(axis=-1, keepdims=True))
    weights /= weights.sum(axis=-1, keepdims=True)
    return weights
