"""The scheduler over a back end that reads its cache as a real one does."""

import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest

from shiftright import ShiftrightError
from shiftright.decoding.answers import answer
from shiftright.decoding.beam import beam_search
from shiftright.decoding.queries import Best
from shiftright.decoding.space import SearchSpace
from shiftright.engine import step_lock
from shiftright.engine.admission import Budget
from shiftright.engine.callers import Caller
from shiftright.engine.jobs import Generation
from shiftright.engine.scheduler import Scheduler
from shiftright.options import Options
from shiftright.transformer.ops import NO_SLOT


class HistoryBackend:
    """Its logits depend on every token that the slots lead to, so a wrong slot shows."""

    page_slots = 4
    decoder_page_bytes = source_page_bytes = 1
    long_after = 0
    threads, is_quantized = 1, False
    pauses = 0  # in each pass of a long step, which writes nothing until its end

    def __init__(self):
        self.past, self.memory = {NO_SLOT: ()}, {NO_SLOT: ()}
        self.step_sizes = []
        self.interrupt_at = None

    def _write(self, cache, batch):
        for index, previous in enumerate(batch.previous_slots):
            for row in range(batch.offsets[index], batch.offsets[index + 1]):
                assert len(cache[previous]) == batch.positions[row]
                cache[batch.slots[row]] = (*cache[previous], batch.token_ids[row])
                previous = batch.slots[row]
                yield self.memory[batch.memory_slots[index]] + cache[previous]

    def encode(self, batch):
        list(self._write(self.memory, batch))

    def decode(self, batch, queries):
        histories = list(self._write(self.past, batch))
        self.step_sizes.append(len(histories))
        if len(self.step_sizes) == self.interrupt_at:
            raise KeyboardInterrupt
        rows = (np.random.default_rng(histories[row]).normal(size=9) for row in batch.output_rows)
        assert all(isinstance(query, Best) for query in queries)
        return [answer(query, np.array([next(rows) for _ in query.totals])) for query in queries]

    def encode_in_slices(self, batch, seconds):
        yield from [None] * self.pauses
        self.encode(batch)

    def decode_in_slices(self, batch, queries, seconds):
        yield from [None] * self.pauses
        return self.decode(batch, queries)


def job(number, steps=None, **options):
    prompt = [1 + number % 7] * (1 + number % 11)
    space = SearchSpace(Options(num_beams=2, **options), prompt, steps or 3 + number % 13)
    return Generation([number + 1] * (1 + number % 5), prompt, 2, partial(beam_search, space))


def alone(number):
    one = job(number)
    Scheduler(HistoryBackend()).run([one])
    return one.outcomes


@pytest.mark.parametrize(
    "budget", [Budget(), Budget(rows=5), Budget(rows=1), Budget(tokens=3), Budget(cache_bytes=30)]
)
def test_results_are_the_same_under_any_limits_and_all_slots_come_back(budget):
    scheduler, jobs = Scheduler(HistoryBackend(), budget), list(map(job, range(25)))
    scheduler.run(jobs)
    assert [one.outcomes for one in jobs] == list(map(alone, range(25)))
    assert scheduler.usage.cache_bytes == 0


def test_short_jobs_come_and_go_beside_a_long_one():
    backend = HistoryBackend()
    Scheduler(backend, Budget(rows=4)).run(
        [job(0, steps=40), *(job(0, steps=4) for _ in range(10))]
    )
    assert len(backend.step_sizes) == 40


def test_the_cache_stays_within_its_budget_plus_one_job():
    scheduler = Scheduler(HistoryBackend(), Budget(cache_bytes=40))
    jobs = [job(0, steps=40) for _ in range(12)]
    peak = 0
    for one in jobs:
        scheduler.submit(one)
    while not all(one.done for one in jobs):
        scheduler.step()
        peak = max(peak, scheduler.usage.cache_bytes)
    assert 40 < peak <= 40 + 2 * 12 + 22  # one step's new pages, then the oldest job's


def test_a_failed_or_cancelled_job_leaves_the_others_alone():
    scheduler = Scheduler(HistoryBackend())
    failing, cancelled, healthy = job(0, suppress_tokens=tuple(range(9))), job(1, 500), job(12)
    for one in failing, cancelled, healthy:
        scheduler.submit(one)
    scheduler.step()
    scheduler.cancel(cancelled)
    scheduler.wait(healthy)
    assert healthy.outcomes == alone(12)
    assert scheduler.usage.cache_bytes == 0
    with pytest.raises(ShiftrightError, match="No token"):
        scheduler.wait(failing)


def test_ctrl_c_in_one_call_does_not_spoil_another():
    backend = HistoryBackend()
    backend.interrupt_at = 3
    scheduler, other = Scheduler(backend), job(12)
    scheduler.submit(other)
    with pytest.raises(KeyboardInterrupt):
        scheduler.run([job(5)])
    scheduler.wait(other)
    assert other.outcomes == alone(12)
    assert scheduler.usage.cache_bytes == 0


def jobs_of(caller, count, steps, **options):
    with caller.acting():
        return [job(0, steps, **options) for _ in range(count)]


