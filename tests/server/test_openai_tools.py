"""Tool calls and continued messages, through the clients that people use."""

from typing import Literal

import pytest
from pydantic import BaseModel
from serving import SMOL

from shiftright.server.errors import Refusal
from shiftright.server.resources.limits import Limits

pytestmark = pytest.mark.slow

QUESTION = "What is the weather in Oslo?"
ASKED = [{"role": "user", "content": QUESTION}]


class Weather(BaseModel):
    """Gives the weather in a city."""

    city: Literal["Oslo"]


class Capital(BaseModel):
    city: Literal["Paris", "Rome"]
    is_large: bool


TOOLS = [
    {"type": "function", "function": {"name": "Weather", "parameters": Weather.model_json_schema()}}
]
NAMED = {"type": "function", "function": {"name": "Weather"}}


@pytest.fixture(autouse=True)
def no_tracing(monkeypatch):
    for name in "LANGSMITH_TRACING", "LANGCHAIN_TRACING_V2", "LOGFIRE_SEND_TO_LOGFIRE":
        monkeypatch.setenv(name, "false")
    monkeypatch.setenv("OTEL_SDK_DISABLED", "true")


def test_a_call_and_its_result_make_a_round_trip(client, smol):
    fields = {"model": SMOL, "tools": TOOLS, "max_tokens": 40}
    (choice,) = client.chat.completions.create(messages=ASKED, tool_choice=NAMED, **fields).choices
    (call,) = choice.message.tool_calls
    assert (choice.finish_reason, choice.message.content) == ("tool_calls", None)
    assert (call.function.name, call.function.arguments) == ("Weather", '{"city": "Oslo"}')

    result = {"role": "tool", "tool_call_id": call.id, "content": "Rain, 9 degrees"}
    messages = [*ASKED, choice.message.model_dump(), result]
    answer = client.chat.completions.create(messages=messages, tool_choice="none", **fields)
    assert answer.choices[0].message.content == smol.chat(messages, max_new_tokens=40).text


@pytest.mark.parametrize("n", [1, 2])
def test_streamed_calls_add_up_in_openais_client(client, n):
    fields = {"tools": TOOLS, "tool_choice": "required", "parallel_tool_calls": False, "n": n}
    with client.chat.completions.stream(model=SMOL, messages=ASKED, **fields) as stream:
        choices = stream.get_final_completion().choices
    assert [choice.finish_reason for choice in choices] == ["tool_calls"] * n
    for choice in choices:
        (call,) = choice.message.tool_calls
        assert Weather.model_validate_json(call.function.arguments).city == "Oslo"
        assert not choice.message.content


def test_a_last_assistant_message_is_continued(client):
    messages = [
        {"role": "user", "content": "What is the capital of France?"},
        {"role": "assistant", "content": "The capital of France is"},
    ]
    extra = {"continue_final_message": True, "add_generation_prompt": False}
    answer = client.chat.completions.create(
        model=SMOL, messages=messages, max_tokens=1, extra_body=extra
    )
    assert answer.choices[0].message.content == " Paris"


@pytest.fixture
def langchain(client):
    from langchain_openai import ChatOpenAI

    url = str(client.base_url)
    return ChatOpenAI(model=SMOL, base_url=url, api_key="none", max_retries=0, max_tokens=60)


def test_langchain_binds_tools(langchain, smol):
    from langchain_core.messages import HumanMessage, ToolMessage

    forced = langchain.bind_tools([Weather], tool_choice="Weather")
    message = forced.invoke(QUESTION)
    first, *later = forced.stream(QUESTION)
    for calls in message.tool_calls, sum(later, first).tool_calls:
        assert [(call["name"], call["args"]) for call in calls] == [("Weather", {"city": "Oslo"})]
    result = ToolMessage("Rain", tool_call_id=message.tool_calls[0]["id"])
    free = langchain.bind_tools([Weather], tool_choice="none")
    answer = free.invoke([HumanMessage(QUESTION), message, result])

    call = {"name": "Weather", "arguments": {"city": "Oslo"}}
    messages = [
        *ASKED,
        {"role": "assistant", "tool_calls": [{"id": result.tool_call_id, "function": call}]},
        {"role": "tool", "tool_call_id": result.tool_call_id, "content": "Rain"},
    ]
    assert answer.content == smol.chat(messages, max_new_tokens=60).text


@pytest.mark.parametrize("method", ["json_schema", "function_calling"])
def test_langchain_gets_structured_output(langchain, method):
    structured = langchain.with_structured_output(Capital, method=method)
    assert structured.invoke("What is the capital of France?").city == "Paris"


def test_pydantic_ai_gets_its_default_structured_output(client):
    from pydantic_ai import Agent
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    provider = OpenAIProvider(base_url=str(client.base_url), api_key="none")
    model = OpenAIChatModel(SMOL, provider=provider)
    agent = Agent(model, output_type=Capital, model_settings={"max_tokens": 200})
    assert agent.run_sync("What is the capital of France?").output.city == "Paris"


def test_the_limit_on_tools_counts_characters_alike_in_every_script():
    Limits().check_option("tools", ({"description": "天" * 19_000},), "tools")
    with pytest.raises(Refusal, match="20,000 characters"):
        Limits().check_option("tools", ({"description": "天" * 20_000},), "tools")
