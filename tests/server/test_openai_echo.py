"""A completion's tokens and offsets match its text, whatever the tokenizer and the ending."""

import tracemalloc
from itertools import accumulate

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from layouts import with_layout
from serving import running

from shiftright.server.openai.offsets import cut_into_tokens
from shiftright.server.resources.memory import MemoryBudget

LAYOUTS = ["qwen2", "llama2", "llama3"]
_WORDS = ["the", " ferry", " ", "\n", "Größe", "🦊", "e\u0301", "<|im_end|>", "</s>", "<|begin|>"]


@pytest.fixture(scope="module")
def tiny_http():
    with running({layout: with_layout(layout) for layout in LAYOUTS}) as http:
        yield http


@settings(max_examples=60, deadline=None)
@given(
    layout=st.sampled_from(LAYOUTS),
    text=st.lists(st.sampled_from(_WORDS), min_size=1, max_size=5).map("".join),
    as_ids=st.booleans(),
    echo=st.booleans(),
    ending=st.sampled_from(["length", "stop string", "end token"]),
    seed=st.integers(0, 99),
)
def test_tokens_join_to_the_text_at_their_offsets(
    tiny_http, layout, text, as_ids, echo, ending, seed
):
    model = with_layout(layout)
    ids, options = model.tokenizer.encode(text), {"seed": seed, "max_new_tokens": 8}
    if ending == "stop string":
        options["stop"] = model.generate(ids, **options).text[3:5] or "x"
    elif ending == "end token":
        options["forced_eos_token_id"] = model.request({}).options.eos_token_id[0]
    fields = {"model": layout, "prompt": ids if as_ids else text, "echo": echo, "logprobs": 2}
    (choice,) = tiny_http.post("/v1/completions", json=fields | options).json()["choices"]
    found, expected = choice["logprobs"], model.generate(ids, **options)
    assert "".join(found["tokens"]) == choice["text"]
    assert found["text_offset"] == list(accumulate(map(len, found["tokens"]), initial=0))[:-1]
    if echo:  # evaluation tools find the prompt's end by counting
        assert "".join(found["tokens"][len(ids) :]) == expected.text
        assert found["token_logprobs"][len(ids) :] == pytest.approx(expected.logprobs, abs=1e-4)


@pytest.mark.parametrize(
    ("text", "spellings", "parts"),
    [
        ("Hi there", ["<s>", " Hi", " there"], ["", "Hi", " there"]),
        ("a<|end|>b", ["a", "<|end|>", "b"], ["a", "<|end|>", "b"]),
        ("1, 2", ["1", ",", " 23", ",", ""], ["1", ",", " 2", "", ""]),
        ("Yes, go", ["Yes", " ,", " go"], ["Yes", ",", " go"]),
        ("cafe\u0301 au lait", ["caf", "é", " au", " lait"], ["caf", "e\u0301", " au", " lait"]),
    ],
)
def test_each_token_gets_its_own_part(text, spellings, parts):
    assert cut_into_tokens(text, spellings) == parts


def test_a_scored_prompt_reserves_memory_for_its_logprobs(tiny_http, monkeypatch):
    reserved = []
    monkeypatch.setattr(MemoryBudget, "reserve", lambda _, size: reserved.append(size))
    fields = {"model": "qwen2", "prompt": [5] * 40, "max_tokens": 0, "echo": True, "logprobs": 20}
    answer = tiny_http.post("/v1/completions", json=fields)
    tracemalloc.start()
    parsed = answer.json()
    size = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert len(parsed["choices"][0]["logprobs"]["tokens"]) == 40
    assert sum(reserved) > size + len(answer.content)
