"""Where in its source each given token looks, for timing words."""

from collections.abc import Sequence

import numpy as np

from shiftright.backends.cpu.taps import Taps, attention_weights
from shiftright.transformer.ops import Alignment, Frames


def align(
    taps: Taps,
    source: Frames,
    prompt: Sequence[int],
    tokens: Sequence[int],
    heads: Sequence[tuple[int, int]],
) -> Alignment:
    layers, first = sorted({layer for layer, _ in heads} | {taps.depth - 1}), len(prompt) - 1
    tapped = taps.layers(source, [*prompt, *tokens], layers)
    weights = [
        attention_weights(tap.cross_attention, own)[:, first:]
        for layer, tap in zip(layers, tapped, strict=True)
        if tap.cross_attention and (own := [head for at, head in heads if at == layer])
    ]
    return Alignment(np.concatenate(weights), taps.logprobs(tapped[-1].output[first:-1], tokens))
