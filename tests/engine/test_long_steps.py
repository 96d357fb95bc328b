"""Long inputs run in slices, between which other callers are served, and no result changes."""

from functools import partial
from itertools import count

import pytest
from checkpoints import tiny_folder
from test_prefix_cache import load
from test_scheduler import HistoryBackend, alone, jobs_of

import shiftright
from shiftright.decoding.beam import beam_search
from shiftright.decoding.space import SearchSpace
from shiftright.engine import long_steps, scheduler
from shiftright.engine.admission import Budget
from shiftright.engine.callers import Caller
from shiftright.engine.jobs import Generation
from shiftright.engine.scheduler import Scheduler
from shiftright.options import Options

KINDS = ["source", "prompt"]


@pytest.fixture
def engine(monkeypatch):
    """Every slice and every short step takes one tick, and a long pass has 100 slices."""
    monkeypatch.setattr(scheduler, "perf_counter", count().__next__)
    monkeypatch.setattr(long_steps, "perf_counter", count().__next__)
    backend = HistoryBackend()
    backend.pauses = 100
    return Scheduler(backend, Budget(tokens=80))


def long_job(kind, caller=None, token=1, length=160):
    source, prompt = ([token] * length, [1]) if kind == "source" else ([], [token] * length)
    search = partial(beam_search, SearchSpace(Options(num_beams=2), prompt, 2))
    with (caller or Caller()).acting():
        return Generation(source, prompt, 2, search)


def outcomes_alone(job):
    Scheduler(HistoryBackend()).run([job])
    return job.outcomes


def ticks_until_done(engine, *jobs):
    for job in jobs:
        engine.submit(job)
    for ticks in count(1):
        engine.step()
        if all(job.done for job in jobs):
            return ticks


def begin(engine, *jobs):
    for job in jobs:
        engine.submit(job)
    for _ in range(5):
        engine.step()


@pytest.mark.parametrize("kind", KINDS)
def test_a_small_request_shares_the_time_evenly_with_a_long_input(engine, kind):
    long, (small,) = long_job(kind), jobs_of(Caller(), 1, steps=3)
    begin(engine, long)
    assert ticks_until_done(engine, small) == 3 + 2
    engine.wait(long)
    assert (small.outcomes, long.outcomes) == (alone(0), outcomes_alone(long_job(kind)))


@pytest.mark.parametrize("kind", KINDS)
def test_many_long_inputs_leave_a_small_request_a_ninth_of_the_time(engine, kind):
    begin(engine, *(long_job(kind, token=1 + n) for n in range(20)))
    for _ in range(500):
        engine.step()
    assert ticks_until_done(engine, *jobs_of(Caller(), 1, steps=3)) <= 3 * 9


def test_callers_with_long_prompts_take_turns(engine):
    very_long, long = long_job("prompt", length=8000), long_job("prompt", token=2, length=80)
    begin(engine, very_long)
    assert ticks_until_done(engine, long) < 3 * 100


@pytest.mark.parametrize("at_once", [1, 3])
def test_a_stream_of_new_callers_does_not_starve_a_prompt_of_several_chunks(engine, at_once):
    begin(engine, long := long_job("prompt", length=240))
    for number in range(12 * at_once):
        while engine.usage.running_rows > 2 * at_once and not long.done:
            engine.step()
        search = partial(beam_search, SearchSpace(Options(num_beams=2), [1], 1))
        with Caller().acting():
            engine.submit(Generation([], [2 + number] * 40, 2, search))
        engine.step()
    assert long.done


@pytest.mark.parametrize("kind", KINDS)
def test_the_same_input_from_another_caller_waits_for_its_pages_and_reuses_them(engine, kind):
    first, second = long_job(kind), long_job(kind)
    begin(engine, first)
    engine.run([second, first])
    assert first.outcomes == second.outcomes == outcomes_alone(long_job(kind))
    assert engine.usage.computed_tokens < 160 + 20


@pytest.mark.parametrize("kind", KINDS)
def test_the_pass_of_a_caller_who_left_stops_and_its_pages_are_never_found(engine, kind):
    caller = Caller()
    begin(engine, long_job(kind, caller))
    caller.leave()
    engine.step()
    assert (engine.usage.computed_tokens, engine.usage.cache_bytes) == (0, 0)
    engine.run([again := long_job(kind)])
    assert (again.cached_tokens, again.outcomes) == (0, outcomes_alone(long_job(kind)))


def test_a_job_that_is_cancelled_within_a_long_step_leaves_its_pages_to_the_others(engine):
    caller = Caller()
    first, second = (long_job("prompt", caller, length=length) for length in (40, 42))
    begin(engine, first, second)
    engine.cancel(first)
    engine.run([*jobs_of(Caller(), 4, steps=9), second])
    assert second.outcomes == outcomes_alone(long_job("prompt", length=42))
    assert engine.usage.cache_bytes == 0


def test_a_scoring_job_that_is_cancelled_within_a_long_step_stays_cancelled(monkeypatch):
    monkeypatch.setattr(long_steps, "SLICE_SECONDS", 0)
    model = load(tokens=80)
    request, engine = model.request({}), model._resources.scheduler
    cancelled, kept = request.scoring([7], [8] * 180, ""), request.scoring([5] * 9, [6], "")
    begin(engine, cancelled, kept)
    while not engine.usage.steps:
        engine.step()
    engine.step()  # begins the second chunk, beside the other job
    engine.cancel(cancelled)
    engine.wait(kept)
    assert (cancelled.done, engine.usage.cache_bytes) == (True, 0)


@pytest.mark.parametrize("precision", ["float32", "int8"])
@pytest.mark.parametrize("name", ["llama", "t5"])
def test_the_kernels_give_the_same_bits_with_other_steps_between_all_operations(
    monkeypatch, name, precision
):
    model = shiftright.load(tiny_folder(name), precision=precision, threads=2, cache_mib=0)
    request = model.request({"min_new_tokens": 9, "max_new_tokens": 9})
    prompts = [[4 + (n * n) % 45 for n in range(length)] for length in (190, 7, 90, 5)]
    expected = request.generate([(prompt, "") for prompt in prompts])
    monkeypatch.setattr(long_steps, "SLICE_SECONDS", 0)
    jobs = []
    for prompt in prompts:
        with Caller().acting():
            jobs.append(request.generation(prompt, ""))
    request.run(jobs)
    assert [request.result(job) for job in jobs] == expected


def test_a_small_request_goes_on_while_another_callers_slow_updates_take_their_turns(
    engine, monkeypatch
):
    monkeypatch.setattr(long_steps, "monotonic", count().__next__)
    monkeypatch.setattr(long_steps, "SLOW_UPDATES_SECONDS", 2)
    slow, (small,) = jobs_of(Caller(), 40, steps=3), jobs_of(Caller(), 1, steps=3)
    for job in slow:
        engine.submit(job)
    assert ticks_until_done(engine, small) <= 3 + 3
    assert engine.usage.decoded_rows < 2 * 40 + 10  # the others are still at their first step
    engine.cancel(slow.pop())
    engine.run(slow)
    assert [job.outcomes for job in (small, *slow)] == [alone(0)] * 40
    assert engine.usage.cache_bytes == 0
