"""Continuous batching: jobs of any age and kind share each step, and new ones fill the gaps."""

from collections import Counter, deque
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass

from shiftright.engine.batching import BatchBuilder
from shiftright.engine.callers import Caller
from shiftright.engine.jobs import Job
from shiftright.engine.pages import Pages
from shiftright.engine.past import Past
from shiftright.engine.turns import Turns
from shiftright.errors import ShiftrightError
from shiftright.ops import Backend
from shiftright.queries import Query

_SMALL = 8  # a small caller holds at most an eighth of the rows and of the cache


@dataclass(frozen=True)
class Limits:
    """While a large caller fills them, small ones may add as many rows and half as much cache."""

    rows: int = 144  # sequences in a decoding step
    tokens: int = 576  # of sources or prompts in a step; a longer source is encoded alone
    cache_bytes: int = 2 << 30


class Scheduler:
    """Any thread may submit, cancel and wait. Whichever waiter is free runs the next step."""

    def __init__(self, backend: Backend, limits: Limits | None = None) -> None:
        self.steps = 0
        self.decoded_rows = 0
        self._backend = backend
        self._limits = limits or Limits()
        self._turns = Turns()
        self._arrived: deque[Job] = deque()  # other threads add to these two; steps own the rest
        self._forgotten: deque[Past] = deque()
        self._waiting: dict[Caller, deque[Job]] = {}
        self._running: list[Job] = []
        self._suspects: list[Job] = []  # they shared a step that failed, and now run one by one
        self._debts: Counter[Caller] = Counter()  # input tokens; each step pays some off
        self._interrupted = False
        self._restart()

    def submit(self, job: Job) -> None:
        self._arrived.append(job)

    def cancel(self, job: Job) -> None:
        """The next step drops the job and frees its slots."""
        job.done = True

    def forget(self, past: Past) -> None:
        """The next step frees a conversation's slots."""
        self._forgotten.append(past)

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

    def step(self) -> None:
        if self._interrupted:
            self._restart()
        self._interrupted = True
        self._retire()
        try:
            self._admit()
            self._decode()
        except Exception as error:  # it is not the fault of the thread that happens to step
            if not self._running:
                raise
            if len(self._running) == 1:
                self._running[0].fail(error)
            else:
                self._suspects = list(self._running)
            self._restart()
        self._retire()
        self._interrupted = False

    @property
    def cache_bytes(self) -> int:
        return self._past.bytes_in_use + self._memory.bytes_in_use

    @property
    def running_rows(self) -> int:
        return sum(job.width for job in self._running if not job.is_over)

    def _restart(self) -> None:
        """After a half-finished step, as Ctrl-C leaves it, the running jobs begin again.

        Decoding is deterministic, so other callers only lose time.
        """
        for job in reversed(self._running):
            self._waiting.setdefault(job.caller, deque()).appendleft(job)
        self._running = []
        self._past = Pages(self._backend.page_slots, self._backend.past_page_bytes)
        self._memory = Pages(self._backend.page_slots, self._backend.memory_page_bytes)

    def _retire(self) -> None:
        if finished := [job for job in self._running if job.is_over]:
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
        while self._arrived:
            self._waiting.setdefault(self._arrived[0].caller, deque()).append(self._arrived[0])
            self._arrived.popleft()
        if self._debts:
            self._debts -= Counter(dict.fromkeys(self._debts, self._limits.tokens // _SMALL or 1))
        sources = BatchBuilder()
        self._suspects = [job for job in self._suspects if not job.is_over]
        if self._suspects and not self._running:
            self._start(self._suspects[0], sources)
        elif self._waiting and not self._suspects:
            self._fill_gaps(sources)
        if sources.token_ids:
            self._backend.encode(sources.build())

    def _fill_gaps(self, sources: BatchBuilder) -> None:
        """The caller with the fewest rows goes first, and each caller's jobs go in their order."""
        limits, rows, inputs = self._limits, self._rows(), Counter[Caller]()
        free_rows = limits.rows - rows.total()
        # Sources are cheaper to encode together, so wait for a gap that several can fill.
        has_gap = free_rows >= limits.rows // 8
        favoured = self._favoured()
        # Reading inputs makes a step slow, so while others decode, a caller rests after its own.
        resting = {caller for caller in self._debts if len(rows) > (caller in rows)}
        while callers := [caller for caller in self._waiting if caller not in resting]:
            caller = min(callers, key=lambda one: (rows[one], self._debts[one]))
            queue = self._waiting[caller]
            if queue and not queue[0].is_over and queue[0] not in self._running:
                job = queue[0]
                size = len(job.source) or len(job.prompt)
                # Half of the memory is left for the running jobs to grow into.
                fits = job.width <= free_rows and self.cache_bytes <= limits.cache_bytes // 2
                squeezes_in = (
                    caller in favoured
                    and rows[caller] + job.width <= limits.rows // _SMALL
                    and job.width <= free_rows + limits.rows
                )
                if self._running and not ((has_gap and fits) or squeezes_in):
                    return
                if inputs and inputs.total() + size > limits.tokens:
                    return
                self._start(job, sources)
                rows[caller] += job.width
                inputs[caller] += size
                self._debts[caller] = inputs[caller]
                free_rows -= job.width
            if len(queue) > 1:
                queue.popleft()
            else:
                del self._waiting[caller]

    def _start(self, job: Job, sources: BatchBuilder) -> None:
        self._running.append(job)
        job.start(sources, self._past, self._memory)

    def _rows(self) -> Counter[Caller]:
        rows: Counter[Caller] = Counter()
        for job in self._running:
            rows[job.caller] += job.width
        return rows

    def _favoured(self) -> set[Caller]:
        """The small callers, if there is a large one for whose sake they would have to wait."""
        limits, callers = self._limits, {job.caller for job in self._running}.union(self._waiting)
        if len(callers) < 2:
            return set()
        rows, held = self._rows(), Counter[Caller]()
        for job in self._running:
            held[job.caller] += job.cache_bytes
        large = {
            caller
            for caller in rows
            if rows[caller] > limits.rows // _SMALL or held[caller] > limits.cache_bytes // _SMALL
        }
        if not large or self.cache_bytes - self._running[0].cache_bytes > 1.5 * limits.cache_bytes:
            return set()
        return callers - large

    def _decode(self) -> None:
        jobs = self._running
        if self.cache_bytes > self._limits.cache_bytes:
            # Past the memory budget the oldest job goes on, until its end frees some.
            favoured = self._favoured()
            jobs = jobs[:1] + [job for job in jobs[1:] if job.caller in favoured]
        if any(job.caller is not jobs[0].caller for job in jobs):
            jobs = sorted(jobs, key=lambda job: len(job.prompt))  # long ones get the room left
        batch = BatchBuilder()
        queries: list[Query] = []
        ends = []
        for job in jobs:
            queries += job.feed(batch, max(self._limits.tokens - len(batch.token_ids), 1))
            ends.append(len(queries))
        if not batch.token_ids:
            return
        answers = self._backend.decode(batch.build(), queries)
        self.steps += 1
        self.decoded_rows += len(batch.output_rows)
        start = 0
        for job, end in zip(jobs, ends, strict=True):
            if end > start:
                try:
                    job.advance(answers[start:end])
                except Exception as error:  # one job's failure is its own
                    job.fail(error)
            start = end
