"""A model's folder on this machine, and its small JSON files."""

import json
from pathlib import Path
from typing import Any

from shiftright.errors import ShiftrightError

SINGLE_FILE = "model.safetensors"
SHARD_INDEX = "model.safetensors.index.json"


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
    """The names of the files that should hold the weights, whether or not they exist."""
    if (folder / SINGLE_FILE).exists() or not (folder / SHARD_INDEX).exists():
        return [SINGLE_FILE]
    shards = read_json(folder / SHARD_INDEX).get("weight_map")
    if not isinstance(shards, dict) or any(Path(str(n)).name != n for n in shards.values()):
        raise damaged(folder / SHARD_INDEX, "its weight_map must name files in the same folder")
    return sorted(set(shards.values()))


def damaged(path: Path, cause: object) -> ShiftrightError:
    return ShiftrightError(f"Cannot read {path}: {cause}. Download or copy the file again.")
