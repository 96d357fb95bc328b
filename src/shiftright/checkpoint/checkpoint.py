"""Everything that a model folder says, read and checked. No code in it is ever run."""

import warnings
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from shiftright import families
from shiftright.checkpoint.adapter import Adapter
from shiftright.checkpoint.folder import last_with, read_json
from shiftright.checkpoint.merging import MergedTensors
from shiftright.checkpoint.origins import Name, Origin, find_origins
from shiftright.checkpoint.parameters import Parameters
from shiftright.checkpoint.settings import Settings, read_settings
from shiftright.checkpoint.tensors import Tensors, TensorSource
from shiftright.errors import ShiftrightError, ShiftrightWarning
from shiftright.families.family import OWN_HEAD, Layout
from shiftright.transformer.spec import LearnedPositions, ModelSpec, SinusoidalPositions, StackSpec


@dataclass(frozen=True)
class Checkpoint:
    folder: Path  # of the weights, without any adapter
    config: dict[str, Any]
    spec: ModelSpec
    settings: Settings
    parameters: Parameters  # with the adapters merged in
    origins: tuple[Origin, ...]  # of the weights, then of each adapter
    adapter_digests: tuple[str, ...]

    @property
    def folders(self) -> list[Path]:
        """Return the model's folder, then its adapters'. Later files override earlier ones."""
        return [origin.folder for origin in self.origins]


def open_checkpoint(
    name: Name,
    revision: str | None = None,
    adapter: Name | None = None,
    adapter_revision: str | None = None,
) -> Checkpoint:
    """Find and read a model. `name` may also be a PEFT adapter, which names its base."""
    origins = tuple(find_origins(name, revision, adapter, adapter_revision))
    folder, *adapter_folders = folders = [origin.folder for origin in origins]
    config = read_json(folder / "config.json")
    if not config:
        raise ShiftrightError(f"{folder} has no config.json. Name a Hugging Face model folder.")
    architecture = families.describe(config)
    stored = Tensors(folder, architecture.bare)
    if architecture.ignores_stored_head:
        _tie_head(stored, architecture.layout, name)
    tensors: TensorSource = stored
    adapters = [Adapter(adapter_folder) for adapter_folder in adapter_folders]
    for each in adapters:
        tensors = MergedTensors(tensors, each, architecture)
        if tensors.new_vocabulary:
            config = families.with_vocabulary(config, tensors.new_vocabulary)
            architecture = families.describe(config)
    parameters = Parameters(tensors, architecture.layout)
    spec = architecture.spec
    if spec.encoder and _has_rounded_sinusoids(spec.encoder, parameters):
        encoder, decoder = (
            replace(s, positions=LearnedPositions()) for s in (spec.encoder, spec.decoder)
        )
        spec = replace(spec, encoder=encoder, decoder=decoder)
    settings = read_settings(last_with(folders, "generation_config.json"), config, spec.takes_audio)
    digests = tuple(each.digest for each in adapters)
    return Checkpoint(folder, config, spec, settings, parameters, origins, digests)


def _tie_head(tensors: Tensors, layout: Layout, name: Name) -> None:
    """Drop a stored head in favour of the decoder's embedding, with a warning if they differ."""
    modules = Parameters(tensors, layout).modules
    head, embedding = (f"{modules(part)[0]}.weight" for part in ("head", "decoder.tokens"))
    if head != "lm_head.weight" or embedding == head or embedding not in tensors:
        return
    if not tensors.are_equal(head, embedding):
        warnings.warn(
            f"{name} stores an lm_head.weight that differs from the embedding to which config.json "
            f"ties it, so the embedding is used. To use the stored head, set {OWN_HEAD} to true in "
            "config.json.",
            ShiftrightWarning,
            stacklevel=2,
        )
    tensors.remove(head)


def _has_rounded_sinusoids(stack: StackSpec, parameters: Parameters) -> bool:
    """Check for sinusoids stored in 16 bits, which are then used in place of exact ones."""
    if not isinstance(stack.positions, SinusoidalPositions):
        return False
    name = f"{parameters.modules('encoder.positions')[0]}.weight"
    return name in parameters.tensors and parameters.tensors[name].itemsize == 2
