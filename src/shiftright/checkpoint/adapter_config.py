"""A PEFT adapter's adapter_config.json. A setting that is not implemented is refused by name."""

import math
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from shiftright.checkpoint.folder import ADAPTER_CONFIG_FILE, read_json
from shiftright.errors import ShiftrightError

_READ = {
    "peft_type",
    "task_type",
    "base_model_name_or_path",
    "revision",
    "r",
    "lora_alpha",
    "rank_pattern",
    "alpha_pattern",
    "use_rslora",
    "use_dora",
    "init_lora_weights",
    "modules_to_save",
    "trainable_token_indices",
}
# These say which tensors there are, which the file shows too. peft also corrects fan_in_fan_out
# to suit each layer.
_SHOWN_BY_TENSORS = {
    "target_modules",
    "exclude_modules",
    "layers_to_transform",
    "layers_pattern",
    "fan_in_fan_out",
    "bias",
    "lora_bias",
    "ensure_weight_tying",
    "modules_to_tie",
    "target_modules_to_tie",
}
_WITHOUT_EFFECT = {
    "auto_mapping",
    "peft_version",
    "inference_mode",
    "lora_dropout",
    "merge_weights",
    "megatron_core",
    "qalora_group_size",
    "runtime_config",
    "eva_config",
    "velora_config",
    # These matter only with their init_lora_weights.
    "loftq_config",
    "corda_config",
    "astra_config",
    "lora_ga_config",
}
_INITIALISATIONS = (None, True, False, "gaussian", "eva", "orthogonal")  # leave the base as it is
_OTHER_TASKS = ("SEQ_CLS", "TOKEN_CLS", "QUESTION_ANS", "FEATURE_EXTRACTION")


class AdapterConfig:
    def __init__(self, folder: Path) -> None:
        self.path = folder / ADAPTER_CONFIG_FILE
        if not self.path.exists():
            raise ShiftrightError(f"{folder} has no {self.path.name}. Name a PEFT adapter.")
        self._values = values = read_json(self.path)
        if values.get("peft_type") != "LORA":
            raise self._unsupported("peft_type", "Choose a LoRA adapter")
        if values.get("task_type") in _OTHER_TASKS:
            raise self._unsupported("task_type", "Choose an adapter that generates text")
        if values.get("init_lora_weights") not in _INITIALISATIONS:
            raise self._unsupported("init_lora_weights")
        for key in sorted(values.keys() - _READ - _SHOWN_BY_TENSORS - _WITHOUT_EFFECT):
            if values[key]:
                raise self._unsupported(key)
        self.base: str = self._get("base_model_name_or_path", str, "")
        self.base_revision: str | None = self._get("revision", str, "") or None
        self._copied: list[object] = self._get("modules_to_save", list, [])
        self.uses_dora: bool = self._get("use_dora", bool, False)

    def rank(self, module: str) -> int:
        return int(self._for_module("r", "rank_pattern", module))

    def scale(self, module: str) -> float:
        """Return the factor by which the product of the module's two matrices is multiplied."""
        rank = max(self.rank(module), 1)
        divisor = math.sqrt(rank) if self._get("use_rslora", bool, False) else rank
        return self._for_module("lora_alpha", "alpha_pattern", module) / divisor

    def has_own_copy(self, tensor: str) -> bool:
        """Check whether peft trained an untied copy of the module that holds this tensor."""
        return any(f"{module}." in tensor for module in self._copied)

    def trained_tokens(self, module: str) -> list[int]:
        """The rows of the module's table that were trained whole."""
        tokens = self._values.get("trainable_token_indices")
        if isinstance(tokens, Mapping):
            tokens = next((tokens[name] for name in tokens if module.endswith(name)), None)
        if not isinstance(tokens, list) or any(type(token) is not int for token in tokens):
            raise self._unsupported("trainable_token_indices")
        return tokens

    def _for_module(self, key: str, patterns_key: str, module: str) -> float:
        value = self._values.get(key, 8)
        for pattern, own in self._get(patterns_key, dict, {}).items():
            try:
                is_match = re.fullmatch(rf"(.*\.)?({pattern})", module)
            except re.error:
                raise self._unsupported(patterns_key) from None
            if is_match:
                key, value = patterns_key, own
                break
        if type(value) not in (int, float) or not abs(value) < 1e30:
            raise self._unsupported(key)
        return float(value)

    def _get(self, key: str, kind: type, default: Any) -> Any:
        value = default if self._values.get(key) is None else self._values[key]
        if not isinstance(value, kind):
            raise self._unsupported(key)
        return value

    def _unsupported(
        self, key: str, advice: str = "Merge the adapter with peft, and load the result"
    ) -> ShiftrightError:
        return ShiftrightError(
            f"{self.path} sets {key} to {self._values.get(key)!r:.80}, which is not supported. "
            f"{advice}."
        )
