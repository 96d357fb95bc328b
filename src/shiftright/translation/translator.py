"""Translates a stream of texts sentence by sentence, with what must not change protected."""

import copy
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace

from shiftright.errors import ShiftrightWarning
from shiftright.generator import Generator
from shiftright.translation.glossary import Glossary
from shiftright.translation.marks import (
    Passage,
    joined,
    marked,
    tidied,
)
from shiftright.translation.memory import Recent, Store
from shiftright.translation.protection import Alphabet, protected_spans
from shiftright.translation.run import Run
from shiftright.translation.steering import SteeredRun, refusal, steering_option


class Translator:
    """One language pair and choice of options. Threads may share it."""

    def __init__(
        self,
        generator: Generator,
        language: str,
        retry: bool,
        glossary: Mapping[str, str] | None = None,
    ) -> None:
        """Without `retry`, the length limit is the caller's own, and an output may end at it."""
        if generator.task.suffix and not (generator.options.regex or generator.options.json_schema):
            # A sentence has one line. What a chat model adds after that is commentary.
            options = replace(generator.options, stop=(*generator.options.stop, "\n"))
            generator = replace(generator, options=options)
        self.generator = generator
        self.language = language
        self.retry = retry
        self.steering = steering_option(generator.options)
        self.glossary = None if glossary is None else Glossary(glossary)
        self.alphabet = Alphabet(generator.tokenizer.encode, generator.tokenizer.unknown_id)
        self.store: Store = Recent()
        self.report: Callable[[str], None] = _warn

    def reporting_to(self, report: Callable[[str], None]) -> "Translator":
        """A translator that gives its doubts to `report`, instead of warning."""
        other = copy.copy(self)
        other.report = report
        return other

    def storing_in(self, store: Store) -> "Translator":
        other = copy.copy(self)
        other.store = store
        return other

    def translate(self, texts: Iterable[tuple[str, str]]) -> Iterator[str]:
        """One translation per pair of text and label, in order. It reads a bounded way ahead."""
        passages = (([text], label) for text, label in texts)
        for passage in self._run(count_lines=True).translated(passages):
            yield joined(passage)

    def translate_passages(self, passages: Iterable[tuple[Passage, str]]) -> Iterator[Passage]:
        """The same for text with markup. Every mark comes out once, and pairs stay nested."""
        return self._run(count_lines=False).translated(passages)

    def check_takes_many(self) -> None:
        """For callers that spread their text over several calls."""
        if self.steering:
            raise refusal(self.steering, "this is a job of many")

    def protected(self, passage: Passage) -> Passage:
        passage = marked(tidied(passage), protected_spans)
        if self.glossary:
            passage = marked(passage, self.glossary.spans)
        return marked(passage, self.alphabet.unspellable_spans)

    def _run(self, count_lines: bool) -> Run:
        return (SteeredRun if self.steering else Run)(self, count_lines)


def _warn(message: str) -> None:
    warnings.warn(message, ShiftrightWarning, stacklevel=2)
