"""The operations of a decoding step, whose keys and values come from a cache."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from shiftright.backends.torch.cache import Cache
from shiftright.backends.torch.grid import Indices, as_mask, attention, distance_scores
from shiftright.backends.torch.operations import TorchOps
from shiftright.backends.torch.weights import DistanceBias
from shiftright.transformer.ops import AttentionSite, Batch


class SequenceGroup(NamedTuple):
    """Sequences with about as many new tokens, one to a row."""

    tokens: Tensor  # [rows, queries]; a short row repeats its last token
    slots: Tensor  # [rows, keys]
    distances: Tensor  # [rows, queries, keys]
    mask: Tensor


class CachedOps(TorchOps):
    def __init__(self, batch: Batch, kv_cache: Cache, memory: Cache) -> None:
        super().__init__(batch, kv_cache.entries.device, kv_cache.entries.dtype)
        self._kv_cache = kv_cache
        self._memory = memory
        self._slots = self.indices(batch.slots)

    def attend(
        self,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        site: AttentionSite,
        causal: bool,
        bias: DistanceBias | None,
    ) -> Tensor:
        if not causal:  # no later step reads the encoder's keys
            return super().attend(query, key, value, site, causal, bias)
        self._kv_cache.store(site.layer, self._slots, key, value)
        return self._read(query, self._kv_cache, self._decoder_groups, site, bias)

    def remember(self, key: Tensor, value: Tensor, site: AttentionSite) -> Cache:
        self._memory.store(site.layer, self._slots, key, value)
        return self._memory

    def attend_to_memory(self, query: Tensor, memory: Cache, site: AttentionSite) -> Tensor:
        return self._read(query, memory, self._memory_groups, site, None)

    @cached_property
    def _decoder_groups(self) -> list[SequenceGroup]:
        last = np.asarray(self.batch.slots)[np.asarray(self.batch.offsets[1:]) - 1]
        return self._groups(self._kv_cache, last, causal=True)

    @cached_property
    def _memory_groups(self) -> list[SequenceGroup]:
        return self._groups(self._memory, np.asarray(self.batch.memory_slots), causal=False)

    def _groups(self, cache: Cache, last_slots: Indices, causal: bool) -> list[SequenceGroup]:
        """Group sequences by their new tokens, so that one long prompt does not pad every row."""
        offsets = np.asarray(self.batch.offsets)
        starts, lengths = offsets[:-1], np.diff(offsets)
        sizes, groups = np.ceil(np.log2(lengths)), []
        for size in np.unique(sizes):
            rows = np.flatnonzero(sizes == size)
            columns = np.minimum(np.arange(lengths[rows].max()), lengths[rows, None] - 1)
            tokens = self.indices(starts[rows, None] + columns)
            slots, positions = cache.trace(last_slots[rows])
            distances = positions[:, None, :] - self.positions[tokens][:, :, None]
            visible = (positions >= 0)[:, None, :]
            mask = as_mask(visible & (distances <= 0) if causal else visible)
            groups.append(SequenceGroup(tokens, slots, distances, mask))
        return groups

    def _read(
        self,
        query: Tensor,
        cache: Cache,
        groups: list[SequenceGroup],
        site: AttentionSite,
        bias: DistanceBias | None,
    ) -> Tensor:
        query = query.to(self.dtype)
        heads = torch.empty_like(query)
        for tokens, slots, distances, mask in groups:
            key, value = cache.entries[site.layer][:, slots]
            scores = mask if bias is None else mask + distance_scores(bias, distances)
            if site.window:
                scores = scores + as_mask(distances > -site.window)
            heads[tokens] = attention(query[tokens], key, value, scores, site).to(self.dtype)
        return heads
