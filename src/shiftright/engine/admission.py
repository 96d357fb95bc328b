"""The admission policy: which waiting jobs start, and which running ones go on, in each step."""

import math
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from operator import attrgetter

from shiftright.engine.callers import Caller
from shiftright.engine.draft_model import DraftModel
from shiftright.engine.guess_ledger import GuessLedger
from shiftright.engine.guessing import Drafting
from shiftright.engine.jobs import Job
from shiftright.engine.kv_cache import KVCache

_SMALL_SHARE = 8  # a small caller holds at most an eighth of the rows and of the cache
_ROWS_PER_PASS = 5  # reading the weights takes about as long as computing so many rows
_MAX_ROWS_TO_DRAFT = 8


@dataclass(frozen=True)
class Budget:
    """The limits of a step. Beside a large caller, small ones may add as many rows again.

    They may also add half as much cache.
    """

    rows: int = 144  # sequences in a decoding step
    tokens: int = 576  # of sources or prompts in a step; a longer source is encoded alone
    cache_bytes: int = 2 << 30
    idle_cache_bytes: int = 1 << 30  # how much of that may hold what finished jobs computed
    draft_tokens: int = 15  # that a single sequence may guess ahead in a step

    @property
    def short_input(self) -> int:
        """The most input tokens of a job that does not hold up other callers' steps."""
        return max(self.tokens // _SMALL_SHARE, 1)

    @cached_property
    def per_lane(self) -> "Budget":
        """The budget of one lane. Smaller steps are as fast on few threads, and save memory."""
        return replace(self, rows=self.rows - self.rows // 8, tokens=self.tokens - self.tokens // 2)

    @classmethod
    def with_idle_cache(cls, idle_cache_bytes: int) -> "Budget":
        """Return the usual budget, or a larger one if that would not hold so much idle cache."""
        cache_bytes = max(cls.cache_bytes, idle_cache_bytes + cls.cache_bytes // 2)
        return cls(cache_bytes=cache_bytes, idle_cache_bytes=idle_cache_bytes)


class Admission:
    """Queues the waiting jobs. The caller with the fewest rows goes first, its jobs in order."""

    def __init__(self, budget: Budget) -> None:
        self._budget = budget
        self._waiting: dict[Caller, deque[Job]] = {}
        self._isolated: list[Job] = []  # they shared a step that failed, and now run one by one
        self._recent_input: Counter[Caller] = Counter()  # in tokens; it falls with each step

    @property
    def waiting(self) -> Iterator[Job]:
        return (job for queue in self._waiting.values() for job in queue)

    @property
    def waiting_callers(self) -> Iterable[Caller]:
        return self._waiting

    @property
    def waiting_count(self) -> int:
        return sum(map(len, self._waiting.values()))

    @property
    def is_isolating(self) -> bool:
        return bool(self._isolated)

    def add(self, job: Job) -> None:
        self._waiting.setdefault(job.caller, deque()).append(job)

    def put_back(self, jobs: Sequence[Job]) -> None:
        """Queue jobs that must begin again, ahead of all that still wait."""
        waiting = set(self.waiting)  # as a second Ctrl-C can leave them
        for job in reversed(jobs):
            if job not in waiting:
                self._waiting.setdefault(job.caller, deque()).appendleft(job)

    def isolate(self, jobs: Sequence[Job]) -> None:
        """Runs each of them alone, to find the one that makes a step fail."""
        self._isolated = list(jobs)

    def admit(
        self, running: list[Job], cache: KVCache, lane_jobs: int | None = None
    ) -> Iterator[Job]:
        """Yield the jobs to start now. Each must be running before the next is asked for.

        For a lane, it stops when `lane_jobs` are running.
        """
        if self._recent_input:
            allowance = self._budget.short_input
            self._recent_input -= Counter(dict.fromkeys(self._recent_input, allowance))
        self._isolated = [job for job in self._isolated if not job.is_over]
        if self._isolated and not running:
            yield self._isolated[0]
        elif self._waiting and not self._isolated:
            yield from self._fill_gaps(running, cache, lane_jobs)

    def choose(self, running: list[Job], cache: KVCache) -> list[Job]:
        """Return the running jobs that take part in this step, in the order that they get room."""
        jobs = running
        if cache.bytes_in_use > self._budget.cache_bytes:
            # Past the memory budget the oldest job goes on, until its end frees some.
            small = self._small_callers(running, cache)
            jobs = jobs[:1] + [job for job in jobs[1:] if job.caller in small]
        if any(job.caller is not jobs[0].caller for job in jobs):
            return sorted(jobs, key=lambda job: job.tokens_to_prefill)
        return jobs

    def drafting(
        self, jobs: Sequence[Job], cache: KVCache, ledger: GuessLedger, model: DraftModel | None
    ) -> Drafting | None:
        """Return what guesses cost in a step of these jobs. In a full step, none is worth it."""
        rows = len(jobs) if len(jobs) > _MAX_ROWS_TO_DRAFT else sum(job.width for job in jobs)
        if rows > _MAX_ROWS_TO_DRAFT or not self._budget.draft_tokens:
            return None
        if rows > 1:  # all would wait for a draft model's passes, which serve one sequence
            row = rows / (rows + _ROWS_PER_PASS)
            return Drafting([count * row for count in range(self._budget.draft_tokens + 1)])
        has_memory = cache.bytes_in_use <= self._budget.cache_bytes
        return Drafting(
            ledger.costs, ledger, model if has_memory and ledger.plain_seconds else None
        )

    def _fill_gaps(
        self, running: list[Job], cache: KVCache, lane_jobs: int | None
    ) -> Iterator[Job]:
        budget = self._budget.per_lane if lane_jobs else self._budget
        max_jobs, rows, inputs = lane_jobs or math.inf, _rows(running), Counter[Caller]()
        free_rows = budget.rows - rows.total()
        # Sources are cheaper to encode together, so wait for a gap that several can fill.
        has_gap = free_rows >= budget.rows // 8
        if running and not has_gap and len(rows.keys() | self._waiting) == 1:
            return
        small = self._small_callers(running, cache)
        pending_bytes = sum(_pending_bytes(job, cache) for job in running)
        # A prefill makes a step slow, so while others decode, a caller pauses after its own.
        paused = {caller for caller in self._recent_input if rows.keys() - {caller}}
        while callers := [caller for caller in self._waiting if caller not in paused]:
            caller = min(callers, key=lambda one: (rows[one], self._recent_input[one]))
            queue = self._waiting[caller]
            if queue and not queue[0].is_over and queue[0] not in running:
                job = queue[0]
                # Half of the memory is left for the running jobs to grow into.
                has_memory = cache.bytes_in_use + pending_bytes <= budget.cache_bytes // 2
                fits = has_gap and job.width <= free_rows and has_memory and len(running) < max_jobs
                fits_as_small = (
                    caller in small
                    and rows[caller] + job.width <= budget.rows // _SMALL_SHARE
                    and job.width <= free_rows + budget.rows
                )
                if running and not (fits or fits_as_small):
                    return
                size = job.uncached_tokens(cache)
                if inputs and inputs.total() + size > budget.tokens:
                    return
                yield job
                rows[caller] += job.width
                inputs[caller] += size
                self._recent_input[caller] = inputs[caller]
                free_rows -= job.width
                pending_bytes += _pending_bytes(job, cache)
            if len(queue) > 1:
                queue.popleft()
            else:
                del self._waiting[caller]

    def _small_callers(self, running: list[Job], cache: KVCache) -> set[Caller]:
        """Return the callers that may exceed the budget, because a large one has filled it."""
        budget, callers = self._budget, {job.caller for job in running}.union(self._waiting)
        if len(callers) < 2:
            return set()
        rows, held = _rows(running), Counter[Caller]()
        for job in running:
            held[job.caller] += job.cache_bytes
        large = {
            caller
            for caller in rows
            if rows[caller] > budget.rows // _SMALL_SHARE
            or held[caller] > budget.cache_bytes // _SMALL_SHARE
        }
        if not large or cache.bytes_in_use - running[0].cache_bytes > 1.5 * budget.cache_bytes:
            return set()
        return callers - large


def _pending_bytes(job: Job, cache: KVCache) -> float:
    """Return the cache memory that the rest of the job's input will take."""
    if not (tokens := job.tokens_to_compute):
        return 0
    source_tokens = job.tokens_to_encode
    source_bytes = source_tokens * cache.sources.page_bytes
    prompt_bytes = (tokens - source_tokens) * cache.decoder.page_bytes
    return (source_bytes + prompt_bytes) / cache.decoder.page_slots


def _rows(jobs: Sequence[Job]) -> Counter[Caller]:
    rows: Counter[Caller] = Counter()
    for caller, own in groupby(jobs, attrgetter("caller")):
        rows[caller] += sum(map(attrgetter("width"), own))
    return rows
