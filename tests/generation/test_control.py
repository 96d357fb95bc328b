"""The options that steer decoding, against transformers where it has them."""

import re
from collections import Counter

import numpy as np
import pytest
import torch
import transformers
from checkpoints import VOCABULARY, reference, text_of, tiny, tiny_folder
from hypothesis import given
from hypothesis import strategies as st
from layouts import ENGLISH, with_layout

from shiftright import ShiftrightError, sampling
from shiftright.decoding.answers import log_softmax

PROMPT = [9, 8, 30, 21]
TEXT = text_of(PROMPT)
tokens = st.integers(4, VOCABULARY - 1)
filters = st.fixed_dictionaries(
    {"temperature": st.sampled_from([0.5, 1.0, 1.7])},
    optional={
        "top_k": st.integers(1, 30),
        "top_p": st.sampled_from([0.3, 0.9]),
        "min_p": st.sampled_from([0.02, 0.4]),
        "typical_p": st.sampled_from([0.2, 0.9]),
        "epsilon_cutoff": st.sampled_from([3e-4, 0.02, 0.9]),
    },
)


def all_of(result):
    return [result, *result.alternatives]


def logprobs_along(model, generated):
    """[len(generated), vocabulary] for gpt2 after PROMPT."""
    return log_softmax(model.logits(PROMPT + generated[:-1])[len(PROMPT) - 1 :])


@pytest.mark.parametrize("name", ["bart", "gpt2"])
@given(st.integers(1, 4), st.booleans(), st.dictionaries(tokens, st.floats(-4, 4)), st.data())
def test_biases_and_banned_sequences_match_transformers(name, beams, renormalize, biases, data):
    options = {"num_beams": beams, "max_new_tokens": 10, "repetition_penalty": 1.2}
    usual = [*tiny(name).generate(TEXT, min_new_tokens=9, **options).token_ids]
    start, length = data.draw(st.integers(1, 5)), data.draw(st.integers(1, 3))
    options |= {"bad_words_ids": [usual[start : start + length]], "renormalize_logits": renormalize}
    (expected,), scores = reference(tiny_folder(name)).generate(
        TEXT, sequence_bias=[[[token], bias] for token, bias in biases.items()] or None, **options
    )
    result = tiny(name).generate(TEXT, logit_bias=biases, **options)
    assert result.token_ids == expected
    if beams > 1:  # transformers gives no score for a greedy text
        assert result.score == pytest.approx(scores[0], abs=1e-4)


@given(filters, st.integers(1, 2))
def test_filters_give_transformers_distribution(options, at_least):
    logits = tiny("gpt2").logits(PROMPT)[-1].astype(np.float64)
    scores = torch.tensor(logits)[None] / options["temperature"]
    for name, warper in [
        ("top_k", transformers.TopKLogitsWarper),
        ("top_p", transformers.TopPLogitsWarper),
        ("min_p", transformers.MinPLogitsWarper),
        ("typical_p", transformers.TypicalLogitsWarper),
        ("epsilon_cutoff", transformers.EpsilonLogitsWarper),
    ]:
        if name in options:
            scores = warper(options[name], min_tokens_to_keep=at_least)(None, scores)
    if at_least == 1:
        found = sampling.probabilities(logits, **options)
    else:  # as beam sampling filters
        rest = {name: value for name, value in options.items() if name != "temperature"}
        kept = sampling.filtered(logits / options["temperature"], **rest, at_least=at_least)
        found = sampling.softmax(kept)
    np.testing.assert_allclose(found, scores.softmax(-1)[0], atol=1e-9)


@pytest.mark.slow
@pytest.mark.parametrize("precision", ["float32", "int8"])
@pytest.mark.parametrize(
    "options",
    [
        {"temperature": 1},
        {"temperature": 0.7, "top_k": 8},
        {"temperature": 1.5, "top_p": 0.8},
        {"min_p": 0.1},
        {"typical_p": 0.6},
    ],
)
def test_sampled_frequencies_follow_the_distribution(precision, options):
    model, drawn = tiny("gpt2", precision, 1), []
    for seed in range(32):
        result = model.generate(
            TEXT, seed=seed, num_return_sequences=250, max_new_tokens=1, **options
        )
        drawn += [one.token_ids[0] for one in all_of(result)]
    counts = np.bincount(drawn, minlength=VOCABULARY)
    expected = len(drawn) * sampling.probabilities(model.logits(PROMPT)[-1], **options)
    kept = expected > 0
    assert not counts[~kept].any()
    # Pearson's statistic has mean k and variance 2k, for k degrees of freedom.
    freedom = kept.sum() - 1
    assert ((counts - expected)[kept] ** 2 / expected[kept]).sum() < freedom + 4 * (
        2 * freedom
    ) ** 0.5