@pytest.mark.parametrize("budget", [Budget(rows=16), Budget(rows=16, cache_bytes=80)])
def test_a_small_caller_gets_every_step_while_a_large_one_fills_the_rows_or_the_cache(budget):
    scheduler, large = Scheduler(HistoryBackend(), budget), jobs_of(Caller(), 30, steps=60)
    for one in large:
        scheduler.submit(one)
    for _ in range(25):
        scheduler.step()
    assert scheduler.usage.running_rows == 16
    small = jobs_of(Caller(), 1, steps=3)
    scheduler.run(small)
    assert scheduler.usage.steps == 25 + 3
    assert small[0].outcomes == alone(0)


def test_two_large_callers_come_to_share_the_rows_evenly():
    scheduler = Scheduler(HistoryBackend(), Budget(rows=16))
    first, second = jobs_of(Caller(), 200, steps=5), jobs_of(Caller(), 40, steps=5)
    for one in first:
        scheduler.submit(one)
    scheduler.step()
    scheduler.run(second)
    assert 36 <= sum(one.done for one in first) <= 52


def test_a_short_prompt_is_prefilled_ahead_of_a_long_one():
    scheduler = Scheduler(HistoryBackend(), Budget(tokens=12))
    prompt = [1] * 200
    space = SearchSpace(Options(num_beams=2), prompt, 2)
    scheduler.submit(Generation([], prompt, 2, partial(beam_search, space)))
    scheduler.step()
    with Caller().acting():
        scheduler.run([job(9, steps=1)])
    assert scheduler.usage.steps == 2


def test_a_caller_with_many_long_inputs_slows_few_of_the_steps_of_another():
    backend = HistoryBackend()
    scheduler, prompt = Scheduler(backend, Budget(tokens=80)), [1] * 80
    search = partial(beam_search, SearchSpace(Options(num_beams=2), prompt, 1))
    for number in range(100):
        scheduler.submit(Generation([], prompt, 2, search, salt=str(number)))
    for _ in range(10):
        scheduler.step()
    assert backend.step_sizes == [80] * 10  # alone, it does not pause
    scheduler.run(jobs_of(Caller(), 1, steps=40))
    assert 3 <= sum(size > 40 for size in backend.step_sizes[10:]) <= 6


def test_a_caller_that_leaves_loses_its_running_and_waiting_jobs():
    scheduler, caller = Scheduler(HistoryBackend(), Budget(rows=4)), Caller()
    abandoned = jobs_of(caller, 9, steps=500)
    for one in abandoned:
        scheduler.submit(one)
    scheduler.step()
    caller.leave()
    with pytest.raises(ShiftrightError, match="cancelled"):
        scheduler.wait(abandoned[0])
    scheduler.run([job(0)])
    assert (scheduler.usage.steps, scheduler.usage.cache_bytes) == (1 + 3, 0)


@pytest.mark.parametrize("stage", ["encode", "decode"])
def test_a_back_end_failure_reaches_only_the_job_that_causes_it(stage):
    backend = HistoryBackend()
    working = getattr(backend, stage)

    def failing(batch, *queries):
        if 99 in batch.token_ids:
            raise MemoryError
        return working(batch, *queries)

    setattr(backend, stage, failing)
    scheduler, healthy, poisoned = Scheduler(backend), list(map(job, range(5))), job(0)
    poisoned.source = poisoned.prompt = [99]
    scheduler.submit(healthy[0])
    scheduler.step()
    scheduler.submit(poisoned)
    scheduler.run(healthy)
    assert [one.outcomes for one in healthy] == list(map(alone, range(5)))
    with pytest.raises(MemoryError):
        scheduler.wait(poisoned)
    assert scheduler.usage.cache_bytes == 0


def test_threads_hand_the_stepping_over_without_ever_polling(monkeypatch):
    monkeypatch.setattr(step_lock, "_MAX_SLEEP", None)  # a lost wake-up now hangs
    scheduler = Scheduler(HistoryBackend(), Budget(rows=16))

    def run(number):
        with Caller().acting():
            one = job(number % 25)
        if number % 7 == 0:
            with scheduler.paused():
                time.sleep(0.001)
        scheduler.run([one])
        return one.outcomes

    with ThreadPoolExecutor(16) as pool:
        assert list(pool.map(run, range(200))) == list(map(alone, range(25))) * 8


def test_a_long_pause_stands_back_only_until_the_waiting_jobs_are_done(monkeypatch):
    scheduler, clock, sleep = Scheduler(HistoryBackend()), [0.0], time.sleep

    def pass_time(seconds):
        clock[0] += seconds
        sleep(0.001)

    monkeypatch.setattr(
        step_lock, "time", SimpleNamespace(monotonic=lambda: clock[0], sleep=pass_time)
    )
    with ThreadPoolExecutor(1) as pool, scheduler.paused():
        pool.submit(scheduler.run, [waiting := job(0)])
        while not scheduler._step_lock._sleepers:
            sleep(0.001)
        clock[0] += 1000
    assert waiting.done
    assert clock[0] < 2000
