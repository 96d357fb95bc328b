"""Streamed choices and their logprobs. The reference is the same request without a stream."""

from collections import defaultdict
from itertools import groupby

import pytest
from layouts import with_layout
from scripted import CALL, thinking
from serving import openai_client, running
from tool_templates import model_with

HI = [{"role": "user", "content": "Hi"}]
SAMPLED = {"temperature": 1.5, "seed": 3, "n": 3}
REQUESTS = [
    {"temperature": 0},
    {"temperature": 0, "n": 2},
    SAMPLED,
    SAMPLED | {"stop": ["e ", "a", "th!"]},
    SAMPLED | {"best_of": 4},
    {"num_beams": 3, "do_sample": False},
    {"num_beams": 3, "do_sample": False, "n": 2},
]


@pytest.fixture(scope="module")
def tiny_client():
    models = {layout: with_layout(layout) for layout in ("marian", "qwen2", "llama2")}
    with running(models | {"reasons": model_with("opens reasoning")}) as http:
        yield openai_client(http)


def by_index(chunks):
    """Return each choice's chunks, after a check that only the last one ends it."""
    found = defaultdict(list)
    for chunk in chunks:
        found[chunk.choices[0].index].append(chunk.choices[0])
    for *earlier, last in found.values():
        assert last.finish_reason
        assert not any(choice.finish_reason for choice in earlier)
    return [found[index] for index in range(len(found))]


def check_chat(create, **fields):
    """Compare a streamed chat with a whole one, and return each choice's chunks that have text."""
    fields |= {"messages": HI, "logprobs": True, "top_logprobs": 2}
    streamed = by_index(create(stream=True, **fields))
    for chunks, whole in zip(streamed, create(**fields).choices, strict=True):
        assert "".join(one.delta.content or "" for one in chunks) == (whole.message.content or "")
        tokens = [token for one in chunks if one.logprobs for token in one.logprobs.content]
        assert tokens == whole.logprobs.content
        assert chunks[-1].finish_reason == whole.finish_reason
    return [[one for one in chunks if one.delta.content] for chunks in streamed]


def spelled(choice):
    return bytes(b for token in choice.logprobs.content for b in token.bytes).decode(
        errors="replace"
    )


@pytest.mark.parametrize("fields", REQUESTS, ids=str)
@pytest.mark.parametrize(
    ("model", "echo"), [("marian", False), ("qwen2", False), ("qwen2", True), ("llama2", False)]
)
def test_a_completions_chunks_add_up_and_carry_their_own_logprobs(tiny_client, model, echo, fields):
    asked = {"model": model, "prompt": ["the ferry", "rice"], "max_tokens": 24, "echo": echo}
    asked |= {"logprobs": 2, "extra_body": fields}
    streamed = by_index(tiny_client.completions.create(stream=True, **asked))
    for chunks, whole in zip(
        streamed, tiny_client.completions.create(**asked).choices, strict=True
    ):
        assert "".join(one.text for one in chunks) == whole.text
        assert all("".join(one.logprobs.tokens) == one.text for one in chunks if one.text)
        for column, expected in whole.logprobs.to_dict().items():
            own = [getattr(one.logprobs, column) for one in chunks if one.logprobs]
            assert [value for values in own for value in values] == expected
        assert chunks[-1].finish_reason == whole.finish_reason


@pytest.mark.parametrize("fields", REQUESTS, ids=str)
def test_a_chats_chunks_add_up_and_carry_their_own_logprobs(tiny_client, fields):
    create, body = tiny_client.chat.completions.create, fields | {"reasoning_effort": 4}
    for chunks in check_chat(create, model="reasons", max_tokens=30, extra_body=body):
        assert all(spelled(one) == one.delta.content for one in chunks[1:-1])


@pytest.mark.parametrize("fields", [SAMPLED, {"temperature": 0, "n": 3}], ids=str)
def test_choices_take_turns(tiny_client, fields):
    body = fields | {"min_new_tokens": 30}
    chunks = tiny_client.completions.create(
        model="marian", prompt=["the ferry", "rice"], max_tokens=30, stream=True, extra_body=body
    )
    turns = [i for i, _ in groupby(c.choices[0].index for c in chunks if c.choices[0].text)]
    assert all(turns.count(index) > 5 for index in range(6))


def test_a_choice_ends_while_others_go_on(tiny_client):
    chunks = tiny_client.completions.create(
        model="qwen2", prompt="rice", max_tokens=200, stop="a", stream=True, **SAMPLED
    )
    choices = [chunk.choices[0] for chunk in chunks]
    first_end = next(at for at, choice in enumerate(choices) if choice.finish_reason)
    assert sum(bool(choice.text) for choice in choices[first_end:]) > len(choices) / 4


@pytest.mark.parametrize(
    ("answer", "fields"),
    [
        ("Größe, 渡 the ferry is late", {}),
        ("the ferry is late", {"stop": ["y!", "s la"]}),
        (
            f"the ferry is late\n{CALL}",
            {"tools": [{"type": "function", "function": {"name": "weather"}}]},
        ),
    ],
)
def test_text_that_is_held_back_keeps_its_tokens(script, scripted_http, answer, fields):
    script.write(*[thinking("Hm", answer)] * 2)
    create = openai_client(scripted_http).chat.completions.create
    ((*earlier, last),) = check_chat(create, model="tiny", **fields)
    assert earlier
    assert [spelled(one) for one in earlier] == [one.delta.content for one in earlier]
    assert spelled(last).startswith(last.delta.content)


def test_a_responses_deltas_carry_their_own_logprobs(script, scripted_http):
    script.write(thinking("Hm", "the ferry is late"))
    events = openai_client(scripted_http).responses.create(
        model="tiny", input="Hi", include=["message.output_text.logprobs"], stream=True
    )
    deltas = [event for event in events if event.type == "response.output_text.delta"]
    assert len(deltas) > 1
    assert all("".join(token.token for token in one.logprobs) == one.delta for one in deltas)
