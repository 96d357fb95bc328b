"""A model's tensors with an adapter merged in. Each is merged when it is read, and not kept.

The result is what peft computes before merging. So a table and the head that is tied to it part
ways when only one of them is adapted.
"""

import warnings
from collections.abc import Callable
from functools import partial
from weakref import WeakValueDictionary

import numpy as np

from shiftright.checkpoint.adapter import Adapter
from shiftright.checkpoint.lora import low_rank_update, resized, rows_update, with_lora_bias
from shiftright.checkpoint.tensors import Array, TensorSource
from shiftright.errors import ShiftrightWarning
from shiftright.families.family import Architecture, Layout, Stored

_BY_TOKEN = ("decoder.tokens", "head")  # an encoder's table changes size only with one of these


class MergedTensors:
    """Implements TensorSource. Every tensor of the adapter is applied, refused or warned of."""

    def __init__(self, base: TensorSource, adapter: Adapter, architecture: Architecture) -> None:
        self._base = base
        self._adapter = adapter
        own = architecture.bare
        self._updates = {own(module): update for module, update in adapter.updates.items()}
        self._copies = {own(name): saved for name, saved in adapter.copies.items()}
        self._replacements = {own(name): saved for name, saved in adapter.replacements.items()}
        self._changed = {
            *self._copies,
            *self._replacements,
            *map("{}.weight".format, self._updates),
        }
        self._reads: dict[str, Callable[[], Array]] = {}  # of those that differ from the base's
        self._in_use: WeakValueDictionary[str, Array] = WeakValueDictionary()
        self.new_vocabulary = self._new_vocabulary(architecture.layout)  # its size, if it differs
        for name, place in architecture.layout.items():
            for module in place.modules:
                self._plan_weight(name, module, place)
                self._plan_bias(module, place)
        self._report_unapplied(architecture)

    def __contains__(self, name: str) -> bool:
        return name in self._reads or name in self._base

    def __getitem__(self, name: str) -> Array:
        if name not in self._reads:
            return self._base[name]
        if (tensor := self._in_use.get(name)) is None:
            tensor = self._in_use[name] = self._reads[name]()
        return tensor

    def release(self) -> None:
        self._base.release()
        self._adapter.tensors.release()

    def check_unchanged(self) -> None:
        self._base.check_unchanged()
        self._adapter.tensors.check_unchanged()

    def is_on_disk(self) -> bool:
        return self._base.is_on_disk() and self._adapter.tensors.is_on_disk()

    def _new_vocabulary(self, layout: Layout) -> int | None:
        for name in _BY_TOKEN:
            group = [*layout[name].modules, *layout[name].tied_to]
            base_name = self._base_name(group)
            saved_weight = base_name and self._saved_weight(group, base_name)
            if base_name and saved_weight and len(saved_weight()) != len(self._base[base_name]):
                return len(saved_weight())
        return None

    def _plan_weight(self, name: str, module: str, place: Stored) -> None:
        group = [module, *place.tied_to]
        tokens = self.new_vocabulary if name in _BY_TOKEN else None
        is_changed = tokens or any(f"{member}.weight" in self._changed for member in group)
        if not is_changed or (base_name := self._base_name(group)) is None:
            return
        read = self._saved_weight(group, base_name) or partial(self._base.__getitem__, base_name)
        if tokens and len(read()) != tokens:
            read = resized(read, tokens)
        update = self._updates.get(module)
        # peft saves trained rows once, and gives them to every module that is tied to the table.
        for member in group:
            if member in self._updates and self._updates[member].has_rows:
                read = rows_update(read, self._adapter, self._updates[member])
                break
        if update and update.has_factors:
            read = low_rank_update(read, self._adapter, update, place.transposed)
        self._reads[f"{module}.weight"] = read

    def _base_name(self, group: list[str]) -> str | None:
        """Return the name of the first of these tied modules' weights that the base stores."""
        return next((name for m in group if (name := f"{m}.weight") in self._base), None)

    def _saved_weight(self, group: list[str], base_name: str) -> Callable[[], Array] | None:
        """The adapter's own weight for the first of some tied modules, if it has one."""
        names = [f"{module}.weight" for module in group]
        found = [self._copies[name] for name in names[:1] if name in self._copies]
        for name in names:
            # Stored tensors that differ are not tied, whatever the config says.
            if name in self._replacements and (name == names[0] or self._is_tied(name, base_name)):
                found.append(self._replacements[name])
        if not found:
            return None
        # Only the first is used. The others equal it, or a trained copy replaces them.
        self._adapter.applied.update(found)
        saved, original = self._adapter.tensors[found[0]], self._base[base_name]
        may_grow = saved.ndim == 2 and saved.shape[1:] == original.shape[1:]
        if saved.shape != original.shape and not may_grow:
            raise self._adapter.shape_error(found[0], original.shape)
        return partial(self._adapter.tensors.__getitem__, found[0])

    def _is_tied(self, name: str, base_name: str) -> bool:
        is_same = name == base_name or name not in self._base
        return is_same or np.array_equal(self._base[name], self._base[base_name])

    def _plan_bias(self, module: str, place: Stored) -> None:
        bias, update = place.lone_bias or f"{module}.bias", self._updates.get(module)
        added = update.parts.get("lora_B.bias") if update else None
        if bias not in self._base:
            if added:
                raise self._adapter.mismatch_error(
                    f"sets lora_bias, but the model's {module} has no bias"
                )
            return
        read: Callable[[], Array] = partial(self._base.__getitem__, bias)
        found = [saved[bias] for saved in (self._copies, self._replacements) if bias in saved]
        if found:
            self._adapter.applied.update(found)
            read = partial(self._adapter.tensors.__getitem__, found[0])
        if place.lone_bias and self.new_vocabulary:  # [1, vocabulary], and new tokens get zeros
            kept = read()[..., : self.new_vocabulary].astype(np.float32)
            read = partial(np.pad, kept, [(0, 0), (0, self.new_vocabulary - kept.shape[-1])])
        elif update and added:
            read = with_lora_bias(read, self._adapter, update)
        elif not found:
            return
        self._reads[bias] = read

    def _report_unapplied(self, architecture: Architecture) -> None:
        """Refuse unused tensors, or only warn if their part never runs, as a vision tower."""
        unapplied = set(self._adapter.tensors) - self._adapter.applied
        if not unapplied:
            return
        stand_ins = {module for place in architecture.layout.values() for module in place.tied_to}
        targets = {saved: name for name, saved in (self._replacements | self._copies).items()}
        for module, update in self._updates.items():
            targets |= dict.fromkeys(update.parts.values(), f"{module}.weight")
        for saved in sorted(unapplied):
            target = targets.get(saved, saved)
            is_known = target in self._base or target.removesuffix(".weight") in stand_ins
            is_known = is_known or target.startswith(architecture.unread_parts)
            if not is_known or target in self._reads:
                raise self._adapter.mismatch_error(
                    f"has the tensor {saved}, for which the model has no place"
                )
        warnings.warn(
            f"{len(unapplied)} tensors of the adapter in {self._adapter.folder} were left out, "
            f"such as {min(unapplied)}. They belong to parts of the model that do not run.",
            ShiftrightWarning,
            stacklevel=2,
        )
