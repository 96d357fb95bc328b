"""Speculative decoding takes fewer steps, and changes no bit."""

import json
import shutil
from functools import cache

import huggingface_hub
import numpy as np
import pytest
import transformers
from checkpoints import tiny_folder
from hypothesis import given, settings
from hypothesis import strategies as st
from layouts import layout_folder
from safetensors.numpy import load_file, save_file

import shiftright
from shiftright.decoding.drafting import Guess, PromptLookup, worth_checking
from shiftright.engine.guess_ledger import GuessLedger
from shiftright.families import siblings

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


class Clock:
    """Stands in for the time, which then passes only in the back ends' passes."""

    now = 0.0

    def charge(self, backend, seconds):
        """`seconds` gives a pass's time from its number of tokens."""
        decode = backend.decode

        def timed(batch, queries):
            self.now += seconds(len(batch.token_ids))
            return decode(batch, queries)

        backend.decode = timed


CLOCK = Clock()


@pytest.fixture(autouse=True, scope="module")
def own_clock():
    with pytest.MonkeyPatch.context() as patch:
        for module in "scheduler", "draft_model":
            patch.setattr(f"shiftright.engine.{module}.perf_counter", lambda: CLOCK.now)
        yield


def load(folder, draft, row_cost=0.02, draft_cost=0.05, **settings):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("shiftright.loading.draft_cost", lambda *_: 0.05)  # however large it is
        loaded = shiftright.load(folder, threads=1, draft=draft, **settings)
    CLOCK.charge(loaded._backend, lambda rows: 1 + row_cost * (rows - 1))
    if small := loaded._resources.scheduler._draft:
        CLOCK.charge(small.backend, lambda rows: draft_cost * (1 + (rows - 1) / 8))
    return loaded


@cache
def model(name, precision, draft):
    """A model's float16 copy serves as its draft model."""
    draft = tiny_folder(name, "float16") if draft == "model" else draft
    return load(tiny_folder(name), draft, precision=precision)


def changed_llama(folder, noise, length=2048):
    """Copy the tiny Llama, with room for more tokens and with noise in its weights."""
    shutil.copytree(tiny_folder("llama"), folder)
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | {"max_position_embeddings": length}))
    stream, weights = np.random.default_rng(0), load_file(folder / "model.safetensors")
    for values in weights.values():
        values += noise * values.std() * stream.standard_normal(values.shape, np.float32)
    save_file(weights, folder / "model.safetensors")
    return folder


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


def time_of(loaded, prompt, length, **options):
    """Return the result, and its time over that of as many plain steps."""
    start = CLOCK.now
    result = loaded.generate(prompt, min_new_tokens=length, max_new_tokens=length, **options)
    return result, (CLOCK.now - start) / length


@pytest.mark.parametrize("precision", ["float32", "int8"])
def test_a_draft_with_a_short_context_follows_a_long_text_in_few_pages(tmp_path, precision):
    folder, prompt = changed_llama(tmp_path / "model", 0), list(range(5, 50)) * 6
    loaded = load(folder, changed_llama(tmp_path / "draft", 0.1, length=96), precision=precision)
    pool, pages = loaded._resources.scheduler._cache.draft, []

    def note_pages(ids, scores):
        pages.append(pool.pages_in_use)
        return scores

    options = {"top_k": 3, "seed": 1, "logits_callback": note_pages}
    result, _ = time_of(loaded, prompt, 300, **options)
    assert 0 < max(pages) <= 96 // pool.page_slots
    assert result == time_of(load(folder, False, precision=precision), prompt, 300, **options)[0]
    assert loaded.usage.cache_bytes == 0


def test_second_choices_save_steps(tmp_path, monkeypatch):
    folder, times = changed_llama(tmp_path / "model", 0), []
    for choices in 1, 3:
        monkeypatch.setattr("shiftright.engine.draft_model._CHOICES", choices)
        times.append(time_of(load(folder, folder), [5], 300, temperature=0.3, seed=1)[1])
    assert times[1] < times[0] < 0.9


@pytest.mark.parametrize("noise", [0, 0.3, 5])
@pytest.mark.parametrize(
    ("row_cost", "draft_cost"), [(0.02, 0.05), (0.02, 0.9), (1, 0.05), (0.3, 0.3)]
)
def test_a_draft_loses_3_percent_at_most(tmp_path, noise, row_cost, draft_cost):
    draft = changed_llama(tmp_path / "draft", noise)
    loaded = load(changed_llama(tmp_path / "model", 0), draft, row_cost, draft_cost)
    times = [time_of(loaded, [5 + i], 100, temperature=0.3, seed=i)[1] for i in range(10)]
    assert np.mean(times) <= 1.03


