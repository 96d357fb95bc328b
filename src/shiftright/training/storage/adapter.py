"""Trained LoRA factors, as the two files of a PEFT folder."""

from collections.abc import Mapping
from pathlib import Path

from shiftright.backends.torch.lora import LowRank
from shiftright.checkpoint.folder import ADAPTER_CONFIG_FILE, ADAPTER_WEIGHTS_FILE
from shiftright.checkpoint.saving import write_json, write_tensors
from shiftright.families.family import Architecture
from shiftright.training.storage.state import AdapterBase


def write_adapter(
    folder: Path, architecture: Architecture, updates: Mapping[str, LowRank], base: AdapterBase
) -> None:
    """Write the config and the tensors. `updates` are keyed by projection, and have one rank."""
    # In a multimodal model the text model has another name, and a vision tower has q_proj too.
    is_inner = bool(architecture.unread_parts)
    prefix = architecture.other_prefixes[0] if is_inner else architecture.optional_prefix
    tensors, modules = {}, []
    for name, update in updates.items():
        for module, pair in zip(architecture.layout[name].modules, update.factors(), strict=True):
            modules.append(prefix + module)
            for letter, factor in zip("AB", pair, strict=True):
                key = f"base_model.model.{modules[-1]}.lora_{letter}.weight"
                tensors[key] = factor.detach().cpu().numpy()
    name, update = next(iter(updates.items()))
    config = {
        "peft_type": "LORA",
        "task_type": "SEQ_2_SEQ_LM" if architecture.spec.encoder else "CAUSAL_LM",
        "base_model_name_or_path": base.name,
        "revision": base.revision,
        "r": update.up.shape[1],
        "lora_alpha": update.up.shape[1],  # a scale of 1, as the factors are scaled already
        "lora_dropout": 0.0,
        "bias": "none",
        "fan_in_fan_out": architecture.layout[name].transposed,
        "target_modules": modules if is_inner else sorted({m.rpartition(".")[2] for m in modules}),
        "inference_mode": True,
    }
    write_json(folder / ADAPTER_CONFIG_FILE, config)
    write_tensors(folder / ADAPTER_WEIGHTS_FILE, tensors, {"format": "pt"})
