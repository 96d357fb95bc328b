"""Computes gradients and updates the weights. Holds the optimisers and the averaged weights."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

import torch
from torch import Tensor

from shiftright.backends.torch.dropout import Dropout
from shiftright.training.data.corpus import EncodedExample, learned_labels
from shiftright.training.learning.muon import Muon
from shiftright.training.learning.network import Network
from shiftright.training.learning.processes import Processes
from shiftright.training.learning.shortlist import Shortlist
from shiftright.training.recipe import Recipe


class Learner:
    def __init__(
        self,
        network: Network,
        start_id: int | None,
        recipe: Recipe,
        processes: Processes,
        shortlist: Shortlist | None = None,
    ) -> None:
        self.network = network
        self._start_id = start_id
        self._recipe = recipe
        self._processes = processes
        self._shortlist = shortlist
        self._dropout = Dropout(recipe.seed)
        self._optimizers = _optimizers(network, recipe)
        self._averages = {name: weight.detach().clone() for name, weight in network.learned.items()}

    def compute_gradients(
        self, batches: Mapping[int, Sequence[EncodedExample]], tokens: int, dropout: float = 1.0
    ) -> float:
        """Backpropagate this process's batches, and return the cross-entropy per token.

        `tokens` counts the labels of the whole update, so each weighs the same however the
        update is split over batches and processes. `dropout` multiplies the model's rates.
        """
        for weight in self.network.learned.values():
            weight.grad = None
        total = torch.zeros((), device=self.network.device)
        for number, examples in batches.items():
            self._dropout.begin(number, dropout)
            labels = learned_labels(examples)
            sample = self._shortlist.sample(number, labels) if self._shortlist else None
            smoothed, plain = self.network.loss(
                examples, self._start_id, self._recipe.label_smoothing, self._dropout, sample
            )
            (smoothed / tokens).backward()  # type: ignore[no-untyped-call]
            total += plain
        gradients = [w.grad for w in self.network.learned.values() if w.grad is not None]
        self._processes.all_sum([total, *gradients])
        return float(total) / tokens

    @torch.no_grad()
    def update(self, step: int, rate: float) -> None:
        """Apply the gradients, and update the averaged weights. `step` counts from 1."""
        weights = self.network.learned
        if self._recipe.clip:
            torch.nn.utils.clip_grad_norm_(weights.values(), self._recipe.clip)
        for optimizer in self._optimizers:
            for group in optimizer.param_groups:
                group["lr"] = rate
            optimizer.step()
        # A running mean that reaches back over this share of the steps, however many they are.
        share = 1 / (1 + self._recipe.average * (step - 1))
        for name, weight in weights.items():
            self._averages[name].lerp_(weight, share)

    @contextmanager
    def averaged(self) -> Iterator[Network]:
        """Yield the network with its averaged weights, which translate better than the latest."""
        self._swap()
        try:
            with torch.no_grad():
                yield self.network
        finally:
            self._swap()

    def is_finite(self) -> bool:
        return all(bool(tensor.isfinite().all()) for tensor in self.state().values())

    def state(self) -> dict[str, Tensor]:
        tensors: dict[str, Tensor] = {}
        for name, weight in self.network.learned.items():
            tensors |= {f"{name}/value": weight.detach(), f"{name}/average": self._averages[name]}
            for optimizer in self._optimizers:
                tensors |= {f"{name}/{k}": v for k, v in optimizer.state.get(weight, {}).items()}
        return tensors

    @torch.no_grad()
    def restore(self, tensors: Mapping[str, Tensor]) -> None:
        owners = {w: o for o in self._optimizers for g in o.param_groups for w in g["params"]}
        for key, tensor in tensors.items():
            name, _, kind = key.partition("/")
            weight = self.network.learned[name]
            if kind in ("value", "average"):
                (weight if kind == "value" else self._averages[name]).copy_(tensor)
            else:
                owners[weight].state[weight][kind] = tensor.to(weight.device, copy=True)

    def _swap(self) -> None:
        for name, weight in self.network.learned.items():
            weight.data, self._averages[name] = self._averages[name], weight.data


def _optimizers(network: Network, recipe: Recipe) -> list[torch.optim.Optimizer]:
    """Return AdamW, and if asked, Muon for the layers' matrices. All else always gets AdamW."""
    layout, stacked = network.weights.parameters.layout, {}
    if recipe.optimizer == "muon":
        names = network.weights.projections
        stacked = {network.learned[f"{name}.weight"]: len(layout[name].modules) for name in names}
    rest = [weight for weight in network.learned.values() if weight not in stacked]
    groups = [
        {"params": [w for w in rest if w.ndim > 1], "weight_decay": recipe.weight_decay},
        {"params": [w for w in rest if w.ndim == 1], "weight_decay": 0.0},
    ]
    adam = torch.optim.AdamW(groups, betas=(0.9, 0.98), eps=1e-9, fused=True)
    return [adam, Muon(stacked, recipe.weight_decay, network.dtype)] if stacked else [adam]
