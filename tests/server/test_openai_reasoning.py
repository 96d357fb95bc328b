"""A model's reasoning in chat completions."""

import pytest
from scripted import CALL, thinking
from serving import openai_client, running
from tool_templates import model_with

HI = [{"role": "user", "content": "Hi"}]
TOOLS = [{"type": "function", "function": {"name": "weather"}}]


def test_reasoning_has_its_own_field_and_count_and_no_logprobs(script, scripted_http):
    script.write(*[thinking("It is late.", "Yes, we know.")] * 2)
    create = openai_client(scripted_http).chat.completions.create
    whole = create(model="tiny", messages=HI, logprobs=True)
    (choice,) = whole.choices
    assert (choice.message.reasoning_content, choice.message.content) == (
        "It is late.",
        "Yes, we know.",
    )
    assert "".join(token.token for token in choice.logprobs.content) == "Yes, we know."
    reasoning_tokens = len(script.model.tokenizer.encode(thinking("It is late.", "")))
    assert whole.usage.completion_tokens_details.reasoning_tokens == reasoning_tokens

    *chunks, last = create(
        model="tiny", messages=HI, stream=True, stream_options={"include_usage": True}
    )
    deltas = [chunk.choices[0].delta.to_dict() for chunk in chunks[1:-1]]
    kinds = [kind for delta in deltas for kind in delta]
    assert kinds == sorted(kinds, reverse=True)
    for kind, text in ("reasoning_content", "It is late."), ("content", "Yes, we know."):
        assert kinds.count(kind) > 1
        assert "".join(delta.get(kind, "") for delta in deltas) == text
    assert last.usage.completion_tokens_details.reasoning_tokens == reasoning_tokens


def test_reasoning_goes_back_to_the_template_in_a_tool_loop(script, scripted_http):
    script.write(thinking("I need the weather.", CALL), "Rain.")
    create = openai_client(scripted_http).chat.completions.create
    message = create(model="tiny", messages=HI, tools=TOOLS).choices[0].message
    result = {"role": "tool", "tool_call_id": message.tool_calls[0].id, "content": "Rain"}
    create(model="tiny", messages=[*HI, message, result], tools=TOOLS)
    assert thinking("I need the weather.", CALL) in script.prompts[1]


def test_without_an_effort_the_limit_leaves_an_answer(script, scripted_http):
    script.write(*[thinking("the " * 300, "")] * 2)
    client = openai_client(scripted_http)
    chat = client.chat.completions.create(model="tiny", messages=HI, max_tokens=40)
    assert chat.choices[0].message.content
    assert client.responses.create(model="tiny", input="Hi", max_output_tokens=40).output_text


def test_a_chat_is_explained_with_its_effort():
    model, options = (
        model_with("opens reasoning"),
        {"seed": 1, "reasoning_effort": 5, "max_new_tokens": 12},
    )
    with running({"tiny": model}) as http:
        trace = http.post("/explain", json={"messages": HI} | options).json()
    assert trace["text"] == model.explain(HI, **options).text
    assert trace["text"].endswith(model.chat(HI, **options).text)


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("effort", ["none", "minimal", 5])
def test_the_effort_and_each_choice_are_those_of_python(effort, stream):
    model, options = model_with("opens reasoning"), {"seed": 1, "reasoning_effort": effort}
    first = model.chat(HI, max_new_tokens=20, num_return_sequences=2, **options)
    with running({"tiny": model}) as http:
        create = openai_client(http).chat.completions.create
        answer = create(
            model="tiny", messages=HI, max_tokens=20, n=2, stream=stream, extra_body=options
        )
        choices = [choice for chunk in (answer if stream else [answer]) for choice in chunk.choices]
    for index, expected in enumerate([first, *first.alternatives]):
        parts = [(c.delta if stream else c.message).to_dict() for c in choices if c.index == index]
        found = [
            "".join(p.get(key) or "" for p in parts) for key in ("reasoning_content", "content")
        ]
        assert found == [expected.reasoning, expected.text]
        assert bool(expected.reasoning) == (effort != "none")
