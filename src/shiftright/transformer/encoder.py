"""The encoder stack: the left half of Figure 1 in "Attention Is All You Need"."""

from shiftright.transformer.add_and_norm import AddAndNorm, FinalNorm
from shiftright.transformer.attention import SelfAttention
from shiftright.transformer.embeddings import Convolutions, Embeddings
from shiftright.transformer.feed_forward import FeedForward
from shiftright.transformer.ops import Ops, Tensor, Weights
from shiftright.transformer.positions import Positions
from shiftright.transformer.spec import StackSpec


class EncoderLayer:
    def __call__(self, ops: Ops, x: Tensor) -> Tensor:
        x = self.around_self(ops, x, self.self_attention, causal=False)
        return self.around_feed_forward(ops, x, self.feed_forward)

    def __init__(self, weights: Weights, spec: StackSpec, index: int, positions: Positions) -> None:
        name = f"encoder.{index}.self_attention"
        self.self_attention = SelfAttention(weights, name, spec, index, positions)
        self.around_self = AddAndNorm(weights, name, spec)
        name = f"encoder.{index}.feed_forward"
        self.feed_forward = FeedForward(weights, name, spec)
        self.around_feed_forward = AddAndNorm(weights, name, spec)


class Encoder:
    def __call__(self, ops: Ops) -> Tensor:
        x = self.embeddings(ops)  # [source tokens, width]
        for layer in self.layers:
            x = layer(ops, x)
        return self.final_norm(ops, x)

    def __init__(self, weights: Weights, spec: StackSpec) -> None:
        positions = Positions(weights, "encoder", spec, causal=False)
        front_end = Convolutions if spec.mel_bins else Embeddings
        self.embeddings = front_end(weights, "encoder", spec, positions)
        self.layers = [EncoderLayer(weights, spec, i, positions) for i in range(spec.layers)]
        self.final_norm = FinalNorm(weights, "encoder", spec)
