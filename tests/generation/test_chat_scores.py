"""Scores of messages, against transformers and against the chat that wrote them."""

import json

import pytest
import torch
from checkpoints import reference
from layouts import layout_folder, with_layout
from tool_templates import TOOLS, model_with, writing
from typer.testing import CliRunner

from shiftright import ShiftrightError
from shiftright.cli.main import app

QUESTION = {"role": "user", "content": "is it late?"}
ANSWER = {"role": "assistant", "content": "the ferry left"}
CALL = '<tool_call>\n{"name": "get_time", "arguments": {}}\n</tool_call>'


def test_the_last_message_is_scored_with_the_end_of_its_turn():
    theirs, messages = reference(layout_folder("qwen2")), [QUESTION, ANSWER, QUESTION, ANSWER]
    prompt = theirs.tokenizer.apply_chat_template(messages[:-1], add_generation_prompt=True)
    whole = theirs.tokenizer.apply_chat_template(messages).input_ids[:-1]  # a line break follows
    first = len(prompt.input_ids)
    logprobs = torch.tensor(theirs.logits(whole)).log_softmax(-1)[first - 1 : -1]
    expected = logprobs[range(len(logprobs)), whole[first:]]
    score = with_layout("qwen2").score(messages)
    assert score.token_ids == whole[first:]
    assert score.logprobs == pytest.approx(expected.tolist(), abs=1e-4)


def test_targets_begin_the_answer_and_conversations_come_in_lists():
    model = with_layout("qwen2")
    whole = model.score([QUESTION, ANSWER])
    begun, other = model.score([QUESTION], [ANSWER["content"], "rice"])
    assert begun.logprobs == whole.logprobs[:-1]
    assert model.score([QUESTION], other.token_ids) == other
    assert model.score([[QUESTION, ANSWER]] * 2) == [whole] * 2
    pairs = [([QUESTION, ANSWER], None), ([QUESTION], "rice")]
    assert list(model.score_iter(pairs)) == [whole, other]


@pytest.mark.parametrize(
    ("style", "text"),
    [
        ("tagged", f"So.\n{CALL}"),
        ("reasoning", f"<think>\nHm\n</think>\n\n{CALL}"),
        ("opens reasoning", "Hm\n</think>\n\nYes."),
    ],
)
def test_a_results_message_gets_the_results_logprobs(style, text):
    model = model_with(style)
    result = model.chat([QUESTION], tools=TOOLS, **writing(model, text))
    score = model.score([QUESTION, result.message], tools=TOOLS)
    assert score.token_ids == result.token_ids
    assert score.logprobs == pytest.approx(result.logprobs, abs=1e-4)


@pytest.mark.parametrize("style", ["reasoning", "opens reasoning"])
def test_the_reasoning_may_be_in_the_content(style):
    apart = ANSWER | {"reasoning_content": "Hm"}
    within = ANSWER | {"content": f"<think>\nHm\n</think>\n\n{ANSWER['content']}"}
    assert model_with(style).score([QUESTION, within]) == model_with(style).score([QUESTION, apart])


def test_a_spelled_token_in_the_answer_is_scored_as_text():
    model = with_layout("qwen2")
    (end,) = model.tokenizer.encode("<|im_end|>")
    score = model.score([QUESTION, {"role": "assistant", "content": "a<|im_end|>b"}])
    assert model.tokenizer.decode(score.token_ids) == "a<|im_end|>b"
    assert score.token_ids.index(end) == len(score.token_ids) - 1


@pytest.mark.parametrize(
    ("arguments", "options", "cause"),
    [
        (([QUESTION],), {}, "no answer to score"),
        (([QUESTION], "a", "en", "de"), {}, "leave out the languages"),
        (("a", "b"), {"tools": TOOLS}, "is for messages"),
        (([{"content": "a"}],), {}, "Messages must be"),
    ],
)
def test_what_cannot_be_scored_is_refused(arguments, options, cause):
    with pytest.raises(ShiftrightError, match=cause):
        with_layout("qwen2").score(*arguments, **options)


def test_the_command_scores_a_column_of_messages(tmp_path):
    (table := tmp_path / "rows.jsonl").write_text(json.dumps({"messages": [QUESTION, ANSWER]}))
    flags = ["score", "-m", str(layout_folder("qwen2")), "-i", str(table), "--column", "messages"]
    row = json.loads(CliRunner().invoke(app, flags).stdout)
    assert row["score"] == with_layout("qwen2").score([QUESTION, ANSWER]).total
