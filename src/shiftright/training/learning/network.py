"""The encoder and decoder that decoding runs, with weights that can learn."""

from collections.abc import Sequence
from itertools import accumulate
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from shiftright import families
from shiftright.backends.torch.causal_operations import CausalOps
from shiftright.backends.torch.dropout import Dropout
from shiftright.backends.torch.lora import LowRank
from shiftright.backends.torch.operations import TorchOps
from shiftright.backends.torch.weights import AdaptedWeights, TorchWeights
from shiftright.checkpoint.checkpoint import Checkpoint
from shiftright.checkpoint.saving import save_weights
from shiftright.checkpoint.tensors import Array, Tensors
from shiftright.families.family import Architecture
from shiftright.training.data.corpus import EncodedExample, label_tokens
from shiftright.training.learning.loss import cross_entropy
from shiftright.training.learning.shortlist import Sample
from shiftright.transformer.decoder import Decoder
from shiftright.transformer.encoder import Encoder
from shiftright.transformer.ops import Batch

# PyTorch compiles a CPU kernel for each shape of bfloat16 product, so shapes should recur.
_TOKEN_MULTIPLE = 32


class Network:
    def __init__(
        self,
        checkpoint: Checkpoint,
        device: torch.device,
        dtype: torch.dtype,
        lora_rank: int | None = None,
        seed: int = 0,
    ) -> None:
        """`dtype` is that of the products, and of frozen matrices. What learns is float32."""
        spec, parameters = checkpoint.spec, checkpoint.parameters
        self.device = device
        self.dtype = dtype
        self.architecture = families.describe(checkpoint.config)
        self._others = _non_text_tensors(checkpoint.folder, self.architecture)
        self.updates: dict[str, LowRank] = {}  # by projection
        if lora_rank:
            adapted = AdaptedWeights(parameters, device, dtype, lora_rank, seed)
            self.updates = adapted.updates
        self.weights = adapted if lora_rank else TorchWeights(parameters, device, torch.float32)
        self._encoder = Encoder(self.weights, spec.encoder) if spec.encoder else None
        self._decoder = Decoder(self.weights, spec)
        self._max_length = min((spec.encoder or spec.decoder).max_length, spec.decoder.max_length)
        factors = {f"{name}.down": update.down for name, update in self.updates.items()}
        factors |= {f"{name}.up": update.up for name, update in self.updates.items()}
        self.learned: dict[str, Tensor] = {}  # a tied tensor appears once
        for name, tensor in (factors or self.weights.tensors).items():
            if name != "head.bias" and not tensor.requires_grad:
                self.learned[name] = tensor.requires_grad_()

    def loss(
        self,
        examples: Sequence[EncodedExample],
        start_id: int | None,
        smoothing: float = 0.0,
        dropout: Dropout | None = None,
        sample: Sample | None = None,
    ) -> tuple[Tensor, Tensor]:
        """Return the smoothed and the plain cross-entropy, summed over the labels.

        The decoder begins with `start_id`, or without an encoder, with each example's prompt.
        """
        sources, memories = None, None
        if self._encoder:
            assert start_id is not None
            sources = self._batch([source for source, _ in examples])
            ops = TorchOps(sources, self.device, self.dtype, dropout=dropout)
            memories = self._decoder.remember(ops, self._encoder(ops))
            examples = [([start_id], labels) for _, labels in examples]
        # Each token's row predicts the next token. Only rows that have a label reach the head.
        sequences = [[*prompt, *label_tokens(labels[:-1])] for prompt, labels in examples]
        wanted = np.concatenate([[-1] * len(prompt[1:]) + labels for prompt, labels in examples])
        targets = self._batch(sequences, np.flatnonzero(wanted >= 0).tolist())
        kind = TorchOps if self._encoder else CausalOps
        ops = kind(targets, self.device, self.dtype, sources, dropout)
        labels = ops.indices(wanted[wanted >= 0])
        return cross_entropy(self._decoder(ops, memories), labels, smoothing, sample)

    def save(self, folder: Path) -> None:
        """Writes model.safetensors. Tied tables are stored where the opened file had them."""
        parameters = self.weights.parameters
        tables = {"encoder.tokens", "decoder.tokens", "head"} & parameters.layout.keys()
        stored_in = {name: parameters.modules(name) for name in tables}
        if "shared.weight" in parameters.tensors and ["shared"] not in stored_in.values():
            stored_in["encoder.tokens"].append("shared")
        others = {name: tensor.astype(np.float32) for name, tensor in self._others.items()}
        values = {key: self._value(key) for key in self.weights.tensors}
        save_weights(folder, self.architecture, values, stored_in, self.weights.projections, others)

    @torch.no_grad()
    def _value(self, key: str) -> Array:
        """Return a weight in float32, with its LoRA factors merged in."""
        tensor, name = self.weights.tensors[key].detach(), key.removesuffix(".weight")
        if tensor.dtype != torch.float32:  # a frozen matrix, which may have been rounded
            parts = self.weights.parameters.weight(name, *tensor.shape)
            tensor = torch.from_numpy(np.concatenate(parts).astype(np.float32))
        if update := self.updates.get(name):
            tensor = tensor.cpu().addmm(update.wide_up().cpu(), update.down.cpu())
        return tensor.cpu().numpy()

    def _batch(self, sequences: list[list[int]], output_rows: Sequence[int] = ()) -> Batch:
        """Pack the sequences end to end, and round the size up with tokens that have no labels."""
        count = sum(map(len, sequences))
        if self._encoder:  # always one sequence, so that the source's pairs up with the target's
            filler = [[0] * min(_TOKEN_MULTIPLE - count % _TOKEN_MULTIPLE, self._max_length)]
        else:  # single tokens fit any gap in attention's grid
            filler = [[0]] * (-count % _TOKEN_MULTIPLE)
        sequences = [*sequences, *filler]
        return Batch(
            token_ids=[token for sequence in sequences for token in sequence],
            positions=[position for sequence in sequences for position in range(len(sequence))],
            slots=(),
            offsets=list(accumulate(map(len, sequences), initial=0)),
            previous_slots=(),
            memory_slots=(),
            output_rows=output_rows,
        )


def _non_text_tensors(folder: Path, architecture: Architecture) -> dict[str, Array]:
    """Return a multimodal checkpoint's other tensors, which never run but are saved again."""
    if not architecture.unread_parts:
        return {}
    tensors = Tensors(folder)
    names = [n for n in tensors if architecture.bare(n).startswith(architecture.unread_parts)]
    return {name: tensors[name].copy() for name in names}  # the file will be replaced
