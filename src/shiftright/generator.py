"""Texts in, Results out, for one task and one choice of options."""

from collections.abc import Sequence
from dataclasses import dataclass

from shiftright.checkpoint.settings import NO_TASK, Task
from shiftright.engine.jobs import Generation, Scoring
from shiftright.engine.scheduler import Scheduler
from shiftright.options import Options
from shiftright.requests import Requests
from shiftright.results import Result
from shiftright.search.strategy import as_result
from shiftright.text.output import before_stop, whole_characters
from shiftright.text.tokenizer import Tokenizer


@dataclass(frozen=True)
class Generator:
    scheduler: Scheduler
    requests: Requests
    tokenizer: Tokenizer
    options: Options
    task: Task = NO_TASK

    @property
    def prefix(self) -> str:
        return self.task.prefix

    def count_tokens(self, text: str) -> int:
        return len(self.tokenizer.encode(text))

    def prepare(self, text: str | list[int], label: str, streams: bool = False) -> Generation:
        return self.requests.generation(text, self.task, self.options, label, streams)

    def submit(self, text: str, label: str) -> Generation:
        job = self.prepare(text, label)
        self.scheduler.submit(job)
        return job

    def submit_scoring(self, text: str, token_ids: Sequence[int], label: str) -> Scoring:
        """Starts to score these tokens as an output for the text, by teacher forcing."""
        start = self.prepare(text, label)
        job = Scoring(start.source, [*start.prompt, *token_ids[:-1]], list(token_ids))
        self.scheduler.submit(job)
        return job

    def is_over(self, job: Generation | Scoring) -> bool:
        return job.is_over

    def wait_for_some(self, jobs: Sequence[Generation | Scoring], count: int) -> None:
        """Until at least so many of them are over."""
        for job in jobs:
            self.scheduler.wait(job, until=lambda: sum(one.done for one in jobs) >= count)
            if not job.is_over:
                return

    def logprobs(self, job: Scoring) -> list[float]:
        self.scheduler.wait(job)
        return job.logprobs

    def results(self, texts: Sequence[tuple[str, str]]) -> list[Result]:
        """For pairs of text and label. All are checked before any work starts."""
        jobs = [self.prepare(text, label) for text, label in texts]
        self.scheduler.run(jobs)
        return [self.result(job) for job in jobs]

    def cancel(self, job: Generation | Scoring) -> None:
        self.scheduler.cancel(job)

    def context(self, job: Generation) -> Sequence[int]:
        """The tokens that the new text continues. An answer in a chat is a text of its own."""
        return job.prompt if self.task.special_tokens and not job.source else ()

    def result(self, job: Generation) -> Result:
        self.scheduler.wait(job)
        options, context = self.options, self.context(job)

        def text_of(tokens: Sequence[int]) -> str:
            return before_stop(whole_characters(self.tokenizer, tokens, context), options.stop)

        terms = [*options.force_words, *map(self.tokenizer.decode, options.force_words_ids)]
        return as_result(job.outcomes, text_of, terms)
