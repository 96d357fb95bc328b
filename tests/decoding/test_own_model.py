"""shiftright.decode over a table of probabilities, against exhaustive and plain search."""

from collections import Counter
from functools import cache
from itertools import pairwise, product

import numpy as np
import pytest
from checkpoints import text_of, tiny
from hypothesis import given
from hypothesis import strategies as st

from shiftright import ShiftrightError, decode
from shiftright.decoding.answers import log_softmax

END = 0
tables = st.integers(0, 10_000)


def model_of(table, vocabulary=4):
    @cache
    def logprobs(tokens):
        return log_softmax(
            np.random.default_rng([table, len(tokens), *tokens]).normal(0, 2, vocabulary)
        )

    return lambda tokens: logprobs(tuple(tokens))


def total(model, tokens):
    return sum(model(tokens[:i])[token] for i, token in enumerate(tokens))


def ranked(model, allowed):
    complete = [
        list(tokens)
        for length in range(1, 5)
        for tokens in product(range(4), repeat=length)
        if END not in tokens[:-1] and (tokens[-1] == END or length == 4) and allowed(tokens)
    ]
    return sorted(complete, key=lambda tokens: -total(model, tokens) / len(tokens))


def pairs(tokens):
    return list(pairwise(tokens))


@pytest.mark.parametrize(
    ("options", "allowed"),
    [
        ({}, lambda t: True),
        ({"min_new_tokens": 2}, lambda t: len(t) > 2),
        ({"bad_words_ids": [[1, 2], [3]]}, lambda t: 3 not in t and (1, 2) not in pairs(t)),
        ({"no_repeat_ngram_size": 2}, lambda t: len(set(pairs(t))) == len(t) - 1),
    ],
)
@given(tables)
def test_a_wide_beam_equals_exhaustive_search(options, allowed, table):
    model = model_of(table)
    wide = {"num_beams": 200, "num_return_sequences": 3, "max_new_tokens": 4, "eos_token_id": END}
    result = decode(model, **wide, **options)
    found = [one.token_ids for one in [result, *result.alternatives]]
    assert found == ranked(model, allowed)[:3]
    assert sum(result.logprobs) == pytest.approx(total(model, result.token_ids))


def test_a_first_token_can_be_forced_without_a_prompt():
    for token in 1, 2:
        assert (
            decode(model_of(0), forced_bos_token_id=token, max_new_tokens=2).token_ids[0] == token
        )


@given(tables)
def test_a_wide_search_for_phrases_equals_exhaustive_search(table):
    model = model_of(table)
    options = {"force_words_ids": [[1, 2], [3]], "num_beams": 200, "max_new_tokens": 4}
    best = ranked(model, lambda t: (1, 2) in pairs(t) and 3 in t)
    no_end = decode(model, **options).token_ids
    assert no_end == max(
        (list(t) for t in product(range(4), repeat=4) if (1, 2) in pairs(t) and 3 in t),
        key=lambda tokens: total(model, tokens),
    )
    # By default it stops once only padding could improve the score, so the best may be missed.
    assert decode(model, eos_token_id=END, **options).token_ids in best


def holds(tokens, term):
    return any(list(tokens[at : at + len(term)]) == term for at in range(len(tokens)))


@pytest.mark.slow
@pytest.mark.parametrize("penalty", [1, 0, -0.5])
@pytest.mark.parametrize(
    "terms", [[[1]], [[1, 2, 3]], [[1, 1, 2]], [[1, 2], [3]], [[1, 2], [2, 3]], [[1, 2], [1]]]
)
@given(tables)
def test_a_search_for_phrases_that_never_stops_early_equals_exhaustive_search(
    terms, penalty, table
):
    model = model_of(table)
    best = ranked(model, lambda tokens: all(holds(tokens, term) for term in terms))
    best.sort(key=lambda tokens: -total(model, tokens) / len(tokens) ** penalty)
    wide = {"num_beams": 200, "num_return_sequences": 3, "max_new_tokens": 4, "eos_token_id": END}
    result = decode(
        model, force_words_ids=terms, early_stopping="never", length_penalty=penalty, **wide
    )
    assert [one.token_ids for one in [result, *result.alternatives]] == best[:3]


def model_of_sentences(chances, vocabulary=40):
    """Says each sentence with its chance. Once off them all, it babbles in the ids from 10."""

    def model(tokens):
        weights = np.zeros(vocabulary)
        for sentence, chance in chances.items():
            if list(sentence[: len(tokens)]) == tokens and len(sentence) > len(tokens):
                weights[sentence[len(tokens)]] += chance
        if not weights.any():
            weights[10:] = 1
        return np.log(weights / weights.sum() + 1e-12)

    return model


@pytest.mark.parametrize("term", [(1,), (1, 2, 3), (1, 2, 3, 4, 5, 6)])
def test_an_unlikely_opening_survives_until_the_term_that_suits_it(term):
    fitting = (7, 8, *term, 9, END)
    others = {(opening, 8, 9, 9, END): 1 for opening in range(20, 32)}
    model = model_of_sentences({fitting: 0.1, **others})
    result = decode(model, force_words_ids=[term], eos_token_id=END, max_new_tokens=30)
    assert tuple(result.token_ids) == fitting


