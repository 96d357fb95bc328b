"""What a model is told about the languages: in training, the same as in translation."""

import re
from dataclasses import dataclass

from shiftright.checkpoint.checkpoint import Checkpoint
from shiftright.text.tokenizer import Tokenizer
from shiftright.training.corpus import Example
from shiftright.training.pairs import Pair
from shiftright.translation.languages import translation_task


@dataclass(frozen=True)
class Direction:
    tokenizer: Tokenizer
    prefix: str
    start_id: int

    def example(self, pair: Pair) -> Example:
        return self.tokenizer.encode(self.prefix + pair[0]), self.tokenizer.encode_target(pair[1])


def find_direction(checkpoint: Checkpoint, source: str | None, target: str | None) -> Direction:
    config = checkpoint.config
    tokenizer = Tokenizer(checkpoint.folder, config["model_type"], config.get("tokenizer_class"))
    _, task = translation_task(checkpoint.settings.tasks, source, target)
    return Direction(tokenizer, task.prefix, checkpoint.settings.defaults["decoder_start_token_id"])


def task_name(source: str | None, target: str | None) -> str:
    codes = [re.split("[-_]", code.lower())[0] for code in (source or "src", target or "tgt")]
    return f"translation_{codes[0]}_to_{codes[1]}"
