"""Writes weights under their family's own tensor names, so that transformers loads them too."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import save_file

from shiftright.checkpoint.folder import WEIGHTS_FILE
from shiftright.checkpoint.tensors import Array
from shiftright.families.family import Architecture
from shiftright.files.writing import replacing


def save_weights(
    folder: Path,
    architecture: Architecture,
    values: Mapping[str, Array],
    homes: Mapping[str, list[str]],
    rows: Mapping[str, list[int]],
    others: Mapping[str, Array],
) -> None:
    """`values` go by the model's name plus ".weight" or ".bias".

    `homes` gives, for each parameter that may be tied, the modules to store it in.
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
        if name in homes:
            parts = [(module, value) for module in homes[name]]
        else:
            cuts = np.cumsum(rows[name][:-1], dtype=int) if name in rows else len(place.modules)
            parts = list(zip(place.modules, np.split(value, cuts), strict=True))
        for module, part in parts:
            prefix = "" if module == "lm_head" else architecture.optional_prefix
            tensors[f"{prefix}{module}.{kind}"] = part.T if place.transposed else part
    write_tensors(folder / WEIGHTS_FILE, tensors, {"format": "pt"})


def write_tensors(path: Path, tensors: Mapping[str, Array], metadata: dict[str, str]) -> None:
    with replacing(path) as file:
        # By name, which needs no copy in memory. The library puts a private file of its own there.
        arrays = {name: np.asarray(values, order="C") for name, values in tensors.items()}
        try:
            save_file(arrays, file.name, metadata)
        except SafetensorError as error:
            raise OSError(None, str(error), str(path)) from None
        with open(file.name, "rb") as written:
            os.fchmod(written.fileno(), os.fstat(file.fileno()).st_mode)
            os.fsync(written.fileno())


def write_json(path: Path, values: Mapping[str, Any]) -> None:
    with replacing(path) as file:
        file.write(json.dumps(values, indent=2).encode() + b"\n")
