"""One call's task and options: it makes jobs of inputs, runs them, and makes Results of them."""

import secrets
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shiftright import masks, sampling
from shiftright.backends.cpu.selection import pick
from shiftright.decoding.choice import Watch, new_search, rows_per_step
from shiftright.decoding.space import SearchSpace
from shiftright.decoding.strategy import Outcome, Search, as_result
from shiftright.decoding.timestamps import Timestamps
from shiftright.engine.jobs import Generation, Job
from shiftright.engine.long_rope import LongRopeGeneration
from shiftright.engine.teacher_forcing import AllLogits, Scoring
from shiftright.errors import ShiftrightError
from shiftright.families.prompting import CHAT, Task
from shiftright.generation.chat import Chat, ToolCalls
from shiftright.generation.lengths import check_fit, check_takes_text, max_steps
from shiftright.generation.outputs import OutputReader
from shiftright.generation.resources import Resources
from shiftright.inputs.languages import Pair
from shiftright.inputs.texts import Prompt, check_text
from shiftright.options import CHAT_OPTIONS, Options, change, resolve
from shiftright.results import Result
from shiftright.tokenization.tokenizer import Tokenizer
from shiftright.transformer.ops import Source, source_fingerprint
from shiftright.transformer.spec import ModelSpec

Repeats = Counter[int]  # how often a call has begun each random stream

_TRANSLATION_BEAMS = 4
_ENDING_TOKENS = 12  # enough to hold a tag with which the prompt opens the answer


