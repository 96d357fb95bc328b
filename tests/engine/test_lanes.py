"""Steps on lanes give what steps in turn give."""

import os
import random
import threading
import time
from types import SimpleNamespace

import pytest
from checkpoints import text_of, tiny_folder
from test_scheduler import HistoryBackend, alone, job

import shiftright
from shiftright.engine import lanes
from shiftright.engine.admission import Budget
from shiftright.engine.callers import Caller
from shiftright.engine.scheduler import Scheduler


@pytest.fixture(autouse=True)
def few_rows_make_a_lane(monkeypatch):
    monkeypatch.setattr(lanes, "MIN_ROWS", 4)


class LaneBackend(HistoryBackend):
    """Its lanes write late, and finish in any order."""

    def __init__(self, threads):
        super().__init__()
        self.threads, self.is_quantized = threads, True
        self.busy, self.most_busy = {}, 0
        self.on_lane = lambda batch: None

    def lane(self, number, threads):
        backend = self

        class Lane:
            def encode(self, batch):
                time.sleep(random.random() / 1000)
                backend.encode(batch)

            def decode(self, batch, queries):
                assert backend.busy.setdefault(number, self) is self
                backend.most_busy = max(backend.most_busy, len(backend.busy))
                try:
                    time.sleep(random.random() / 200)
                    backend.on_lane(batch)
                    return backend.decode(batch, queries)
                finally:
                    del backend.busy[number]

        return Lane()


@pytest.mark.parametrize("threads", [2, 3, 16])
@pytest.mark.parametrize(
    "budget", [Budget(), Budget(rows=5), Budget(tokens=3), Budget(cache_bytes=90)]
)
def test_results_are_the_same_and_all_slots_come_back(threads, budget):
    backend, jobs = LaneBackend(threads), list(map(job, range(40)))
    (scheduler := Scheduler(backend, budget)).run(jobs)
    assert [one.outcomes for one in jobs] == list(map(alone, range(40)))
    assert (scheduler.usage.cache_bytes, 1 < backend.most_busy <= threads) == (0, True)


def test_a_few_rows_take_no_lane():
    Scheduler(backend := LaneBackend(4)).run([job(1), job(2), job(3)])
    assert backend.most_busy == 0


@pytest.mark.parametrize(("threads", "expected"), [(2, 0), (4, 2), (16, 8)])
def test_a_lane_of_long_sources_has_two_threads_or_more(threads, expected):
    window = SimpleNamespace(width=5, source=range(1500))
    assert lanes.Lanes(LaneBackend(threads)).count_for(8, [window] * 8) == expected


def test_a_failure_on_a_lane_is_its_own_jobs():
    def encode(batch):
        if 8 in batch.token_ids:
            raise ValueError("bad source")
        HistoryBackend.encode(backend, batch)

    backend, jobs = LaneBackend(3), list(map(job, range(20)))
    backend.encode, scheduler = encode, Scheduler(backend)
    for one in jobs:
        scheduler.submit(one)
    with pytest.raises(ValueError, match="bad source"):
        scheduler.wait(jobs.pop(7))
    for one in jobs:
        scheduler.wait(one)
    assert [one.outcomes for one in jobs] == [alone(n) for n in range(20) if n != 7]


def test_ctrl_c_while_lanes_run_spoils_no_later_call():
    backend = LaneBackend(3)
    backend.interrupt_at, scheduler = 7, Scheduler(backend)
    with pytest.raises(KeyboardInterrupt):
        scheduler.run(list(map(job, range(30))))
    scheduler.run(jobs := list(map(job, range(30))))
    assert [one.outcomes for one in jobs] == list(map(alone, range(30)))


def test_another_caller_does_not_wait_for_a_lane():
    backend, may_finish = LaneBackend(2), threading.Event()
    backend.on_lane, scheduler = lambda batch: may_finish.wait(60), Scheduler(backend)
    for one in (bulk := list(map(job, range(20)))):
        scheduler.submit(one)
    scheduler.step()
    with Caller().acting():
        scheduler.run([small := job(30)])
    assert (small.outcomes, any(one.done for one in bulk[:4])) == (alone(30), False)
    may_finish.set()
    for one in bulk:
        scheduler.wait(one)
    assert [one.outcomes for one in bulk] == list(map(alone, range(20)))


@pytest.mark.parametrize("precision", ["float32", "int8"])
@pytest.mark.parametrize("family", ["t5", "llama"])
def test_a_model_gives_the_same_bits_on_any_number_of_lanes(family, precision):
    opening = [5 + n % 9 for n in range(40)]  # which a decoder-only model's prompts share
    prompts = [text_of([*opening, 5 + n % 7, 5 + n % 11]) for n in range(40)]

    def results(threads):
        model = shiftright.load(tiny_folder(family), precision=precision, threads=threads)
        found = model.generate(prompts, num_beams=3, max_new_tokens=20)
        return found, len(model._backend._lanes)

    (one, _), (five, lane_count) = results(1), results(5)
    assert (five, lane_count) == (one, 5 if precision == "int8" else 2)


@pytest.mark.posix
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_child_that_is_forked_while_lanes_run_goes_on():
    backend = LaneBackend(2)
    backend.on_lane, scheduler = lambda batch: time.sleep(0.03), Scheduler(backend)
    for one in (jobs := list(map(job, range(12)))):
        scheduler.submit(one)
    scheduler.step()
    if (child := os.fork()) == 0:
        try:
            for one in jobs:
                scheduler.wait(one)
        finally:
            os._exit([one.outcomes for one in jobs] != list(map(alone, range(12))))
    assert os.waitpid(child, 0)[1] == 0