@pytest.mark.parametrize("name", ["t5", "gpt2"])
@pytest.mark.parametrize("beams", [1, 3])
def test_a_target_prefix_equals_transformers_decoder_prompt(name, beams):
    prefix, options = [11, 40, 12], {"num_beams": beams, "length_penalty": 0.0}
    expected = reference(tiny_folder(name))
    if expected.has_encoder:
        given = torch.tensor([[0, *prefix]])
        source = torch.tensor([[*PROMPT, 1]])
        found = expected.model.generate(
            source, decoder_input_ids=given, max_new_tokens=7, **options
        )
        tokens = found[0, 1:].tolist()
    else:
        found = expected.model.generate(
            torch.tensor([PROMPT + prefix]), max_new_tokens=7, **options
        )
        tokens = found[0, len(PROMPT) :].tolist()
    result = tiny(name).generate(TEXT, target_prefix=text_of(prefix), max_new_tokens=10, **options)
    assert result.token_ids == tokens


@pytest.mark.parametrize("beams", [1, 3])
def test_alternatives_go_on_from_the_likeliest_tokens_after_the_prefix(beams):
    model, options = tiny("gpt2"), {"num_beams": beams, "max_new_tokens": 6, "length_penalty": 0}
    options["suppress_tokens"] = [0, 1, 2, 3]
    result = model.generate(
        TEXT, target_prefix="w11", return_alternatives=True, num_return_sequences=5, **options
    )
    likeliest = 4 + np.argsort(-model.logits([*PROMPT, 11])[-1, 4:])[:5]
    expected = [model.generate(TEXT, target_prefix=text_of([11, t]), **options) for t in likeliest]
    assert sorted(one.token_ids for one in all_of(result)) == sorted(e.token_ids for e in expected)


@pytest.mark.parametrize("beams", [1, 3])
def test_a_callback_equals_a_logits_processor(beams):
    def avoid_parity(token_ids, scores):
        scores[int(token_ids[-1]) % 2 :: 2] -= 3
        return scores

    def processor(rows, scores):
        return torch.stack(
            [avoid_parity(ids, s.clone()) for ids, s in zip(rows, scores, strict=True)]
        )

    options = {"num_beams": beams, "max_new_tokens": 12, "no_repeat_ngram_size": 2}
    (expected,), _ = reference(tiny_folder("t5")).generate(
        TEXT, logits_processor=[processor], **options
    )
    assert tiny("t5").generate(TEXT, logits_callback=avoid_parity, **options).token_ids == expected


@pytest.mark.parametrize(
    ("callback", "error", "message"),
    [
        (lambda ids, scores: None, ShiftrightError, "must return 53 scores"),
        (lambda ids, scores: scores * np.nan, ShiftrightError, "no NaN"),
        (lambda ids, scores: scores - np.inf, ShiftrightError, "No token can come next"),
        (lambda ids, scores: tiny("gpt2").generate("w5"), ShiftrightError, "cannot call the model"),
        (lambda ids, scores: 1 / 0, ZeroDivisionError, "division"),
    ],
)
def test_a_failing_callback_fails_only_its_own_request(callback, error, message):
    model = tiny("gpt2")
    other = model.stream(TEXT, max_new_tokens=9)
    with pytest.raises(error, match=message):
        model.generate(TEXT, logits_callback=callback)
    assert "".join(other) == model.generate(TEXT, max_new_tokens=9).text


def test_presence_and_frequency_penalties_count_generated_tokens():
    model, generated = tiny("gpt2"), []
    for _ in range(25):
        logits = model.logits(PROMPT + generated)[-1]
        logits[1] = -np.inf
        for token, count in Counter(generated).items():
            logits[token] -= -0.5 + 0.4 * count
        generated.append(int(logits.argmax()))
    options = {"presence_penalty": -0.5, "frequency_penalty": 0.4, "suppress_tokens": [1]}
    assert model.generate(TEXT, max_new_tokens=25, **options).token_ids == generated
    assert max(Counter(generated).values()) > 1


@pytest.mark.parametrize(
    "options",
    [
        {"repetition_penalty": 3},
        {"top_p": 0.9, "seed": 1, "num_return_sequences": 3},
        {"num_beams": 3, "num_return_sequences": 3, "target_prefix": "w7"},
        {"num_beams": 4, "num_beam_groups": 2, "diversity_penalty": 2, "num_return_sequences": 4},
        {"force_words": "w7 w8"},
    ],
)
def test_top_logprobs_are_the_models_own_and_change_nothing(options):
    model, options = tiny("gpt2"), options | {"max_new_tokens": 8}
    plain, results = (all_of(model.generate(TEXT, top_logprobs=n, **options)) for n in (0, 4))
    assert [one.token_ids for one in results] == [one.token_ids for one in plain]
    for result in results:
        rows = logprobs_along(model, result.token_ids)
        expected = [[(t, row[t]) for t in np.argsort(-row)[:4]] for row in rows]
        np.testing.assert_allclose(result.top_logprobs, expected, atol=1e-5)


