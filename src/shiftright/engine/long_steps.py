"""A step with a long input runs in slices of time, and other callers' steps come in between."""

from collections.abc import Callable, Generator, Sequence

from shiftright.decoding.queries import Answer
from shiftright.engine.callers import Caller
from shiftright.engine.jobs import Job
from shiftright.engine.kv_cache import KVCache
from shiftright.engine.plans import Plan
from shiftright.transformer.ops import Backend

SLICE_SECONDS = 0.015
_MOST_SHARES = 8  # so short steps get at least a ninth of the time


class LongStep:
    """Its jobs take part in no other step, and its pages cannot be found, until it is finished."""

    def __init__(self, make_plan: Callable[[], Plan], backend: Backend, cache: KVCache) -> None:
        with cache.withholding():
            self.plan = make_plan()
        self.jobs = set(self.plan.jobs)
        self._cache = cache
        self._slices = _slices(self.plan, backend)

    @property
    def is_abandoned(self) -> bool:
        return all(job.is_over for job in self.jobs)

    def advance(self) -> list[Answer] | None:
        """Runs one slice. After the last, it returns the answers to the plan's queries."""
        try:
            return next(self._slices)
        except StopIteration as end:
            self._cache.publish_withheld()
            answers: list[Answer] = end.value
            return answers


def _slices(plan: Plan, backend: Backend) -> Generator[None, None, list[Answer]]:
    if plan.sources.token_ids:
        yield from backend.encode_in_slices(plan.sources.build(), SLICE_SECONDS)
    return (yield from backend.decode_in_slices(plan.batch.build(), plan.queries, SLICE_SECONDS))


class TimeShares:
    """Each caller with a long input gets one share of the time, and all short steps get one."""

    def __init__(self) -> None:
        self._queue: list[Caller] = []  # those with a long input, the next one first
        self._owed_to_short_steps = 0.0  # seconds

    @property
    def is_short_steps_turn(self) -> bool:
        return self._owed_to_short_steps > 0

    def take_turn(self, long_jobs: Sequence[Job]) -> list[Job]:
        """Of the jobs with a long input, those of the caller whose turn it is."""
        callers = dict.fromkeys(job.caller for job in long_jobs)
        new = [caller for caller in callers if caller not in self._queue]
        in_order = self._queue[:-1] + new + self._queue[-1:]  # the last one has just had a turn
        first, *others = (caller for caller in in_order if caller in callers)
        self._queue = [*others, first]
        return [job for job in long_jobs if job.caller is first]

    def charge_slice(self, seconds: float) -> None:
        # Time that no short step was there to use is not saved up.
        shares = min(len(self._queue), _MOST_SHARES)
        self._owed_to_short_steps = min(self._owed_to_short_steps, 0) + seconds / shares

    def charge_short_step(self, seconds: float) -> None:
        self._owed_to_short_steps -= seconds
