"""The residual connection and norm around every sublayer, and the norm that ends a stack."""

from collections.abc import Callable
from typing import Any

from shiftright.transformer.ops import Ops, Tensor, Weights
from shiftright.transformer.spec import StackSpec


class AddAndNorm:
    """norm(x + sublayer(x)) as in the paper, or x + sublayer(norm(x)) as in most later models."""

    def __init__(self, weights: Weights, name: str, spec: StackSpec) -> None:
        self.spec = spec
        self.norm = weights.norm(f"{name}.norm", spec.width, spec.norm)
        if spec.norm.outputs:
            self.output_norm = weights.norm(f"{name}.output_norm", spec.width, spec.norm)

    def __call__(
        self, ops: Ops, x: Tensor, sublayer: Callable[..., Tensor], **arguments: Any
    ) -> Tensor:
        norm_first = self.spec.norm.first
        y = sublayer(ops, ops.norm(x, self.norm) if norm_first else x, **arguments)
        if self.spec.norm.outputs:
            y = ops.norm(y, self.output_norm)
        x = ops.add(x, ops.dropout(y, self.spec.dropout))
        return x if norm_first else ops.norm(x, self.norm)


class FinalNorm:
    """The norm after the last layer, which a stack needs if its layers norm their inputs."""

    def __init__(self, weights: Weights, name: str, spec: StackSpec) -> None:
        self.spec = spec
        if spec.norm.first:
            self.norm = weights.norm(f"{name}.final_norm", spec.width, spec.norm)

    def __call__(self, ops: Ops, x: Tensor) -> Tensor:
        if self.spec.norm.first:
            x = ops.norm(x, self.norm)
        return ops.dropout(x, self.spec.final_dropout)
