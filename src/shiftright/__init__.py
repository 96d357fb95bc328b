"""Run Transformer decoders from Hugging Face checkpoints, fast, on ordinary CPUs."""

from shiftright import masks, sampling
from shiftright.decoding.own_model import decode
from shiftright.errors import OutOfDate, ShiftrightError, ShiftrightWarning
from shiftright.loading import load
from shiftright.model import Model
from shiftright.results import Result, Score
from shiftright.training.api import merge, train

__all__ = [
    "Model",
    "OutOfDate",
    "Result",
    "Score",
    "ShiftrightError",
    "ShiftrightWarning",
    "decode",
    "load",
    "masks",
    "merge",
    "sampling",
    "train",
]
