"""What clients of other servers send: their names for models, and their fields."""

import openai
import pytest
from checkpoints import tiny, tiny_folder
from layouts import with_layout
from serving import openai_client, running
from typer.testing import CliRunner

from shiftright import ShiftrightError
from shiftright.cli.main import app
from shiftright.cli.serve import model_paths
from shiftright.server.models.registry import ModelRegistry
from shiftright.server.resources.limits import Limits

HI = [{"role": "user", "content": "Hi"}]


@pytest.fixture(scope="module")
def small():
    models = {"./tuned/": with_layout("qwen2"), "t5": tiny("t5"), "gpt2": tiny("gpt2")}
    with running(models, limits=Limits(output_tokens=4)) as http:
        yield openai_client(http)


def test_a_model_answers_to_the_last_part_of_its_name_unless_another_has_it(small):
    assert small.models.retrieve("tuned").id == "./tuned/"
    assert small.chat.completions.create(model="tuned", messages=HI).model == "./tuned/"
    registry = ModelRegistry(
        dict.fromkeys(["a/x", "b/x", "a/y", "y", "C:\\models\\z"], tiny("gpt2"))
    )
    assert [registry.name(name) for name in ("a/x", "y", "z")] == ["a/x", "y", "C:\\models\\z"]
    with pytest.raises(ShiftrightError, match="This server has a/x, b/x"):
        registry.name("x")


def test_the_command_serves_a_model_by_its_name_and_names_its_draft(monkeypatch):
    apps = []
    monkeypatch.setattr(
        "shiftright.server.transport.listening.serve", lambda app, *_: apps.append(app)
    )
    monkeypatch.setattr("shiftright.Model.draft_hint", "Add --draft small.")
    flags = ["-m", f"mine={tiny_folder('gpt2')}", "--port", "0", "--threads", "1"]
    assert CliRunner().invoke(app, ["serve", *flags]).stderr == "Add --draft small.\n"
    assert list(apps[0].state.service.registry.models) == ["mine"]


def test_a_model_may_be_given_a_name(tmp_path):
    (folder := tmp_path / "lr=0.1").mkdir()
    given = ["a/b", "a/b", "fast=a/b", str(folder), f"slow={folder}"]
    expected = {"a/b": "a/b", "fast": "a/b", str(folder): str(folder), "slow": str(folder)}
    assert model_paths(given) == expected
    for wrong, message in (["=a"], "both parts"), (["a="], "both parts"), (["a=b", "a=c"], "Two"):
        with pytest.raises(ShiftrightError, match=message):
            model_paths(wrong)


@pytest.mark.parametrize("model", ["tuned", "t5"])
@pytest.mark.parametrize(
    "limit",
    [
        {"max_tokens": 8192},
        {"max_completion_tokens": 10**12},
        {"max_tokens": -1},
        {"max_length": 99},
    ],
    ids=str,
)
def test_a_token_limit_above_the_servers_is_lowered(small, model, limit):
    answer = small.completions.create(
        model=model, prompt=[9], extra_body=limit | {"min_new_tokens": 4}
    )
    assert (answer.usage.completion_tokens, answer.choices[0].finish_reason) == (4, "length")


@pytest.mark.parametrize(
    ("limit", "named"), [(200, "server's limit of 200 "), (900, "model's limit of 699 ")]
)
def test_a_long_prompt_is_told_the_lower_limit_at_once(limit, named):
    with running({"gpt2": tiny("gpt2")}, limits=Limits(input_tokens=limit)) as http:
        for prompt in [9] * 700, "w9 " * 1000, "w9 " * 90_000:
            error = http.post("/v1/completions", json={"prompt": prompt}).json()["error"]
            assert (named in error["message"], error["code"]) == (True, "context_length_exceeded")


def test_cache_prompt_may_switch_the_cache_off(small):
    def cached(**fields):
        answer = small.completions.create(model="tuned", prompt=[11] * 40, extra_body=fields)
        return answer.usage.prompt_tokens_details.cached_tokens

    assert [cached(cache_prompt=on) for on in (True, True, False, False)] == [0, 32, 0, 0]


def test_verbosity_is_asked_for_in_words(script, scripted_http):
    script.write("Yes.", "Yes.", "Yes.")
    client = openai_client(scripted_http)
    for verbosity in "low", "medium":
        client.chat.completions.create(model="tiny", messages=HI, verbosity=verbosity)
    client.responses.create(model="tiny", input="Hi", text={"verbosity": "low"})
    low, medium, response = script.prompts
    assert low == response == medium.replace("Hi", "Keep your answers short.\n\nHi")


def test_allowed_tools_must_be_among_the_tools(small):
    tools = [{"type": "function", "function": {"name": name}} for name in "fg"]
    choice = {"type": "allowed_tools", "allowed_tools": {"mode": "auto", "tools": tools[1:]}}
    with pytest.raises(openai.BadRequestError, match="not among the tools"):
        small.chat.completions.create(
            model="tuned", messages=HI, tools=tools[:1], tool_choice=choice
        )


@pytest.mark.parametrize(("model", "pad"), [("t5", 0), ("gpt2", 1)])
def test_padding_needs_its_mask_and_then_changes_nothing(small, model, pad):
    def texts(prompt, **fields):
        answer = small.completions.create(model=model, prompt=prompt, extra_body=fields)
        return [choice.text for choice in answer.choices], answer.usage.prompt_tokens

    rows, padded = [[7, 8, 9], [8, 9]], [[7, 8, 9], [pad, 8, 9]]
    assert texts(padded, attention_mask=[[1, 1, 1], [0, 1, 1]]) == texts(rows)
    assert texts([pad, pad, 9], attention_mask=[0, 0, 1]) == texts([9])
    for prompt in padded, [pad, pad, 9]:
        with pytest.raises(openai.BadRequestError, match="seem to be padded") as caught:
            texts(prompt)
        assert caught.value.param == "prompt"
    for prompt in rows, "w7":
        with pytest.raises(openai.BadRequestError, match="attention_mask"):
            texts(prompt, attention_mask=[[1]])


def test_an_evaluation_tools_first_window_may_begin_with_the_end_token(small):
    fields = {"model": "gpt2", "echo": True, "logprobs": 1, "max_tokens": 0}
    assert len(small.completions.create(prompt=[[1, 7, 8], [8, 9, 7]], **fields).choices) == 2
    with pytest.raises(openai.BadRequestError, match="seem to be padded"):
        small.completions.create(prompt=[[1, 1, 8], [8, 9, 7]], **fields)
