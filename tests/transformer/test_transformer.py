"""Every family's logits and tokens against transformers, on random checkpoints of odd sizes."""

import numpy as np
import pytest
import torch
from checkpoints import (
    CONFIGS,
    FAMILIES,
    VOCABULARY,
    assert_decodes_like,
    reference,
    text_of,
    tiny,
    tiny_folder,
)
from hypothesis import given
from hypothesis import strategies as st
from transformers.models.t5.modeling_t5 import T5Attention

import shiftright
from shiftright import masks
from shiftright.decoding.answers import log_softmax
from shiftright.transformer.positions import relative_buckets

token_lists = st.lists(st.integers(4, VOCABULARY - 1), min_size=1, max_size=40)


def inputs(model, length):
    tokens = np.random.default_rng(0).integers(4, VOCABULARY, length + 61).tolist()
    return tokens[:length], tokens[length:] if model.spec.encoder else None


@pytest.mark.parametrize("name", CONFIGS)
def test_logits_match_transformers(name):
    arguments = inputs(tiny(name), 150)
    found = tiny(name).logits(*arguments)
    assert found.dtype == np.float32
    np.testing.assert_allclose(found, reference(tiny_folder(name)).logits(*arguments), atol=2e-4)


@pytest.mark.parametrize("name", FAMILIES)
@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_sharded_16_bit_files_match_transformers(name, dtype):
    folder = tiny_folder(name, dtype, shard_size="20KB")
    assert len(list(folder.glob("*.safetensors"))) > 1
    model = shiftright.load(folder)
    arguments = inputs(model, 20)
    np.testing.assert_allclose(
        model.logits(*arguments), reference(folder).logits(*arguments), atol=2e-4
    )


@pytest.mark.parametrize("name", FAMILIES)
def test_int8_stays_close_at_widths_that_are_no_multiple_of_a_block(name):
    arguments = inputs(tiny(name), 100)
    p, q = (log_softmax(tiny(name, kind).logits(*arguments)) for kind in ("float32", "int8"))
    assert 0 < (np.exp(p) * (p - q)).sum(axis=1).mean() < 0.01


def test_a_prompt_longer_than_one_step_matches_transformers():
    tokens, _ = inputs(tiny("llama"), 1500)
    expected = reference(tiny_folder("llama"))
    np.testing.assert_allclose(tiny("llama").logits(tokens), expected.logits(tokens), atol=1e-3)
    assert_decodes_like(tiny("llama"), expected, text_of(tokens), num_beams=2, max_new_tokens=20)


@pytest.mark.parametrize("name", FAMILIES)
@given(
    tokens=token_lists,
    beams=st.integers(1, 5),
    options=st.fixed_dictionaries(
        {"max_new_tokens": st.integers(6, 36)},
        optional={
            "length_penalty": st.sampled_from([-1.0, 0.0, 0.6, 2.0]),
            "early_stopping": st.sampled_from([True, False, "never"]),
            "repetition_penalty": st.sampled_from([0.8, 1.3]),
            "no_repeat_ngram_size": st.integers(2, 3),
            "min_new_tokens": st.integers(1, 5),
            "eos_token_id": st.sampled_from([[1, 7, 9, 11, 13, 30], [20, 40]]),
            "forced_bos_token_id": st.just(5),
            "forced_eos_token_id": st.just(1),
            "suppress_tokens": st.just([8, 10, 12]),
            "begin_suppress_tokens": st.just(list(range(14, 40))),
        },
    ),
)
def test_decoding_matches_transformers(name, tokens, beams, options):
    options |= {"num_beams": beams, "num_return_sequences": max(1, beams - 1)}
    assert_decodes_like(tiny(name), reference(tiny_folder(name)), text_of(tokens), **options)


@pytest.mark.parametrize("name", FAMILIES)
@pytest.mark.parametrize("precision", ["float32", "int8"])
def test_a_later_token_or_padding_leaves_earlier_logits_unchanged(name, precision):
    model = tiny(name, precision)
    labels, source = inputs(model, 9)
    logits = model.logits(masks.shift_right(labels, 3, 0), source)
    padded = model.logits(masks.shift_right(labels, 3, 0, length=30), source)
    changed = model.logits(masks.shift_right([*labels[:5], 2, *labels[6:]], 3, 0), source)
    assert (padded[:9] == logits).all()
    assert (changed[:6] == logits[:6]).all()
    assert (changed[6] != logits[6]).any()


@pytest.mark.parametrize("name", FAMILIES)
@pytest.mark.parametrize("precision", ["float32", "int8"])
@pytest.mark.parametrize("options", [{}, {"num_beams": 3}, {"top_p": 0.8, "repetition_penalty": 2}])
def test_one_teacher_forced_pass_equals_decoding_with_the_cache(name, precision, options):
    model, text = tiny(name, precision), text_of([9, 8, 30, 21])
    result = model.generate(text, min_new_tokens=35, max_new_tokens=40, seed=1, **options)
    ids, generated = model.tokenizer.encode(text), result.token_ids
    if model.spec.encoder:
        start = CONFIGS[name][1]["decoder_start_token_id"]
        logits = model.logits(masks.shift_right(generated, start, 0), ids)
    else:
        logits = model.logits(ids + generated[:-1])[len(ids) - 1 :]
    forced = log_softmax(logits)[np.arange(len(generated)), generated]
    np.testing.assert_allclose(result.logprobs, forced, atol=1e-5)


@pytest.mark.parametrize("name", FAMILIES)
def test_score_matches_transformers_loss(name):
    model, source, target = tiny(name), [9, 8, 30], [11, 12, 40, 7]
    if model.spec.encoder:
        target_ids = [*target, 1]
        arguments = {"input_ids": [*source, 1], "labels": target_ids}
    else:
        target_ids = target
        arguments = {"input_ids": source + target, "labels": [-100] * 3 + target}
    tensors = {key: torch.tensor([ids]) for key, ids in arguments.items()}
    loss = reference(tiny_folder(name)).model(**tensors).loss.item()
    score = model.score(text_of(source), text_of(target))
    assert score.token_ids == target_ids
    assert score.total == sum(score.logprobs) == pytest.approx(-loss * len(target_ids), abs=1e-4)


@pytest.mark.parametrize(("buckets", "distance"), [(32, 128), (8, 20), (64, 256), (320, 800)])
@pytest.mark.parametrize("causal", [False, True])
def test_relative_buckets_match_transformers(buckets, distance, causal):
    distances = torch.arange(-distance, distance + 1)
    expected = T5Attention._relative_position_bucket(distances, not causal, buckets, distance)
    assert relative_buckets(buckets, distance, causal) == expected.tolist()
