"""Muon (Jordan et al., 2024): momentum whose update is made orthogonal before it is applied.

torch.optim.Muon always multiplies in bfloat16, which many CPUs only emulate, and cannot treat
stacked query, key and value matrices apart.
"""

from collections import defaultdict
from typing import Any

import torch
from torch import Tensor

_MOMENTUM = 0.95
# Each a s + b s³ + c s⁵ is the quintic nearest to 1 over the range that the one before leaves
# (Amsel et al., 2025). Together they take singular values from 0.015 to 1 to within 0.19 of 1.
_QUINTICS = ((7.8977, -22.849, 16.8329), (3.3562, -2.4239, 0.4724), (2.3716, -1.6827, 0.3964))
_MARGIN = 1.02  # for rounding
_ADAM_RMS = 0.2  # updates as large as AdamW's let both share a learning rate (Liu et al., 2025)


class Muon(torch.optim.Optimizer):
    def __init__(self, stacked: dict[Tensor, int], weight_decay: float, dtype: torch.dtype) -> None:
        """`stacked` says how many matrices each parameter holds, row after row."""
        super().__init__(list(stacked), {"lr": 0.0, "weight_decay": weight_decay})
        self._stacked = stacked
        self._dtype = dtype

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        rate, decay = (self.param_groups[0][key] for key in ("lr", "weight_decay"))
        by_shape = defaultdict(list)  # matrices of one shape are multiplied as one batch
        for parameter, count in self._stacked.items():
            assert parameter.grad is not None
            state = self.state[parameter]
            if not state:
                state["momentum"] = torch.zeros_like(parameter)
            state["momentum"].lerp_(parameter.grad, 1 - _MOMENTUM)
            update = parameter.grad.lerp_(state["momentum"], _MOMENTUM).to(self._dtype)  # Nesterov
            parameter.mul_(1 - rate * decay)
            for matrix, part in zip(parameter.chunk(count), update.chunk(count), strict=True):
                by_shape[matrix.shape].append((matrix, part))
        for shape, pairs in by_shape.items():
            updates = orthogonalize(torch.stack([update for _, update in pairs]))
            for (matrix, _), update in zip(pairs, updates, strict=True):
                matrix.sub_(update, alpha=rate * _ADAM_RMS * max(shape) ** 0.5)


def orthogonalize(x: Tensor) -> Tensor:
    """Replace each matrix U S Vᵀ in [matrices, rows, columns] by roughly U Vᵀ (Newton-Schulz)."""
    tall = x.shape[1] > x.shape[2]
    x = x / _norms(x).to(x.dtype)
    for index, (a, b, c) in enumerate(_QUINTICS):
        gram = x.mT @ x if tall else x @ x.mT
        if index == 0:  # the Gram matrix bounds the largest singular value more tightly
            bound = (_MARGIN * _norms(gram).sqrt()).to(x.dtype)
            x, gram = x / bound, gram / bound**2
        factor = torch.baddbmm(gram, gram, gram, beta=b, alpha=c)
        x = torch.baddbmm(x, x, factor, beta=a) if tall else torch.baddbmm(x, factor, x, beta=a)
    return x


def _norms(x: Tensor) -> Tensor:
    norms: Tensor = torch.linalg.vector_norm(x, dim=(1, 2), keepdim=True, dtype=torch.float32)
    return norms + 1e-12
