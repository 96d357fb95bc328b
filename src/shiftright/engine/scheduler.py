"""Continuous batching: jobs of any age and kind share each step, and new ones fill the gaps."""

import threading
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import NamedTuple

from shiftright.decoding.queries import Answer, Query
from shiftright.engine.admission import Admission, Budget
from shiftright.engine.batching import BatchBuilder
from shiftright.engine.draft_model import DraftModel
from shiftright.engine.forking import pause_at_forks
from shiftright.engine.jobs import Job
from shiftright.engine.kv_cache import KVCache
from shiftright.engine.turns import Turns
from shiftright.errors import ShiftrightError
from shiftright.transformer.ops import Backend


class _Plan(NamedTuple):
    sources: BatchBuilder  # for the encoder
    batch: BatchBuilder  # for the decoder
    queries: list[Query]
    asking: list[tuple[Job, slice]]  # each job that has queries, and which they are


class Usage(NamedTuple):
    """The first three count from the start."""

    steps: int
    decoded_rows: int
    computed_tokens: int  # by the encoder or the decoder
    running_rows: int
    cache_bytes: int
    idle_cache_bytes: int


class Scheduler:
    """Any thread may submit, cancel and wait. Whichever waiter is free runs the next step."""

    def __init__(
        self, backend: Backend, budget: Budget | None = None, draft: DraftModel | None = None
    ) -> None:
        self._backend = backend
        self._draft = draft
        self._budget = budget or Budget()
        self._admission = Admission(self._budget)
        self._cache = self._empty_cache()
        self._turns = Turns(self._drop_other_threads_jobs)
        pause_at_forks(self._turns)
        self._arrived: deque[Job] = deque()  # other threads add to this; steps own the rest
        self._running: list[Job] = []
        self._is_mid_step = False
        self._steps = self._decoded_rows = self._computed_tokens = 0

    def submit(self, job: Job) -> None:
        self._arrived.append(job)

    def cancel(self, job: Job) -> None:
        """The next step drops the job and frees its pages."""
        job.done = True

    def wait(self, job: Job, until: Callable[[], bool] = lambda: False) -> None:
        """Steps until the job is done or `until` holds. Raises the job's error if it has one."""
        self._turns.step_until(lambda: job.is_over or until(), self.step)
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
        return self._turns.paused()

    @property
    def usage(self) -> Usage:
        rows = sum(job.width for job in self._running if not job.is_over)
        counts = self._steps, self._decoded_rows, self._computed_tokens
        return Usage(*counts, rows, self._cache.bytes_in_use, self._cache.idle_bytes)

    def step(self) -> None:
        if self._is_mid_step:  # as Ctrl-C leaves it
            self._restart()
        self._is_mid_step = True
        try:
            plan = self._schedule()
            answers = self._run(plan)
            self._update(plan, answers)
        except Exception as error:  # it is not the fault of the thread that happens to step
            self._recover_from(error)
        self._is_mid_step = False

    def _schedule(self) -> _Plan:
        self._retire()  # those that were cancelled since the last step
        while self._arrived:
            self._admission.add(self._arrived[0])
            self._arrived.popleft()  # afterwards, so that Ctrl-C loses no job
        plan = _Plan(BatchBuilder(), BatchBuilder(), [], [])
        for job in self._admission.admit(self._running, self._cache):
            self._running.append(job)
            job.start(self._cache, plan.sources)
        chosen = self._admission.choose(self._running, self._cache)
        drafting = self._admission.drafting(chosen, self._draft)
        for job in chosen:
            first, room = len(plan.queries), self._budget.tokens - len(plan.batch.token_ids)
            if queries := job.feed(plan.batch, room, drafting):
                plan.queries.extend(queries)
                plan.asking.append((job, slice(first, len(plan.queries))))
        return plan

    def _run(self, plan: _Plan) -> list[Answer]:
        if plan.sources.token_ids:
            self._backend.encode(plan.sources.build())
        if not plan.batch.token_ids:
            return []
        answers = self._backend.decode(plan.batch.build(), plan.queries)
        self._steps += 1
        self._decoded_rows += len(plan.batch.output_rows)
        self._computed_tokens += len(plan.sources.token_ids) + len(plan.batch.token_ids)
        return answers

    def _update(self, plan: _Plan, answers: list[Answer]) -> None:
        for job, own in plan.asking:
            try:
                job.advance(answers[own])
            except Exception as error:  # one job's failure is its own
                job.fail(error)
        self._retire()
        unused_bytes = self._budget.cache_bytes - self._cache.bytes_in_use
        self._cache.evict_down_to(min(self._budget.idle_cache_bytes, unused_bytes))

    def _retire(self) -> None:
        if finished := [job for job in self._running if job.is_over]:
            for job in finished:
                job.release()
            self._running = [job for job in self._running if job not in finished]

    def _recover_from(self, error: Exception) -> None:
        if not self._running:
            raise error
        if len(self._running) == 1:
            self._running[0].fail(error)
        else:
            self._admission.isolate(self._running)
        self._restart()

    def _restart(self) -> None:
        """After a half-finished step no page can be trusted, so the running jobs begin again.

        Decoding is deterministic, so their callers only lose time.
        """
        self._admission.put_back(self._running)
        self._running = []
        self._cache = self._empty_cache()

    def _empty_cache(self) -> KVCache:
        return KVCache(self._backend, self._draft.backend if self._draft else None)

    def _drop_other_threads_jobs(self) -> None:
        """In a forked child, where nobody will ever wait for them."""
        for job in *self._arrived, *self._admission.waiting, *self._running:
            if job.caller.thread != threading.get_ident() and not job.done:
                job.fail(ShiftrightError("Another thread began this work, before a fork."))
