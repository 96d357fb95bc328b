"""Speculative decoding takes fewer steps, and changes no bit."""

from functools import cache

import pytest
from checkpoints import tiny_folder
from hypothesis import given, settings
from hypothesis import strategies as st
from layouts import layout_folder

import shiftright
from shiftright.decoding.drafting import PromptLookup

# A bias towards a few tokens makes a random model repeat itself, but not always.
FEW = {"logit_bias": {10: 9, 11: 9, 12: 8}}
OPTIONS = [
    {},
    FEW,
    FEW | {"temperature": 0.7, "top_p": 0.9},
    FEW | {"top_k": 2, "repetition_penalty": 1.05, "frequency_penalty": 0.02},
    FEW | {"no_repeat_ngram_size": 7, "min_p": 0.2},
    FEW | {"stop": "w12 w12 w12", "min_new_tokens": 9, "temperature": 1.0},
    FEW | {"typical_p": 0.8, "top_logprobs": 2},
    FEW | {"target_prefix": "w10 w11 w10 w11", "forced_eos_token_id": 1, "top_k": 3},
    FEW | {"bad_words_ids": [[10, 10, 10]]},
    {"regex": "(w10w11|w12)+"},
    FEW | {"regex": "(w10w11|w12)+", "epsilon_cutoff": 0.01, "top_logprobs": 3},
]


@cache
def model(name, precision, draft):
    """A model's float16 copy serves as its draft model, with a low cost so that it is used."""
    draft = tiny_folder(name, "float16") if draft == "model" else draft
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("shiftright.loading.draft_cost", lambda *_: 0.05)
        return shiftright.load(tiny_folder(name), precision=precision, threads=1, draft=draft)


@pytest.mark.parametrize(("name", "precision"), [("llama", "int8"), ("gpt2", "float32")])
@pytest.mark.parametrize("options", OPTIONS)
@settings(max_examples=12)
@given(
    st.lists(st.lists(st.integers(10, 13), min_size=1, max_size=40), min_size=1, max_size=3),
    st.integers(1, 90),
    st.integers(0, 99),
    st.sampled_from([True, "model"]),
)
def test_results_are_the_same_bits(name, precision, options, prompts, length, seed, draft):
    options = {"max_new_tokens": length + 9, "seed": seed, **options}
    drafting, plain = model(name, precision, draft), model(name, precision, False)
    results = drafting.generate(prompts, **options)
    assert results == plain.generate(prompts, **options)
    # The pages that drafts wrote to are now found in the cache.
    longer = [prompt + result.token_ids for prompt, result in zip(prompts, results, strict=True)]
    assert drafting.generate(longer, max_new_tokens=2) == plain.generate(longer, max_new_tokens=2)
    assert drafting.usage.cache_bytes == 0


def steps_of(loaded, prompts, **options):
    before = loaded.usage.steps
    loaded.generate(prompts, logit_bias={10: 99}, max_new_tokens=100, **options)
    return loaded.usage.steps - before


def test_a_text_that_repeats_takes_few_steps_unless_the_batch_is_full():
    assert steps_of(model("llama", "int8", True), [5]) < 20
    assert steps_of(model("llama", "int8", True), [[5]] * 16) == 100
    assert steps_of(model("llama", "int8", False), [5]) == 100


def test_a_draft_model_saves_steps_on_text_that_does_not_repeat():
    steps = []
    for loaded in model("llama", "float32", "model"), model("llama", "float32", True):
        before = loaded.usage.steps
        loaded.generate([5, 6, 7], min_new_tokens=100, max_new_tokens=100)
        steps.append(loaded.usage.steps - before)
    assert steps[0] < steps[1] * 0.7


@pytest.mark.parametrize(
    ("draft", "message"),
    [
        (lambda: tiny_folder("t5"), "decoder-only"),
        (lambda: layout_folder("qwen2"), "vocabulary"),
        (lambda: tiny_folder("llama"), "too large"),
        (lambda: 3, "named by"),
    ],
)
def test_a_draft_model_that_cannot_serve_is_refused(draft, message):
    with pytest.raises(shiftright.ShiftrightError, match=message):
        shiftright.load(tiny_folder("llama"), draft=draft())


def test_a_callback_sees_each_real_position_once():
    seen = []

    def note(ids, scores):
        seen.append(ids)
        return scores

    assert steps_of(model("llama", "int8", True), [5], logits_callback=note) < 20
    assert seen == [[5] + [10] * count for count in range(100)]


def test_a_draft_continues_the_longest_match():
    assert PromptLookup([1, 2, 3, 4, 5, 9, 3, 7, 1, 2, 3]).draft(2, 0.01) == [4, 5]
    assert PromptLookup([1, 2, 3]).draft(5, 0.01) == []


def test_guesses_that_keep_failing_end_the_drafts():
    lookup = PromptLookup([0, 1, 0])
    assert lookup.draft(5, 0.17)
    for token in range(2, 20):
        lookup.append(token)
        lookup.append(0)
    assert not lookup.draft(5, 0.17)