def test_a_text_cannot_waste_what_earlier_ones_saved(tmp_path):
    folder = changed_llama(tmp_path / "model", 0)
    loaded = load(folder, folder, row_cost=0.05, draft_cost=0.15)
    assert time_of(loaded, [5], 200)[1] < 0.6
    assert time_of(loaded, [6], 300, temperature=50, seed=1)[1] <= 1.04


def test_the_costs_are_those_measured_and_one_slow_step_changes_nothing():
    ledger = GuessLedger(max_guesses=3)
    assert ledger.costs == [0]
    for rows, seconds in [(1, 2), (1, 2), (2, 90), (2, 2.5), (3, 5), (3, 5)]:
        ledger.time_step(rows, seconds)
    assert ledger.costs[:3] == [0, 0.25, 1.5]


def test_slow_first_steps_do_not_hide_what_rows_cost():
    ledger = GuessLedger(max_guesses=2)
    for rows, seconds in [(1, 9), (2, 4), (3, 6)] * 2:
        ledger.time_step(rows, seconds)
    assert (ledger.plain_seconds, ledger.costs[2]) == (4, 0.5)


def test_a_dear_first_row_is_taken_only_for_enough_likely_guesses():
    guesses, costs = [Guess(depth, 7, 0.9) for depth in range(3)], [0, 2, 2, 2]
    assert worth_checking(guesses[:2], costs, 1)[0] == []
    assert worth_checking(guesses, costs, 1)[0] == guesses


def test_a_drafts_pages_count_and_are_given_up_when_another_sequence_joins():
    loaded = model("llama", "float32", "model")
    stream = loaded.stream([5, 6, 7], min_new_tokens=100, max_new_tokens=100)
    for _ in range(5):
        next(stream)
    pool = loaded._resources.scheduler._cache.draft
    assert pool.pages_in_use
    assert stream._job.cache_bytes == loaded.usage.cache_bytes
    loaded.generate([8], min_new_tokens=2, max_new_tokens=2)
    assert not pool.pages_in_use
    list(stream)


def test_a_sibling_is_used_once_downloaded_and_else_only_named(tmp_path, monkeypatch):
    def drafts(**settings):
        loaded = shiftright.load(tiny_folder("llama"), threads=1, **settings)
        return loaded._resources.scheduler._draft is not None, loaded.draft_hint

    vocabulary = model("llama", "int8", False).spec.decoder.vocabulary
    sibling = siblings.Sibling("maker/small", ("llama",), vocabulary, 1)
    monkeypatch.setattr(siblings, "_SIBLINGS", [sibling])
    monkeypatch.setattr("shiftright.generation.drafts._MAX_COST", 1)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(huggingface_hub, "snapshot_download", None)
    is_used, hint = drafts()
    assert not is_used
    assert "--draft maker/small" in hint
    assert drafts(draft=False) == (False, None)

    repository = tmp_path / "models--maker--small"
    snapshot = shutil.copytree(tiny_folder("llama"), repository / "snapshots" / "c0ffee")
    (repository / "refs").mkdir()
    (repository / "refs" / "main").write_text("c0ffee")
    assert drafts() == (True, None)
    assert drafts(draft=False) == (False, None)
    (snapshot / "model.safetensors").write_bytes(b"damaged")
    assert drafts() == (False, None)


@pytest.mark.parametrize(("rows", "draft_rows"), [(0, 8), (8, 0)])
def test_the_heads_may_be_padded_differently(tmp_path, rows, draft_rows):
    def padded(name, rows):
        folder = changed_llama(tmp_path / name, 0)
        network = transformers.AutoModelForCausalLM.from_pretrained(folder)
        network.resize_token_embeddings(network.config.vocab_size + rows, mean_resizing=False)
        network.save_pretrained(folder)
        return folder

    folder = padded("model", rows)
    loaded = load(folder, padded("draft", draft_rows))
    last = loaded.spec.decoder.vocabulary - 1
    options = {"temperature": 0.2, "seed": 1, "logit_bias": {last: 1}}
    assert (
        time_of(loaded, [last], 80, **options)[0]
        == time_of(load(folder, False), [last], 80, **options)[0]
    )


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
    guesses = PromptLookup([1, 2, 3, 4, 5, 9, 3, 7, 1, 2, 3]).guesses(2)
    assert [guess.token for guess in guesses] == [4, 5]
    assert PromptLookup([1, 2, 3]).guesses(5) == []


def test_guesses_that_keep_failing_lose_their_chance():
    lookup = PromptLookup([0, 1, 0])
    assert lookup.guesses(1)[0].chance > 0.17
    for token in range(2, 20):
        lookup.append(token)
        lookup.append(0)
    assert all(guess.chance < 0.17 for guess in lookup.guesses(5))
