"""From a caller's text to the engine's jobs. Input that a model cannot take is refused here."""

import secrets
from collections.abc import Sequence
from functools import partial
from numbers import Integral
from typing import Any

from shiftright import masks, options
from shiftright.checkpoint.settings import NO_TASK, Settings, Task
from shiftright.engine.jobs import AllLogits, Generation, Scoring
from shiftright.errors import ShiftrightError
from shiftright.inputs import check_text
from shiftright.options import Options
from shiftright.search.choice import Watch, new_search, rows_per_step
from shiftright.search.rules import Rules
from shiftright.spec import ModelSpec, StackSpec
from shiftright.text.tokenizer import Tokenizer
from shiftright.text_rules import TextRules

# An encoder-decoder that loops would otherwise run on to thousands of tokens.
_USUAL_OUTPUT_LIMIT = 1024


class Requests:
    """`label` names the input in messages, such as "Input 2"."""

    def __init__(self, spec: ModelSpec, settings: Settings, tokenizer: Tokenizer) -> None:
        self._spec = spec
        self._settings = settings
        self._tokenizer = tokenizer
        self.text_rules = TextRules(tokenizer, spec.decoder.vocabulary, spec.encoder is not None)

    def generation(
        self,
        text: str | list[int],
        task: Task,
        chosen: Options,
        label: str,
        streams: bool = False,
        watch: Watch | None = None,
    ) -> Generation:
        source, prompt = self._source_and_prompt(text, task, chosen, label)
        max_steps = self._max_steps(source, prompt, chosen, label)
        rules = Rules(
            chosen, prompt, max_steps, self.text_rules.constraints(chosen, prompt), streams
        )
        seed = secrets.randbits(64) if chosen.seed is None else chosen.seed
        search = partial(new_search, rules, self._spec.decoder.vocabulary, seed, watch)
        return Generation(source, prompt, rows_per_step(chosen), search)

    def scoring(self, text: str, target: str, label: str, task: Task = NO_TASK) -> Scoring:
        defaults = {**self._settings.defaults, **task.defaults}
        check_text(target, target_label := f"{label}'s target")
        labels = self._tokenizer.encode_target(target, self._spec.encoder is not None)
        if self._tokenizer.kind == "MBart":  # its decoder starts from the target's language token
            start = task.defaults.get("decoder_start_token_id", labels[-1])
            defaults["decoder_start_token_id"] = labels[-1] = start
        elif task.source_language:  # the others generate it first
            words = labels[:-1] if self._tokenizer.language_last else labels[1:]
            labels = [defaults["forced_bos_token_id"], *words]
        chosen = options.resolve(defaults, {}, self._spec.decoder.vocabulary)
        source, prompt = self._source_and_prompt(text, task, chosen, label)
        if not labels:
            raise ShiftrightError(f"{target_label} is empty, so there is nothing to score.")
        self._check_ids(prompt[:-1] + labels, self._spec.decoder, target_label)
        shifted = masks.shift_right(labels, start_id=prompt[-1], pad_id=prompt[-1])
        return Scoring(source, prompt[:-1] + shifted, labels)

    def logits(self, token_ids: Any, source_ids: Any) -> AllLogits:
        encoder, decoder = self._spec.encoder, self._spec.decoder
        if (encoder is None) != (source_ids is None):
            need = "has an encoder, so it needs" if encoder else "has no encoder, so it takes no"
            raise ShiftrightError(f"This model {need} source_ids.")
        source = self._given_ids(source_ids, encoder, "source_ids") if encoder else []
        prompt = self._given_ids(token_ids, decoder, "token_ids")
        return AllLogits(source, prompt, decoder.vocabulary)

    def _source_and_prompt(
        self, text: str | list[int], task: Task, chosen: Options, label: str
    ) -> tuple[list[int], list[int]]:
        if isinstance(text, list) and all(type(token) is int for token in text):  # as OpenAI allows
            ids = text
        else:
            text = task.prefix + check_text(text, label) + task.suffix
            ids = self._tokenizer.encode(text, task.special_tokens, task.source_language)
        if self._spec.encoder is None:
            bos = self._settings.bos_token_id
            prompt = ids or ([] if bos is None else [bos])
            return [], self._check_ids(prompt, self._spec.decoder, label)
        if chosen.decoder_start_token_id is None:
            raise ShiftrightError("The checkpoint names no decoder_start_token_id. Give one.")
        return self._check_ids(ids, self._spec.encoder, label), [chosen.decoder_start_token_id]

    def _max_steps(self, source: list[int], prompt: list[int], chosen: Options, label: str) -> int:
        limit = self._spec.decoder.max_length
        if len(prompt) >= limit:
            raise ShiftrightError(
                f"{label} fills the model's limit of {limit} tokens, which leaves no room "
                "to generate. Shorten it."
            )
        if chosen.max_new_tokens is not None:
            wanted = chosen.max_new_tokens
        elif chosen.max_length is not None:
            wanted = chosen.max_length - len(prompt)
        elif source:
            least = max(chosen.min_new_tokens or 0, chosen.min_length)
            wanted = max(_USUAL_OUTPUT_LIMIT, 2 * len(source), 2 * least)
        else:
            wanted = limit
        if wanted < 1:
            raise ShiftrightError(
                f"{label} already has {len(prompt):,} tokens, and max_length is "
                f"{chosen.max_length}. Set max_new_tokens instead."
            )
        return min(wanted, limit - len(prompt))

    def _given_ids(self, ids: Any, stack: StackSpec, label: str) -> list[int]:
        ids = ids.tolist() if hasattr(ids, "tolist") else ids
        if not isinstance(ids, Sequence) or not all(isinstance(i, Integral) for i in ids):
            raise ShiftrightError(f"{label} must be a flat list of whole numbers.")
        return self._check_ids(list(map(int, ids)), stack, label)

    def _check_ids(self, ids: list[int], stack: StackSpec, label: str) -> list[int]:
        if not ids:
            raise ShiftrightError(f"{label} is empty. Give at least one token.")
        if len(ids) > stack.max_length:
            raise ShiftrightError(
                f"{label} has {len(ids)} tokens, and the model's limit is "
                f"{stack.max_length}. Shorten it or split it up."
            )
        for token in min(ids), max(ids):
            if not 0 <= token < stack.vocabulary:
                piece = self._tokenizer.piece(token) if 0 <= token < 2**32 else ""
                raise ShiftrightError(
                    f"{label} holds the token {piece or token}, but the model knows only the ids "
                    f"0 to {stack.vocabulary - 1}. Remove it."
                )
        return ids
