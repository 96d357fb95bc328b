"""The prefix cache and seeds, as an OpenAI client sees them."""

import openai
import pytest
from layouts import layout_folder
from serving import HOUSE, metric, running

import shiftright
from shiftright.server.access import Access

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


def cached(http, key="ann", address="10.0.0.1", **fields):
    """The server takes a client's address from a proxy on loopback."""
    headers = {"Authorization": f"Bearer {key}", "X-Forwarded-For": address}
    fields |= {"prompt": [9] * 40, "max_tokens": 1}
    usage = http.post("/v1/completions", json=fields, headers=headers).json()["usage"]
    return usage["prompt_tokens_details"]["cached_tokens"]


@pytest.mark.parametrize("keys", [None, ["ann", "bo"]])
@pytest.mark.parametrize("shares", [False, True])
def test_clients_share_the_cache_only_if_the_server_is_told_to(keys, shares):
    model = shiftright.load(layout_folder("qwen2"), threads=1)
    with running({"tiny": model}, Access(keys, share_cache=shares)) as http:
        assert [cached(http), cached(http)] == [0, 32]
        for name in "key", "address", "user", "safety_identifier", "prompt_cache_key":
            other = {name: "10.0.0.2" if name == "address" else "bo"}
            assert [cached(http, **other), cached(http, **other)] == [32 * shares, 32], name
        assert cached(http, cache_salt="bo") == 0
        wrong = http.get("/v1/models", headers={"Authorization": "Bearer cy"})
        assert wrong.status_code == (401 if keys else 200)


def test_translations_are_private_too():
    model = shiftright.load(layout_folder("marian"), threads=1)

    def cost(http, key):
        before = model.usage.computed_tokens
        fields = HOUSE | {"q": "the ferry left", "max_new_tokens": 3, "api_key": key}
        http.post("/translate", data=fields).raise_for_status()
        return model.usage.computed_tokens - before

    with running({"tiny": model}, Access(["ann", "bo"])) as http:
        assert cost(http, "ann") == cost(http, "bo") > cost(http, "ann")


@pytest.mark.parametrize("keys", [[], ["ann", ""], ["ann", "b o"]])
def test_every_key_is_checked(keys):
    with pytest.raises(shiftright.ShiftrightError, match="An API key is"):
        Access(keys)


def test_a_spelled_token_stays_text(served):
    _, client = served
    empty, spelled = (ask(client, text).usage.prompt_tokens for text in ("", "<|im_end|>"))
    assert spelled > empty + 1
