"""The input of a stack: embedded tokens or convolved audio frames, plus their positions."""

from shiftright.transformer.ops import Ops, Tensor, Weights
from shiftright.transformer.positions import Positions
from shiftright.transformer.spec import StackSpec


class Embeddings:
    def __init__(self, weights: Weights, name: str, spec: StackSpec, positions: Positions) -> None:
        self.spec = spec
        self.positions = positions
        self.tokens = weights.table(f"{name}.tokens", spec.vocabulary, spec.width)
        if spec.embedding_norm:
            self.norm = weights.norm(f"{name}.embedding_norm", spec.width, spec.norm)

    def __call__(self, ops: Ops) -> Tensor:
        x = ops.embed_tokens(self.tokens, self.spec.embedding_scale)  # [tokens, width]
        x = self.positions.add_to(ops, x)
        if self.spec.embedding_norm:
            x = ops.norm(x, self.norm)
        return ops.dropout(x, self.spec.dropout)


class Convolutions:
    def __init__(self, weights: Weights, name: str, spec: StackSpec, positions: Positions) -> None:
        self.spec = spec
        self.positions = positions
        self.first = weights.convolution(f"{name}.first_convolution", spec.width, spec.mel_bins)
        self.second = weights.convolution(f"{name}.second_convolution", spec.width, spec.width)

    def __call__(self, ops: Ops) -> Tensor:
        x = ops.frames(2 * self.spec.mel_bins)
        x = ops.convolve(x, self.first, stride=1, activation="gelu")  # [positions, 2 * width]
        x = ops.convolve(x, self.second, stride=2, activation="gelu")  # [positions, width]
        return ops.dropout(self.positions.add_to(ops, x), self.spec.dropout)
