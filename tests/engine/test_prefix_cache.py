"""What is cached, what is evicted, and that neither changes a bit of any result."""

from dataclasses import replace

import pytest
from checkpoints import text_of, tiny_folder
from hypothesis import given, settings
from hypothesis import strategies as st

import shiftright
from shiftright.engine.admission import Budget
from shiftright.engine.callers import Caller
from shiftright.engine.scheduler import Scheduler

PAGE = 16
PREFIX = [4 + (7 * n) % 45 for n in range(100)]
SHORT = {"max_new_tokens": 3, "min_new_tokens": 3}


def load(name="llama", precision="float32", idle_pages=None, **budget):
    model = shiftright.load(tiny_folder(name), precision=precision, threads=1)
    backend, old = model._backend, model._resources
    if idle_pages is not None:
        page_bytes = backend.source_page_bytes or backend.decoder_page_bytes
        budget["idle_cache_bytes"] = idle_pages * page_bytes
    scheduler = Scheduler(backend, Budget(**budget))
    model._resources = replace(old, scheduler=scheduler)
    return model


def computed(model, call):
    before = model.usage.computed_tokens
    call()
    return model.usage.computed_tokens - before


def test_a_later_call_computes_only_what_follows_the_shared_pages():
    model = load()
    assert computed(model, lambda: model.generate([*PREFIX, 5], max_new_tokens=1)) == 101
    assert computed(model, lambda: model.generate([*PREFIX, 6], max_new_tokens=1)) == 101 - 96
    assert computed(model, lambda: model.score(PREFIX, [7, 8])) == 101 - 96
    assert computed(model, lambda: model.generate([5, *PREFIX], max_new_tokens=1)) == 101


@pytest.mark.parametrize("tokens", [576, 40, 1])
@pytest.mark.parametrize("options", [{}, {"num_beams": 3}])
def test_twenty_at_once_prefill_their_prefix_once(tokens, options):
    model, prompts = load(tokens=tokens), [[*PREFIX, 4 + n] for n in range(20)]
    total = computed(model, lambda: model.generate(prompts, max_new_tokens=1, **options))
    assert total == 96 + 20 * 5


def test_one_prompt_is_prefilled_once_for_many_targets():
    model = load()
    assert computed(model, lambda: model.score(PREFIX, [[5, 6], [7, 8], [9, 10]])) == 96 + 3 * 5


def test_an_output_is_cached_for_the_next_turn():
    model = load()
    answer = model.generate(PREFIX[:20], min_new_tokens=45, max_new_tokens=45).token_ids
    turn = [*PREFIX[:20], *answer, 9]
    assert computed(model, lambda: model.generate(turn, max_new_tokens=1)) == 66 - 64


def test_a_source_is_encoded_once():
    model, source = load("t5"), text_of(PREFIX)
    assert computed(model, lambda: model.generate([source] * 2, **SHORT)) == 101 + 2 * 3
    assert computed(model, lambda: model.score(source, "w5 w6")) == 3


@pytest.mark.parametrize("name", ["llama", "t5"])
def test_a_salt_keeps_requests_apart(name):
    model = load(name)

    def cost(**salt):
        return computed(model, lambda: model.generate(PREFIX, max_new_tokens=1, **salt))

    cold = cost(cache_salt="ann")
    assert (cost(cache_salt="bo"), cost()) == (cold, cold)
    assert cost(cache_salt="ann") < PAGE


def test_the_least_recently_used_goes_first_and_from_its_end():
    model, (a, b, c) = load(idle_pages=5), ([first, *PREFIX[:32]] for first in (5, 6, 7))
    for prompt in a, b, a, c:
        model.generate(prompt, max_new_tokens=1)
    assert model.usage.idle_cache_bytes == 5 * model._backend.decoder_page_bytes
    costs = [computed(model, lambda p=p: model.generate(p, max_new_tokens=1)) for p in (a, b)]
    assert costs == [1, 1 + PAGE]


def test_idle_pages_give_way_to_running_jobs():
    page_bytes = load()._backend.decoder_page_bytes
    model = load(cache_bytes=40 * page_bytes)
    chats = [[first, *PREFIX] for first in range(4, 16)]  # 72 pages
    for prompt in chats:
        model.generate(prompt, max_new_tokens=1)
    before = model.usage.steps
    with model.stream([4], min_new_tokens=20, max_new_tokens=20) as stream:
        model.generate([[n] for n in range(5, 12)], min_new_tokens=20, max_new_tokens=20)
        assert list(stream)
    assert model.usage.steps - before == 20
    assert 0 < model.usage.idle_cache_bytes <= 40 * page_bytes


