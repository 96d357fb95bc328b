"""What training reports to its caller."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class TrainingStep:
    step: int
    epochs: float
    loss: float  # cross-entropy per target token, without smoothing
    learning_rate: float
    target_tokens: int
    seconds: float  # that this step took
    spent: float  # of the budget, from 0 to 1


@dataclass(frozen=True)
class Validation:
    step: int
    loss: float
    bleu: float | None  # of the model's outputs; None for plain text, which asks for none
    exact_match: float | None = None  # the share of outputs that equal their references


@dataclass(frozen=True)
class Trained:
    folder: Path
    steps: int
    epochs: float
    target_tokens: int
    seconds: float
    pairs: int  # or other examples
    dropped: dict[str, int]  # examples, by the reason
    validations: list[Validation]
    best: Validation | None  # of the saved weights; None without validation data
    dropped_at: dict[str, list[str]]  # where the first of them are, such as "line 7"
