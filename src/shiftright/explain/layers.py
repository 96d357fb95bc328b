"""Inside the decoder stack: attention weights, and the token that each layer would pick."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import exp

import numpy as np

from shiftright.backends.cpu.taps import AttentionTap, Floats, Taps, attention_weights
from shiftright.explain.labels import Token
from shiftright.generation.request import Request
from shiftright.transformer.ops import Source

_ROWS_PER_PAUSE = 32  # the output head is large, and other requests wait while it runs


@dataclass(frozen=True)
class LayerPick:
    token: Token
    probability: float


@dataclass(frozen=True)
class Layer:
    index: int
    self_attention: Floats  # [heads, decoder positions, decoder positions]
    cross_attention: Floats | None  # [heads, decoder positions, source tokens]
    picks: list[LayerPick]  # per step: the output head's best token for this layer's output


def replay_layers(
    taps: Taps,
    request: Request,
    source: Source,
    decoder_input: Sequence[int],
    steps: int,
    layers: list[int],
    heads: list[int],
    label: Callable[[int], Token],
    columns: Sequence[int] = (),
) -> list[Layer]:
    """Run the decoder again, and record each layer's attention and best tokens.

    With `columns`, cross-attention is summed from each of those positions to the next.
    """

    def cross_attention(tap: AttentionTap) -> Floats:
        weights = attention_weights(tap, heads)
        return np.add.reduceat(weights, columns, axis=2) if columns else weights

    def picks(rows: Floats) -> list[LayerPick]:
        found = []
        for first in range(0, len(rows), _ROWS_PER_PAUSE):
            with request.paused():
                found += taps.picks(rows[first : first + _ROWS_PER_PAUSE])
        return [LayerPick(label(token), exp(logprob)) for token, logprob in found]

    tapped = taps.layers(source, decoder_input, layers, request.paused)
    return [
        Layer(
            index,
            attention_weights(tap.self_attention, heads, causal=True),
            cross_attention(tap.cross_attention) if tap.cross_attention else None,
            picks(tap.output[-steps:]),
        )
        for index, tap in zip(layers, tapped, strict=True)
    ]
