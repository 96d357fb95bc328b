"""A step that would take long runs in slices of time, and other callers' steps come in between."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from time import monotonic

from shiftright.engine.callers import Caller
from shiftright.engine.jobs import Job
from shiftright.engine.plans import Update, apply

SLICE_SECONDS = 0.015
SLOW_UPDATES_SECONDS = 0.1  # as when Python sorts many whole rows of logits
_MOST_SHARES = 8  # so short steps get at least a ninth of the time


class LongStep:
    """Its jobs take part in no other step until it is finished."""

    def __init__(self, jobs: Iterable[Job], slices: Iterator[None]) -> None:
        self.jobs = set(jobs)
        self.slices = slices

    @property
    def is_abandoned(self) -> bool:
        return all(job.is_over for job in self.jobs)


def apply_or_defer(updates: Sequence[Update]) -> LongStep | None:
    """If applying them proves slow, the caller with the most left gets a long step for those."""
    start = monotonic()
    for count, (job, answers) in enumerate(updates, 1):
        apply(job, answers)
        if monotonic() - start > SLOW_UPDATES_SECONDS and (left := updates[count:]):
            ((caller, _),) = Counter(job.caller for job, _ in left).most_common(1)
            for other, own in left:
                if other.caller is not caller:
                    apply(other, own)
            deferred = [update for update in left if update[0].caller is caller]
            jobs = (job for job, _ in updates if job.caller is caller)
            return LongStep(jobs, _apply_in_slices(deferred))
    return None


def _apply_in_slices(updates: Sequence[Update]) -> Iterator[None]:
    start = monotonic()
    for job, answers in updates:
        if monotonic() - start > SLICE_SECONDS:
            yield
            start = monotonic()
        apply(job, answers)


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
        shares = min(len(self._queue), _MOST_SHARES) or 1
        self._owed_to_short_steps = min(self._owed_to_short_steps, 0) + seconds / shares

    def charge_short_step(self, seconds: float) -> None:
        self._owed_to_short_steps -= seconds
