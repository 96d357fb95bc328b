"""A step that would take long runs in slices of time, and other callers' steps come in between."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from time import monotonic, perf_counter

from shiftright.engine.callers import Caller
from shiftright.engine.jobs import Job
from shiftright.engine.plans import Update, apply

SLICE_SECONDS = 0.015
SLOW_UPDATES_SECONDS = 0.1  # as when Python sorts many whole rows of logits
_MAX_SHARES = 8  # so short steps get at least a ninth of the time


class LongStep:
    """A step that runs slice by slice. Its jobs take part in no other step until it ends."""

    def __init__(self, jobs: Iterable[Job], slices: Iterator[None]) -> None:
        self.jobs = set(jobs)
        self.slices = slices


class TimeSlicer:
    """Divides the time between the one long step under way and the short steps.

    Each caller with a long input gets one share of the time, and all short steps get one.
    """

    def __init__(self) -> None:
        self.long_step: LongStep | None = None
        self._queue: list[Caller] = []  # those with a long input, the next one first
        self._owed_to_short_steps = 0.0  # seconds

    def take_turn(self, long_jobs: Sequence[Job]) -> list[Job]:
        """Move on to the next caller with a long input, and return its jobs among these."""
        callers = dict.fromkeys(job.caller for job in long_jobs)
        new = [caller for caller in callers if caller not in self._queue]
        in_order = self._queue[:-1] + new + self._queue[-1:]  # the last one has just had a turn
        first, *others = (caller for caller in in_order if caller in callers)
        self._queue = [*others, first]
        return [job for job in long_jobs if job.caller is first]

    def short_step_jobs(self, jobs: Sequence[Job], long_jobs: Sequence[Job]) -> list[Job]:
        """Return the jobs for a short step, or none if it is the long step's turn."""
        assert self.long_step
        if self._owed_to_short_steps <= 0:
            return []
        busy = self.long_step.jobs.union(long_jobs)
        return [job for job in jobs if job not in busy]

    def charge_short_step(self, seconds: float) -> None:
        self._owed_to_short_steps -= seconds

    def run_slice(self) -> bool:
        """Run the long step's next slice, and return whether that ended the step."""
        assert self.long_step
        step, start, has_ended = self.long_step, perf_counter(), False
        try:
            next(step.slices)
        except StopIteration:
            has_ended = True
            if self.long_step is step:  # and not one that its updates have begun
                self.long_step = None
        # Time that no short step was there to use is not saved up.
        shares = min(len(self._queue), _MAX_SHARES) or 1
        seconds = perf_counter() - start
        self._owed_to_short_steps = min(self._owed_to_short_steps, 0) + seconds / shares
        return has_ended

    def busy_jobs(self) -> Collection[Job]:
        """Return the jobs whose pages the long step still writes. Drop it if all have ended."""
        if self.long_step and all(job.is_over for job in self.long_step.jobs):
            self.long_step = None
        return self.long_step.jobs if self.long_step else ()

    def apply_or_defer(self, updates: Sequence[Update]) -> None:
        """Give the jobs their answers. If that proves slow, leave some to a long step."""
        start, may_defer = monotonic(), not self.long_step  # there is only one at a time
        for count, (job, answers) in enumerate(updates, 1):
            apply(job, answers)
            if may_defer and monotonic() - start > SLOW_UPDATES_SECONDS and count < len(updates):
                self.long_step = _defer(updates, count)
                return


def _defer(updates: Sequence[Update], applied: int) -> LongStep:
    """Return a long step for the caller with the most updates left, and apply the others' now."""
    left = updates[applied:]
    ((caller, _),) = Counter(job.caller for job, _ in left).most_common(1)
    for job, answers in left:
        if job.caller is not caller:
            apply(job, answers)
    deferred = [(job, answers) for job, answers in left if job.caller is caller]
    jobs = (job for job, _ in updates if job.caller is caller)
    return LongStep(jobs, _apply_in_slices(deferred))


def _apply_in_slices(updates: Sequence[Update]) -> Iterator[None]:
    start = monotonic()
    for job, answers in updates:
        if monotonic() - start > SLICE_SECONDS:
            yield
            start = monotonic()
        apply(job, answers)
