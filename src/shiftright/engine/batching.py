"""Lays the sequences of many jobs end to end."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from shiftright.transformer.ops import NO_SLOT, Batch, Frames, Source


class BatchBuilder:
    def __init__(self) -> None:
        self.token_ids: list[int] = []
        self.output_rows: list[int] = []
        self._positions: list[int] = []
        self._slots: list[int] = []
        self._offsets = [0]
        self._previous_slots: list[int] = []
        self._memory_slots: list[int] = []
        self._prompt_lengths: dict[int, int] = {}  # by sequence
        self._frames: list[NDArray[np.float32]] = []

    def add_source(self, source: Source, slots: list[int]) -> None:
        if isinstance(source, Frames):
            self._frames.append(source.values)
            source = [0] * len(source)
        self.add_run(source, 0, slots, NO_SLOT, NO_SLOT)

    def add_run(
        self, tokens: Sequence[int], position: int, slots: list[int], previous: int, memory: int
    ) -> None:
        """Add one sequence's tokens, from `position` on."""
        self.token_ids += tokens
        self._positions += range(position, position + len(tokens))
        self._slots += slots
        self._offsets.append(len(self.token_ids))
        self._previous_slots.append(previous)
        self._memory_slots.append(memory)

    def note_prompt_length(self, length: int) -> None:
        """Set the prompt length of the sequence that was added last."""
        self._prompt_lengths[len(self._previous_slots) - 1] = length

    def add_rows(
        self,
        tokens: Sequence[int],
        position: int,
        slots: list[int],
        previous: list[int],
        memory: int,
    ) -> None:
        """Add one new token, with logits, for each of several sequences."""
        first, count = len(self.token_ids), len(tokens)
        self.token_ids += tokens
        self._positions += [position] * count
        self._slots += slots
        self._offsets += range(first + 1, first + count + 1)
        self._previous_slots += previous
        self._memory_slots += [memory] * count
        self.output_rows += range(first, first + count)

    def build(self) -> Batch:
        sequences = range(len(self._previous_slots) if self._prompt_lengths else 0)
        return Batch(
            self.token_ids,
            self._positions,
            self._slots,
            self._offsets,
            self._previous_slots,
            self._memory_slots,
            self.output_rows,
            np.concatenate(self._frames) if self._frames else None,
            [self._prompt_lengths.get(sequence, 0) for sequence in sequences],
        )
