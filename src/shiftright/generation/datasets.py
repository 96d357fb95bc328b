"""Results in order, for an input of any length."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Generic, NamedTuple, TypeVar

from shiftright.engine.jobs import Job
from shiftright.generation.request import Repeats, Request
from shiftright.inputs.texts import Prompt
from shiftright.results import Result

READ_AHEAD = 512  # jobs; enough to keep the steps full while one long output holds up the rest

T = TypeVar("T")


class Pending(NamedTuple, Generic[T]):
    """One input's jobs, and what makes its result once they are done."""

    jobs: Sequence[Job]
    finish: Callable[[], T]


def generate_in_order(request: Request, inputs: Iterable[tuple[Prompt, str]]) -> Iterator[Result]:
    """For pairs of input and label."""
    repeats = Repeats()
    jobs = (request.generation(given, label, repeats) for given, label in inputs)
    return in_order(request, (Pending([job], partial(request.result, job)) for job in jobs))


def in_order(request: Request, inputs: Iterable[Pending[T]]) -> Iterator[T]:
    """An input that cannot be read raises its error after the results of all before it."""
    unread, ahead = iter(inputs), deque[Pending[T]]()
    jobs_ahead, failure = 0, None
    try:
        while True:
            while jobs_ahead < READ_AHEAD and failure is None:
                try:
                    pending = next(unread)
                except Exception as error:  # StopIteration too
                    failure = error
                    break
                ahead.append(pending)
                jobs_ahead += max(len(pending.jobs), 1)
                for job in pending.jobs:
                    request.submit(job)
            if not ahead:
                break
            for job in ahead[0].jobs:
                request.wait(job)
            jobs_ahead -= max(len(ahead[0].jobs), 1)
            yield ahead.popleft().finish()
    finally:
        for pending in ahead:
            for job in pending.jobs:
                request.cancel(job)
    if failure and not isinstance(failure, StopIteration):
        raise failure