@pytest.mark.parametrize("name", ["t5", "gpt2"])
@given(
    st.lists(st.lists(tokens, min_size=1, max_size=3), min_size=1, max_size=4), st.integers(2, 6)
)
def test_every_forced_term_appears(name, terms, beams):
    result = tiny(name).generate(TEXT, force_words_ids=terms, num_beams=beams, max_new_tokens=16)
    assert result.missing_words == []
    for term in terms:
        assert any(result.token_ids[at : at + len(term)] == term for at in range(16))


def test_terms_that_cannot_fit_are_named():
    terms = ["w7 w8", "w9 w10 w11 w12", "unspellable"]
    result = tiny("t5").generate(TEXT, force_words=terms, max_new_tokens=3)
    assert result.missing_words == [term for term in terms if term not in result.text]
    assert {"w9 w10 w11 w12", "unspellable"} <= set(result.missing_words)


@pytest.mark.parametrize(("beams", "rows"), [(2, 8), (8, 32), (30, 60)])
@pytest.mark.parametrize("terms", [[[10]], [[token] for token in range(10, 30)]])
def test_the_rows_per_step_do_not_grow_with_the_number_of_terms(terms, beams, rows):
    lengths = Counter()

    def count(token_ids, scores):
        lengths[len(token_ids)] += 1
        return scores

    options = {"num_beams": beams, "max_new_tokens": 25, "logits_callback": count}
    assert not tiny("t5").generate(TEXT, force_words_ids=terms, **options).missing_words
    assert beams < max(lengths.values()) <= rows


@pytest.mark.parametrize("layout", ["marian", "qwen2", "llama2"])
def test_a_bad_word_is_banned_in_every_spelling(layout):
    model = with_layout(layout)
    wanted = {*"is", " ", "is", " is", " i", "it", " it", "t", "."}
    spelled = model.request({}).token_bytes
    biases = {token: 50 for token, text in enumerate(spelled) if text.decode("latin-1") in wanted}
    options = {"logit_bias": biases, "temperature": 3, "top_k": 0, "top_p": 1, "seed": 0}
    options |= {"num_return_sequences": 40, "max_new_tokens": 30}

    def words(**more):
        results = all_of(model.generate("the ferry.", **options, **more))
        return {word for one in results for word in re.findall(r"\w+", one.text)}

    assert {"is", "it"} <= words()
    found = words(bad_words=["is", "it"])
    assert not {"is", "it"} & found
    assert any(word.endswith("is") for word in found)


@pytest.mark.parametrize("layout", ["marian", "nllb", "mt5", "qwen2", "llama2"])
@pytest.mark.parametrize(
    "options", [{"num_beams": 3}, {"temperature": 2, "num_return_sequences": 3}]
)
def test_a_random_model_obeys_a_regex(layout, options):
    pattern, languages = r"(die|the) [a-z]{2,5} ! [0-5]{2}", {"source": "en", "target": "de"}
    result = with_layout(layout).generate(ENGLISH, regex=pattern, seed=1, **languages, **options)
    for one in all_of(result):
        assert re.fullmatch(pattern, one.text)
        assert one.finish_reason == "stop"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target_prefix": "w5 w6 w7", "max_new_tokens": 2}, "longer than the output"),
        ({"target_prefix": "unspellable"}, "cannot spell target_prefix"),
        ({"force_words": "w5", "top_p": 0.9}, "Choose one of"),
        ({"force_words": "w5", "num_beams": 1}, "needs a beam search"),
        ({"force_words": "w5", "bad_words": ["w5"]}, "same word"),
        ({"bad_words": [""]}, "1 to 1,000 characters"),
        ({"stop": "\udcff"}, "stop must be"),
        ({"num_beams": 4, "num_beam_groups": 3, "diversity_penalty": 1}, "multiple"),
        ({"num_beams": 4, "num_beam_groups": 2}, "diversity_penalty"),
        ({"diversity_penalty": 1}, "num_beam_groups"),
        ({"return_alternatives": True}, "num_return_sequences from 2"),
        ({"logit_bias": {"w5": 1}}, "mapping from token ids"),
        ({"logit_bias": {53: 1}}, "end at 52"),
        ({"regex": "("}, "regex is not usable: unclosed group"),
        ({"regex": "w5", "json_schema": {}}, "not both"),
        ({"json_schema": "{"}, "a JSON schema"),
        ({"json_schema": {"type": "colour"}}, "Invalid type: colour"),
        ({"json_schema": {"type": "object"}}, "vocabulary can spell"),
    ],
)
def test_senseless_control_is_refused(options, message):
    with pytest.raises(ShiftrightError, match=message):
        tiny("gpt2").generate(TEXT, **options)
