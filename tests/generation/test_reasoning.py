"""Reasoning before the answer, from scripted and random models with each kind of tags."""

import asyncio
import json
import re
import sys

import jsonschema
import pexpect
import pytest
import transformers
from hypothesis import given, settings
from hypothesis import strategies as st
from layouts import CHATML
from tool_templates import REASONING, TEMPLATES, TOOLS, WEATHER, folder_with, model_with
from typer.testing import CliRunner

import shiftright
from shiftright import ShiftrightError
from shiftright.cli.main import app
from shiftright.results import ToolCall
from shiftright.tokenization.chat import ChatTemplate
from shiftright.tokenization.reasoning import ReasoningFormat, find_format

QUESTION = {"role": "user", "content": "Rain?"}
CALL = '<tool_call>\n{"name": "get_weather", "arguments": {"city": "Oslo"}}\n</tool_call>'
OSLO = ToolCall("get_weather", {"city": "Oslo"})
every_style = pytest.mark.parametrize("style", REASONING)


def block(style, thoughts):
    opening, closing = REASONING[style][1].split()
    return ("" if style == "opens reasoning" else f"{opening}\n") + f"{thoughts}\n{closing}\n\n"


def scripted(style, text):
    """Options under which the model writes this text, as far as the rules allow, and then stops."""
    model, starts = model_with(style), []
    tokenizer = model.tokenizer.showing(REASONING[style][1].split())
    script = tokenizer.encode(f"{text}<|im_end|>", special_tokens=False)

    def favour_next(tokens, scores):
        starts.append(len(tokens))
        scores = scores.copy()
        scores[script[min(len(tokens) - starts[0], len(script) - 1)]] += 1000
        return scores

    return {"logits_callback": favour_next, "do_sample": False, "max_new_tokens": 400}


def answer(style, text, messages=(QUESTION,), **options):
    """Return the result of a model that writes this text, after a check that its streams agree."""
    model = model_with(style)
    result = model.chat(messages, **scripted(style, text) | options)
    stream = model.stream(messages, **scripted(style, text) | options)
    parts = list(stream.parts())
    assert stream.result == result
    assert parts == sorted(parts, key=lambda part: part.kind)
    for kind in "reasoning", "text":
        assert "".join(part.text for part in parts if part.kind == kind) == getattr(result, kind)
    return result


def prompt(style, messages=(QUESTION,), **options):
    return model_with(style).request(options, chat=True).chat_prompt(messages)


@every_style
def test_the_reasoning_has_a_field_of_its_own(style):
    thoughts = block(style, "Größe?\n\nWet, 渡.")
    result = answer(style, thoughts + "  Yes.\nIt is.")
    assert (result.reasoning, result.text) == ("Größe?\n\nWet, 渡.", "  Yes.\nIt is.")
    assert result.reasoning_tokens == len(model_with(style).tokenizer.encode(thoughts, False))
    assert result.message["reasoning_content"] == result.reasoning


def test_tags_are_found_without_their_names_and_only_where_there_are_any(tmp_path):
    def found(template):
        chat = ChatTemplate([tmp_path], {"chat_template": template})
        return find_format(chat.fill, template, lambda piece: False)

    switched = CHATML + "{% if thinking is false %}{{ '[MULL]\n[/MULL]\n' }}{% endif %}"
    assert found(switched) == ReasoningFormat("[MULL]", "[/MULL]", "\n")
    stripping = CHATML.replace("m.content", "m.content.split('</think>')[-1]")
    assert found(stripping) == ReasoningFormat("<think>", "</think>")
    assert found(CHATML + "<tools></tools>") is None
    assert not any(model_with(style).tokenizer.reasoning for style in TEMPLATES)


def test_streams_give_the_answer_alone_or_both_as_they_come():
    text = block("reasoning", "the ferry is late") + "Bring rice"

    model = shiftright.load(folder_with("reasoning"), draft=False)  # or the time cuts the pieces

    def stream():
        return model.stream([QUESTION], **scripted("reasoning", text))

    async def gather(pieces):
        return [piece async for piece in pieces]

    parts = list(stream().parts())
    assert [part.kind for part in parts].count("reasoning") > 2
    assert asyncio.run(gather(stream().async_parts())) == parts
    assert "".join(stream()) == "".join(asyncio.run(gather(stream()))) == "Bring rice"


_FRAGMENTS = ["<think>", "</think>", "<th", "</th", "ink>", "\n", " ", "ö", "word", "END", CALL]


