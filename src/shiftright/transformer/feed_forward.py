"""The position-wise feed-forward network: activation(x W₁ + b₁) W₂ + b₂."""

from shiftright.transformer.ops import Ops, Tensor, Weights
from shiftright.transformer.spec import StackSpec


class FeedForward:
    def __init__(self, weights: Weights, name: str, stack: StackSpec) -> None:
        self.spec = spec = stack.feed_forward
        outputs = 2 * spec.width if spec.gated else spec.width
        self.expand = weights.linear(f"{name}.expand", outputs, stack.width, spec.bias, spec.gated)
        rectified = spec.activation == "relu" and not spec.gated
        self.contract = weights.linear(
            f"{name}.contract", stack.width, spec.width, spec.bias, rectified=rectified
        )

    def __call__(self, ops: Ops, x: Tensor) -> Tensor:
        hidden = ops.linear(x, self.expand, self.spec.activation)  # [tokens, feed-forward width]
        return ops.linear(ops.dropout(hidden, self.spec.dropout), self.contract)
