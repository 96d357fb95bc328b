"""Keys and values by slot. Each slot links to the one before, so beams share their prefix."""

import numpy as np
import torch
from torch import Tensor

from shiftright.backends.torch.grid import Indices
from shiftright.transformer.ops import NO_SLOT, Batch
from shiftright.transformer.spec import StackSpec

PAGE_SLOTS = 16


class Cache:
    def __init__(self, stack: StackSpec, device: torch.device, dtype: torch.dtype) -> None:
        width = stack.attention.key_heads * stack.attention.head_size
        # [layers, keys and values, slots, width]
        self.entries = torch.zeros(stack.layers, 2, 0, width, device=device, dtype=dtype)
        self.page_bytes = stack.layers * 2 * PAGE_SLOTS * width * dtype.itemsize
        self._previous = np.empty(0, np.int64)
        self._positions = np.empty(0, np.int64)

    def link(self, batch: Batch) -> None:
        """Makes room for the batch's slots, and links each to the one before it."""
        slots, size = np.asarray(batch.slots), len(self._previous)
        if slots.max() >= size:
            more = max(int(slots.max()) + 1 - size, size // 2)
            self.entries = torch.nn.functional.pad(self.entries, (0, 0, 0, more))
            self._previous = np.pad(self._previous, (0, more))
            self._positions = np.pad(self._positions, (0, more))
        self._previous[slots[1:]] = slots[:-1]
        self._previous[slots[list(batch.offsets[:-1])]] = batch.previous_slots
        self._positions[slots] = batch.positions

    def store(self, layer: int, slots: Tensor, key: Tensor, value: Tensor) -> None:
        self.entries[layer][:, slots] = torch.stack([key, value]).to(self.entries.dtype)

    def trace(self, last: Indices) -> tuple[Indices, Indices]:
        """[sequences, longest]: the slots that end at `last`, latest first, and their positions.

        Past its start a sequence repeats its first slot, at a negative position.
        """
        positions = self._positions[last, None] - np.arange(self._positions[last].max() + 1)
        slots = np.empty_like(positions)
        for column in range(slots.shape[1]):
            slots[:, column] = last
            last = np.where(self._previous[last] == NO_SLOT, last, self._previous[last])
        return slots, positions
