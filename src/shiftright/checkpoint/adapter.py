"""A PEFT LoRA adapter's folder, with its tensors sorted by what they do."""

import re
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from shiftright.checkpoint.adapter_config import AdapterConfig
from shiftright.checkpoint.folder import ADAPTER_FORMATS, adapter_file
from shiftright.checkpoint.tensors import Array, Tensors
from shiftright.errors import ShiftrightError

# What follows a module's name in a tensor's. Some writers leave the adapter's own name in.
_UPDATE = re.compile(
    r"(?P<module>.+?)\.(?:token_adapter\.)?"
    r"(?P<part>lora_(?:embedding_)?[AB]|lora_magnitude_vector|trainable_tokens_delta)"
    r"(?:\.default)?(?:\.weight|(?<=lora_B)(?P<bias>\.bias))?"
)
_COPY = re.compile(r"\.modules_to_save(?:\.default)?(?=\.)")
_WRAPPED = re.compile(r"\.(?:token_adapter|base_layer|original_module)(?=\.)")


@dataclass
class WeightDelta:
    """What an adapter adds to one module."""

    module: str  # as peft names it, which its patterns refer to
    parts: dict[str, str] = field(default_factory=dict)  # tensor names, by "lora_A" and so on

    @property
    def has_rows(self) -> bool:
        return "trainable_tokens_delta" in self.parts

    @property
    def has_factors(self) -> bool:
        return any(part.startswith("lora_") for part in self.parts)


class Adapter:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.config = AdapterConfig(folder)
        if not (name := adapter_file(folder)):
            raise ShiftrightError(
                f"{folder} has no {ADAPTER_FORMATS[0]}. Copy the adapter's weights there."
            )
        self.tensors = Tensors(folder, lambda key: key.removeprefix("base_model.model."), [name])
        self.applied: set[str] = set()  # the names of the tensors that have found a use
        self.digest = self.tensors.digest(self.config.path.read_bytes())
        self.updates: dict[str, WeightDelta] = {}  # by module
        # The names of whole tensors, by those of the model's that they stand in for.
        self.replacements: dict[str, str] = {}  # also for whatever is tied to it
        self.copies: dict[str, str] = {}  # for that module alone
        for name in self.tensors:
            self._classify(name)
        if not (self.updates or self.replacements or self.copies):
            raise ShiftrightError(f"The adapter in {folder} holds no tensors. Save it again.")

    def part(self, update: WeightDelta, part: str, *shape: int) -> Array:
        if part not in update.parts:
            raise self.mismatch_error(f"lacks the tensor {update.module}.{part}")
        tensor = self.tensors[update.parts[part]]
        if tensor.shape != shape:
            raise self.shape_error(update.parts[part], shape)
        self.applied.add(update.parts[part])
        return tensor

    def shape_error(self, name: str, shape: tuple[int, ...]) -> ShiftrightError:
        return self.mismatch_error(
            f"has {name} shaped {list(self.tensors[name].shape)}, not {list(shape)}"
        )

    def mismatch_error(self, problem: str) -> ShiftrightError:
        made_for = f" It was made for {self.config.base}." if self.config.base else ""
        return ShiftrightError(
            f"The adapter in {self.folder} does not fit the model: it {problem}.{made_for}"
        )

    def _classify(self, name: str) -> None:
        if match := _UPDATE.fullmatch(name):
            update = self.updates.setdefault(match["module"], WeightDelta(match["module"]))
            self._register(update.parts, match["part"] + (match["bias"] or ""), name)
        elif _COPY.search(name):
            self._register(self.copies, _COPY.sub("", name), name)
        elif _WRAPPED.search(name):
            self._register(self.replacements, _WRAPPED.sub("", name), name)
        else:
            has_original = name.removesuffix("weight") + "original_module.weight" in self.tensors
            is_copy = has_original or self.config.has_own_copy(name)
            self._register(self.copies if is_copy else self.replacements, name, name)

    def _register(self, names: dict[str, str], key: str, name: str) -> None:
        """Add a tensor's name under `key`.

        peft saves a resized table under two, which must agree.
        """
        if (first := names.setdefault(key, name)) != name:
            if not np.array_equal(self.tensors[first], self.tensors[name]):
                raise self.mismatch_error(f"has {first} twice, with different values")
            self.applied.add(name)
