"""A model's folder on this machine, and its small JSON files."""

import json
from pathlib import Path
from typing import Any

from shiftright.errors import ShiftrightError

WEIGHT_FORMATS = ("model.safetensors", "pytorch_model.bin")  # best first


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


def damaged(path: Path, cause: object) -> ShiftrightError:
    return ShiftrightError(f"Cannot read {path}: {cause}. Download or copy the file again.")
