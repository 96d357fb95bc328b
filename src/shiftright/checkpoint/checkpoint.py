"""Everything that a model folder says, read and checked. No code in it is ever run."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from shiftright import families
from shiftright.checkpoint.folder import read_json
from shiftright.checkpoint.hub import locate
from shiftright.checkpoint.parameters import Parameters
from shiftright.checkpoint.settings import Settings, read_settings
from shiftright.checkpoint.tensors import Tensors
from shiftright.errors import ShiftrightError
from shiftright.spec import ModelSpec


@dataclass(frozen=True)
class Checkpoint:
    folder: Path
    config: dict[str, Any]
    spec: ModelSpec
    settings: Settings
    parameters: Parameters


def open_checkpoint(name: str | os.PathLike[str], revision: str | None = None) -> Checkpoint:
    folder = locate(name, revision)
    config = read_json(folder / "config.json")
    if not config:
        raise ShiftrightError(f"{folder} has no config.json. Name a Hugging Face model folder.")
    architecture = families.describe(config)
    parameters = Parameters(Tensors(folder, architecture.optional_prefix), architecture.layout)
    return Checkpoint(folder, config, architecture.spec, read_settings(folder, config), parameters)
