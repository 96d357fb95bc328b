"""Dropout that costs one multiplication. On a CPU, drawing fresh masks costs more than a layer."""

import numpy as np
import torch
from torch import Tensor

_STARTS = 1 << 20


class Dropout:
    """Dropout whose masks are windows at random places in one long mask, which is drawn once."""

    def __init__(self, seed: int) -> None:
        self._seed = seed
        self._masks: dict[tuple[float, torch.dtype], Tensor] = {}
        self._strength = 1.0
        self.begin(0)

    def begin(self, batch: int, strength: float = 1.0) -> None:
        """Seed the masks from the seed and `batch` alone, so that a run can be resumed.

        `strength` multiplies every rate.
        """
        if strength != self._strength:
            self._masks.clear()
        self._strength = strength
        self._random = np.random.default_rng([self._seed, 1, batch])

    def __call__(self, x: Tensor, rate: float) -> Tensor:
        rate *= self._strength
        if not rate:
            return x
        start, size = int(self._random.integers(_STARTS)), x.numel()
        mask = self._masks.get((rate, x.dtype))
        if mask is None or len(mask) < _STARTS + size:
            # A longer draw begins with the shorter one, so growing changes no window.
            draws = np.random.default_rng([self._seed, 2]).random(_STARTS + 2 * size, np.float32)
            mask = torch.from_numpy(draws >= rate).to(x.device, x.dtype) / (1 - rate)
            self._masks[rate, x.dtype] = mask
        return x * mask[start : start + size].view(x.shape)
