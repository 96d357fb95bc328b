"""The tensors of safetensors files, as read-only arrays over the mapped files."""

import json
import math
import mmap
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open

from shiftright.checkpoint.folder import damaged, weight_files
from shiftright.errors import ShiftrightError

Array = NDArray[Any]


class Tensors:
    def __init__(self, folder: Path, optional_prefix: str = "") -> None:
        self._maps: list[mmap.mmap] = []
        self._entries: dict[str, tuple[mmap.mmap, int, dict[str, Any]]] = {}
        for name in weight_files(folder):
            self._map(folder / name, optional_prefix)

    def __contains__(self, name: str) -> bool:
        return name in self._entries

    def __getitem__(self, name: str) -> Array:
        mapping, data_start, entry = self._entries[name]
        start = data_start + entry["data_offsets"][0]
        values = np.frombuffer(mapping, _dtype(name, entry), math.prod(entry["shape"]), start)
        return values.reshape(entry["shape"])

    def release(self) -> None:
        """Drops the pages read so far from this process's memory. The arrays stay valid."""
        for mapping in self._maps:
            mapping.madvise(mmap.MADV_DONTNEED)

    def _map(self, path: Path, optional_prefix: str) -> None:
        if not path.exists():
            raise ShiftrightError(
                f"{path.parent} has no {path.name}. Weights must be in the safetensors format; "
                "transformers' save_pretrained writes it."
            )
        try:
            # The library checks the header against the file. It can only copy tensors, though,
            # so the offsets for mapping them are read here.
            with safe_open(path, "numpy"), path.open("rb") as file:
                mapping = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        except (OSError, SafetensorError) as error:
            raise damaged(path, f"it is cut short or not a safetensors file ({error})") from None
        data_start = 8 + int.from_bytes(mapping[:8], "little")
        self._maps.append(mapping)
        for name, entry in json.loads(mapping[8:data_start]).items():
            self._entries[name.removeprefix(optional_prefix)] = mapping, data_start, entry


def _dtype(name: str, entry: dict[str, Any]) -> Any:
    match entry["dtype"]:
        case "F32":
            return np.float32
        case "F16":
            return np.float16
        case "BF16":
            from ml_dtypes import bfloat16

            return bfloat16
    raise ShiftrightError(
        f"The tensor {name} is stored as {entry['dtype']}. "
        "Use a checkpoint in float32, float16 or bfloat16."
    )
