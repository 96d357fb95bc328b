"""/v1/responses. The references are chat completions, and the types of OpenAI's client."""

import json

import openai
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from openai.types.responses import Response, ResponseStreamEvent
from pydantic import BaseModel, TypeAdapter
from scripted import CALL, thinking
from serving import openai_client, running
from tool_templates import model_with

from shiftright.server.access import Access
from shiftright.server.resources.limits import Limits

ROUTE = "/v1/responses"
CITY = {"type": "object", "properties": {"city": {"type": "string"}}}
WEATHER = {"type": "function", "name": "weather", "parameters": CITY, "strict": False}
CLOCK = {"type": "function", "name": "clock", "parameters": None, "strict": False}
EVENT = TypeAdapter(ResponseStreamEvent)


@pytest.fixture(scope="module")
def tiny():
    with running({"tiny": model_with("tagged")}, limits=Limits(output_tokens=6)) as http:
        yield http


def checked_events(answer):
    """Each event fits the specification, has its name, and is numbered in order."""
    events = []
    for block in answer.text.removesuffix("\n\n").split("\n\n"):
        name, data = block.split("\n")
        events.append(EVENT.validate_json(data.removeprefix("data: ")))
        assert name == f"event: {events[-1].type}"
    assert [event.sequence_number for event in events] == list(range(len(events)))
    return events


def reference(item_id):
    return {"type": "item_reference", "id": item_id}


def test_a_response_is_the_chat_completion_of_the_same_messages(tiny):
    client, options = openai_client(tiny), {"model": "tiny", "temperature": 0, "top_logprobs": 2}
    parts = [{"type": "input_text", "text": text} for text in ("why", "is it late?")]
    response = client.responses.create(
        instructions="Be brief.",
        input=[{"role": "developer", "content": "Be kind."}, {"role": "user", "content": parts}],
        max_output_tokens=5,
        include=["message.output_text.logprobs", "reasoning.encrypted_content"],
        metadata={"a": "b"},
        **options,
    )
    turns = [("system", "Be brief.\n\nBe kind."), ("user", "why\nis it late?")]
    messages = [{"role": role, "content": text} for role, text in turns]
    chat = client.chat.completions.create(messages=messages, max_tokens=5, logprobs=True, **options)
    (message,) = Response.model_validate(response.to_dict()).output
    assert response.output_text == chat.choices[0].message.content
    logprobs = message.content[0].logprobs, chat.choices[0].logprobs.content
    assert [one.to_dict() for one in logprobs[0]] == [one.to_dict() for one in logprobs[1]] != []
    assert (response.status, message.status) == ("incomplete", "incomplete")
    assert response.incomplete_details.reason == "max_output_tokens"
    usage = response.usage
    assert (usage.input_tokens, usage.output_tokens) == (chat.usage.prompt_tokens, 5)
    assert (response.instructions, response.metadata) == ("Be brief.", {"a": "b"})


@pytest.mark.parametrize("summary", [None, "auto"])
def test_a_stream_builds_up_reasoning_text_and_a_call(script, scripted_http, summary):
    script.write(*[thinking("I need the weather.", f"Let me look.\n{CALL}")] * 3)
    fields = {"model": "tiny", "input": "Hi", "tools": [WEATHER], "reasoning": {"summary": summary}}
    whole = Response.model_validate(scripted_http.post(ROUTE, json=fields).json())
    events = checked_events(scripted_http.post(ROUTE, json=fields | {"stream": True}))
    with openai_client(scripted_http).responses.stream(**fields) as stream:
        final = stream.get_final_response()
    for response in whole, events[-1].response, final:
        reasoning, _, call = response.output
        (part,) = reasoning.summary if summary else reasoning.content
        assert (part.text, response.output_text) == ("I need the weather.", "Let me look.")
        assert (call.name, json.loads(call.arguments)) == ("weather", {"city": "Oslo"})
        assert response.status == "completed"
        usage = response.usage
        assert 2 < usage.output_tokens_details.reasoning_tokens < usage.output_tokens

    assert [event.type for event in events[:2]] == ["response.created", "response.in_progress"]
    done = [event.item for event in events if event.type == "response.output_item.done"]
    assert done == events[-1].response.output
    deltas = [
        [e.delta for e in events if e.type.endswith("delta") and e.item_id == i.id] for i in done
    ]
    assert list(map("".join, deltas)) == ["I need the weather.", "Let me look.", done[2].arguments]
    assert min(map(len, deltas[:2])) > 1


def test_output_goes_back_in_as_one_turn(script, scripted_http):
    client, turn = openai_client(scripted_http), thinking("Hm.", f"Let me look.\n{CALL}\n{CALL}")
    script.write(turn, "Yes.", "Yes.")
    asked = [{"role": "user", "content": "Hi"}]
    output = client.responses.create(model="tiny", input=asked, tools=[WEATHER]).output
    results = [
        {"type": "function_call_output", "call_id": call.call_id, "output": text}
        for call, text in zip(output[2:], ["Rain", "Snow"], strict=True)
    ]
    for items in output, [reference(item.id) for item in output]:
        client.responses.create(
            model="tiny", input=[*asked, *items, *results[::-1]], tools=[WEATHER]
        )
    assert script.prompts[1] == script.prompts[2]
    assert (
        script.prompts[1].index(turn)
        < script.prompts[1].index("Rain")
        < script.prompts[1].index("Snow")
    )