@dataclass(frozen=True)
class Request:
    """A task and its options. It holds no input and never changes, so threads may share it.

    Input that the model cannot take is refused here. A `label`, such as "Input 2", names it.
    """

    _resources: Resources
    task: Task
    options: Options
    chat: Chat | None = None

    @classmethod
    def of(cls, resources: Resources, task: Task, given: Mapping[str, Any]) -> "Request":
        """Lays the caller's options over the task's, and those over the checkpoint's."""
        defaults = {**resources.settings.defaults, **task.defaults}
        vocabulary = resources.spec.decoder.vocabulary
        return cls(resources, task, resolve(defaults, given, vocabulary, task.banned_tokens))

    @classmethod
    def of_chat(cls, resources: Resources, given: Mapping[str, Any]) -> "Request":
        """Return a chat's request. `given` may hold the CHAT_OPTIONS too."""
        check_takes_text(resources.spec)
        chat = Chat(resources.tokenizer, given)
        decoding = {name: value for name, value in given.items() if name not in CHAT_OPTIONS}
        request = replace(cls.of(resources, CHAT, decoding), chat=chat)
        # A required call ends by its grammar. A stop string could only cut it short.
        is_call = chat.calls is not None and chat.calls.offer.is_required
        return request.with_options(stop=()) if is_call and request.options.stop else request

    @classmethod
    def of_translation(
        cls, resources: Resources, source: str | None, target: str | None, given: Mapping[str, Any]
    ) -> tuple[Pair, "Request"]:
        """Return the languages, with any that is implied filled in, and the request."""
        check_takes_text(resources.spec)
        languages, task = resources.tokenizer.translation_task(resources.settings, source, target)
        # Beams double a chat model's time for little gain, so it gets them only where it must.
        several = ("num_return_sequences", "num_beam_groups")
        is_greedy = task.suffix and all(given.get(name) in (None, 1) for name in several)
        beams = 1 if is_greedy else _TRANSLATION_BEAMS
        task = replace(task, defaults={"num_beams": beams, **task.defaults})
        # The unknown token decodes to nothing, so a word would lose a letter.
        if (unknown := resources.tokenizer.unknown_id) is not None:
            task = replace(task, banned_tokens=(unknown,))
        options = dict(given)
        if (style := options.pop("style", None)) is not None:
            if task.hints_at is None:
                raise ShiftrightError(
                    "Only a general chat model can be told a style. Leave it out."
                )
            task = task.with_hint(f"Write in this style: {check_text(style, 'The style')}")
        return languages, cls.of(resources, task, options)

    def with_options(self, **changes: Any) -> "Request":
        """Return a request for the same task, with these resolved options in place of its own."""
        return replace(self, options=change(self.options, changes, self.spec.decoder.vocabulary))

    @property
    def spec(self) -> ModelSpec:
        return self._resources.spec

    @property
    def adapter_digests(self) -> tuple[str, ...]:
        return self._resources.adapter_digests

    @property
    def weights_digest(self) -> str:
        return self._resources.weights.digest

    @property
    def merges_beams(self) -> bool:
        """Whether beams merge: by default, for one result of a plain search on integer weights."""
        options = self.options
        if options.merge_beams is not None:
            return options.merge_beams
        is_plain = not (options.depend_on_history or self.tool_calls or self.may_reason)
        is_single = options.num_return_sequences == 1
        return self._resources.backend.is_quantized and is_single and is_plain

    @cached_property
    def tokenizer(self) -> Tokenizer:
        is_exact = self.options.has_grammar or self.tool_calls
        return self._resources.tokenizer.verbatim() if is_exact else self._resources.tokenizer

    @property
    def tool_calls(self) -> ToolCalls | None:
        """What enforces and reads tool calls, or None if an answer may make none."""
        return self.chat.calls if self.chat else None

    @property
    def may_reason(self) -> bool:
        return bool(self.chat and self.chat.reasoning and self.chat.max_reasoning_tokens != 0)

    @cached_property
    def _tool_rules(self) -> str | None:
        return self.tool_calls.rules(self.options.has_grammar) if self.tool_calls else None

    @property
    def token_bytes(self) -> list[bytes]:
        """What each token adds to a text, by id. Special tokens add nothing."""
        return self._resources.constraints.spelling.tokens

    def count_tokens(self, text: str) -> int:
        return len(self.tokenizer.encode(text))

    # From inputs to jobs.

    def chat_prompt(self, conversation: Any, label: str = "") -> str:
        """Render a chat request's conversation. A string is one message from the user."""
        assert self.chat is not None
        return self.chat.prompt(conversation, label)

    def generation(
        self,
        given: Prompt,
        label: str,
        repeats: Repeats | None = None,
        streams: bool = False,
        watch: Watch | None = None,
    ) -> Generation:
        """Return an input's job. One call's inputs share `repeats`, so equal ones differ."""
        source, prompt = self._source_and_prompt(given, label)
        search, options = self.search(source, prompt, label, repeats, streams, watch), self.options
        job = LongRopeGeneration if self.spec.decoder.long_after else Generation
        return job(source, prompt, rows_per_step(options), search, options.cache_salt)

    def search(
        self,
        source: Source,
        prompt: list[int],
        label: str,
        repeats: Repeats | None = None,
        streams: bool = False,
        watch: Watch | None = None,
        timestamps: Timestamps | None = None,
    ) -> Callable[[], Search]:
        """Return a function that begins the search after the decoder's prompt."""
        options, decoder = self.options, self.spec.decoder
        steps = max_steps(source, prompt, options, decoder, label)
        reasoning = self.chat.reasoning_after(prompt) if self.chat else None
        compiler = self._resources.constraints
        constraints = compiler.compile(options, prompt, steps, self._tool_rules, reasoning)
        if timestamps:
            constraints = replace(constraints, timestamps=timestamps)
        space = SearchSpace(options, prompt, steps, constraints, streams)
        space.merges_beams = self.merges_beams
        space.shares_head = self._resources.backend.is_quantized
        space.pick = pick
        seed = self._seed(source, prompt, repeats)
        return partial(new_search, space, decoder.vocabulary, seed, watch)

    def scoring(self, given: Prompt, target: Prompt, label: str) -> Scoring:
        """Return a job that scores the target as the output for an input."""
        labels, target_label = target, f"{label}'s target"
        if isinstance(labels, str):
            has_encoder = self.spec.encoder is not None
            check_text(labels, target_label)
            labels = self.tokenizer.encode_labels(labels, self.task, special_tokens=has_encoder)
        if not labels:
            raise ShiftrightError(f"{target_label} is empty, so there is nothing to score.")
        starts_from_last = isinstance(target, str) and self.tokenizer.starts_from_language
        source, prompt = self._source_and_prompt(
            given, label, labels[-1] if starts_from_last else None
        )
        check_fit(prompt[:-1] + labels, self.spec.decoder, self.tokenizer, target_label)
        shifted = masks.shift_right(labels, start_id=prompt[-1], pad_id=prompt[-1])
        return Scoring(source, prompt[:-1] + shifted, labels, self.options.cache_salt)

    def self_scoring(self, tokens: list[int], label: str, first: int = 1) -> Scoring:
        """Scores a decoder-only model's tokens from `first` on, each given those before it."""
        check_fit(tokens, self.spec.decoder, self.tokenizer, label)
        options = self.options
        return Scoring([], tokens[:-1], tokens[first:], options.cache_salt, options.top_logprobs)

    def _source_and_prompt(
        self, given: Prompt, label: str, start_id: int | None = None
    ) -> tuple[list[int], list[int]]:
        spec, tokenizer, ids = self.spec, self.tokenizer, given
        check_takes_text(spec)
        if not isinstance(ids, list):
            ids = tokenizer.encode_input(check_text(ids, label), self.task)
        elif self.task.prefix or self.task.source_language:
            raise ShiftrightError(
                f"{label} is token ids, and the prefix or token that asks for a translation can "
                "only be added to a text. Give a text, or leave out the source and target language."
            )
        if spec.encoder is None:
            if not ids and (bos := self._resources.settings.bos_token_id) is not None:
                ids = [bos]
            return [], check_fit(ids, spec.decoder, tokenizer, label)
        start_id = self.options.decoder_start_token_id if start_id is None else start_id
        if start_id is None:
            raise ShiftrightError("The checkpoint names no decoder_start_token_id. Give one.")
        return check_fit(ids, spec.encoder, tokenizer, label), [start_id]

    def _seed(self, source: Source, prompt: list[int], repeats: Repeats | None) -> int:
        if self.options.seed is None or not self.options.do_sample:
            return secrets.randbits(64)
        tokens = [*source_fingerprint(source), *prompt]
        if repeats is None:
            repeats = Repeats()
        first = sampling.stream_seed(self.options.seed, tokens)
        repeats[first] += 1
        return sampling.stream_seed(self.options.seed, tokens, repeats[first] - 1)

    # Running them.

    @property
    def rows_at_once(self) -> int:
        """How many rows a bulk call should keep in the engine."""
        return self._resources.scheduler.rows_at_once

    @property
    def finished_jobs(self) -> int:
        """How many of any caller's jobs have ended. It is cheaper to watch than many jobs."""
        return self._resources.scheduler.finished_jobs

    def submit(self, job: Job) -> None:
        """Queue the job. It then goes on whenever any thread waits for this model."""
        self._resources.scheduler.submit(job)

    def wait(self, job: Job, until: Callable[[], bool] = lambda: False) -> None:
        self._resources.scheduler.wait(job, until)

    def cancel(self, job: Job) -> None:
        self._resources.scheduler.cancel(job)

    def run(self, jobs: Sequence[Job]) -> None:
        self._resources.scheduler.run(jobs)

    def paused(self) -> AbstractContextManager[None]:
        """Holds off all steps, for a caller that looks into the layers."""
        return self._resources.scheduler.paused()

    # From jobs to results.

    def result(self, job: Generation, is_text: Callable[[int], bool] | None = None) -> Result:
        """Wait for the job's result. `is_text` picks the tokens that make its text."""
        self.wait(job)
        return self.result_from(job, job.outcomes, is_text)

    def result_from(
        self,
        job: Generation,
        outcomes: Sequence[Outcome],
        is_text: Callable[[int], bool] | None = None,
    ) -> Result:
        """Return the result that some of a job's outcomes make. The job may still be running."""
        options, reader = self.options, self.reader(job)

        def text_of(tokens: Sequence[int]) -> str:
            return reader.decode(list(filter(is_text, tokens)) if is_text else tokens)

        phrases = [*options.force_words, *map(self.tokenizer.decode, options.force_words_ids)]
        return reader.finish(as_result(outcomes, text_of, phrases))

    def reader(self, job: Generation) -> OutputReader:
        """Return what turns the job's tokens into text. A chat's answer is a text of its own."""
        continues = self.chat.continues if self.chat else self.task.special_tokens
        context = job.prompt if continues and not job.source else ()
        reader = OutputReader(self.tokenizer, context, self.options.stop)
        if self.chat is None:
            return reader
        reasoning, calls = self.chat.reasoning_after(job.prompt), self.chat.calls
        tags = list(reasoning.form.tags) if reasoning else []
        if calls:
            tags += calls.form.parts
            is_free = not (reasoning or calls.offer.is_required)
            ending = self.tokenizer.decode(job.prompt[-_ENDING_TOKENS:]) if is_free else ""
            reader = replace(reader, calls=calls.parser, prompt_ending=ending)
        return replace(reader, tokenizer=self.tokenizer.showing(tags), reasoning=reasoning)

    def generate(self, inputs: Iterable[tuple[Prompt, str]]) -> list[Result]:
        """Return the results for pairs of input and label. All are checked before any runs."""
        repeats = Repeats()
        return results_of(
            [(self, self.generation(given, label, repeats)) for given, label in inputs]
        )

    def logits(
        self, source: Source, decoder_input: Sequence[int], count: int
    ) -> NDArray[np.float32]:
        """Return [count, vocabulary] logits, for the last tokens of the decoder's input."""
        vocabulary, salt = self.spec.decoder.vocabulary, self.options.cache_salt
        self.run([job := AllLogits(source, decoder_input, count, vocabulary, salt)])
        return job.logits


def results_of(jobs: Sequence[tuple[Request, Generation]]) -> list[Result]:
    """Run one model's jobs together. Each comes with the request that made it."""
    if jobs:
        jobs[0][0].run([job for _, job in jobs])
    return [request.result(job) for request, job in jobs]
