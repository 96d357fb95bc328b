"""Writes weights under their family's own tensor names, so that transformers loads them too."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from shiftright.checkpoint.folder import WEIGHTS_FILE
from shiftright.checkpoint.tensors import Array
from shiftright.families.family import Architecture
from shiftright.files.writing import replacing

_STORED_AS = {"float32": "F32", "float16": "F16", "bfloat16": "BF16", "float64": "F64"}


def save_weights(
    folder: Path,
    architecture: Architecture,
    values: Mapping[str, Array],
    stored_in: Mapping[str, list[str]],
    rows: Mapping[str, list[int]],
    others: Mapping[str, Array],
) -> None:
    """Write model.safetensors.

    `values` go by the model's name plus ".weight" or ".bias".

    `stored_in` gives, for each parameter that may be tied, the modules to store it in.
    `rows` gives the size of each module in a stacked parameter, unless they are equally large.
    `others` are stored as they are.
    """
    tensors = dict(others)
    for key, value in values.items():
        name, _, kind = key.rpartition(".")
        place = architecture.layout[name]
        if kind == "bias" and place.lone_bias:
            tensors[place.lone_bias] = value[None]
            continue
        if name in stored_in:
            parts = [(module, value) for module in stored_in[name]]
        else:
            cuts = np.cumsum(rows[name][:-1], dtype=int) if name in rows else len(place.modules)
            parts = list(zip(place.modules, np.split(value, cuts), strict=True))
        for module, part in parts:
            prefix = "" if module == "lm_head" else architecture.optional_prefix
            tensors[f"{prefix}{module}.{kind}"] = part.T if place.transposed else part
    write_tensors(folder / WEIGHTS_FILE, tensors, {"format": "pt"})


def write_tensors(path: Path, tensors: Mapping[str, Array], metadata: dict[str, str]) -> None:
    """Write a safetensors file. The library would need a copy in memory, or a file of its own."""
    # The widest types go first, so that each tensor is aligned.
    names = sorted(tensors, key=lambda name: (-tensors[name].itemsize, name))
    header: dict[str, Any] = {"__metadata__": metadata}
    end = 0
    for name in names:
        values = tensors[name]
        start, end = end, end + values.nbytes
        dtype = _STORED_AS[values.dtype.name]
        header[name] = {"dtype": dtype, "shape": values.shape, "data_offsets": [start, end]}
    text = json.dumps(header, ensure_ascii=False, separators=(",", ":")).encode()
    text += b" " * (-len(text) % 8)
    with replacing(path) as file:
        file.write(len(text).to_bytes(8, "little") + text)
        for name in names:
            file.write(np.ascontiguousarray(tensors[name]).reshape(-1).view(np.uint8).data)


def write_json(path: Path, values: Mapping[str, Any]) -> None:
    with replacing(path) as file:
        file.write(json.dumps(values, indent=2).encode() + b"\n")
