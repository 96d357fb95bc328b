"""Where in its source each given token looks, for timing words."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from shiftright.backends.torch.operations import TorchOps
from shiftright.transformer.decoder import Decoder
from shiftright.transformer.encoder import Encoder
from shiftright.transformer.ops import AttentionSite, Batch, Frames, Memory


def align(
    encoder: Encoder,
    decoder: Decoder,
    device: torch.device,
    dtype: torch.dtype,
    source: Frames,
    prompt: Sequence[int],
    tokens: Sequence[int],
    heads: Sequence[tuple[int, int]],
) -> NDArray[np.float32]:
    """Return some heads' cross-attention, from a pass that leaves the jobs' caches alone."""
    frames = _one_sequence([0] * len(source))._replace(frames=source.values)
    encoding = TorchOps(frames, device, dtype)
    memories = decoder.remember(encoding, encoder(encoding))

    ops = _WatchingOps(_one_sequence([*prompt, *tokens]), device, dtype, frames, heads)
    decoder(ops, memories)
    return torch.cat(ops.weights)[:, len(prompt) - 1 :].cpu().numpy()


class _WatchingOps(TorchOps):
    """Keeps the cross-attention weights of some heads. The fused kernel never stores them."""

    def __init__(
        self,
        batch: Batch,
        device: torch.device,
        dtype: torch.dtype,
        source: Batch,
        heads: Sequence[tuple[int, int]],
    ) -> None:
        super().__init__(batch, device, dtype, source)
        self._heads = heads
        self.weights: list[Tensor] = []  # by layer: [heads, tokens, source positions]

    def attend_to_memory(self, query: Tensor, memory: Memory, site: AttentionSite) -> Tensor:
        if wanted := [head for layer, head in self._heads if layer == site.layer]:
            spec, heads = site.spec, self.indices(wanted)
            queries = query.reshape(-1, spec.heads, spec.head_size)[:, heads]
            keys = memory[0].reshape(-1, spec.key_heads, spec.head_size)
            keys = keys[:, heads // (spec.heads // spec.key_heads)]
            scores = torch.einsum("qhd,khd->hqk", queries.float(), keys.float()) * site.scale
            self.weights.append(scores.softmax(-1))
        return super().attend_to_memory(query, memory, site)


def _one_sequence(ids: Sequence[int]) -> Batch:
    return Batch(ids, range(len(ids)), (), [0, len(ids)], (), (), ())
