"""A request's tokens and log-probabilities do not depend on its company, bit for bit."""

from concurrent.futures import ThreadPoolExecutor
from functools import cache

import pytest
from checkpoints import FAMILIES, VOCABULARY, text_of, tiny, tiny_folder
from hypothesis import given, settings
from hypothesis import strategies as st

import shiftright
from shiftright.backends.cpu import _native

texts = st.lists(st.integers(4, VOCABULARY - 1), min_size=1, max_size=150).map(text_of)
strategies = st.sampled_from(
    [
        {},
        {"num_beams": 5, "num_return_sequences": 2},
        {"top_p": 0.9, "temperature": 1.3, "num_return_sequences": 3},
        {"top_k": 7, "repetition_penalty": 1.2},
        {"top_k": 9, "num_beams": 2},
        {"min_p": 0.1, "presence_penalty": 0.5, "frequency_penalty": 0.2, "logit_bias": {9: 2}},
        {"typical_p": 0.7, "top_logprobs": 3, "num_return_sequences": 2},
        {"num_beams": 4, "num_beam_groups": 2, "diversity_penalty": 1, "stop": "w2"},
        {"force_words": ["w7 w8", "w9"], "bad_words": "w11", "num_beams": 4},
        {"target_prefix": "w5", "return_alternatives": True, "num_return_sequences": 3},
        {"regex": "(w1[0-9])+", "num_beams": 2, "renormalize_logits": True},
    ]
)


@cache
def on_kernels(instruction_set, name, precision, threads):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SHIFTRIGHT_ISA", instruction_set)
        return shiftright.load(tiny_folder(name), precision=precision, threads=threads, cache_mib=0)


@pytest.mark.slow
@pytest.mark.parametrize("instruction_set", _native.instruction_sets())
@pytest.mark.parametrize("name", FAMILIES)
@pytest.mark.parametrize("precision", ["float32", "int8"])
@settings(max_examples=16)
@given(
    st.lists(texts, min_size=1, max_size=6, unique=True),
    st.sampled_from([1, 12]),
    strategies,
    st.integers(1, 4),
)
def test_any_batch_and_thread_count(
    instruction_set, name, precision, batch, copies, options, threads
):
    options = options | {"seed": 11, "max_new_tokens": 20}
    alone = [on_kernels(instruction_set, name, precision, 1).generate(t, **options) for t in batch]
    model = on_kernels(instruction_set, name, precision, threads)
    together = model.generate(batch * copies, **options)
    assert together[: len(batch)] == alone
    if not model.request(options).options.do_sample:  # else the later copies are drawn anew
        assert together == alone * copies


@pytest.mark.parametrize("name", ["t5", "llama"])
def test_calls_from_many_threads_share_a_model(name):
    model = tiny(name, "int8")

    def call(number):
        text = text_of([4 + number] * (1 + number))
        if number % 3 == 0:
            return model.score(text, text)
        options = {"num_beams": 3} if number % 3 == 1 else {"top_p": 0.9, "seed": number}
        return model.generate(text, min_new_tokens=60, max_new_tokens=80, **options)

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(call, range(40))) == list(map(call, range(40)))
