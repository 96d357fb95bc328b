"""What a model is told about the languages: in training, the same as in translation."""

import re
from dataclasses import dataclass

from shiftright.checkpoint.checkpoint import Checkpoint
from shiftright.errors import ShiftrightError
from shiftright.text.tokenizer import Tokenizer
from shiftright.training.corpus import Example
from shiftright.training.pairs import Pair
from shiftright.translation.languages import translation_task


@dataclass(frozen=True)
class Direction:
    tokenizer: Tokenizer
    start_id: int
    target_language: str | None
    prefix: str = ""
    codes: tuple[str | None, str | None] = (None, None)  # of the model's own language tokens

    def example(self, pair: Pair) -> Example:
        source = self.tokenizer.encode(self.prefix + pair[0], language=self.codes[0])
        labels = self.tokenizer.encode_target(pair[1], language=self.codes[1])
        if self.codes[1] and self.tokenizer.language_last:
            *labels, code = labels  # decoding begins with it, and stops at the end token
            labels = labels if code == self.start_id else [code, *labels]
        return source, labels


def find_direction(checkpoint: Checkpoint, source: str | None, target: str | None) -> Direction:
    tokenizer = read_tokenizer(checkpoint)
    start_id = checkpoint.settings.defaults.get("decoder_start_token_id")
    if not tokenizer.languages:
        _, task = translation_task(checkpoint.settings.tasks, tokenizer, source, target)
        if start_id is None:
            raise ShiftrightError(
                "The model names no decoder_start_token_id. Add it to config.json."
            )
        return Direction(tokenizer, start_id, target, task.prefix)
    code = _own_code(target, tokenizer, "--to")
    if tokenizer.kind == "MBart" or start_id is None:
        start_id = tokenizer.languages[code]
    if tokenizer.kind == "Marian":
        return Direction(tokenizer, start_id, target, f">>{code}<< ")
    return Direction(
        tokenizer, start_id, target, "", (_own_code(source, tokenizer, "--from"), code)
    )


def read_tokenizer(checkpoint: Checkpoint) -> Tokenizer:
    config = checkpoint.config
    return Tokenizer(checkpoint.folder, config["model_type"], config.get("tokenizer_class"))


def task_name(source: str | None, target: str | None) -> str:
    return f"translation_{_language(source or 'src')}_to_{_language(target or 'tgt')}"


def _language(code: str) -> str:
    return re.split("[-_]", code.lower())[0]


def _own_code(given: str | None, tokenizer: Tokenizer, flag: str) -> str:
    codes = list(tokenizer.languages)
    fitting = [given] if given in codes else [code for code in codes if _language(code) == given]
    if len(fitting) != 1:
        raise ShiftrightError(f"{flag} must be one of this model's languages: {', '.join(codes)}.")
    return fitting[0]
