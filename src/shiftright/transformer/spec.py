"""An architecture, described in numbers. Nothing downstream knows a family's name."""

from dataclasses import dataclass
from typing import Literal

Activation = Literal["relu", "gelu", "gelu_tanh", "silu"]


@dataclass(frozen=True)
class AttentionSpec:
    heads: int
    key_heads: int  # fewer than `heads` in grouped-query attention
    head_size: int
    scale: float  # of the scores: 1 / sqrt(head_size) in the paper
    bias: bool
    scale_by_depth: bool = False  # also divide layer i's scores by i + 1
    dropout: float = 0.0  # of the attention weights
    output_bias: bool | None = None  # if it differs from the other projections'
    head_norms: bool = False  # norm each head's queries and keys


@dataclass(frozen=True)
class FeedForwardSpec:
    width: int
    activation: Activation
    bias: bool
    gated: bool = False
    dropout: float = 0.0  # after the activation


@dataclass(frozen=True)
class NormSpec:
    kind: Literal["layer", "rms"]
    epsilon: float
    first: bool  # before each sublayer, with one more after the stack; the paper norms after
    outputs: bool = False  # also norm each sublayer's output, before it is added
    gain_offset: float = 0.0  # what a checkpoint's gains are stored less


@dataclass(frozen=True)
class LearnedPositions:
    offset: int = 0  # unused rows at the start of the table


@dataclass(frozen=True)
class SinusoidalPositions:
    """Sines, then cosines, of position / 10000 ** (i / steps) for each i below width / 2."""

    steps: float  # width / 2 in the paper
    first: int = 0  # the first token's position
    single_precision: bool = False  # round the angles to float32, as some families were trained


@dataclass(frozen=True)
class RelativePositions:
    buckets: int
    max_distance: int


@dataclass(frozen=True)
class RotaryPositions:
    frequencies: tuple[float, ...]  # radians per position, for each pair of a head's first channels
    scale: float = 1.0  # of the turned channels
    # Long-RoPE: a sequence of more tokens than `long_after` turns at these, from its first token.
    long_frequencies: tuple[float, ...] = ()
    long_after: int = 0


PositionsSpec = LearnedPositions | SinusoidalPositions | RelativePositions | RotaryPositions


@dataclass(frozen=True)
class StackSpec:
    layers: int
    width: int
    vocabulary: int
    max_length: int
    attention: AttentionSpec
    feed_forward: FeedForwardSpec
    norm: NormSpec
    positions: PositionsSpec
    embedding_scale: float = 1.0
    embedding_norm: bool = False
    dropout: float = 0.0  # of the embeddings and of each sublayer's output
    final_dropout: float = 0.0
    mel_bins: int = 0  # if it reads a spectrogram instead of tokens, two frames to a position
    # By layer, where layers differ. A token sees the last `window` tokens, or with 0, all.
    windows: tuple[int, ...] = ()
    rotations: tuple[RotaryPositions | None, ...] = ()  # in place of `positions`

    @property
    def long_after(self) -> int:
        """The length after which a sequence's cached keys no longer hold, or else 0."""
        return self.positions.long_after if isinstance(self.positions, RotaryPositions) else 0


@dataclass(frozen=True)
class HeadSpec:
    scale: float = 1.0  # of the hidden state
    bias: bool = False


@dataclass(frozen=True)
class ModelSpec:
    encoder: StackSpec | None
    decoder: StackSpec
    head: HeadSpec = HeadSpec()

    @property
    def takes_audio(self) -> bool:
        return bool(self.encoder and self.encoder.mel_bins)

    @property
    def weight_count(self) -> int:
        """Roughly, of the matrix products. One sequence's step takes as long as reading them."""
        total = self.decoder.vocabulary * self.decoder.width
        for stack in filter(None, (self.encoder, self.decoder)):
            heads, feed_forward = stack.attention, stack.feed_forward
            attentions = 2 if self.encoder and stack is self.decoder else 1
            rows = attentions * 2 * (heads.heads + heads.key_heads) * heads.head_size
            rows += (3 if feed_forward.gated else 2) * feed_forward.width
            total += stack.layers * rows * stack.width
        return total