def test_structured_output_follows_the_reasoning(script, scripted_http):
    class Place(BaseModel):
        city: str

    script.write(thinking("Any will do.", '{"city": "Oslo"}'))
    parse = openai_client(scripted_http).responses.parse
    assert parse(model="tiny", input="Hi", text_format=Place).output_parsed == Place(city="Oslo")


def test_allowed_tools_are_the_only_ones_offered(script, scripted_http):
    script.write(CALL)
    choice = {
        "type": "allowed_tools",
        "mode": "required",
        "tools": [{"type": "function", "name": "weather"}],
    }
    create = openai_client(scripted_http).responses.create
    response = create(model="tiny", input="Hi", tools=[CLOCK, WEATHER], tool_choice=choice)
    assert [item.name for item in response.output] == ["weather"]
    assert "clock" not in script.prompts[0]


def test_items_and_cached_prompts_belong_to_their_client():
    limits = Limits(output_tokens=2, body_bytes=4000)
    with running({"tiny": model_with("tagged")}, Access(["ann", "bo"]), limits) as http:
        ann, bo = (openai_client(http, key).responses for key in ("ann", "bo"))
        fields = {"model": "tiny", "input": "the ferry left " * 20, "temperature": 0}
        made = [ann.create(**fields), ann.create(**fields, store=False), bo.create(**fields)]
        cached = [one.usage.input_tokens_details.cached_tokens for one in made]
        assert cached[0] == cached[2] == 0 < cached[1]
        kept, unkept = (reference(one.output[0].id) for one in made[:2])
        assert ann.create(model="tiny", input=[reference("rs_gone"), kept]).usage.output_tokens
        for client, item in (bo, kept), (ann, unkept):
            with pytest.raises(openai.NotFoundError, match="set store to false"):
                client.create(model="tiny", input=[item])
        with pytest.raises(openai.APIStatusError, match="--max-body-bytes"):
            ann.create(model="tiny", input=[kept] * 35)
        assert http.post(ROUTE, json=fields).status_code == 401


@pytest.mark.parametrize(
    ("fields", "param", "cause"),
    [
        ({"previous_response_id": "resp_1"}, "previous_response_id", "Send the whole conversation"),
        ({"conversation": "conv_1"}, "conversation", "stores no responses"),
        ({"background": True}, "background", "stores no responses"),
        ({"tools": [{"type": "web_search"}]}, "tools[0]", "runs no tools"),
        ({"tool_choice": {"type": "function", "name": "f"}}, "tool_choice", "not one of the tools"),
        ({"input": []}, "input", "no input"),
        ({"input": [{"type": "computer_call"}]}, "input[0]", "must be a message"),
        (
            {"input": [{"role": "user", "content": [{"type": "input_image"}]}]},
            "input[0].content",
            "only text",
        ),
        ({"text": {"format": {"type": "json_schema"}}}, "text.format", "in schema"),
        ({"reasoning": {"effort": "much"}}, "reasoning_effort", "minimal"),
        ({"max_output_tokens": 0}, "max_output_tokens", "max_output_tokens must be"),
        ({"n": 2}, "n", "/v1/chat/completions"),
    ],
)
def test_what_cannot_be_done_is_a_clear_400(tiny, fields, param, cause):
    with pytest.raises(openai.BadRequestError, match=cause) as caught:
        openai_client(tiny).responses.create(
            model="tiny", input="Hi", stream=True, extra_body=fields
        )
    assert caught.value.param == param


def test_a_failure_during_a_stream_reaches_the_client():
    banned = {"regex": "the ferry", "bad_words": ["ferry"]}
    fields = {"model": "tiny", "input": "Hi", "stream": True}
    with running({"tiny": model_with("tagged")}) as http:
        *_, error, failed = checked_events(http.post(ROUTE, json=fields | banned))
        assert (failed.response.status, failed.response.error.message) == ("failed", error.message)
        with pytest.raises(openai.APIError, match=r"No token|cannot match"):
            list(openai_client(http).responses.create(**fields, extra_body=banned))


WORDS = ["type", "role", "content", "text", "id", "name", "call_id", "output", "arguments", "tools"]
WORDS += ["user", "assistant", "function", "function_call", "reasoning", "summary", "effort"]
WORDS += ["allowed_tools", "mode", "auto", "format", "item_reference", "function_call_output"]
VALUES = st.recursive(
    st.sampled_from([None, True, 1, -1, 0.5, "", *WORDS]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(WORDS), inner),
    max_leaves=8,
)
FIELDS = ["input", "instructions", "tools", "tool_choice", "text", "reasoning", "include", "store"]


@settings(max_examples=200)
@given(st.dictionaries(st.sampled_from(FIELDS), VALUES, min_size=1, max_size=2))
def test_no_value_in_any_field_is_a_server_error(tiny, fields):
    assert tiny.post(ROUTE, json={"input": "Hi"} | fields).status_code < 500