@settings(max_examples=300)
@given(
    st.sampled_from(["reasoning", "opens reasoning"]),
    st.lists(st.sampled_from(_FRAGMENTS), max_size=8).map("".join),
    st.sampled_from([{}, {"stop": "END"}, {"tools": TOOLS}]),
)
def test_nothing_streamed_is_taken_back_and_no_word_is_lost(style, output, options):
    request = model_with(style).request(options, chat=True)
    reader = request.reader(request.generation(request.chat_prompt("Rain?"), ""))
    result = reader.finish(shiftright.Result(output, [], [], 0.0, "stop"))
    for end in range(len(output) + 1):
        reasoning, text = reader.certain(output[:end])
        assert result.reasoning.startswith(reasoning)
        assert result.text.startswith(text)
    if "stop" not in options:
        assert (result.reasoning + result.text).count("word") == output.count("word")


@pytest.mark.parametrize("text", ["Yes <think>or</think> no", "<", "<thin ice", "\nYes"])
def test_an_answer_that_does_not_open_with_the_tag_is_all_text(text):
    result = answer("reasoning", text)
    assert (result.reasoning, result.reasoning_tokens, result.text) == ("", 0, text)
    assert "reasoning_content" not in result.message


@pytest.mark.parametrize("said", ["<think>", "</think>"])
def test_a_users_tags_neither_open_nor_close_it(said):
    asked = [{"role": "user", "content": said}]
    assert answer("reasoning", "Yes.", asked).text == "Yes."
    assert answer("reasoning", block("reasoning", "Hm") + "Yes.", asked).text == "Yes."


def test_generate_leaves_the_text_as_it_is():
    text = block("reasoning", "Hm") + "Yes."
    assert model_with("reasoning").generate("a", **scripted("reasoning", text)).text == text


@every_style
def test_a_stop_string_ends_the_answer_alone(style):
    result = answer(style, block(style, "One.\nTwo.") + "Yes\nNo.", stop=["\n", "."])
    assert (result.reasoning, result.text, result.finish_reason) == ("One.\nTwo.", "Yes", "stop")
    assert "No" not in model_with(style).tokenizer.decode(result.token_ids)


@every_style
@pytest.mark.parametrize("options", [{}, {"regex": "yes|no"}, {"num_beams": 2}])
def test_without_an_effort_the_reasoning_still_leaves_room_to_answer(style, options):
    endless = scripted(style, block(style, "the " * 300)) | {"max_new_tokens": 100} | options
    result = model_with(style).chat("Rain?", **endless)
    assert 75 <= result.reasoning_tokens <= 90
    assert result.text
    assert result == model_with(style).chat("Rain?", reasoning_effort="max", **endless)


@every_style
def test_without_an_effort_reasoning_that_ends_in_time_is_left_alone(style):
    model, thoughts = model_with(style), block(style, "the ferry is late\n" * 9)
    text = f"{thoughts}Write {REASONING[style][1]} so."
    limit = len(model.tokenizer.encode(thoughts)) * 4 // 3 + 1
    result = answer(style, text, max_new_tokens=limit)
    ids = model.tokenizer.encode(prompt(style), special_tokens=False)
    plain = model.generate(ids, **scripted(style, text) | {"max_new_tokens": limit})
    assert result.token_ids == plain.token_ids
    assert REASONING[style][1] in result.text


def test_without_an_effort_the_draws_before_the_bound_are_those_of_generate():
    model, options = model_with("opens reasoning"), {"do_sample": True, "max_new_tokens": 80}
    ids = model.tokenizer.encode(prompt("opens reasoning"), special_tokens=False)
    for seed in range(10):
        result = model.chat("Rain?", seed=seed, **options)
        assert result.token_ids[:60] == model.generate(ids, seed=seed, **options).token_ids[:60]


@every_style
@pytest.mark.parametrize("rule", [{"regex": "(yes|no)!"}, {"json_schema": {"enum": [1, 23]}}])
def test_a_grammar_holds_the_answer_alone(style, rule):
    result = answer(style, block(style, "No JSON here.") + "Something else", **rule)
    assert (result.reasoning, result.finish_reason) == ("No JSON here.", "stop")
    assert result.text in ("yes!", "no!", "1", "23")


