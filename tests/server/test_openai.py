"""The openai client against a real server. The reference is the same model, called directly."""

import numpy as np
import openai
import pydantic
import pytest
from openai.types import Completion
from openai.types.chat import ChatCompletion, ChatCompletionChunk
from serving import HAUS, PROMPT, SMOL, T5

pytestmark = pytest.mark.slow

HI = [{"role": "user", "content": "Hi"}]
OTHER = "translate English to French: Good morning."


def test_models_have_the_names_that_they_were_loaded_by(client):
    assert [model.id for model in client.models.list()] == [SMOL, T5]
    assert client.models.retrieve(T5).id == T5
    with pytest.raises(openai.NotFoundError) as caught:
        client.completions.create(model="gpt-4", prompt="Hi")
    assert (caught.value.code, caught.value.param) == ("model_not_found", "model")
    assert T5 in caught.value.message


def test_a_completion_has_the_offline_text_and_its_usage(http, t5):
    answer = http.post("/v1/completions", json={"model": T5, "prompt": PROMPT}).json()
    completion, expected = Completion.model_validate(answer), t5.generate(PROMPT)
    assert (completion.choices[0].text, completion.choices[0].finish_reason) == (HAUS, "stop")
    counts = len(t5.tokenizer.encode(PROMPT)), len(expected.token_ids)
    usage = completion.usage
    assert (usage.prompt_tokens, usage.completion_tokens) == counts
    assert usage.total_tokens == sum(counts)


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    ("fields", "options"),
    [
        ({}, {}),
        ({"max_tokens": 3}, {"max_new_tokens": 3}),
        ({"stop": ["", " ist"]}, {"stop": " ist"}),
        ({"num_beams": 4}, {"num_beams": 4}),
        ({"num_beams": 3, "n": 2}, {"num_beams": 3, "num_return_sequences": 2}),
        ({"n": 3, "seed": 5}, {"do_sample": True, "seed": 5, "num_return_sequences": 3}),
        ({"temperature": 1.5, "seed": -1, "top_k": -1}, {"temperature": 1.5, "seed": 2**64 - 1}),
        ({"top_p": 0, "temperature": 2}, {}),
        ({"logit_bias": {"644": -100}}, {"logit_bias": {644: -100}}),
        ({"temperature": 0, "top_p": 1, "stop": None, "suffix": None, "user": "ann"}, {}),
    ],
)
def test_each_choice_of_each_prompt_is_the_offline_one(client, t5, fields, options, stream):
    body = {"max_tokens": 12} | fields
    answer = client.completions.create(
        model=T5, prompt=[PROMPT, OTHER], stream=stream, extra_body=body
    )
    found = {}
    for choice in (c for chunk in (answer if stream else [answer]) for c in chunk.choices):
        text, reason = found.get(choice.index, ("", None))
        assert reason is None
        found[choice.index] = (text + choice.text, choice.finish_reason)
    results = t5.generate([PROMPT, OTHER], **{"max_new_tokens": 12} | options)
    expected = [(r.text, r.finish_reason) for best in results for r in (best, *best.alternatives)]
    assert found == dict(enumerate(expected))


def test_greedy_copies_best_of_echo_and_token_ids(client, t5):
    def texts(**fields):
        answer = client.completions.create(**{"model": T5, "prompt": PROMPT} | fields)
        return [choice.text for choice in answer.choices]

    assert texts(n=2, temperature=0) == [HAUS, HAUS]
    assert texts(echo=True) == [PROMPT + HAUS]
    assert "".join(
        chunk.choices[0].text
        for chunk in client.completions.create(model=T5, prompt=PROMPT, echo=True, stream=True)
    ) == (PROMPT + HAUS)
    ids = t5.tokenizer.encode(PROMPT)
    assert texts(prompt=ids) + texts(prompt=[ids, ids]) == [HAUS] * 3
    first = t5.generate(PROMPT, temperature=1.2, seed=1, num_return_sequences=5, max_new_tokens=9)
    best = max([first, *first.alternatives], key=lambda result: result.score)
    assert texts(best_of=5, temperature=1.2, seed=1, max_tokens=9) == [best.text]


def test_completion_logprobs_spell_the_text(client, t5):
    choice = client.completions.create(model=T5, prompt=PROMPT, logprobs=3, stop="wunder").choices[
        0
    ]
    found = choice.logprobs
    assert (found.tokens, found.text_offset) == (
        ["Das", " Haus", " ist", " "],
        [0, 3, 8, 12],
    )
    assert found.token_logprobs == pytest.approx(t5.generate(PROMPT).logprobs[:4], abs=1e-4)
    assert [(len(top), max(top, key=top.get)) for top in found.top_logprobs] == [
        (3, token) for token in ("Das", " Haus", " ist", " wunderbar")
    ]
    own = [top[token] for token, top in zip(found.tokens, found.top_logprobs, strict=True)]
    assert own == pytest.approx(found.token_logprobs, abs=1e-4)


