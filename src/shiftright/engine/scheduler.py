"""Continuous batching: jobs of any age and kind share each step, and new ones fill the gaps."""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from shiftright.engine.batching import BatchBuilder
from shiftright.engine.jobs import Job
from shiftright.engine.pages import Pages
from shiftright.engine.past import Past
from shiftright.errors import ShiftrightError
from shiftright.ops import Backend
from shiftright.queries import Query


@dataclass(frozen=True)
class Limits:
    rows: int = 144  # sequences in a decoding step
    tokens: int = 576  # of sources or prompts in a step; a longer source is encoded alone
    cache_bytes: int = 2 << 30


class Scheduler:
    """Any thread may submit, cancel and wait. Whichever waiter is free runs the next step."""

    def __init__(self, backend: Backend, limits: Limits | None = None) -> None:
        self._backend = backend
        self._limits = limits or Limits()
        self._waiting: deque[Job] = deque()
        self._running: list[Job] = []
        self._stepping = threading.Lock()
        self._stepper: int | None = None  # the thread that holds the lock
        self._forgotten: deque[Past] = deque()
        self._interrupted = False
        self._restart()

    def submit(self, job: Job) -> None:
        self._waiting.append(job)

    def cancel(self, job: Job) -> None:
        """The next step drops the job and frees its slots."""
        job.done = True

    def forget(self, past: Past) -> None:
        """The next step frees a conversation's slots."""
        self._forgotten.append(past)

    def wait(self, job: Job, until: Callable[[], bool] = lambda: False) -> None:
        """Steps until the job is done or `until` holds. Raises the job's error if it has one."""
        while not (job.done or until()):
            if self._stepping.locked():
                if self._stepper == threading.get_ident():
                    raise ShiftrightError("A logits_callback cannot call the model that runs it.")
                time.sleep(0.001)
                continue
            with self.paused():
                if not job.done:
                    self.step()
        if job.error:
            raise job.error

    def run(self, jobs: Sequence[Job]) -> None:
        """Finishes all of these jobs, or on an error or Ctrl-C, abandons them."""
        try:
            self._waiting.extend(jobs)
            for job in jobs:
                self.wait(job)
        finally:
            for job in jobs:
                self.cancel(job)

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Holds off other threads' steps, for a caller that uses the back end directly."""
        with self._stepping:
            try:
                self._stepper = threading.get_ident()
                yield
            finally:
                self._stepper = None

    def step(self) -> None:
        if self._interrupted:
            self._restart()
        self._interrupted = True
        self._retire()
        self._admit()
        self._decode()
        self._retire()
        self._interrupted = False

    @property
    def cache_bytes(self) -> int:
        return self._past.bytes_in_use + self._memory.bytes_in_use

    def _restart(self) -> None:
        """After a half-finished step, as Ctrl-C leaves it, the running jobs begin again.

        Decoding is deterministic, so other callers only lose time.
        """
        self._waiting.extendleft(reversed(self._running))
        self._running = []
        self._past = Pages(self._backend.page_slots, self._backend.past_page_bytes)
        self._memory = Pages(self._backend.page_slots, self._backend.memory_page_bytes)

    def _retire(self) -> None:
        if finished := [job for job in self._running if job.done]:
            for job in finished:
                job.release()
            self._running = [job for job in self._running if job not in finished]
        for _ in range(len(self._forgotten)):
            past = self._forgotten.popleft()
            if any(job.kept is past for job in self._running):
                self._forgotten.append(past)
            else:
                past.take(self._past, ())

    def _admit(self) -> None:
        limits = self._limits
        free_rows = limits.rows - sum(job.width for job in self._running)
        # Sources are cheaper to encode together, so wait for a gap that several can fill.
        if not self._waiting or free_rows < limits.rows // 8:
            return
        sources, tokens = BatchBuilder(), 0
        while self._waiting:
            job = self._waiting[0]
            if not job.done and job not in self._running:
                size = len(job.source) or len(job.prompt)
                # Half of the memory is left for the running jobs to grow into.
                crowded = job.width > free_rows or self.cache_bytes > limits.cache_bytes // 2
                if (self._running and crowded) or (tokens and tokens + size > limits.tokens):
                    break
                self._running.append(job)
                job.start(sources, self._past, self._memory)
                free_rows -= job.width
                tokens += size
            self._waiting.popleft()
        if sources.token_ids:
            self._backend.encode(sources.build())

    def _decode(self) -> None:
        # Past the memory budget only the oldest job goes on, until its end frees some.
        jobs = self._running[:1] if self.cache_bytes > self._limits.cache_bytes else self._running
        batch = BatchBuilder()
        queries: list[Query] = []
        ends = []
        for job in jobs:
            queries += job.feed(batch, max(self._limits.tokens - len(batch.token_ids), 1))
            ends.append(len(queries))
        if not batch.token_ids:
            return
        answers = self._backend.decode(batch.build(), queries)
        start = 0
        for job, end in zip(jobs, ends, strict=True):
            if end > start:
                try:
                    job.advance(answers[start:end])
                except Exception as error:  # one job's failure is its own
                    job.error = error
                    job.done = True
            start = end
