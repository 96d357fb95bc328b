"""What a run starts from: its data, its languages, and a preset or a model."""

import os
from dataclasses import dataclass
from pathlib import Path

from shiftright.training.data.pairs import Languages, PairFiles


@dataclass(frozen=True)
class Inputs:
    """The inputs as the caller named them. On resuming, any may be left out."""

    training: PairFiles | None = None
    validation: PairFiles | None = None
    languages: Languages = (None, None)
    preset: str | None = None
    model: str | os.PathLike[str] | None = None
    revision: str | None = None

    def names(self) -> dict[str, str | None]:
        """Return the languages, the preset and the model, by their keys in a state's `origin`."""
        return {
            "source language": self.languages[0],
            "target language": self.languages[1],
            "preset": self.preset,
            "model": None if self.model is None else str(Path(self.model)),
        }

    def data(self) -> dict[str, PairFiles]:
        named = {"training data": self.training, "validation data": self.validation}
        return {name: files for name, files in named.items() if files}
