"""A model's folder on this machine, and its small JSON files."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from shiftright.errors import ShiftrightError

WEIGHTS_FILE = "model.safetensors"
WEIGHT_FORMATS = (WEIGHTS_FILE, "pytorch_model.bin")  # best first
ADAPTER_CONFIG_FILE = "adapter_config.json"
ADAPTER_WEIGHTS_FILE = "adapter_model.safetensors"
ADAPTER_FORMATS = (ADAPTER_WEIGHTS_FILE, "adapter_model.bin")
SETTINGS_FILES = (
    "config.json",
    "generation_config.json",
    "tokenizer_config.json",
    "special_tokens_map.json",
    "added_tokens.json",
    "chat_template.jinja",
)
TOOL_TEMPLATE_FILE = "additional_chat_templates/tool_use.jinja"  # few models have one
VOCABULARY_FILES = (
    "tokenizer.json",
    "vocab.json",
    "target_vocab.json",
    "merges.txt",
    "spiece.model",
    "sentencepiece.bpe.model",
    "source.spm",
    "target.spm",
)
DESCRIPTION_FILES = (*SETTINGS_FILES, *VOCABULARY_FILES)  # everything of a model but its weights


def read_json(path: Path) -> dict[str, Any]:
    """The object in a JSON file, or an empty one if there is no such file."""
    try:
        values = json.loads(path.read_bytes())
    except FileNotFoundError:
        return {}
    except (OSError, ValueError, RecursionError) as error:
        raise damaged(path, error) from None
    if not isinstance(values, dict):
        raise damaged(path, "it holds no JSON object")
    return values


def weight_files(folder: Path) -> list[str]:
    """The names of the files that hold the weights, or that an index says should."""
    for name in WEIGHT_FORMATS:
        index = folder / f"{name}.index.json"
        if (folder / name).exists():
            return [name]
        if index.exists():
            shards = read_json(index).get("weight_map")
            if not isinstance(shards, dict) or any(Path(str(n)).name != n for n in shards.values()):
                raise damaged(index, "its weight_map must name files in the same folder")
            return sorted(set(shards.values()))
    return [WEIGHT_FORMATS[0]]


def has_weights(folder: Path) -> bool:
    """Check that a folder holds the config and all the weights of a model or an adapter."""
    if (folder / ADAPTER_CONFIG_FILE).exists():
        return adapter_file(folder) is not None
    return all((folder / file).exists() for file in ["config.json", *weight_files(folder)])


def last_with(folders: Sequence[Path], *files: str) -> Path:
    """The last of a model's and its adapters' folders that has one of the files, or the model's."""
    having = (folder for folder in folders[:0:-1] if any((folder / f).exists() for f in files))
    return next(having, folders[0])


def adapter_file(folder: Path) -> str | None:
    return next((name for name in ADAPTER_FORMATS if (folder / name).exists()), None)


def damaged(path: Path, cause: object) -> ShiftrightError:
    return ShiftrightError(f"Cannot read {path}: {cause}. Download or copy the file again.")
