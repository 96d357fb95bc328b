"""Results in order, for an input of any length."""

import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, partial
from typing import Generic, NamedTuple, TypeVar

from shiftright.engine.callers import Caller
from shiftright.engine.jobs import Generation, Job
from shiftright.generation.request import Request
from shiftright.results import Result

READ_AHEAD = 512  # jobs; enough to keep the steps full while one long output holds up the rest
_POLL_SECONDS = 0.5

T = TypeVar("T")


class Pending(NamedTuple, Generic[T]):
    """One input's jobs, and what makes its result once they are done."""

    jobs: Sequence[Job]
    finish: Callable[[], T]


def results_in_order(
    request: Request, jobs: Iterable[tuple[Request, Generation]]
) -> Iterator[Result]:
    """Yield the jobs' results in order. Each job comes with the request that made it."""
    return in_order(request, (Pending([job], partial(own.result, job)) for own, job in jobs))


def in_order(request: Request, inputs: Iterable[Pending[T]]) -> Iterator[T]:
    """Yield each input's result in order. A bad input raises after the results before it."""
    unread, ahead = iter(inputs), deque[Pending[T]]()
    caller = Caller()  # its own, so that a call from the loop's body does not queue behind it
    jobs_ahead, failure = 0, None
    max_ahead = max(READ_AHEAD, 2 * request.rows_at_once // request.options.num_beams)
    try:
        while True:
            while jobs_ahead < max_ahead and failure is None:
                try:
                    with caller.acting():
                        jobs, finish = next(unread)
                except Exception as error:  # StopIteration too
                    failure = error
                    break
                ahead.append(Pending(jobs, cache(finish)))
                jobs_ahead += max(len(jobs), 1)
                for job in jobs:
                    request.submit(job)
            if not ahead:
                break
            for job in ahead[0].jobs:
                _wait_and_finish_others(request, job, ahead)
            jobs_ahead -= max(len(ahead[0].jobs), 1)
            yield ahead.popleft().finish()
    finally:
        for pending in ahead:
            for job in pending.jobs:
                request.cancel(job)
    if failure and not isinstance(failure, StopIteration):
        raise failure


def _wait_and_finish_others(request: Request, job: Job, others: Iterable[Pending[T]]) -> None:
    """Wait for a job, and meanwhile finish later results, since finishing may save them."""
    while True:
        deadline = time.monotonic() + _POLL_SECONDS
        request.wait(job, until=lambda: time.monotonic() > deadline)  # noqa: B023
        if job.done:
            return
        for other in others:
            if all(one.done and not one.error for one in other.jobs):
                other.finish()
