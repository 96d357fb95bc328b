"""The encoder and decoder that decoding runs, with weights that can learn."""

from collections.abc import Sequence
from itertools import accumulate
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from shiftright import families
from shiftright.backends.torch.dropout import Dropout
from shiftright.backends.torch.operations import TorchOps
from shiftright.backends.torch.weights import TorchWeights
from shiftright.checkpoint.checkpoint import Checkpoint
from shiftright.checkpoint.saving import save_weights
from shiftright.masks import shift_right
from shiftright.training.corpus import Example
from shiftright.training.loss import cross_entropy
from shiftright.training.shortlist import Sample
from shiftright.transformer.decoder import Decoder
from shiftright.transformer.encoder import Encoder
from shiftright.transformer.ops import Batch

# PyTorch compiles a CPU kernel for each shape of bfloat16 product, so shapes should recur.
_TOKEN_MULTIPLE = 32


class Network:
    def __init__(self, checkpoint: Checkpoint, device: torch.device, dtype: torch.dtype) -> None:
        """The weights are float32. `dtype` is that of the products."""
        spec = checkpoint.spec
        assert spec.encoder is not None
        self.device = device
        self.dtype = dtype
        self.weights = TorchWeights(checkpoint.parameters, device, torch.float32)
        self._encoder = Encoder(self.weights, spec.encoder)
        self._decoder = Decoder(self.weights, spec)
        self._architecture = families.describe(checkpoint.config)
        self._max_length = min(spec.encoder.max_length, spec.decoder.max_length)
        self.learned: dict[str, Tensor] = {}  # a tied tensor appears once
        for name, tensor in self.weights.tensors.items():
            if name != "head.bias" and not tensor.requires_grad:
                self.learned[name] = tensor.requires_grad_()

    def loss(
        self,
        examples: Sequence[Example],
        start_id: int,
        smoothing: float = 0.0,
        dropout: Dropout | None = None,
        sample: Sample | None = None,
    ) -> tuple[Tensor, Tensor]:
        """Teacher forcing: the smoothed and the plain cross-entropy, summed over target tokens."""
        sources = self._batch([source for source, _ in examples])
        targets = self._batch([shift_right(labels, start_id, start_id) for _, labels in examples])
        ops = TorchOps(sources, self.device, self.dtype, dropout=dropout)
        memories = self._decoder.remember(ops, self._encoder(ops))
        ops = TorchOps(targets, self.device, self.dtype, sources, dropout)
        labels = ops.indices(np.concatenate([target for _, target in examples]))
        return cross_entropy(self._decoder(ops, memories), labels, smoothing, sample)

    def save(self, folder: Path) -> None:
        """Writes model.safetensors. Tied tables are stored where the opened file had them."""
        parameters, tensors = self.weights.parameters, self.weights.tensors
        homes = {n: parameters.modules(n) for n in ("encoder.tokens", "decoder.tokens", "head")}
        if "shared.weight" in parameters.tensors and ["shared"] not in homes.values():
            homes["encoder.tokens"].append("shared")
        values = {name: tensor.detach().cpu().numpy() for name, tensor in tensors.items()}
        save_weights(folder, self._architecture, values, homes)

    def _batch(self, sequences: list[list[int]]) -> Batch:
        """End to end, then one more sequence that rounds up the size and has no labels."""
        count = sum(map(len, sequences))
        filler = min(_TOKEN_MULTIPLE - count % _TOKEN_MULTIPLE, self._max_length)
        sequences = [*sequences, [0] * filler]
        return Batch(
            token_ids=[token for sequence in sequences for token in sequence],
            positions=[position for sequence in sequences for position in range(len(sequence))],
            slots=(),
            offsets=list(accumulate(map(len, sequences), initial=0)),
            previous_slots=(),
            memory_slots=(),
            output_rows=range(count),
        )
