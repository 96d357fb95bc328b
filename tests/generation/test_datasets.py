"""Many inputs in one call: their forms, their order and their random numbers."""

import asyncio
import itertools
import math

import numpy as np
import pytest
import torch
from checkpoints import reference, text_of, tiny, tiny_folder
from hypothesis import given
from hypothesis import strategies as st
from layouts import with_layout

import shiftright
from shiftright import ShiftrightError, sampling
from shiftright.generation.datasets import READ_AHEAD, Pending, in_order

SHORT = {"max_new_tokens": 4}
SAMPLED = {"temperature": 3.0, "seed": 42, "min_new_tokens": 8, "max_new_tokens": 8}


def test_a_seed_makes_a_run_repeatable_and_no_less_varied():
    prompts = [[4 + n % 49, 4 + n // 49] for n in range(200)]
    flat = {"temperature": 1e6, "seed": 42, "max_new_tokens": 1}  # all tokens are equally likely
    results = tiny("gpt2").generate(prompts, **flat)
    assert len({result.token_ids[0] for result in results}) > 45
    assert results == tiny("gpt2").generate(prompts, **flat)


@pytest.mark.parametrize("name", ["gpt2", "t5"])
@pytest.mark.parametrize("beams", [1, 3])
def test_a_repeated_prompt_is_drawn_anew_and_its_first_copy_as_alone(name, beams):
    model, options = tiny(name), SAMPLED | {"num_beams": beams}
    first, other, second, third = model.generate(["w5", "w6", "w5", "w5"], **options)
    assert (first, other) == (model.generate("w5", **options), model.generate("w6", **options))
    assert len({tuple(result.token_ids) for result in (first, second, third)}) == 3
    assert list(model.generate_iter(["w5"] * 3, **options)) == [first, second, third]


def test_the_engine_draws_what_the_readable_definition_draws():
    model = tiny("t5")
    logits = model.logits([0], [5, 6, 1])[0]
    for seed in range(20):
        drawn = model.generate([5, 6, 1], temperature=2.0, seed=seed, max_new_tokens=1)
        assert drawn.token_ids == [sampling.sample(logits, 2.0, seed=seed, prompt=[5, 6, 1, 0])]


@pytest.mark.parametrize("form", [list, tuple, np.array, torch.tensor])
def test_token_ids_in_place_of_a_text(form):
    model = tiny("gpt2")
    expected = model.generate(["w5 w6", "w7 w8"], **SHORT)
    assert model.generate(form([5, 6]), **SHORT) == expected[0]
    assert model.generate(form([[5, 6], [7, 8]]), **SHORT) == expected
    assert "".join(model.stream(form([5, 6]), **SHORT)) == expected[0].text
    assert model.score(form([5, 6]), form([7])) == model.score("w5 w6", "w7")


@pytest.mark.parametrize(
    "prompt", [[5, "w6"], [5, 1.5], [True], [5, 53], [-1], [[5], [[6]]], b"w5"]
)
def test_what_is_no_prompt_is_refused(prompt):
    with pytest.raises(ShiftrightError):
        tiny("gpt2").generate(prompt, **SHORT)


def test_a_pad_token_is_accepted_and_changes_nothing():
    assert tiny("gpt2").generate("w5", pad_token_id=0, **SHORT) == tiny("gpt2").generate(
        "w5", **SHORT
    )


def test_chat_takes_many_conversations():
    model, options = with_layout("qwen2"), SHORT | {"seed": 1}
    chats = [
        [{"role": "system", "content": "rice"}, {"role": "user", "content": "why"}],
        "the ferry",
    ]
    expected = [model.chat(messages, **options) for messages in chats]
    assert model.chat(chats, **options) == list(model.chat_iter(iter(chats), **options)) == expected
    with pytest.raises(ShiftrightError, match="Input 2 of 2: Messages must be"):
        model.chat([chats[0], [{"role": "user"}]])


@pytest.mark.parametrize("name", ["gpt2", "t5"])
def test_one_source_with_many_targets(name):
    model, targets = tiny(name), ["w7", "w8 w9", "w7"]
    expected = [model.score("w5 w6", target) for target in targets]
    assert model.score("w5 w6", targets) == expected
    assert list(model.score_iter(("w5 w6", target) for target in targets)) == expected


@given(length=st.integers(2, 120), window=st.integers(2, 50), share=st.floats(0, 1))
def test_perplexity_in_windows_against_transformers(length, window, share):
    stride = 1 + int(share * (window - 2))
    ids = np.random.default_rng(length).integers(4, 53, length).tolist()
    expected = []
    for start in itertools.count(0, stride):
        part = ids[start : start + window]
        logprobs = torch.tensor(reference(tiny_folder("gpt2")).logits(part)).log_softmax(-1)
        unscored = range(len(expected) + 1 - start, len(part))
        expected += [float(logprobs[at - 1, part[at]]) for at in unscored]
        if start + window >= length:
            break
    found = tiny("gpt2").score(text_of(ids), window=window, stride=stride)
    assert found.token_ids == ids[1:]
    np.testing.assert_allclose(found.logprobs, expected, atol=1e-4)
    assert found.perplexity == pytest.approx(math.exp(-np.mean(expected)), rel=1e-4)


@pytest.mark.parametrize("text", ["", "w5"])
def test_a_text_with_nothing_to_score_has_no_perplexity(text):
    assert tiny("gpt2").score(text).logprobs == []
    assert math.isnan(tiny("gpt2").score(text).perplexity)


def test_results_behind_a_long_job_are_finished_before_their_turn(monkeypatch):
    monkeypatch.setattr("shiftright.generation.datasets._POLL_SECONDS", 0.001)
    request, finished = tiny("gpt2").request({}), []
    jobs = [
        request.with_options(min_new_tokens=n, max_new_tokens=n).generation("w5", "")
        for n in (690, 1, 1)
    ]
    pending = [Pending([job], lambda n=n: finished.append(n) or n) for n, job in enumerate(jobs)]
    assert (list(in_order(request, pending)), finished) == ([0, 1, 2], [1, 2, 0])


def test_a_call_from_the_loops_body_does_not_queue_behind_the_iterator():
    model = shiftright.load(tiny_folder("gpt2"), threads=1)
    results = model.generate_iter(itertools.repeat([5]), min_new_tokens=20, max_new_tokens=20)
    next(results)
    before = model.usage.steps
    model.generate("w6", max_new_tokens=1)
    assert model.usage.steps == before + 1


def test_a_text_past_the_models_length_is_scored_whole():
    ids = np.random.default_rng(0).integers(4, 53, 2000).tolist()
    assert tiny("gpt2").score(ids) == tiny("gpt2").score(ids, window=700, stride=350)
    assert len(tiny("gpt2").score(ids).logprobs) == 1999


@pytest.mark.parametrize(
    ("name", "arguments", "options", "message"),
    [
        ("t5", ["w5 w6"], {}, "scores a target"),
        ("gpt2", ["w5 w6"], {"window": 701}, "window must be"),
        ("gpt2", ["w5 w6"], {"window": 8, "stride": 8}, "stride must be"),
        ("gpt2", ["w5", "w6"], {"window": 8}, "no target"),
        ("gpt2", [["w5", "w6"], "w7"], {}, "2 sources and 1 targets"),
    ],
)
def test_senseless_scoring_is_refused(name, arguments, options, message):
    with pytest.raises(ShiftrightError, match=message):
        tiny(name).score(*arguments, **options)


def test_an_endless_input_is_read_a_bounded_way_ahead_and_closing_stops_the_work():
    model, read = shiftright.load(tiny_folder("gpt2"), threads=1), itertools.count()
    results = model.generate_iter(([4 + n % 49] for n in read), **SHORT)
    first = list(itertools.islice(results, 700))
    assert first[650:655] == model.generate([[4 + n % 49] for n in range(650, 655)], **SHORT)
    assert next(read) <= 700 + READ_AHEAD
    results.close()
    assert model.usage.running_rows == 0


def test_a_bad_input_comes_after_the_results_before_it():
    results = tiny("gpt2").generate_iter(["w5", "w6", None, "w7"], **SHORT)
    assert [next(results), next(results)] == tiny("gpt2").generate(["w5", "w6"], **SHORT)
    with pytest.raises(ShiftrightError, match="Input 3 must be a string"):
        next(results)
    with pytest.raises(ShiftrightError, match="iterable of many"):
        tiny("gpt2").generate_iter("w5")


def test_async_streams_share_steps():
    model, options = (
        shiftright.load(tiny_folder("gpt2"), threads=1),
        {"min_new_tokens": 30, "max_new_tokens": 30},
    )
    prompts = [f"w{n}" for n in range(5, 25)]

    async def read(prompt):
        async with model.stream(prompt, **options) as stream:
            return "".join([piece async for piece in stream])

    async def read_all():
        return await asyncio.gather(*map(read, prompts))

    texts = asyncio.run(read_all())
    assert model.usage.steps < 20 * 30 / 2
    assert texts == [result.text for result in model.generate(prompts, **options)]


def test_cancelling_a_task_cancels_its_stream():
    model = shiftright.load(tiny_folder("gpt2"), threads=1)
    stream = model.stream("w5", min_new_tokens=690)

    async def cancel_a_read():
        task = asyncio.ensure_future(anext(stream))
        await asyncio.sleep(0)
        task.cancel()
        await asyncio.gather(task, return_exceptions=True)

    asyncio.run(cancel_a_read())
    assert (list(stream), stream.result, model.usage.running_rows) == ([], None, 0)
