"""What one step computes: the jobs' next tokens, and what they ask about the logits."""

from collections.abc import Generator, Sequence

from shiftright.decoding.queries import Answer, Query
from shiftright.engine.batching import BatchBuilder
from shiftright.engine.guessing import Drafting
from shiftright.engine.jobs import Generation, Job
from shiftright.transformer.ops import Backend, Lane

Update = tuple[Job, Sequence[Answer]]  # with the answers to its queries


def apply(job: Job, answers: Sequence[Answer]) -> None:
    if job.is_over:  # cancelled while the step ran
        return
    try:
        job.advance(answers)
        job.steps += 1
    except Exception as error:  # one job's failure is its own
        job.fail(error)


class Plan:
    def __init__(self, jobs: Sequence[Job], tokens: int, drafting: Drafting | None) -> None:
        """Give the jobs room in order, for about `tokens` of sources and as many of prompts."""
        self.jobs: list[Job] = []
        self.sources = BatchBuilder()  # for the encoder
        self.batch = BatchBuilder()  # for the decoder
        self.queries: list[Query] = []
        self._asking: list[tuple[Job, int, int]] = []  # each job that has queries, and their range
        for job in jobs:
            if job.needs_source:
                encoded = len(self.sources.token_ids)
                if encoded and job.tokens_to_encode and encoded + job.tokens_to_encode > tokens:
                    continue
                job.encode(self.sources)
            self.jobs.append(job)
            if queries := job.feed(self.batch, tokens - len(self.batch.token_ids), drafting):
                first = len(self.queries)
                self.queries += queries
                self._asking.append((job, first, len(self.queries)))

    @property
    def is_one_sequence(self) -> bool:
        """Whether it only checks the next token of a sequence that could guess, and any guesses."""
        if len(self.jobs) != 1 or not 0 < len(self.batch.token_ids) <= len(self.queries) + 1:
            return False
        (job,) = self.jobs
        return isinstance(job, Generation) and job.width == 1 and not job.source

    def run(self, lane: Lane) -> list[Answer]:
        if self.sources.token_ids:
            lane.encode(self.sources.build())
        return lane.decode(self.batch.build(), self.queries)

    def run_in_slices(
        self, backend: Backend, seconds: float
    ) -> Generator[None, None, list[Answer]]:
        """Run as `run` does, but yield about every so many seconds."""
        if self.sources.token_ids:
            yield from backend.encode_in_slices(self.sources.build(), seconds)
        return (yield from backend.decode_in_slices(self.batch.build(), self.queries, seconds))

    def updates(self, answers: Sequence[Answer]) -> list[Update]:
        return [(job, answers[first:end]) for job, first, end in self._asking]
