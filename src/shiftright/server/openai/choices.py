"""Follows one prompt's choices while its job runs."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from shiftright.decoding.strategy import Settled
from shiftright.engine.jobs import Generation
from shiftright.generation.deltas import Delta, DeltaCutter
from shiftright.generation.request import Request
from shiftright.results import Result

Updates = Iterator[tuple[int, Delta | Result]]  # each with its choice's index


class Choices:
    """Yields each choice's deltas, and then its result."""

    def __init__(self, request: Request, job: Generation, count: int, whole_tokens: bool) -> None:
        self.job, self._request = job, request
        self._seen = 0  # of the job's settled tokens
        reader = request.reader(job)
        self._open = {index: DeltaCutter(reader, whole_tokens) for index in range(count)}

    @property
    def has_news(self) -> bool:
        return self.job.done or len(self.job.settled) > self._seen

    def advance(self) -> Updates:
        """Yield what the job has settled since the last call."""
        by_result = defaultdict[int, list[Settled]](list)
        for one in self.job.settled[self._seen :]:
            by_result[one.number].append(one)
            self._seen += 1
        for index, cutter in list(self._open.items()):
            # Greedy choices are all the same, and share one result.
            if not (settled := by_result[index % self._request.options.num_return_sequences]):
                continue
            if outcome := settled[-1].outcome:
                yield from self._end(index, self._request.result_from(self.job, [outcome]))
            else:
                yield from ((index, delta) for delta in cutter.push(settled))

    def finish(self, results: Sequence[Result]) -> Updates:
        """Yield the rest, given the ended job's result for each choice."""
        for index, result in enumerate(results):
            if index in self._open:
                yield from self._end(index, result)

    def _end(self, index: int, result: Result) -> Updates:
        yield from ((index, delta) for delta in self._open.pop(index).finish(result))
        yield index, result
