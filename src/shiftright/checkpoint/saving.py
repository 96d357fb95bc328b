"""Writes weights under their family's own tensor names, so that transformers loads them too."""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import save_file

from shiftright.checkpoint.tensors import Array
from shiftright.families.family import Architecture

WEIGHTS_FILE = "model.safetensors"


def save_weights(
    folder: Path,
    architecture: Architecture,
    values: Mapping[str, Array],
    homes: Mapping[str, list[str]],
) -> None:
    """`values` go by the model's name plus ".weight" or ".bias".

    `homes` gives, for each parameter that may be tied, the modules to store it in.
    """
    tensors = {}
    for key, value in values.items():
        name, _, kind = key.rpartition(".")
        place = architecture.layout[name]
        if kind == "bias" and place.lone_bias:
            tensors[place.lone_bias] = value[None]
            continue
        if name in homes:
            parts = [(module, value) for module in homes[name]]
        else:  # in an encoder-decoder, stacked modules are equally large
            parts = list(zip(place.modules, np.split(value, len(place.modules)), strict=True))
        for module, part in parts:
            prefix = "" if module == "lm_head" else architecture.optional_prefix
            tensors[f"{prefix}{module}.{kind}"] = part.T if place.transposed else part
    write_tensors(folder / WEIGHTS_FILE, tensors, {"format": "pt"})


def write_tensors(path: Path, tensors: Mapping[str, Array], metadata: dict[str, str]) -> None:
    with replacing(path) as temporary:
        temporary.touch()
        mode = temporary.stat().st_mode  # the library makes files that only their owner can read
        try:
            save_file(
                {k: np.asarray(v, order="C") for k, v in tensors.items()}, temporary, metadata
            )
        except SafetensorError as error:
            raise OSError(None, str(error), str(path)) from None
        temporary.chmod(mode)


def write_json(path: Path, values: Mapping[str, Any]) -> None:
    with replacing(path) as temporary:
        temporary.write_text(json.dumps(values, indent=2) + "\n")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a file to write. It takes the place of `path` once it is whole and on the disk."""
    temporary = path.with_name(f".{path.name}.partial")
    try:
        temporary.unlink(missing_ok=True)
        yield temporary
        with temporary.open("rb") as file:
            os.fsync(file.fileno())
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)
