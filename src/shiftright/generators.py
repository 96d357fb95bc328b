"""Chooses the Generator for a call: its task, and its options over the checkpoint's."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from shiftright.checkpoint.checkpoint import Checkpoint
from shiftright.checkpoint.settings import NO_TASK, Task
from shiftright.engine.scheduler import Scheduler
from shiftright.errors import ShiftrightError
from shiftright.generator import Generator
from shiftright.options import resolve
from shiftright.requests import Requests
from shiftright.text.tokenizer import Tokenizer
from shiftright.translation.codes import Pair
from shiftright.translation.languages import translation_task

CHAT = Task("", {}, special_tokens=False)  # a template spells them out
_TRANSLATION_BEAMS = 4


@dataclass(frozen=True)
class Generators:
    checkpoint: Checkpoint
    scheduler: Scheduler
    requests: Requests
    tokenizer: Tokenizer

    def for_task(self, task: Task, given: Mapping[str, Any]) -> Generator:
        defaults = {**self.checkpoint.settings.defaults, **task.defaults}
        options = resolve(defaults, given, self.checkpoint.spec.decoder.vocabulary)
        has_grammar = options.regex is not None or options.json_schema is not None
        tokenizer = self.tokenizer.verbatim() if has_grammar else self.tokenizer
        return Generator(self.scheduler, self.requests, tokenizer, options, task)

    def for_text(self, given: Mapping[str, Any]) -> Generator:
        """The translation task's if `given` names a source or target language."""
        options = dict(given)
        source, target = options.pop("source", None), options.pop("target", None)
        if source is None and target is None:
            return self.for_task(NO_TASK, options)
        return self.for_translation(source, target, options)[1]

    def for_translation(
        self, source: str | None, target: str | None, given: Mapping[str, Any]
    ) -> tuple[Pair, Generator]:
        languages, task = translation_task(self.checkpoint.settings, self.tokenizer, source, target)
        task = replace(task, defaults={"num_beams": _TRANSLATION_BEAMS, **task.defaults})
        generator = self.for_task(task, given)
        if (unknown := self.tokenizer.unknown_id) is None:
            return languages, generator
        # The unknown token decodes to nothing, so a word would lose a letter.
        options = generator.options
        options = replace(options, suppress_tokens=(*options.suppress_tokens, unknown))
        return languages, replace(generator, options=options)


def one_text(given: Mapping[str, Any]) -> dict[str, Any]:
    """The options for a call that returns one text per input, whatever the checkpoint sets."""
    if given.get("num_return_sequences") not in (None, 1):
        raise ShiftrightError("This call returns one text per input. For more, use generate.")
    return {**given, "num_return_sequences": 1}
