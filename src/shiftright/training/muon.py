"""Muon (Jordan et al., 2024): momentum whose update is made orthogonal before it is applied.

torch.optim.Muon always multiplies in bfloat16, which many CPUs only emulate, and cannot treat
stacked query, key and value matrices apart.
"""

from collections import defaultdict
from typing import Any

import torch
from torch import Tensor

_MOMENTUM = 0.95
_NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)  # pushes every singular value towards 1
_ITERATIONS = 5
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
    """For each U S Vᵀ of [matrices, rows, columns], roughly U Vᵀ."""
    a, b, c = _NEWTON_SCHULZ
    tall = x.shape[1] > x.shape[2]
    x = x / (x.float().square().sum((1, 2), keepdim=True).sqrt() + 1e-12).to(x.dtype)
    for _ in range(_ITERATIONS):
        gram = x.mT @ x if tall else x @ x.mT
        factor = torch.baddbmm(gram, gram, gram, beta=b, alpha=c)
        x = torch.baddbmm(x, x, factor, beta=a) if tall else torch.baddbmm(x, factor, x, beta=a)
    return x
