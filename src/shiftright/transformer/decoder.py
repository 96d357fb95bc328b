"""The decoder stack: the right half of Figure 1 in "Attention Is All You Need".

A decoder-only model is the same stack without cross-attention.
"""

from collections.abc import Sequence

from shiftright.transformer.add_and_norm import AddAndNorm, FinalNorm
from shiftright.transformer.attention import CrossAttention, SelfAttention
from shiftright.transformer.embeddings import Embeddings
from shiftright.transformer.feed_forward import FeedForward
from shiftright.transformer.ops import Memory, Ops, Tensor, Weights
from shiftright.transformer.positions import Positions
from shiftright.transformer.spec import ModelSpec


class DecoderLayer:
    def __call__(self, ops: Ops, x: Tensor, memory: Memory | None) -> Tensor:
        x = self.around_self(ops, x, self.self_attention, causal=True)
        if memory is not None:
            x = self.around_cross(ops, x, self.cross_attention, memory=memory)
        return self.around_feed_forward(ops, x, self.feed_forward)

    def __init__(self, weights: Weights, spec: ModelSpec, index: int, positions: Positions) -> None:
        name = f"decoder.{index}.self_attention"
        self.self_attention = SelfAttention(weights, name, spec.decoder, index, positions)
        self.around_self = AddAndNorm(weights, name, spec.decoder)
        if spec.encoder:
            name = f"decoder.{index}.cross_attention"
            self.cross_attention = CrossAttention(weights, name, spec.decoder, index)
            self.around_cross = AddAndNorm(weights, name, spec.decoder)
        name = f"decoder.{index}.feed_forward"
        self.feed_forward = FeedForward(weights, name, spec.decoder)
        self.around_feed_forward = AddAndNorm(weights, name, spec.decoder)


class Decoder:
    def __call__(self, ops: Ops, memories: Sequence[Memory] | None) -> Tensor:
        x = self.embeddings(ops)  # the outputs, shifted right: [tokens, width]
        for index, layer in enumerate(self.layers):
            x = layer(ops, x, memories[index] if memories else None)
        return ops.unembed(self.final_norm(ops, x), self.head)  # [output rows, vocabulary]

    def remember(self, ops: Ops, encoded: Tensor) -> list[Memory]:
        """Compute each layer's cross-attention keys and values from the encoder's output."""
        return [layer.cross_attention.remember(ops, encoded) for layer in self.layers]

    def __init__(self, weights: Weights, spec: ModelSpec) -> None:
        stack = spec.decoder
        positions = Positions(weights, "decoder", stack, causal=True)
        self.embeddings = Embeddings(weights, "decoder", stack, positions)
        self.layers = [DecoderLayer(weights, spec, i, positions) for i in range(stack.layers)]
        self.final_norm = FinalNorm(weights, "decoder", stack)
        self.head = weights.head("head", stack.vocabulary, stack.width, spec.head)
