"""LoRA (Hu et al., 2021): a frozen matrix W learns as W + scale * up @ down, both of low rank."""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from shiftright.backends.torch.products import frozen_linear


class LowRank(NamedTuple):
    """Each of the modules that are stacked in a projection has factors of its own."""

    down: Tensor  # [modules * rank, inputs]
    up: Tensor  # [outputs, rank]
    rows: list[int]  # each module's outputs
    scales: Tensor  # [outputs, 1], constant

    def factors(self) -> list[tuple[Tensor, Tensor]]:
        """Each module's down and up, with its scale in the latter."""
        ups = (self.up * self.scales).split_with_sizes(self.rows)
        return list(zip(self.down.chunk(len(self.rows)), ups, strict=True))

    def wide_up(self) -> Tensor:
        """[outputs, modules * rank], scaled, so that one product serves all the modules."""
        up = self.up * self.scales
        if len(self.rows) > 1:
            up = torch.block_diag(*up.split_with_sizes(self.rows))  # type: ignore[no-untyped-call]
        return up


def adapted_linear(x: Tensor, matrix: Tensor, bias: Tensor | None, update: LowRank) -> Tensor:
    down, up = update.down.to(x.dtype), update.wide_up().to(x.dtype)
    y: Tensor = _AdaptedLinear.apply(x, matrix, bias, down, up)  # type: ignore[no-untyped-call]
    return y


class _AdaptedLinear(torch.autograd.Function):
    """Both ways, the thin product is added in place. Autograd would make it and then add it."""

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
