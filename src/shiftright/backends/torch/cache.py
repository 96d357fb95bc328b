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
        # [slots]; a sequence's first slot links to itself
        self._previous = torch.zeros(0, device=device, dtype=torch.int64)
        self._positions = np.empty(0, np.int64)

    def link(self, batch: Batch) -> None:
        """Makes room for the batch's slots, and links each to the one before it."""
        slots, size = np.asarray(batch.slots), len(self._previous)
        if slots.max() >= size:
            more = max(int(slots.max()) + 1 - size, size // 2)
            self.entries = torch.nn.functional.pad(self.entries, (0, 0, 0, more))
            self._previous = torch.nn.functional.pad(self._previous, (0, more))
            self._positions = np.pad(self._positions, (0, more))
        previous = np.roll(slots, 1)
        previous[list(batch.offsets[:-1])] = batch.previous_slots
        previous = np.where(previous == NO_SLOT, slots, previous)
        self._previous[self._indices(slots)] = self._indices(previous)
        self._positions[slots] = batch.positions

    def store(self, layer: int, slots: Tensor, key: Tensor, value: Tensor) -> None:
        self.entries[layer][:, slots] = torch.stack([key, value]).to(self.entries.dtype)

    def trace(self, last: Indices) -> tuple[Tensor, Tensor]:
        """Return the slots up to `last`, latest first, and their positions: [sequences, longest].

        Past its start a sequence repeats its first slot, at a negative position.
        """
        ends = self._positions[last]
        longest = int(ends.max()) + 1
        slots, jump = self._indices(last)[:, None], self._previous
        # Pointer doubling: `jump` leads as many links back as `slots` has columns. Nothing is
        # kept between steps, so a slot that is written again leaves nothing stale.
        while (known := slots.shape[1]) < longest:
            if known > 1:
                jump = jump[jump]
            slots = torch.cat([slots, jump[slots[:, : longest - known]]], dim=1)
        return slots, self._indices(ends)[:, None] - torch.arange(longest, device=slots.device)

    def _indices(self, values: Indices) -> Tensor:
        return torch.as_tensor(values, dtype=torch.int64, device=self.entries.device)
