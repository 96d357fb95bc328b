"""A model on one of PyTorch's devices, for the engine to decode with."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import torch
from numpy.typing import NDArray

from shiftright.backends.torch.alignment import align
from shiftright.backends.torch.cache import PAGE_SLOTS, Cache
from shiftright.backends.torch.cached_operations import CachedOps
from shiftright.backends.torch.selection import score_dtype, select
from shiftright.backends.torch.weights import TorchWeights
from shiftright.checkpoint.checkpoint import Checkpoint
from shiftright.decoding.queries import Answer, Query
from shiftright.errors import ShiftrightError
from shiftright.transformer.decoder import Decoder
from shiftright.transformer.encoder import Encoder
from shiftright.transformer.ops import Batch, Frames


class TorchBackend:
    """Implements ops.Backend."""

    page_slots = PAGE_SLOTS

    def __init__(self, checkpoint: Checkpoint, device: torch.device, dtype: torch.dtype) -> None:
        spec = checkpoint.spec
        weights = TorchWeights(checkpoint.parameters, device, dtype)
        with _running():
            self._encoder = Encoder(weights, spec.encoder) if spec.encoder else None
            self._decoder = Decoder(weights, spec)
        self._kv_cache = Cache(spec.decoder, device, dtype)
        self._memory = Cache(spec.decoder, device, dtype)
        self._memories = [self._memory] * spec.decoder.layers if spec.encoder else None
        self.decoder_page_bytes = self._kv_cache.page_bytes
        self.is_quantized, self.threads = False, 1
        self.precision = str(dtype).removeprefix("torch.")
        self.long_after = spec.decoder.long_after
        self.source_page_bytes = self._memory.page_bytes if spec.encoder else 0

    def align(
        self,
        source: Frames,
        prompt: Sequence[int],
        tokens: Sequence[int],
        heads: Sequence[tuple[int, int]],
        memory_slot: int,
    ) -> NDArray[np.float32]:
        assert self._encoder is not None
        device, dtype = self._memory.entries.device, self._memory.entries.dtype
        with _running():
            return align(self._encoder, self._decoder, device, dtype, source, prompt, tokens, heads)

    def lane(self, number: int, threads: int) -> "TorchBackend":
        return self

    def encode(self, batch: Batch) -> None:
        assert self._encoder is not None
        with _running():
            self._memory.link(batch)
            ops = CachedOps(batch, self._kv_cache, self._memory)
            self._decoder.remember(ops, self._encoder(ops))

    def decode(self, batch: Batch, queries: Sequence[Query]) -> list[Answer]:
        with _running():
            self._kv_cache.link(batch)
            ops = CachedOps(batch, self._kv_cache, self._memory)
            logits = self._decoder(ops, self._memories).compute()
            return select(logits, queries, score_dtype(logits.device))

    # PyTorch runs the layers' own Python, which cannot stop half way, so a pass is one slice.

    def encode_in_slices(self, batch: Batch, seconds: float) -> Iterator[None]:
        self.encode(batch)
        yield

    def decode_in_slices(
        self, batch: Batch, queries: Sequence[Query], seconds: float
    ) -> Generator[None, None, list[Answer]]:
        answers = self.decode(batch, queries)
        yield
        return answers


@contextmanager
def _running() -> Iterator[None]:
    try:
        with torch.inference_mode():
            yield
    except torch.OutOfMemoryError:
        raise ShiftrightError(
            "The device is out of memory. Try precision bfloat16, fewer beams or a smaller model."
        ) from None
