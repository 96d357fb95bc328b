"""The model that a run starts from: a float32 copy, or for LoRA, a reference to the original."""

import hashlib
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from shiftright import families
from shiftright.checkpoint.checkpoint import Checkpoint, open_checkpoint
from shiftright.checkpoint.folder import read_json, weight_files
from shiftright.checkpoint.origins import Origin
from shiftright.checkpoint.saving import write_json
from shiftright.checkpoint.settings import read_settings
from shiftright.errors import ShiftrightError
from shiftright.tokenization.tokenizer import tokenizer_of
from shiftright.training.data.labelling import Labeller, find_labeller
from shiftright.training.data.pairs import Languages
from shiftright.training.data.seq2seq import tasks_with_pair
from shiftright.training.learning.network import Network
from shiftright.training.recipe import Recipe
from shiftright.training.storage.description import TASKS, copy_description, write_config
from shiftright.training.storage.state import AdapterBase, TrainingState

_SAMPLED_BLOCKS, _BLOCK_BYTES = 256, 4096


def start_from(
    checkpoint: Checkpoint, folder: Path, recipe: Recipe, languages: Languages
) -> AdapterBase | None:
    """Writes all that describes the new model into `folder`, and without LoRA, its weights."""
    _, name, revision = checkpoint.origins[-1]
    base = AdapterBase(name, revision, _digest(checkpoint)) if recipe.lora_rank else None
    if base and checkpoint.adapter_digests and not recipe.merge:
        raise ShiftrightError(
            f"{name} has an adapter already, and peft cannot open an adapter of an adapter. "
            "Add --merge, or train that adapter on with --resume and a larger budget."
        )
    copy_description(checkpoint.folders, folder)
    architecture = families.describe(checkpoint.config)
    decoding = read_json(folder / "generation_config.json")
    tasks = tasks_with_pair(checkpoint, *languages) or decoding.get(TASKS)
    if base and not recipe.merge:
        # With a config.json beside an adapter, transformers would look for its base there too.
        if tasks:
            decoding = decoding or dict(checkpoint.settings.defaults)
            write_json(folder / "generation_config.json", decoding | {TASKS: tasks})
        return base
    changes: dict[str, Any] = {"dtype": "float32"} | ({TASKS: tasks} if tasks else {})
    if recipe.dropout is not None and checkpoint.spec.encoder:
        changes[architecture.dropout_key] = recipe.dropout
    write_config(checkpoint, folder, changes)
    if base is None:
        # The config's own spec: sinusoids that the file stores rounded must not become weights.
        exact = replace(checkpoint, spec=architecture.spec)
        Network(exact, torch.device("cpu"), torch.float32).save(folder)
    return base


def open_start(folder: Path, state: TrainingState) -> tuple[Checkpoint, Labeller]:
    """Return the checkpoint that the run trains, and its labeller. `folder` is the candidate."""
    checkpoint = _open_base(folder, state.base) if state.base else open_checkpoint(folder)
    architecture, rate = families.describe(checkpoint.config), state.recipe.dropout
    spec = architecture.spec
    if rate is not None and spec.encoder:
        spec = families.describe(checkpoint.config | {architecture.dropout_key: rate}).spec
    elif rate is not None:
        spec = replace(spec, decoder=replace(spec.decoder, dropout=rate))
    labeller = find_labeller(tokenizer_of(checkpoint), checkpoint.settings, spec, state.languages)
    return replace(checkpoint, spec=spec), labeller


def _open_base(folder: Path, base: AdapterBase) -> Checkpoint:
    """The base's weights, with the tokenizer and decoding settings in `folder`."""
    checkpoint = open_checkpoint(base.name, base.revision)
    if _digest(checkpoint) != base.digest:
        raise ShiftrightError(
            f"The weights of {base.name} have changed since this run began, so its adapters no "
            "longer fit them. Restore them, or start a new run."
        )
    settings = read_settings(folder, read_json(folder / "config.json") or checkpoint.config)
    origins = (*checkpoint.origins, Origin(folder, str(folder), None))
    return replace(checkpoint, settings=settings, origins=origins)


def _digest(checkpoint: Checkpoint) -> str:
    """Hash evenly spaced blocks of the weights, since hashing all of them would take long."""
    digest = hashlib.sha256("".join(checkpoint.adapter_digests).encode())
    for name in weight_files(checkpoint.folder):
        size = (checkpoint.folder / name).stat().st_size
        with (checkpoint.folder / name).open("rb") as file:
            for block in range(_SAMPLED_BLOCKS):
                file.seek(size * block // _SAMPLED_BLOCKS)
                digest.update(file.read(_BLOCK_BYTES))
    return digest.hexdigest()