@every_style
def test_under_a_grammar_the_answer_comes_however_the_reasoning_ends(style):
    thoughts = block(style, "Hm").rstrip()
    for text in thoughts + "x", thoughts.rpartition("\n")[0], "Something else":
        result = answer(style, text, regex="yes|no", reasoning_effort=30)
        assert result.text in ("yes", "no")


@every_style
def test_tool_calls_follow_the_reasoning_and_one_within_it_is_none(style):
    thoughts = f"Perhaps {CALL}"
    for choice in "auto", "required":
        result = answer(style, block(style, thoughts) + CALL, tools=TOOLS, tool_choice=choice)
        assert (result.reasoning, result.text, result.tool_calls) == (thoughts, "", [OSLO])
    assert answer(style, block(style, thoughts) + "No.", tools=TOOLS).tool_calls == []


@pytest.mark.parametrize("search", [{}, {"num_beams": 3, "do_sample": False}, {"top_logprobs": 2}])
@settings(max_examples=8)
@given(st.integers(1, 40), st.integers(0, 99))
def test_random_weights_keep_to_the_bound_and_then_to_the_schema(search, bound, seed):
    schema = WEATHER["function"]["parameters"] | {"additionalProperties": False}
    options = {"json_schema": schema, "reasoning_effort": bound, "max_new_tokens": 200, **search}
    result = model_with("opens reasoning").chat("Rain?", seed=seed, **options)
    assert result.reasoning_tokens <= bound + len(["\n", "</think>", "\n", "\n"])
    jsonschema.validate(json.loads(result.text), schema)
    plain = shiftright.load(folder_with("opens reasoning"), threads=1, draft=False)
    assert plain.chat("Rain?", seed=seed, **options) == result


@every_style
def test_a_bound_ends_the_reasoning_with_a_line_if_it_can_and_leaves_room_to_answer(style):
    lines = block(style, "the ferry is late\n" * 50)
    result = answer(style, lines, reasoning_effort=60, max_new_tokens=100)
    assert set(result.reasoning.split("\n")) == {"the ferry is late"}
    assert 45 <= result.reasoning_tokens <= 75
    result = answer(style, block(style, "the " * 300), reasoning_effort="high", max_new_tokens=100)
    assert 75 <= result.reasoning_tokens <= 90
    assert result.text


def test_a_model_that_was_cut_short_does_not_start_to_reason_again():
    model = model_with("opens reasoning")
    (opening,) = model.tokenizer.encode("<think>")
    result = model.chat("Rain?", logit_bias={opening: 99}, reasoning_effort=4, max_new_tokens=20)
    assert result.reasoning == "<think>" * 4
    assert result.text
    assert "<think>" not in result.text


def test_it_does_not_start_again_under_a_grammar_that_could_spell_the_tag():
    model = model_with("opens reasoning")
    (opening,) = model.tokenizer.encode("<think>")
    options = {"logit_bias": {opening: 99}, "reasoning_effort": 4, "max_new_tokens": 20}
    result = model.chat("Rain?", regex="[<>a-z]{9}", **options)
    assert result.token_ids.count(opening) == 4


@every_style
def test_none_switches_it_off_whatever_the_template_does(style):
    text = block(style, "the " * 50) if style.startswith("sp") else "the " * 50
    result = answer(style, text, reasoning_effort="none")
    assert result.reasoning == ""
    assert "the the the" in result.text


def test_the_effort_sets_the_templates_switch():
    theirs = transformers.AutoTokenizer.from_pretrained(folder_with("reasoning"))
    for effort, is_on in ("none", False), ("low", True), (None, True):
        assert prompt("reasoning", reasoning_effort=effort) == theirs.apply_chat_template(
            [QUESTION], tokenize=False, add_generation_prompt=True, enable_thinking=is_on
        )
    assert prompt("opens reasoning", reasoning_effort=0).endswith("<think>\n\n</think>\n\n")
    assert prompt("tagged", reasoning_effort="high") == prompt("tagged")


@every_style
def test_a_prefix_or_a_translation_begins_the_answer(style):
    model = model_with(style)
    result = model.chat("Rain?", target_prefix="Yes", max_new_tokens=9, seed=1)
    assert (result.reasoning, result.text[:3]) == ("", "Yes")
    suffix = model.request({"target": "de"}).task.suffix
    assert re.fullmatch(r".*<assistant>(<think>\s*</think>\s*)?German:\n", suffix)


