"""Everything that a model folder says, read and checked. No code in it is ever run."""

import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from shiftright import families
from shiftright.checkpoint.folder import read_json
from shiftright.checkpoint.hub import locate
from shiftright.checkpoint.parameters import Parameters
from shiftright.checkpoint.settings import Settings, read_settings
from shiftright.checkpoint.tensors import Tensors
from shiftright.errors import ShiftrightError
from shiftright.transformer.spec import LearnedPositions, ModelSpec, SinusoidalPositions, StackSpec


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
    spec = architecture.spec
    if spec.encoder and _has_rounded_sinusoids(spec.encoder, parameters):
        encoder, decoder = (
            replace(s, positions=LearnedPositions()) for s in (spec.encoder, spec.decoder)
        )
        spec = replace(spec, encoder=encoder, decoder=decoder)
    settings = read_settings(folder, config, spec.takes_audio)
    return Checkpoint(folder, config, spec, settings, parameters)


def _has_rounded_sinusoids(stack: StackSpec, parameters: Parameters) -> bool:
    """A 16-bit file that stores its sinusoids is run with those, not with exact ones."""
    if not isinstance(stack.positions, SinusoidalPositions):
        return False
    name = f"{parameters.modules('encoder.positions')[0]}.weight"
    return name in parameters.tensors and parameters.tensors[name].itemsize == 2
