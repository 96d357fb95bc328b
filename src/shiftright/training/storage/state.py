"""All that a run needs to continue, in one safetensors file that is replaced atomically."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from torch import Tensor

from shiftright.checkpoint.saving import write_tensors
from shiftright.errors import ShiftrightError
from shiftright.training.data.pairs import NO_COLUMNS, Columns, Languages
from shiftright.training.recipe import Recipe
from shiftright.training.results import Validation
from shiftright.training.storage.files import STATE_FILE

FORMAT_VERSION = 3
_READABLE_VERSIONS = ("1", "2", "3")  # what an older version lacks has a default


@dataclass(frozen=True)
class AdapterBase:
    """The model that adapters are trained on, which the run does not copy."""

    name: str
    revision: str | None
    digest: str


@dataclass
class TrainingState:
    recipe: Recipe
    origin: dict[str, Any]  # the start, the languages and the digests of the data
    pairs: int
    dropped: dict[str, int]  # pairs, by the reason
    step: int = 0
    batches: int = 0
    tokens: int = 0  # of targets
    validated_tokens: int = 0  # that had been trained on at the last validation
    seconds: float = 0.0
    losses: list[tuple[int, float]] = field(default_factory=list)  # by step, thinned out
    validations: list[Validation] = field(default_factory=list)
    best_step: int | None = None  # of the weights in the output folder, if they were validated
    translates: bool = True
    has_encoder: bool = True
    base: AdapterBase | None = None
    # Where the data was, by its key in `origin`. A run without a copy reads it again.
    data_paths: dict[str, list[str]] = field(default_factory=dict)
    encoding: str = "utf-8"
    batches_per_epoch: int = 0  # known once the corpus has been opened
    dropped_at: dict[str, list[str]] = field(default_factory=dict)  # the first places, by reason
    columns: Columns = NO_COLUMNS
    reads_as_format_2: bool = False
    data_copy: str = ""  # the name of the folder that holds the tokens

    @property
    def epochs(self) -> float:
        return self.batches / self.batches_per_epoch if self.batches_per_epoch else 0.0

    @property
    def best(self) -> Validation | None:
        return next((one for one in self.validations if one.step == self.best_step), None)

    @property
    def languages(self) -> Languages | None:
        """The source and the target, or None unless the task is translation."""
        source, target = self.origin["source language"], self.origin["target language"]
        return (source, target) if self.translates else None

    def counted(self, count: int) -> str:
        """Return a count with its noun, as in "29,000 pairs"."""
        return f"{count:,} {'pair' if self.has_encoder else 'example'}{'' if count == 1 else 's'}"


def write_state(folder: Path, state: TrainingState, tensors: Mapping[str, Tensor]) -> None:
    metadata = {"format_version": str(FORMAT_VERSION), "state": json.dumps(asdict(state))}
    arrays = {name: tensor.cpu().numpy() for name, tensor in tensors.items()}
    write_tensors(folder / STATE_FILE, arrays, metadata)


def read_state(folder: Path) -> tuple[TrainingState, dict[str, Tensor]]:
    path = folder / STATE_FILE
    try:
        with safe_open(path, "pt") as file:
            metadata = file.metadata()
            if (version := metadata["format_version"]) not in _READABLE_VERSIONS:
                raise ShiftrightError(
                    f"{path} has format version {version}, and this shiftright reads up to "
                    f"{FORMAT_VERSION}. Resume with the release that wrote it, or fine-tune "
                    "the model with --model."
                )
            values = json.loads(metadata["state"])
            values["recipe"] = Recipe(**values["recipe"])
            values["validations"] = [Validation(**one) for one in values["validations"]]
            values["base"] = AdapterBase(**values["base"]) if values.get("base") else None
            values["columns"] = Columns(*values.get("columns", ()))
            values.setdefault("reads_as_format_2", True)
            names = file.keys()
            # Copies, since Windows cannot replace a file that is still mapped.
            return TrainingState(**values), {name: file.get_tensor(name).clone() for name in names}
    except (OSError, SafetensorError, ValueError, KeyError, TypeError) as error:
        raise ShiftrightError(
            f"Cannot resume from {path}: it is damaged ({error}). Restore it from a copy, or "
            "fine-tune the model with --model."
        ) from None
