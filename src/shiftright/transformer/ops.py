"""The interface between the model and the back ends that compute it.

Activations are [tokens, width], with the sequences of a Batch laid end to end and no padding.
Layers call only these operations and never look at a value, so a back end may record a pass
once and replay it.
"""

import hashlib
from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from shiftright.decoding.queries import Answer, Query
from shiftright.transformer.spec import (
    Activation,
    AttentionSpec,
    HeadSpec,
    NormSpec,
    RotaryPositions,
)

# Each back end has its own types for these, and only its operations look inside them.
Tensor = Any
Weight = Any
Memory = Any  # one decoder layer's keys and values of the encoded source

NO_SLOT = -1


class Frames:
    """A source that is a spectrogram, and has as many positions as `values` has rows."""

    def __init__(self, values: NDArray[np.float32]) -> None:
        self.values = values
        # It stands in for token ids wherever sources are told apart.
        self.fingerprint = list(hashlib.sha256(values.data).digest())

    def __len__(self) -> int:
        return len(self.values)


Source = Sequence[int] | Frames


def source_fingerprint(source: Source) -> Sequence[int]:
    return source.fingerprint if isinstance(source, Frames) else source


class Batch(NamedTuple):
    """One step's tokens. A cache slot holds one token's keys and values for all layers."""

    token_ids: Sequence[int]  # per token
    positions: Sequence[int]
    slots: Sequence[int]
    offsets: Sequence[int]  # sequence i is tokens offsets[i] to offsets[i + 1]
    previous_slots: Sequence[int]  # per sequence: the slot of the token before it, or NO_SLOT
    memory_slots: Sequence[int]  # per sequence: the slot of its source's last token, or NO_SLOT
    output_rows: Sequence[int]  # the tokens that need logits
    frames: NDArray[np.float32] | None = None  # [tokens, 2 * mel bins], in place of token ids
    # Per sequence: a length that its prefill will reach, or 0. Long-RoPE asks.
    prompt_lengths: Sequence[int] = ()


@dataclass(frozen=True)
class AttentionSite:
    """One layer's attention."""

    spec: AttentionSpec
    layer: int
    scale: float
    window: int = 0  # a token sees only so many tokens, itself included


class Weights(Protocol):
    """Gives the model its parameters, in whatever form the back end computes with."""

    def table(self, name: str, rows: int, width: int) -> Weight: ...

    def fixed_table(self, values: NDArray[np.float32]) -> Weight:
        """Return a table that is computed, not learned."""

    def norm(self, name: str, width: int, spec: NormSpec) -> Weight: ...

    def linear(
        self,
        name: str,
        outputs: int,
        inputs: int,
        bias: bool,
        gated: bool = False,
        rectified: bool = False,
    ) -> Weight:
        """Return a linear layer's weights.

        If gated, the first half of the outputs, once activated, multiplies the second. `rectified`
        promises that the inputs follow a ReLU: none is negative, and most are zero.
        """

    def convolution(self, name: str, outputs: int, inputs: int) -> Weight:
        """Return a convolution over three frames, with a bias."""

    def distance_bias(self, name: str, rows: int, heads: int, row_of: Sequence[int]) -> Weight:
        """Return a score per head and distance key - query. `row_of` spans -reach to reach."""

    def head(self, name: str, vocabulary: int, width: int, spec: HeadSpec) -> Weight: ...


class Ops(Protocol):
    """The operations of one pass over one batch."""

    def embed_tokens(self, table: Weight, scale: float) -> Tensor: ...

    def frames(self, width: int) -> Tensor:
        """Return the batch's spectrograms, with each position's two frames side by side."""

    def convolve(self, x: Tensor, weight: Weight, stride: int, activation: Activation) -> Tensor:
        """Convolve each sequence's frames, padded with zeros. Stride 2 leaves one a position."""

    def embed_positions(self, table: Weight, offset: int) -> Tensor: ...

    def add(self, x: Tensor, y: Tensor) -> Tensor: ...

    def norm(self, x: Tensor, weight: Weight) -> Tensor:
        """Normalise each run of channels as wide as the weight: the whole row, or each head."""

    def linear(self, x: Tensor, weight: Weight, activation: Activation | None = None) -> Tensor: ...

    def split(self, x: Tensor, widths: Sequence[int]) -> Sequence[Tensor]: ...

    def dropout(self, x: Tensor, rate: float) -> Tensor:
        """Zero random values in training, and otherwise return x."""

    def rotate(self, x: Tensor, rotation: RotaryPositions, head_size: int) -> Tensor:
        """Rotate each head's channels i and i + len(frequencies) by position * frequencies[i]."""

    def attend(
        self,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        site: AttentionSite,
        causal: bool,
        bias: Weight | None,
    ) -> Tensor:
        """Attend within each sequence. If causal, its cached tokens are part of it."""

    def remember(self, key: Tensor, value: Tensor, site: AttentionSite) -> Memory: ...

    def attend_to_memory(self, query: Tensor, memory: Memory, site: AttentionSite) -> Tensor: ...

    def unembed(self, x: Tensor, head: Weight) -> Tensor:
        """Return the logits of the batch's output rows. Only selection or a loss follows."""


class Lane(Protocol):
    """What runs one batch at a time."""

    def encode(self, batch: Batch) -> None:
        """Run the encoder, and keep each layer's Memory in the batch's slots."""

    def decode(self, batch: Batch, queries: Sequence[Query]) -> list[Answer]:
        """Run the decoder, and answer the queries, which cover its output rows in order."""


class Backend(Lane, Protocol):
    """A loaded model, as the engine sees it. The engine owns the slots; this owns their layout."""

    page_slots: int  # consecutive slots that are best used by one sequence
    decoder_page_bytes: int
    source_page_bytes: int
    long_after: int  # as the decoder's spec has it
    precision: str  # of the weights. A model that is too small for "int4" has "int8".
    is_quantized: bool  # its products are in integers: "int8" or "int4"
    threads: int  # that lanes may share out

    def align(
        self,
        source: Frames,
        prompt: Sequence[int],
        tokens: Sequence[int],
        heads: Sequence[tuple[int, int]],
        memory_slot: int,
    ) -> NDArray[np.float32]:
        """Feed the tokens after the prompt, and return these (layer, head) of cross-attention.

        The shape is [heads, tokens + 1, source positions]: as each token, and then the end, is
        written. It runs within a step, and the source is in the cache, up to `memory_slot`.
        """

    def lane(self, number: int, threads: int) -> Lane:
        """Return one of up to `self.threads` lanes, which may run at once on different slots."""

    def encode_in_slices(self, batch: Batch, seconds: float) -> Iterator[None]:
        """Run `encode`, yielding about this often so that other batches may run."""

    def decode_in_slices(
        self, batch: Batch, queries: Sequence[Query], seconds: float
    ) -> Generator[None, None, list[Answer]]:
        """Run `decode`, yielding about this often so that other batches may run."""
