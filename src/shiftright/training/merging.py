"""Writes a model and its adapters as one plain checkpoint. This needs no PyTorch."""

import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from ml_dtypes import bfloat16

from shiftright import families, system
from shiftright.checkpoint.checkpoint import Checkpoint
from shiftright.checkpoint.folder import WEIGHTS_FILE
from shiftright.checkpoint.saving import write_json, write_tensors
from shiftright.checkpoint.tensors import Array, Tensors
from shiftright.errors import ShiftrightError
from shiftright.families.family import Architecture
from shiftright.files.outputs import naming_the_output
from shiftright.training.storage.description import copy_description, write_config
from shiftright.training.storage.run_folder import RunFolder

DTYPES: dict[str, Any] = {"float32": np.float32, "bfloat16": bfloat16, "float16": np.float16}

_SHARD_BYTES = 2 << 30  # a shard is held in memory
_UNFINISHED = ".merge.partial"
_SHARED = "shared.weight"
_TABLES = ("encoder.tokens", "decoder.tokens", "head")


def write_merged(checkpoint: Checkpoint, folder: Path, dtype: str) -> None:
    if not checkpoint.adapter_digests:
        raise ShiftrightError(
            f"{checkpoint.origins[-1].name} is a whole model already. Name a LoRA adapter as the "
            "model, or with --adapter."
        )
    unfinished = folder / _UNFINISHED
    mode = system.mode_of(checkpoint.folders[-1]) & 0o777 | 0o700  # as private as the adapter
    with naming_the_output(folder), RunFolder(folder).locked(mode):
        if set(folder.iterdir()) - {unfinished}:
            raise ShiftrightError(f"{folder} already holds files. Name a new or empty folder.")
        shutil.rmtree(unfinished, ignore_errors=True)
        unfinished.mkdir()
        try:
            _write_model(checkpoint, unfinished, dtype)
            # config.json goes last, and marks the model as complete.
            for file in sorted(unfinished.iterdir(), key=lambda file: file.name == "config.json"):
                file.rename(folder / file.name)
        finally:
            shutil.rmtree(unfinished, ignore_errors=True)


def _write_model(checkpoint: Checkpoint, folder: Path, dtype: str) -> None:
    architecture = families.describe(checkpoint.config)
    names = _tensor_names(checkpoint, architecture)
    changes: dict[str, Any] = {"dtype": dtype}
    (head,) = architecture.layout["head"].modules
    has_own_head = any(name.endswith(f"{head}.weight") for name in names)
    if has_own_head and checkpoint.spec.encoder is None:
        changes["tie_word_embeddings"] = False  # or other engines would ignore a trained head
    copy_description(checkpoint.folders, folder)
    write_config(checkpoint, folder, changes)
    tensors = checkpoint.parameters.tensors
    _write_shards(((n, _cast(tensors[bare], dtype, n)) for n, bare in names.items()), folder)
    tensors.check_unchanged()


def _tensor_names(checkpoint: Checkpoint, architecture: Architecture) -> dict[str, str]:
    """Map each name to save to that of the merged tensor. The base's names are kept."""
    layout, merged = architecture.layout, checkpoint.parameters.tensors
    stored = {architecture.bare(name): name for name in Tensors(checkpoint.folder)}
    prefix = next((name.removesuffix(bare) for bare, name in stored.items() if name != bare), "")
    wanted = {bare: bare for bare in stored if bare.startswith(architecture.unread_parts)}
    for name, place in layout.items():
        biases = [place.lone_bias] if place.lone_bias else [f"{m}.bias" for m in place.modules]
        weights = [] if name in _TABLES else [f"{module}.weight" for module in place.modules]
        wanted |= {bare: bare for bare in (*weights, *biases) if bare in merged}
    wanted |= _table_names(checkpoint, architecture, set(stored))

    def saved_name(bare: str) -> str:
        is_outside = bare == f"{layout['head'].modules[0]}.weight"
        return stored.get(bare) or (bare if is_outside else prefix + bare)

    return {saved_name(bare): source for bare, source in wanted.items()}


def _table_names(
    checkpoint: Checkpoint, architecture: Architecture, stored: set[str]
) -> dict[str, str]:
    """Save the embeddings and the head once if they are still tied, or else each by itself."""
    merged = checkpoint.parameters.tensors
    reads_tokens = checkpoint.spec.encoder and not checkpoint.spec.takes_audio
    tables = _TABLES if reads_tokens else ("decoder.tokens", "head")
    places = {name: architecture.layout[name] for name in tables}
    sources = {name: f"{checkpoint.parameters.modules(name)[0]}.weight" for name in places}
    embedding = sources["decoder.tokens"]
    names = {f"{place.modules[0]}.weight": sources[name] for name, place in places.items()}
    are_tied = bool(places["head"].tied_to) and all(
        source == embedding or np.array_equal(merged[source], merged[embedding])
        for source in sources.values()
    )
    if _SHARED in stored:  # an encoder-decoder's home for all of them, or else a spare one
        source = sources["encoder.tokens"]
        is_spare = not places["head"].tied_to and merged[_SHARED].shape == merged[source].shape
        return {_SHARED: _SHARED if is_spare else source} | ({} if are_tied else names)
    if are_tied:
        del names[f"{places['head'].modules[0]}.weight"]
    return names


def _cast(tensor: Array, dtype: str, name: str) -> Array:
    with np.errstate(over="ignore"):
        cast = tensor.astype(DTYPES[dtype], copy=False)
    if dtype == "float16" and np.isinf(cast).any():
        raise ShiftrightError(f"{name} has values too large for float16. Choose bfloat16.")
    return cast


def _write_shards(tensors: Iterable[tuple[str, Array]], folder: Path) -> None:
    """Write model.safetensors, or for a large model, numbered files and their index."""
    shards, total = [], 0
    for number, shard in enumerate(_in_shards(tensors)):
        write_tensors(folder / str(number), shard, {"format": "pt"})
        shards.append(list(shard))
        total += sum(tensor.nbytes for tensor in shard.values())
        shard.clear()
    if len(shards) == 1:
        (folder / "0").rename(folder / WEIGHTS_FILE)
        return
    stored_in: dict[str, str] = {}
    for number, names in enumerate(shards):
        file = f"model-{number + 1:05}-of-{len(shards):05}.safetensors"
        (folder / str(number)).rename(folder / file)
        stored_in |= dict.fromkeys(names, file)
    index = {"metadata": {"total_size": total}, "weight_map": stored_in}
    write_json(folder / f"{WEIGHTS_FILE}.index.json", index)


def _in_shards(tensors: Iterable[tuple[str, Array]]) -> Iterator[dict[str, Array]]:
    shard: dict[str, Array] = {}
    size = 0
    for name, tensor in tensors:
        if shard and size + tensor.nbytes > _SHARD_BYTES:
            yield shard
            shard, size = {}, 0
        shard[name] = tensor
        size += tensor.nbytes
    yield shard
