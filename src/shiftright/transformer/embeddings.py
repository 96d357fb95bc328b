"""Token embeddings plus positional encodings: the input of a stack."""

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
