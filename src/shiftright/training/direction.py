"""What a model is told about the languages in training: exactly what translation tells it."""

from dataclasses import dataclass
from typing import Any

from shiftright.checkpoint.checkpoint import Checkpoint
from shiftright.errors import ShiftrightError
from shiftright.families.prompting import Task, declared_pairs, task_prefix
from shiftright.tokenization.tokenizer import Tokenizer, tokenizer_of
from shiftright.training.corpus import Example
from shiftright.training.pairs import Pair

# A summariser's settings would pad out and reword every translation.
_PLAIN_DECODING = {
    "min_length": 0,
    "min_new_tokens": 0,
    "no_repeat_ngram_size": 0,
    "length_penalty": 1.0,
}


@dataclass(frozen=True)
class Direction:
    tokenizer: Tokenizer
    task: Task
    start_id: int

    def example(self, pair: Pair) -> Example:
        labels = self.tokenizer.encode_labels(pair[1], self.task)
        if self.tokenizer.starts_from_language and self.task.target_language:
            labels.pop()  # decoding stops at the end token, before the language's
        return self.tokenizer.encode_input(pair[0], self.task), labels


def find_direction(checkpoint: Checkpoint, source: str | None, target: str | None) -> Direction:
    tokenizer = tokenizer_of(checkpoint)
    _, task = tokenizer.translation_task(checkpoint.settings, source, target)
    start_id = {**checkpoint.settings.defaults, **task.defaults}.get("decoder_start_token_id")
    if start_id is None:
        raise ShiftrightError("The model names no decoder_start_token_id. Add it to config.json.")
    return Direction(tokenizer, task, start_id)


def tasks_with_pair(checkpoint: Checkpoint, source: str | None, target: str | None) -> Any:
    """The config's task_specific_params, with a new task unless the model has one that fits."""
    tasks, tokenizer = checkpoint.config.get("task_specific_params"), tokenizer_of(checkpoint)
    pairs = declared_pairs(checkpoint.settings.tasks)
    try:
        tokenizer.translation_task(checkpoint.settings, source, target)
        return tasks
    except ShiftrightError:
        # A language token cannot be added, and among several pairs a new one needs both names.
        if tokenizer.languages or (pairs and not (source and target)):
            raise
    defaults = checkpoint.settings.defaults
    task: dict[str, Any] = {k: v for k, v in _PLAIN_DECODING.items() if defaults.get(k, v) != v}
    if "max_length" in defaults:
        task["max_length"] = checkpoint.spec.decoder.max_length
    if source and target and any(other.prefix for other in pairs.values()):
        task["prefix"] = task_prefix(source, target)
    kept = {name: tasks[name] for name in checkpoint.settings.tasks} if tasks else {}
    kept.pop(task_name(None, None), None)  # the languages now have names
    return kept | {task_name(source, target): task}


def task_name(source: str | None, target: str | None) -> str:
    return f"translation_{source or 'source'}_to_{target or 'target'}".replace("-", "_")
