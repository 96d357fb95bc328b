"""Continuous batching: jobs of any age and kind share each step, and new ones fill the gaps.

A step schedules jobs, runs the model on their tokens, and updates them with its answers. Two
variations come after that: steps side by side (lanes.py), and steps in slices (long_steps.py).
"""

import math
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from itertools import chain
from time import perf_counter
from typing import NamedTuple

from shiftright.decoding.queries import Answer
from shiftright.engine import long_steps
from shiftright.engine.admission import Admission, Budget
from shiftright.engine.draft_model import DraftModel
from shiftright.engine.forking import pause_at_forks
from shiftright.engine.guess_ledger import GuessLedger
from shiftright.engine.jobs import Job
from shiftright.engine.kv_cache import KVCache, Withheld
from shiftright.engine.lanes import Lanes
from shiftright.engine.long_steps import LongStep, TimeSlicer
from shiftright.engine.plans import Plan
from shiftright.engine.step_lock import StepLock
from shiftright.errors import ShiftrightError
from shiftright.transformer.ops import Backend


class Usage(NamedTuple):
    """An engine's totals since it started (the first three), and what it holds now."""

    steps: int
    decoded_rows: int
    computed_tokens: int  # by the encoder or the decoder
    running_rows: int
    cache_bytes: int
    idle_cache_bytes: int


