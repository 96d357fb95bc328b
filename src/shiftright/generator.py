"""Texts in, Results out, for one choice of options."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from shiftright.engine.jobs import Generation
from shiftright.engine.scheduler import Scheduler
from shiftright.options import Options
from shiftright.requests import Requests
from shiftright.results import Result
from shiftright.text.tokenizer import Tokenizer


@dataclass(frozen=True)
class Generator:
    scheduler: Scheduler
    requests: Requests
    tokenizer: Tokenizer
    options: Options
    prefix: str = ""  # a task's instruction to the model

    def count_tokens(self, text: str) -> int:
        return len(self.tokenizer.encode(text))

    def prepare(self, text: str, label: str) -> Generation:
        return self.requests.generation(self.prefix + text, self.options, label)

    def submit(self, text: str, label: str) -> Generation:
        job = self.prepare(text, label)
        self.scheduler.submit(job)
        return job

    def results(self, texts: Sequence[tuple[str, str]]) -> list[Result]:
        """For pairs of text and label. All are checked before any work starts."""
        jobs = [self.prepare(text, label) for text, label in texts]
        self.scheduler.run(jobs)
        return [self.result(job) for job in jobs]

    def cancel(self, job: Generation) -> None:
        self.scheduler.cancel(job)

    def result(self, job: Generation) -> Result:
        self.scheduler.wait(job)
        context = () if job.source else job.prompt
        best, *others = (
            Result(self.tokenizer.decode(ids, context), list(ids), list(logprobs), score, reason)
            for ids, logprobs, score, reason in job.outcomes
        )
        return replace(best, alternatives=others) if others else best