def test_a_conversation_keeps_the_reasoning_apart_for_the_template():
    chat = model_with("reasoning").conversation(tools=TOOLS)
    first = chat.say("Rain?", **scripted("reasoning", block("reasoning", "Look it up.") + CALL))
    assert (chat.messages[1]["content"], first.tool_calls) == ("", [OSLO])
    rendered = prompt("reasoning", [*chat.messages, first.tool_calls[0].reply("Wet")], tools=TOOLS)
    assert "<think>\nLook it up.\n</think>" in rendered


@pytest.mark.parametrize("effort", [None, "none"])
def test_a_call_that_the_template_cannot_write_follows_one_empty_reasoning(effort, monkeypatch):
    empty = "{{ '<think>\n\n</think>\n' if enable_thinking is false }}"
    template = (
        "{% if xml_tools %}Use <tool_call> for {{ xml_tools }}{% endif %}{% for m in messages %}"
        f"<{{{{ m.role }}}}>{{% if m.role == 'assistant' %}}{empty}{{% endif %}}{{{{ m.content }}}}"
        f"<|im_end|>{{% endfor %}}{{% if add_generation_prompt %}}<assistant>{empty}{{% endif %}}"
    )
    monkeypatch.setitem(REASONING, "lists and reasons", (template, "<think> </think>", "added"))
    first = answer("lists and reasons", CALL, tools=TOOLS)
    messages = [QUESTION, first.message, first.tool_calls[0].reply("Wet")]
    rendered = prompt("lists and reasons", messages, tools=TOOLS, reasoning_effort=effort)
    assert f"<assistant><think>\n\n</think>\n{CALL}<|im_end|>" in rendered


def test_a_message_may_be_continued_within_its_reasoning():
    begun = [QUESTION, {"role": "assistant", "content": "<think>\nIt is"}]
    chat = model_with("reasoning").conversation(continue_final_message=True)
    result = chat.say(begun, **scripted("reasoning", " late.\n</think>\n\nYes."))
    assert (result.reasoning, result.text) == (" late.", "Yes.")
    assert chat.messages[1] == result.message | {"reasoning_content": "It is late."}


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"reasoning_effort": "off"}, "must be none, minimal"),
        ({"reasoning_effort": False}, "must be none"),
        ({"reasoning_effort": "low", "target_prefix": "Yes"}, "before target_prefix"),
    ],
)
def test_a_bad_effort_is_refused(options, cause):
    with pytest.raises(ShiftrightError, match=cause):
        model_with("reasoning").chat("Rain?", **options)


def test_the_command_prints_the_answer_and_gives_a_table_a_column_for_the_reasoning(tmp_path):
    flags = ["chat", "-m", str(folder_with("opens reasoning")), "--threads", "1", "--seed", "1"]
    bounded = [*flags, "--regex", "yes|no", "--reasoning-effort", "9"]
    expected = model_with("opens reasoning").chat(
        "Rain?", seed=1, regex="yes|no", reasoning_effort=9
    )
    assert CliRunner().invoke(app, [*bounded, "Rain?"]).output == f"{expected.text}\n"
    (table := tmp_path / "rows.jsonl").write_text('{"q": "Rain?"}\n')
    row = json.loads(CliRunner().invoke(app, [*bounded, "-i", str(table), "--column", "q"]).stdout)
    assert (row["completion"], row["completion_reasoning"]) == (expected.text, expected.reasoning)
    assert expected.reasoning
    cut = CliRunner().invoke(app, [*flags, "--max-new-tokens", "2", "Rain?"])
    assert "still reasoning" in cut.stderr


@pytest.mark.posix
def test_a_terminal_shows_the_reasoning_dimmed_before_the_answer():
    flags = ["--seed", "1", "--regex", "yes|no", "--reasoning-effort", "9", "--threads", "1"]
    command = ["-m", "shiftright", "chat", "-m", str(folder_with("opens reasoning")), *flags, "Hi"]
    with pexpect.spawn(sys.executable, command, encoding="utf-8", timeout=120) as terminal:
        shown = terminal.read()
    assert re.fullmatch(r"(?s)\x1b\[2m.*\x1b\[0m\r\n\r\n(yes|no)\r\n", shown)


def test_explain_traces_the_same_tokens():
    model, options = model_with("opens reasoning"), {"seed": 1, "regex": "yes|no"}
    trace = model.explain([QUESTION], reasoning_effort=4, **options)
    assert trace.token_ids == model.chat([QUESTION], reasoning_effort=4, **options).token_ids
