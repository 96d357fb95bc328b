"""Multi-head attention: softmax(Q Kᵀ / √d + mask) V per head, then one projection."""

from shiftright.transformer.ops import AttentionSite, Memory, Ops, Tensor, Weights
from shiftright.transformer.positions import Positions
from shiftright.transformer.spec import StackSpec


class Attention:
    def __init__(self, weights: Weights, name: str, stack: StackSpec, layer: int) -> None:
        spec = stack.attention
        scale = spec.scale / (layer + 1) if spec.scale_by_depth else spec.scale
        self.site = AttentionSite(spec, layer, scale, stack.windows[layer] if stack.windows else 0)
        self.query_width = spec.heads * spec.head_size
        self.key_width = spec.key_heads * spec.head_size
        bias = spec.bias if spec.output_bias is None else spec.output_bias
        self.output = weights.linear(f"{name}.output", stack.width, self.query_width, bias)


class SelfAttention(Attention):
    """Queries, keys and values all come from x. If causal, no token sees a later one."""

    def __init__(
        self, weights: Weights, name: str, stack: StackSpec, layer: int, positions: Positions
    ) -> None:
        super().__init__(weights, name, stack, layer)
        self.positions = positions
        self.widths = (self.query_width, self.key_width, self.key_width)
        self.query_key_value = weights.linear(
            f"{name}.query_key_value", sum(self.widths), stack.width, stack.attention.bias
        )
        if stack.attention.head_norms:
            size = stack.attention.head_size
            self.query_norm = weights.norm(f"{name}.query_norm", size, stack.norm)
            self.key_norm = weights.norm(f"{name}.key_norm", size, stack.norm)

    def __call__(self, ops: Ops, x: Tensor, causal: bool) -> Tensor:
        query, key, value = ops.split(ops.linear(x, self.query_key_value), self.widths)
        if self.site.spec.head_norms:
            query, key = ops.norm(query, self.query_norm), ops.norm(key, self.key_norm)
        query, key = (self.positions.rotate(ops, one, self.site) for one in (query, key))
        heads = ops.attend(query, key, value, self.site, causal, self.positions.bias)
        return ops.linear(heads, self.output)  # [tokens, heads * head_size] -> [tokens, width]


class CrossAttention(Attention):
    """Queries come from x. Keys and values come from the encoder, once per source."""

    def __init__(self, weights: Weights, name: str, stack: StackSpec, layer: int) -> None:
        super().__init__(weights, name, stack, layer)
        bias = stack.attention.bias
        self.query = weights.linear(f"{name}.query", self.query_width, stack.width, bias)
        self.key_value = weights.linear(f"{name}.key_value", 2 * self.key_width, stack.width, bias)

    def remember(self, ops: Ops, encoded: Tensor) -> Memory:
        key, value = ops.split(ops.linear(encoded, self.key_value), [self.key_width] * 2)
        return ops.remember(key, value, self.site)

    def __call__(self, ops: Ops, x: Tensor, memory: Memory) -> Tensor:
        heads = ops.attend_to_memory(ops.linear(x, self.query), memory, self.site)
        return ops.linear(heads, self.output)
