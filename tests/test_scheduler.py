"""The scheduler over a back end that reads its cache as a real one does."""

from functools import partial

import numpy as np
import pytest

from shiftright import ShiftrightError
from shiftright.engine.jobs import Generation
from shiftright.engine.scheduler import Limits, Scheduler
from shiftright.ops import NO_SLOT
from shiftright.options import Options
from shiftright.queries import Best
from shiftright.search.answers import answer
from shiftright.search.beam import beam_search
from shiftright.search.rules import Rules


class HistoryBackend:
    """Its logits depend on every token that the slots lead to, so a wrong slot shows."""

    page_slots = 4
    past_page_bytes = memory_page_bytes = 1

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


def job(number, steps=None, **options):
    prompt = [1 + number % 7] * (1 + number % 11)
    rules = Rules(Options(num_beams=2, **options), prompt, steps or 3 + number % 13)
    return Generation([number + 1] * (1 + number % 5), prompt, 2, partial(beam_search, rules))


def alone(number):
    one = job(number)
    Scheduler(HistoryBackend()).run([one])
    return one.outcomes


@pytest.mark.parametrize(
    "limits", [Limits(), Limits(rows=5), Limits(rows=1), Limits(tokens=3), Limits(cache_bytes=30)]
)
def test_results_are_the_same_under_any_limits_and_all_slots_come_back(limits):
    scheduler, jobs = Scheduler(HistoryBackend(), limits), list(map(job, range(25)))
    scheduler.run(jobs)
    assert [one.outcomes for one in jobs] == list(map(alone, range(25)))
    assert scheduler.cache_bytes == 0


def test_short_jobs_come_and_go_beside_a_long_one():
    backend = HistoryBackend()
    Scheduler(backend, Limits(rows=4)).run(
        [job(0, steps=40), *(job(0, steps=4) for _ in range(10))]
    )
    assert len(backend.step_sizes) == 40


def test_the_cache_stays_within_its_budget_plus_one_job():
    scheduler = Scheduler(HistoryBackend(), Limits(cache_bytes=40))
    jobs = [job(0, steps=40) for _ in range(12)]
    peak = 0
    for one in jobs:
        scheduler.submit(one)
    while not all(one.done for one in jobs):
        scheduler.step()
        peak = max(peak, scheduler.cache_bytes)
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
    assert scheduler.cache_bytes == 0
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
    assert scheduler.cache_bytes == 0
