"""LoRA (Hu et al., 2021): a frozen matrix W learns as W + scale * up @ down, both of low rank."""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from shiftright.backends.torch.products import frozen_linear


class LowRank(NamedTuple):
    """A projection's LoRA factors. Each module that is stacked in it has its own."""

    down: Tensor  # [modules * rank, inputs]
    up: Tensor  # [outputs, rank]
    rows: list[int]  # each module's outputs
    scales: Tensor  # [outputs, 1], constant

    def factors(self) -> list[tuple[Tensor, Tensor]]:
        """Return each module's down and up matrices, with its scale in the latter."""
        ups = (self.up * self.scales).split_with_sizes(self.rows)
        return list(zip(self.down.chunk(len(self.rows)), ups, strict=True))

    def wide_up(self) -> Tensor:
        """Return the scaled up matrices as [outputs, modules * rank], for a single product."""
        up = self.up * self.scales
        if len(self.rows) > 1:
            up = torch.block_diag(*up.split_with_sizes(self.rows))  # type: ignore[no-untyped-call]
        return up


def adapted_linear(x: Tensor, matrix: Tensor, bias: Tensor | None, update: LowRank) -> Tensor:
    down, up = update.down.to(x.dtype), update.wide_up().to(x.dtype)
    y: Tensor = _AdaptedLinear.apply(x, matrix, bias, down, up)  # type: ignore[no-untyped-call]
    return y


class _AdaptedLinear(torch.autograd.Function):
    """A linear layer plus LoRA. Both passes add the low-rank product in place, unlike autograd."""

    @staticmethod
    def forward(
        context: Any, x: Tensor, matrix: Tensor, bias: Tensor | None, down: Tensor, up: Tensor
    ) -> Tensor:
        thin = x @ down.T  # [tokens, modules * rank]
        context.save_for_backward(x, matrix, down, up, thin)
        return frozen_linear(x, matrix, bias).addmm_(thin, up.T)

    @staticmethod
    def backward(context: Any, to_y: Tensor) -> tuple[Tensor | None, ...]:
        x, matrix, down, up, thin = context.saved_tensors
        to_thin = to_y @ up
        to_x = None
        if context.needs_input_grad[0]:
            to_x = frozen_linear(to_y, matrix.T).addmm_(to_thin, down)
        return to_x, None, None, to_thin.T @ x, to_y.T @ thin
