"""The decoding settings that a checkpoint ships: its defaults, and those of its tasks."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from shiftright import options
from shiftright.checkpoint.folder import read_json
from shiftright.errors import ShiftrightError
from shiftright.families.prompting import Task

# transformers' settings that would change the output and are not implemented,
# each with the value that leaves the output alone.
_NOT_IMPLEMENTED = {
    "constraints": [],
    "dola_layers": [],
    "encoder_no_repeat_ngram_size": 0,
    "encoder_repetition_penalty": 1,
    "eta_cutoff": 0,
    "exponential_decay_length_penalty": [],
    "forced_decoder_ids": [],
    "guidance_scale": 1,
    "max_time": None,
    "penalty_alpha": 0,
    "sequence_bias": [],
    "token_healing": False,
    "top_h": None,
    "watermarking_config": None,
}
# The others change no output, or are shiftright's own, which transformers would ignore in a file.
_HONOURED = options.NAMES - {
    "seed",
    "cache_salt",
    "pad_token_id",
    "presence_penalty",
    "frequency_penalty",
    "logit_bias",
    "logits_callback",
    "target_prefix",
    "return_alternatives",
    "force_words",
    "bad_words",
    "regex",
    "json_schema",
    "top_logprobs",
}


@dataclass(frozen=True)
class Settings:
    defaults: Mapping[str, Any]
    tasks: Mapping[str, Task]  # such as "summarization" and "translation_en_to_de"
    bos_token_id: int | None
    values: Mapping[str, Any]  # as the file has them


def read_settings(folder: Path, config: Mapping[str, Any], takes_audio: bool = False) -> Settings:
    path = folder / "generation_config.json"
    values = read_json(path) if path.exists() else _with_text_model(config)
    # A speech model's forced tokens are its language and task, which its family reads.
    defaults = _defaults({**values, "forced_decoder_ids": None} if takes_audio else values)
    bos = values.get("bos_token_id")
    bos = bos if type(bos) is int and bos >= 0 else None
    for start in config.get("decoder_start_token_id"), bos:
        if start is not None:
            defaults.setdefault("decoder_start_token_id", start)
    # An adapter has no config.json, so it declares its tasks with its decoding settings.
    tasks = values.get("task_specific_params") or config.get("task_specific_params")
    return Settings(
        defaults,
        {
            name: Task(str(task.get("prefix") or ""), _defaults(task))
            for name, task in (tasks.items() if isinstance(tasks, dict) else ())
            if isinstance(task, dict)
        },
        bos,
        values,
    )


def _with_text_model(config: Mapping[str, Any]) -> Mapping[str, Any]:
    """Add a multimodal config's text_config to it, since only that may name the end tokens."""
    text = config.get("text_config")
    if not isinstance(text, dict):
        return config
    return text | {key: value for key, value in config.items() if value is not None}


def _defaults(values: Mapping[str, Any]) -> dict[str, Any]:
    for name, harmless in _NOT_IMPLEMENTED.items():
        if values.get(name) not in (None, harmless):
            raise ShiftrightError(
                f"The checkpoint's decoding setting {name} is not supported. To decode without "
                "it, remove it from generation_config.json in a copy of the folder."
            )
    values = {**values, "stop": values.get("stop_strings")}
    return {k: v for k, v in values.items() if k in _HONOURED and v is not None}
