"""Translates a stream of texts sentence by sentence, with what must not change protected."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import tee

from shiftright.generation.request import Request
from shiftright.inputs.languages import Pair
from shiftright.translation import steering, warning
from shiftright.translation.alphabet import Alphabet
from shiftright.translation.attempts import Checker, Translation
from shiftright.translation.candidates import CandidateCache, RecentCandidates
from shiftright.translation.decoding import NewJob
from shiftright.translation.glossary import Glossary
from shiftright.translation.lines import grouped_lines, restore_lines
from shiftright.translation.memory import TranslationMemory
from shiftright.translation.passages import Passage, joined
from shiftright.translation.pipeline import Pipeline
from shiftright.translation.preparation import Preparer
from shiftright.translation.records import Place, SentenceRecord, warning_message


@dataclass(frozen=True)
class Translator:
    """One language pair and choice of options. Threads may share it."""

    pipeline: Pipeline
    warn: Callable[[str], None] = warning.warn
    record: Callable[[SentenceRecord], None] = lambda record: None

    @classmethod
    def of(
        cls,
        request: Request,
        languages: Pair,
        has_own_limit: bool = False,
        glossary: Mapping[str, str] | None = None,
    ) -> "Translator":
        """Make a translator.

        With `has_own_limit`, an output may end at the caller's length limit.
        """
        options, tokenizer = request.options, request.tokenizer
        has_minimum = bool(options.min_new_tokens or options.min_length > 1)
        preparer = Preparer(Alphabet(tokenizer), languages)
        is_chat = bool(request.task.suffix)
        checker = Checker(preparer, tokenizer.decode, has_own_limit, has_minimum, is_chat)
        terms = None if glossary is None else Glossary(glossary)
        return cls(Pipeline(request, checker, terms, RecentCandidates()))

    @property
    def request(self) -> Request:
        return self.pipeline.request

    @property
    def languages(self) -> Pair:
        return self.pipeline.checker.preparer.languages

    @property
    def memory(self) -> TranslationMemory | None:
        return self.pipeline.memory

    @property
    def glossary(self) -> Glossary | None:
        return self.pipeline.glossary

    @property
    def store(self) -> CandidateCache:
        return self.pipeline.store

    @property
    def takes_one_sentence(self) -> bool:
        return bool(self.request.options.steering_option)

    def reporting_to(self, warn: Callable[[str], None]) -> "Translator":
        """Return a translator that gives its warnings to `warn`."""
        return replace(self, warn=warn)

    def recording_to(self, record: Callable[[SentenceRecord], None]) -> "Translator":
        """Return a translator that also gives each sentence's record to `record`, in order."""
        return replace(self, record=record)

    def remembering(self, pairs: Mapping[str, str]) -> "Translator":
        """Return a translator that takes these translations as they are, before any that it had."""
        memory = TranslationMemory(pairs, self.languages, self.memory)
        return replace(self, pipeline=replace(self.pipeline, memory=memory))

    def remembers(self, text: str) -> bool:
        """Return whether the memory has this text, so that a format does not cut it up."""
        return bool(self.memory and self.memory.has(text))

    def with_alternatives(self) -> "Translator":
        """Return a translator whose records also hold the other beams that pass the checks."""
        return replace(self, pipeline=replace(self.pipeline, wants_alternatives=True))

    def storing_in(self, store: CandidateCache) -> "Translator":
        return replace(self, pipeline=replace(self.pipeline, store=store))

    def decoding_with(self, request: Request) -> "Translator":
        """Return a translator with another request, as the server needs to bound the options."""
        return replace(
            self, pipeline=replace(self.pipeline, request=request, store=RecentCandidates())
        )

    def watched(
        self, new_job: NewJob, on_sentence: Callable[[SentenceRecord, Translation], None]
    ) -> "Translator":
        """Return a translator that decodes with `new_job`, and reports to `on_sentence`."""
        pipeline = replace(
            self.pipeline, new_job=new_job, on_sentence=on_sentence, store=RecentCandidates()
        )
        return replace(self, pipeline=pipeline)

    def skipping_beams(self, count: int) -> "Translator":
        """Return a translator that passes over each sentence's best beams, for alternatives."""
        return replace(self, pipeline=replace(self.pipeline, rank=count))

    def translate(self, texts: Iterable[tuple[str, str]]) -> Iterator[str]:
        """Translate each (text, name), in order, reading a bounded way ahead."""
        passages = (([t], Place(name, 1 if "\n" in t.rstrip() else None)) for t, name in texts)
        return (joined(passage) for passage in self.translate_passages(passages))

    def translate_lines(self, lines: Iterable[str], first: Place) -> Iterator[str]:
        """Yield one translation per line, though an ICU message may run over several."""
        groups, copies = tee(grouped_lines(lines, first))
        passages = (([group.text], group.place) for group in groups)
        for passage, group in zip(self.translate_passages(passages), copies, strict=True):
            yield from restore_lines(joined(passage), group)

    def translate_passages(self, passages: Iterable[tuple[Passage, Place]]) -> Iterator[Passage]:
        """Translate texts with markup. Every mark comes out, and pairs stay nested."""
        return self.pipeline.translate(passages, self._finish)

    def check_takes_many(self) -> None:
        """Refuse options that suit one sentence only, for a caller that makes several calls."""
        if self.takes_one_sentence:
            raise steering.refusal(self.request.options, "this is a job of many")

    def _finish(self, record: SentenceRecord) -> None:
        self.record(record)
        for problem in record.warnings:
            self.warn(warning_message(record.place, record.source, problem))