def test_a_cheap_term_does_not_crowd_out_a_costly_one():
    cheap, costly = 1, 2
    fitting = (costly, 5, 6, cheap, END)
    others = {(cheap, second, 6, 7, END): 1 for second in range(10, 40)}
    model = model_of_sentences({fitting: 1e-3, **others})
    result = decode(model, force_words_ids=[[cheap], [costly]], eos_token_id=END, max_new_tokens=9)
    assert tuple(result.token_ids) == fitting


def test_one_short_text_does_not_end_the_search_for_phrases():
    term = 1
    fitting = (4, 5, 6, 7, term, 8, 9, END)
    model = model_of_sentences({(2, 3, 3, END): 1, (term, END): 1e-6, fitting: 0.1})
    result = decode(model, force_words_ids=[[term]], eos_token_id=END, max_new_tokens=30)
    assert tuple(result.token_ids) == fitting


def test_padding_does_not_win_by_thinning_out_the_cost_of_a_term():
    term = 1
    plain, padded = (2, term, 3, 4, 5, END), (2, term, 3, 4, 5, 6, END)
    model = model_of_sentences({(2, 7, 3, 4, 5, END): 1, plain: 7e-6, padded: 3e-6})
    options = {"force_words_ids": [[term]], "eos_token_id": END, "max_new_tokens": 7}
    assert tuple(decode(model, **options).token_ids) == plain
    assert tuple(decode(model, early_stopping="never", **options).token_ids) == padded


def test_a_loop_does_not_win_by_putting_a_term_off():
    word, term, loop = 1, 2, 3

    def model(tokens):
        if loop in tokens:
            return np.log([0.001, 0.001, 0.001, 0.997])
        return np.log([0.01, 0.9, 0.05, 0.04] if len(tokens) < 6 else [0.9, 0.01, 0.05, 0.04])

    result = decode(model, force_words_ids=[[term]], eos_token_id=END, max_new_tokens=200)
    assert set(result.token_ids) == {word, term, END}


@given(tables, st.integers(1, 3), st.integers(2, 3), st.sampled_from([0.3, 5.0]))
def test_beam_groups_equal_their_definition(table, width, count, penalty):
    model, groups = model_of(table, 12), [[(0.0, [])] for _ in range(count)]
    for _ in range(4):
        taken = Counter()
        for beams in groups:
            longer = [
                (score + model(tokens)[token] - penalty * taken[token], [*tokens, token])
                for score, tokens in beams
                for token in range(12)
            ]
            beams[:] = sorted(longer, reverse=True)[:width]
            taken.update(tokens[-1] for _, tokens in beams)
    beams = width * count
    options = {"num_beam_groups": count, "diversity_penalty": penalty, "max_new_tokens": 4}
    result = decode(model, num_beams=beams, num_return_sequences=beams, **options)
    expected = sorted((beam for beams in groups for beam in beams), reverse=True)
    assert [one.token_ids for one in [result, *result.alternatives]] == [t for _, t in expected]


@pytest.mark.parametrize(
    "options",
    [
        {"repetition_penalty": 1.4},
        {"num_beams": 3},
        {"top_p": 0.9, "min_p": 0.05, "seed": 3},
        {"top_k": 9, "num_beams": 2, "seed": 3},
        {"force_words_ids": [[7, 8]], "top_logprobs": 2},
    ],
)
def test_it_is_the_search_that_the_engine_runs(options):
    model, options = tiny("gpt2"), options | {"max_new_tokens": 10, "eos_token_id": 1}
    result = decode(lambda tokens: model.logits(tokens)[-1], [9, 8], **options)
    assert result.token_ids == model.generate(text_of([9, 8]), **options).token_ids


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"max_new_tokens": None}, "Give max_new_tokens"),
        ({"stop": "a"}, "needs a tokenizer"),
        ({"prompt": "abc"}, "list of token ids"),
        ({"prompt": 3}, "list of token ids"),
        ({"next_logits": [1, 2]}, "must be a function"),
        ({"next_logits": lambda tokens: "ab"}, "must return numbers"),
        ({"next_logits": lambda tokens: [[1, 2]]}, r"shape \(1, 2\)"),
        ({"next_logits": lambda tokens: [0] * (2 + len(tokens))}, "equally many"),
        ({"next_logits": lambda tokens: [0, np.nan]}, "not finite"),
    ],
)
def test_bad_arguments_are_refused(arguments, message):
    with pytest.raises(ShiftrightError, match=message):
        decode(**{"next_logits": model_of(0), "max_new_tokens": 3} | arguments)


def test_a_prompt_may_be_an_iterator():
    model = model_of(1)
    assert decode(model, iter([2, 3]), max_new_tokens=4) == decode(model, [2, 3], max_new_tokens=4)