def test_a_file_of_sources_leaves_little_behind():
    model = load("t5")
    model.generate([[4 + n % 40, 4 + n // 40, *PREFIX[:30]] for n in range(400)], max_new_tokens=1)
    assert model.usage.idle_cache_bytes == 2048 // PAGE * model._backend.source_page_bytes


def test_many_short_prompts_push_out_neither_a_long_one_nor_one_that_was_reused():
    model, long, reused = load(), [5, *PREFIX * 3], [6, *PREFIX[:32]]
    for prompt in long, reused, reused:
        model.generate(prompt, max_new_tokens=1)
    model.generate([[7 + n % 40, 4 + n // 40, *PREFIX[:30]] for n in range(400)], max_new_tokens=1)
    assert (
        model.usage.idle_cache_bytes == (18 + 2 + 2048 // PAGE) * model._backend.decoder_page_bytes
    )
    assert computed(model, lambda: model.generate([long, reused], max_new_tokens=1)) == 13 + 1


def test_long_sources_that_were_reused_stay():
    model, sources = load("t5"), [[4 + n, *PREFIX * 4] for n in range(8)]
    model.generate([source for source in sources for _ in range(2)], max_new_tokens=1)
    assert computed(model, lambda: model.generate(sources, max_new_tokens=1)) == 8


def test_it_can_be_switched_off():
    model = shiftright.load(tiny_folder("llama"), cache_mib=0)
    assert [computed(model, lambda: model.generate(PREFIX, max_new_tokens=1)) for _ in "ab"] == [
        100
    ] * 2
    with pytest.raises(shiftright.ShiftrightError, match="cache_mib must be"):
        shiftright.load(tiny_folder("llama"), cache_mib=-1)


# Few choices of token, and lengths around the pages' ends, so that prompts often share prefixes.
PROMPTS = st.builds(
    lambda shared, tail: PREFIX[:shared] + tail,
    st.sampled_from([1, 15, 16, 17, 32, 33, 64, 100]),
    st.sampled_from([[], [], [5], [6] * 16, [6] * 35]),
)
OPTIONS = st.sampled_from(
    [{}, {}, {"num_beams": 3}, {"top_k": 9, "seed": 1, "num_return_sequences": 2}]
)
ACTIONS = st.one_of(
    st.tuples(st.sampled_from(["start", "start", "score"]), PROMPTS, OPTIONS, st.integers(1, 40)),
    st.tuples(st.sampled_from(["step", "step", "cancel", "continue"]), st.integers(0, 20)),
)


@pytest.mark.parametrize(
    ("name", "precision"), [("llama", "int8"), ("gpt2", "float32"), ("t5", "int8")]
)
@settings(max_examples=40)
@given(
    actions=st.lists(ACTIONS, min_size=8, max_size=30),
    idle_pages=st.sampled_from([0, 3, 8, 1000]),
    tokens=st.sampled_from([5, 40, 576]),
    probation_tokens=st.sampled_from([32, 2048]),
    slow_updates=st.sampled_from([0, 9]),
)
def test_any_mix_of_hits_evictions_and_cancellations_gives_a_cold_engines_bits(
    monkeypatch, name, precision, actions, idle_pages, tokens, probation_tokens, slow_updates
):
    monkeypatch.setattr("shiftright.engine.kv_cache._PROBATION_TOKENS", probation_tokens)
    monkeypatch.setattr("shiftright.engine.long_steps.SLICE_SECONDS", 0)
    monkeypatch.setattr("shiftright.engine.long_steps.SLOW_UPDATES_SECONDS", slow_updates)
    model, callers = load(name, precision, idle_pages, tokens=tokens, rows=8), [Caller(), Caller()]
    scheduler, started, cancelled = model._resources.scheduler, [], set()

    def start(kind, prompt, options, length):
        request = model.request({**options, "min_new_tokens": length, "max_new_tokens": length})
        if kind == "score":
            job = request.scoring(prompt, PREFIX[len(prompt) % 60 :][:length], "")
        else:
            job = request.generation(prompt, "")
        job.caller = callers[length % 2]
        request.submit(job)
        started.append((job, request, prompt))

    for kind, *details in actions:
        if kind in ("start", "score"):
            start(kind, *details)
        elif kind == "step":
            for _ in range(details[0]):
                scheduler.step()
        elif started:
            job, request, prompt = started[details[0] % len(started)]
            if kind == "cancel" and not job.done:
                request.cancel(job)
                cancelled.add(job)
            elif kind == "continue" and job not in cancelled and hasattr(job, "outcomes"):
                start("start", [*prompt, *request.result(job).token_ids][:190], {}, 20)

    for job, request, prompt in started:
        if job not in cancelled:
            request.wait(job)
            cold = request.with_options(cache_salt=str(id(job)))
            if hasattr(job, "outcomes"):
                assert request.result(job) == cold.generate([(prompt, "")])[0]
            else:
                cold.run([again := cold.scoring(prompt, job.labels, "")])
                assert job.logprobs == again.logprobs
    scheduler.step()
    assert model.usage.cache_bytes == 0
