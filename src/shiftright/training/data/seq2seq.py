"""Examples for an encoder-decoder. Its languages are named exactly as translation names them."""

from dataclasses import dataclass
from typing import Any

from shiftright.checkpoint.checkpoint import Checkpoint
from shiftright.checkpoint.settings import Settings
from shiftright.errors import ShiftrightError
from shiftright.families.prompting import Task, declared_pairs, task_prefix
from shiftright.tokenization.tokenizer import Tokenizer, tokenizer_of
from shiftright.training.data.corpus import EncodedExample
from shiftright.training.data.shapes import Example

# A summariser's settings would pad out and reword every translation.
_PLAIN_DECODING = {
    "min_length": 0,
    "min_new_tokens": 0,
    "no_repeat_ngram_size": 0,
    "length_penalty": 1.0,
}


@dataclass(frozen=True)
class Seq2SeqLabeller:
    tokenizer: Tokenizer
    task: Task
    start_id: int

    def label(self, example: Example, limit: int) -> list[EncodedExample]:
        if not isinstance(example, tuple):
            raise ShiftrightError(
                "An encoder-decoder learns from pairs, such as a prompt and a completion. For "
                "messages or plain text, choose a decoder-only model, or --preset tiny-decoder."
            )
        labels = self.tokenizer.encode_labels(example[1], self.task)
        if self.tokenizer.starts_from_language and labels[-1] in self.tokenizer.languages.values():
            labels.pop()  # decoding stops at the end token, before the language's
        return [(self.tokenizer.encode_input(example[0], self.task), labels)]


def seq2seq_labeller(tokenizer: Tokenizer, settings: Settings, task: Task) -> Seq2SeqLabeller:
    start_id = {**settings.defaults, **task.defaults}.get("decoder_start_token_id")
    if start_id is None:
        raise ShiftrightError("The model names no decoder_start_token_id. Add it to config.json.")
    return Seq2SeqLabeller(tokenizer, task, start_id)


def tasks_with_pair(checkpoint: Checkpoint, source: str | None, target: str | None) -> Any:
    """Return task_specific_params with a task for this pair, or None if none has to be added."""
    key, tokenizer = "task_specific_params", tokenizer_of(checkpoint)
    tasks = checkpoint.settings.values.get(key) or checkpoint.config.get(key)
    pairs = declared_pairs(checkpoint.settings.tasks)
    try:
        tokenizer.translation_task(checkpoint.settings, source, target)
        return None
    except ShiftrightError:
        # A language token cannot be added, and among several pairs a new one needs both names.
        if (
            tokenizer.languages
            or not checkpoint.spec.encoder
            or (pairs and not (source and target))
        ):
            if not (source or target):  # the pairs are learned as given
                return None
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