@pytest.mark.parametrize("new_tokens", [0, 1])
def test_echo_gives_the_logprobs_of_the_prompt(client, smol, new_tokens):
    prompt = "The capital of France is Paris"
    fields = {"echo": True, "logprobs": 1, "max_tokens": new_tokens}
    choice, short = client.completions.create(model=SMOL, prompt=[prompt, "A"], **fields).choices
    found, ids = choice.logprobs, smol.tokenizer.encode(prompt)
    assert (len(found.tokens), len(short.logprobs.tokens)) == (
        len(ids) + new_tokens,
        1 + new_tokens,
    )
    assert "".join(found.tokens) == choice.text
    assert (found.token_logprobs[0], found.top_logprobs[0]) == (None, None)
    logits = smol.logits(ids[:-1]).astype(float)
    expected = logits - np.logaddexp.reduce(logits, axis=1, keepdims=True)
    own, tops = found.token_logprobs[1 : len(ids)], found.top_logprobs[1 : len(ids)]
    assert own == pytest.approx(expected[range(len(ids) - 1), ids[1:]], abs=1e-3)
    assert [max(top.values()) for top in tops] == pytest.approx(expected.max(axis=1), abs=1e-3)
    with pytest.raises(openai.BadRequestError, match="encoder"):
        client.completions.create(model=T5, prompt=prompt, **fields)
    with pytest.raises(openai.BadRequestError, match="500,000 logprobs"):
        client.completions.create(model=SMOL, prompt=prompt, logprobs=20, n=16)


def test_chat_takes_developer_messages_and_text_parts(http, smol):
    messages = [
        {"role": "developer", "content": [{"type": "text", "text": "Be brief."}]},
        {"role": "user", "name": "ann", "content": [{"type": "text", "text": t} for t in "AB"]},
    ]
    fields = {"max_completion_tokens": 5, "tools": [], "store": False, "n": None}
    answer = http.post("/v1/chat/completions", json={"model": SMOL, "messages": messages, **fields})
    plain = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "A\nB"}]
    completion = ChatCompletion.model_validate(answer.json())
    assert completion.choices[0].message.content == smol.chat(plain, max_new_tokens=5).text
    assert completion.usage.prompt_tokens == len(
        smol.tokenizer.encode(smol.tokenizer.chat.render(plain))
    )


def test_a_chat_stream_has_a_role_pieces_logprobs_and_usage(client, smol):
    fields = {"model": SMOL, "messages": HI, "max_tokens": 6, "logprobs": True, "top_logprobs": 2}
    chunks = list(
        client.chat.completions.create(
            **fields, stream=True, stream_options={"include_usage": True}
        )
    )
    *middle, last = (ChatCompletionChunk.model_validate(c.to_dict()) for c in chunks)
    expected = smol.chat(HI, max_new_tokens=6)
    pieces = [chunk.choices[0].delta.content for chunk in middle]
    assert middle[0].choices[0].delta.role == "assistant"
    assert len(pieces) > 4
    assert "".join(filter(None, pieces)) == expected.text
    assert (last.choices, last.usage.completion_tokens) == ([], 6)
    with client.chat.completions.stream(**fields) as stream:
        choice = stream.until_done().current_completion_snapshot.choices[0]
    tokens = choice.logprobs.content
    assert bytes(b for token in tokens for b in token.bytes).decode() == choice.message.content
    assert [token.logprob for token in tokens] == pytest.approx(expected.logprobs, abs=1e-4)
    assert all(len(t.top_logprobs) == 2 and t.top_logprobs[0].token == t.token for t in tokens)


def test_structured_output_parses(client):
    class Verdict(pydantic.BaseModel):
        is_greeting: bool

    answer = client.chat.completions.parse(model=SMOL, messages=HI, response_format=Verdict)
    assert isinstance(answer.choices[0].message.parsed, Verdict)
    answer = client.chat.completions.create(
        model=SMOL, messages=HI, response_format={"type": "json_object"}, max_tokens=2
    )
    assert answer.choices[0].message.content.startswith("{")


@pytest.mark.parametrize(
    ("fields", "param", "cause"),
    [
        ({"tools": [{"type": "custom", "custom": {"name": "f"}}]}, "tools", "must be like"),
        ({"tool_choice": "required"}, "tool_choice", "no tools"),
        ({"functions": [{"name": "f"}]}, "functions", "not support"),
        ({"continue_final_message": True}, None, "must be the assistant's"),
        ({"colour": 1}, "colour", "Unknown option colour. Leave it out"),
        ({"modalities": ["audio"]}, "modalities", "not support"),
        ({"messages": [{"role": "function", "content": "4"}]}, "messages[0]", "old-style"),
        (
            {"messages": [{"role": "user", "content": [{"type": "image_url"}]}]},
            "messages[0].content",
            "only text",
        ),
        ({"messages": []}, None, "Messages must be"),
        ({"max_tokens": 0}, "max_tokens", "max_tokens must be"),
        ({"temperature": "hot"}, "temperature", "must be a number"),
        ({"num_beam": 2}, "num_beam", "Did you mean num_beams"),
        ({"max_tokens": 2, "max_new_tokens": 3}, "max_new_tokens", "contradicts"),
        ({"top_logprobs": 2}, "top_logprobs", "needs logprobs"),
        ({"response_format": {"type": "json_schema"}}, "response_format", "json_schema.schema"),
        ({"model": T5}, None, "no chat template"),
    ],
)
def test_what_cannot_be_done_is_a_clear_400_even_for_a_stream(client, fields, param, cause):
    with pytest.raises(openai.BadRequestError, match=cause) as caught:
        client.chat.completions.create(model=SMOL, messages=HI, stream=True, extra_body=fields)
    assert (caught.value.type, caught.value.param) == ("invalid_request_error", param)


def test_a_failure_during_a_stream_reaches_the_client(client):
    banned = {"regex": "Das Haus", "bad_words": ["Haus"]}
    stream = client.completions.create(model=T5, prompt=PROMPT, stream=True, extra_body=banned)
    with pytest.raises(openai.APIError, match=r"No token|cannot match"):
        list(stream)
