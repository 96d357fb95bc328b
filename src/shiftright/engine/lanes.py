"""Several steps at once, so that one step's Python runs beside the others' arithmetic.

A lane is a share of the threads with working memory of its own. All lanes read the same weights and
the same KV cache. Only the back end's calls run on a lane, and the scheduler does all else in turn.
"""

import os
import threading
import weakref
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from queue import Empty, SimpleQueue

from shiftright.decoding.queries import Answer
from shiftright.engine.jobs import Job
from shiftright.engine.kv_cache import Withheld
from shiftright.engine.plans import Plan
from shiftright.transformer.ops import Backend, Lane

# Each lane reads all the weights in each step, so it needs enough rows to hide that.
MIN_ROWS = 48
_SOURCE_TOKENS_PER_ROW = 64  # attending to so many costs about as much as a row
_LONG_SOURCE = 512
_SAMPLED_JOBS = 8

_all: "weakref.WeakValueDictionary[int, Lanes]" = weakref.WeakValueDictionary()


class LaneStep:
    def __init__(self, plan: Plan, withheld: Withheld, lane: Lane, threads: int) -> None:
        self.plan, self.withheld, self.threads = plan, withheld, threads
        self.lane: Lane | None = lane  # None once the step is abandoned
        self.answers: list[Answer] = []
        self.error: BaseException | None = None
        self.running, self.unstarted = threading.Lock(), threading.Lock()
        self.unstarted.acquire()

    def run(self, finished: "SimpleQueue[LaneStep]") -> None:
        with self.running:
            self.unstarted.release()
            try:
                self.answers = self.plan.run(self.lane) if self.lane else []
            except BaseException as error:  # the scheduler raises it
                self.error = error
            finished.put(self)


class _LaneThreads:
    """Threads that wait for steps, for as long as this object lives."""

    def __init__(self, finished: SimpleQueue[LaneStep]) -> None:
        self.process = os.getpid()
        self._finished, self._count = finished, 0
        self._waiting: SimpleQueue[LaneStep | None] = SimpleQueue()
        weakref.finalize(self, self._waiting.put, None).atexit = False

    def run(self, step: LaneStep, at_once: int) -> None:
        if self._count < at_once:
            queues = self._waiting, self._finished
            threading.Thread(target=_work, args=queues, name="shiftright lane", daemon=True).start()
            self._count += 1
        self._waiting.put(step)
        step.unstarted.acquire()  # which hands it the GIL, so that it starts at once


def _work(waiting: SimpleQueue[LaneStep | None], finished: SimpleQueue[LaneStep]) -> None:
    while step := waiting.get():
        step.run(finished)
        del step  # or it would keep the model alive
    waiting.put(None)


class Lanes:
    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._finished: SimpleQueue[LaneStep] = SimpleQueue()
        self._threads = _LaneThreads(self._finished)
        self.steps: dict[int, LaneStep] = {}  # by lane
        _all[id(self)] = self

    @property
    def jobs(self) -> Iterator[Job]:
        return (job for step in list(self.steps.values()) for job in step.plan.jobs)

    @property
    def job_count(self) -> int:
        return sum(len(step.plan.jobs) for step in self.steps.values())

    def max_count(self, source_tokens: int = 0) -> int:
        """Return the most lanes worth using. With slow arithmetic, half as many keep up."""
        is_slow = source_tokens >= _LONG_SOURCE or not self._backend.is_quantized
        return max(self._backend.threads // (2 if is_slow else 1), 1)

    def count_for(self, total: int, jobs: Iterable[Job]) -> int:
        """Return how many lanes so many jobs are worth, judged by the first few. One is none."""
        sample = list(islice(jobs, _SAMPLED_JOBS))
        width, source = max(job.width for job in sample), min(len(job.source) for job in sample)
        rows = total * (width + source // _SOURCE_TOKENS_PER_ROW)
        count = min(self.max_count(source), total, rows // MIN_ROWS)
        return count if count > 1 else 0

    def start(self, plan: Plan, withheld: Withheld, count: int) -> None:
        """Run a step on a free lane, with its share of the threads when `count` lanes are busy."""
        number = next(number for number in range(count) if number not in self.steps)
        free = self._backend.threads - sum(step.threads for step in self.steps.values())
        threads = max(free // (count - len(self.steps)), 1)
        if self._threads.process != os.getpid():  # a forked child has none of their threads
            self._threads = _LaneThreads(self._finished)
        self.steps[number] = LaneStep(plan, withheld, self._backend.lane(number, threads), threads)
        self._threads.run(self.steps[number], len(self.steps))

    def next_finished(self, seconds: float) -> LaneStep | None:
        """Wait up to `seconds` for a step to finish. It stays in `steps` until it is removed."""
        with suppress(Empty):
            return self._finished.get(timeout=seconds)
        return None

    def remove(self, step: LaneStep) -> None:
        self.steps = {number: one for number, one in self.steps.items() if one is not step}

    def abandon(self) -> None:
        """Return once no step can write any more, even one whose start Ctrl-C has interrupted."""
        for step in self.steps.values():
            with step.running:
                step.lane = None


def wait_for_all_lanes() -> None:
    """Wait until no model in the process has a step under way."""
    for lanes in filter(None, (reference() for reference in _all.valuerefs())):
        for step in list(lanes.steps.values()):
            with step.running:
                pass