class Scheduler:
    """Runs jobs for any number of threads. Whichever waiting thread is free runs the next step."""

    def __init__(
        self, backend: Backend, budget: Budget | None = None, draft: DraftModel | None = None
    ) -> None:
        self._backend = backend
        self._draft = draft
        self._budget = budget or Budget()
        self._admission = Admission(self._budget)
        self._cache = self._empty_cache()
        self._step_lock = StepLock(self._drop_other_threads_jobs)
        pause_at_forks(self._step_lock)
        self._arrived: deque[Job] = deque()  # other threads add to this; steps own the rest
        self._running: list[Job] = []  # except those on a lane
        self._lanes = Lanes(backend)
        self._slicer = TimeSlicer()
        self._ledger = GuessLedger(self._budget.draft_tokens)
        self._is_mid_step = False
        self.finished_jobs = 0  # from the start
        self._steps = self._decoded_rows = self._computed_tokens = 0

    def step(self) -> None:
        """Schedule, run and update once, or else advance the lanes or the long step."""
        if self._is_mid_step:  # as Ctrl-C leaves it
            self._restart()
        self._is_mid_step = True
        try:
            self._take_arrivals()
            if self._start_lanes():
                self._finish_lane(long_steps.SLICE_SECONDS)
                self._start_lanes()
            elif plan := self._schedule():
                self._run(plan)
            elif self._slicer.long_step:
                self._run_slice()
        except Exception as error:  # it is not the fault of the thread that happens to step
            self._recover_from(error)
        self._is_mid_step = False

    def _take_arrivals(self) -> None:
        self._retire()  # those that were cancelled since the last step
        while self._arrived:
            self._admission.add(self._arrived[0])
            self._arrived.popleft()  # afterwards, so that Ctrl-C loses no job

    def _schedule(self) -> Plan | None:
        """Start the jobs that fit, and plan a step. Return None if no job can run now."""
        if self._slicer.long_step and not self._has_several_callers():
            return None
        for job in self._admission.admit(self._running, self._cache):
            self._running.append(job)
            job.start(self._cache)
        jobs = self._admission.choose(self._running, self._cache)
        long_jobs = [job for job in jobs if job.tokens_to_compute > self._budget.short_input]
        if long_jobs or self._slicer.long_step:
            jobs = self._set_aside(long_jobs, jobs)
        return self._plan(jobs, self._budget) if jobs else None

    def _plan(self, jobs: Sequence[Job], budget: Budget) -> Plan:
        drafting = self._admission.drafting(jobs, self._cache, self._ledger, self._draft)
        return Plan(jobs, budget.tokens, drafting)

    def _run(self, plan: Plan) -> None:
        start = perf_counter()
        answers = plan.run(self._backend)
        if plan.is_one_sequence:
            self._ledger.time_step(len(plan.batch.token_ids), perf_counter() - start)
        self._update(plan, answers)
        if self._slicer.long_step:
            self._slicer.charge_short_step(perf_counter() - start)

    def _update(self, plan: Plan, answers: list[Answer]) -> None:
        self._steps += 1
        self._decoded_rows += len(plan.batch.output_rows)
        self._computed_tokens += len(plan.sources.token_ids) + len(plan.batch.token_ids)
        self._slicer.apply_or_defer(plan.updates(answers))
        self._retire()
        self._evict()  # idle pages give way to those that the running jobs have taken

    def _retire(self) -> None:
        """Free the pages of the jobs that have ended."""
        busy = self._slicer.busy_jobs() if self._slicer.long_step else ()
        if finished := [job for job in self._running if job.is_over and job not in busy]:
            for job in finished:
                job.release()
            self.finished_jobs += len(finished)
            self._running = [job for job in self._running if job not in finished]
            self._evict()

    def _evict(self) -> None:
        unused_bytes = self._budget.cache_bytes - self._cache.bytes_in_use
        self._cache.evict_down_to(min(self._budget.idle_cache_bytes, unused_bytes))

    # Calls from any thread.

    def submit(self, job: Job) -> None:
        self._arrived.append(job)

    def cancel(self, job: Job) -> None:
        """Mark the job as done. The next step drops it and frees its pages."""
        job.done = True

    def wait(self, job: Job, until: Callable[[], bool] = lambda: False) -> None:
        """Steps until the job is done or `until` holds. Raises the job's error if it has one."""
        self._step_lock.step_until(lambda: job.is_over or until(), self.step)
        if job.caller.has_left:
            raise ShiftrightError("The request was cancelled.")
        if job.error:
            raise job.error

    def run(self, jobs: Sequence[Job]) -> None:
        """Finishes all of these jobs, or on an error or Ctrl-C, abandons them."""
        try:
            self._arrived.extend(jobs)
            for job in jobs:
                self.wait(job)
        finally:
            for job in jobs:
                self.cancel(job)

    def paused(self) -> AbstractContextManager[None]:
        """Holds off other threads' steps, for a caller that uses the back end directly."""
        return self._step_lock.paused()

    @property
    def rows_at_once(self) -> int:
        """How many rows a bulk call should keep in the engine, to fill all lanes."""
        return self._budget.per_lane.rows * (self._lanes.max_count() + 1)

    @property
    def usage(self) -> Usage:
        rows = sum(job.width for job in self._started() if not job.is_over)
        counts = self._steps, self._decoded_rows, self._computed_tokens
        return Usage(*counts, rows, self._cache.bytes_in_use, self._cache.idle_bytes)

    # Lanes: a lone caller's many jobs take several steps at once.

    def _start_lanes(self) -> bool:
        """Give the free lanes a lone caller's jobs. Returns whether to wait for the lanes."""
        lanes, admission = self._lanes, self._admission
        total = lanes.job_count + len(self._running) + admission.waiting_count
        if total < 2:
            return bool(lanes.steps)
        count = lanes.count_for(total, chain(lanes.jobs, self._running, admission.waiting))
        if not (count or lanes.steps):
            return False
        if (
            self._slicer.long_step or self._has_several_callers()
        ):  # then nobody is to wait for a lane
            self._finish_lane(0)
            return False
        if admission.is_isolating or self._cache.bytes_in_use > self._budget.cache_bytes:
            return bool(lanes.steps)
        while len(lanes.steps) < count and (self._running or admission.waiting_count):
            self._start_lane(math.ceil(total / count), count)
        return bool(lanes.steps)

    def _start_lane(self, max_jobs: int, count: int) -> None:
        budget = self._budget.per_lane
        max_jobs = min(max_jobs, budget.rows)
        jobs = self._running[:max_jobs]
        for job in self._admission.admit(jobs, self._cache, max_jobs):
            self._running.append(job)
            jobs.append(job)
            job.start(self._cache)
        if jobs:
            with self._cache.withholding() as withheld:
                plan = self._plan(jobs, budget)
            self._lanes.start(plan, withheld, count)
            planned = set(plan.jobs)
            self._running = [job for job in self._running if job not in planned]

    def _finish_lane(self, seconds: float) -> None:
        if self._lanes.steps and (step := self._lanes.next_finished(seconds)):
            self._running += step.plan.jobs
            self._lanes.remove(step)
            if step.error:
                raise step.error
            self._cache.publish(step.withheld)
            self._update(step.plan, step.answers)

    # Time slicing: a long input makes way for other callers' steps.

    def _set_aside(self, long_jobs: list[Job], jobs: list[Job]) -> list[Job]:
        """Begin a long step if none is under way, and return the jobs that may step meanwhile."""
        if not self._slicer.long_step:
            turn = self._slicer.take_turn(long_jobs)
            with self._cache.withholding() as withheld:
                plan = self._plan(turn if self._has_several_callers() else jobs, self._budget)
            self._slicer.long_step = LongStep(plan.jobs, self._run_in_slices(plan, withheld))
        return self._slicer.short_step_jobs(jobs, long_jobs)

    def _run_in_slices(self, plan: Plan, withheld: Withheld) -> Iterator[None]:
        answers = yield from plan.run_in_slices(self._backend, long_steps.SLICE_SECONDS)
        self._cache.publish(withheld)
        self._slicer.long_step = None
        self._update(plan, answers)

    def _run_slice(self) -> None:
        has_ended = self._slicer.run_slice()
        if has_ended:
            self._retire()

    def _has_several_callers(self) -> bool:
        on_lanes = (step.plan.jobs[0] for step in self._lanes.steps.values())
        callers = {job.caller for job in chain(self._running, on_lanes)}
        return len(callers.union(self._admission.waiting_callers)) > 1

    # Recovery from an error, Ctrl-C or a fork.

    def _recover_from(self, error: Exception) -> None:
        if not (jobs := self._started()):
            raise error
        if len(jobs) == 1:
            jobs[0].fail(error)
        else:
            self._admission.isolate(jobs)
        self._restart()

    def _restart(self) -> None:
        """Start the running jobs again, since no page can be trusted after an unfinished step.

        Decoding is deterministic, so their callers only lose time.
        """
        self._lanes.abandon()
        self._admission.put_back(self._started())
        self._running, self._lanes = [], Lanes(self._backend)
        self._slicer.long_step = None
        self._cache = self._empty_cache()

    def _empty_cache(self) -> KVCache:
        return KVCache(self._backend, self._draft.backend if self._draft else None)

    def _drop_other_threads_jobs(self) -> None:
        """Fail the jobs that nobody will wait for in a forked child."""
        for job in *self._arrived, *self._admission.waiting, *self._started():
            if job.caller.thread != threading.get_ident() and not job.done:
                job.fail(ShiftrightError("Another thread began this work, before a fork."))

    def _started(self) -> list[Job]:
        return list(dict.fromkeys([*self._lanes.jobs, *self._running]))
