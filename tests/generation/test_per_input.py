"""Options with a value for each input give what separate calls would."""

import numpy as np
import pytest
from checkpoints import tiny
from hypothesis import given
from hypothesis import strategies as st
from layouts import with_layout
from tool_templates import model_with

from shiftright import ShiftrightError

_VALUES = {
    "seed": st.integers(0, 2),
    "max_new_tokens": st.integers(3, 9),
    "target_prefix": st.sampled_from([None, "w7", "w8 w9"]),
}


@pytest.mark.parametrize("name", ["gpt2", "t5"])
@given(st.lists(st.tuples(st.sampled_from(["w5", "w6 w7"]), st.fixed_dictionaries(_VALUES))))
def test_each_input_gets_what_it_would_alone(name, inputs):
    prompts, model = [prompt for prompt, _ in inputs], tiny(name)
    lists = {option: [own[option] for _, own in inputs] for option in _VALUES}
    expected = [model.generate(prompt, top_k=9, **own) for prompt, own in inputs]
    assert model.generate(prompts, top_k=9, **lists) == expected
    assert list(model.generate_iter(iter(prompts), top_k=9, **lists)) == expected


def test_chats_each_have_their_own_prompt():
    model, prefixes = model_with("opens reasoning"), ["Yes", None]
    options = {"seed": 1, "max_new_tokens": 6}
    expected = [
        model.chat(q, target_prefix=p, **options) for q, p in zip("ab", prefixes, strict=True)
    ]
    assert [bool(result.reasoning) for result in expected] == [False, True]
    assert model.chat(["a", "b"], target_prefix=prefixes, **options) == expected
    assert list(model.chat_iter(["a", "b"], target_prefix=prefixes, **options)) == expected


@pytest.mark.filterwarnings("ignore::shiftright.ShiftrightWarning")
def test_translations_and_summaries_keep_their_order():
    lengths, texts = np.array([3, 6, 3]), ["w5 w6", "w7", "w8 w9"]
    summarize = tiny("bart").summarize
    expected = [summarize(t, max_new_tokens=n) for t, n in zip(texts, lengths, strict=True)]
    assert summarize(texts, max_new_tokens=lengths) == expected
    translate, texts = with_layout("marian").translate, ["the ferry", "is late", "the rice"]
    expected = [translate(t, max_new_tokens=n) for t, n in zip(texts, lengths, strict=True)]
    assert translate(texts, max_new_tokens=lengths) == expected


@pytest.mark.parametrize("seeds", [[1], [1, 2, 3], []])
def test_a_list_of_another_length_is_refused(seeds):
    model, options = tiny("bart"), {"seed": seeds, "max_new_tokens": 2}
    for call in model.generate, model.summarize, model.generate_iter:
        with pytest.raises(ShiftrightError, match=f"seed is a list of {len(seeds)}"):
            list(call(["w5", "w6"], **options))
