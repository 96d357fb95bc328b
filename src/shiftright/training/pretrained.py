"""A float32 copy of a published model, as the start of fine-tuning."""

import shutil
from dataclasses import replace
from pathlib import Path

import torch

from shiftright import families
from shiftright.checkpoint.checkpoint import Checkpoint
from shiftright.checkpoint.folder import DESCRIPTION_FILES
from shiftright.checkpoint.saving import write_json
from shiftright.errors import ShiftrightError
from shiftright.training.direction import tasks_with_pair
from shiftright.training.network import Network


def copy_model(
    checkpoint: Checkpoint,
    folder: Path,
    dropout: float | None,
    languages: tuple[str | None, str | None],
) -> None:
    if checkpoint.spec.encoder is None:
        raise ShiftrightError(
            "This model has no encoder, and only encoder-decoders can be fine-tuned. "
            "Choose one such as google-t5/t5-small."
        )
    for name in DESCRIPTION_FILES:
        if (checkpoint.folder / name).exists():
            shutil.copyfile(checkpoint.folder / name, folder / name)
    config = {key: value for key, value in checkpoint.config.items() if key != "torch_dtype"}
    config["dtype"] = "float32"
    if dropout is not None:
        config[families.describe(config).dropout_key] = dropout
    if tasks := tasks_with_pair(checkpoint, *languages):
        config["task_specific_params"] = tasks
    write_json(folder / "config.json", config)
    # The config's own spec: sinusoids that the file stores rounded must not become weights.
    exact = replace(checkpoint, spec=families.describe(config).spec)
    Network(exact, torch.device("cpu"), torch.float32).save(folder)
