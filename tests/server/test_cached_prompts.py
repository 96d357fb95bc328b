"""The prefix cache and seeds, as an OpenAI client sees them."""

import openai
import pytest
from layouts import layout_folder
from serving import metric, running

import shiftright

SYSTEM = {"role": "system", "content": "the ferry left " * 30}


@pytest.fixture
def served():
    with running({"tiny": shiftright.load(layout_folder("qwen2"), threads=1)}) as http:
        yield http, openai.OpenAI(base_url=str(http.base_url.join("/v1")), api_key="none")


def ask(client, text, **extra):
    messages = [SYSTEM, {"role": "user", "content": text}]
    return client.chat.completions.create(
        model="tiny", messages=messages, max_tokens=3, temperature=0, extra_body=extra
    )


def test_cached_tokens_are_reported_and_a_salt_hides_them(served):
    http, client = served
    salts = [{}, {}, {"cache_salt": "a"}, {"cache_salt": "b"}, {"cache_salt": "a"}]
    answers = [ask(client, "why", **salt) for salt in salts]
    hit = (answers[0].usage.prompt_tokens - 1) // 16 * 16
    assert hit > 60
    assert [a.usage.prompt_tokens_details.cached_tokens for a in answers] == [0, hit, 0, 0, hit]
    assert len({answer.choices[0].message.content for answer in answers}) == 1
    assert metric(http, "idle_cache_bytes") > 0 == metric(http, "cache_bytes")
    with pytest.raises(openai.BadRequestError, match="cache_salt"):
        ask(client, "why", cache_salt=7)


def test_a_streams_usage_has_them_too(served):
    _, client = served
    options = {"stream": True, "stream_options": {"include_usage": True}, "max_tokens": 2}
    usages = [
        list(client.completions.create(model="tiny", prompt=[9] * 40, **options))[-1].usage
        for _ in range(2)
    ]
    assert [usage.prompt_tokens_details.cached_tokens for usage in usages] == [0, 32]


def test_a_repeated_prompt_gets_another_sample(served):
    _, client = served
    options = {"model": "tiny", "seed": 1, "temperature": 2, "max_tokens": 12}
    first, second = client.completions.create(prompt=["why", "why"], **options).choices
    assert client.completions.create(prompt="why", **options).choices[0].text == first.text
    assert first.text != second.text
