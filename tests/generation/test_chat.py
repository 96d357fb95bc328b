"""Chat templates against transformers, and conversations against fresh calls."""

import pytest
from checkpoints import reference, tiny
from hypothesis import given, settings
from hypothesis import strategies as st
from layouts import CHATML, layout_folder, with_layout

import shiftright
from shiftright import ShiftrightError
from shiftright.tokenization.chat import ChatTemplate

MESSAGES = [
    {"role": "system", "content": "Be <brief> & {{ kind }}."},
    {"role": "user", "content": " Größe? 🦊\r\n"},
    {"role": "assistant", "content": "", "tool_calls": [{"name": "size", "unit": "<ä>"}]},
    {"role": "user", "content": "Thanks"},
]
SHORT = {"max_new_tokens": 12, "seed": 1}


@pytest.mark.parametrize(
    "template",
    [
        CHATML,
        "{{ bos_token }}{{ eos_token }}{{ unk_token }}{{ pad_token }}|{{ tools }}{{ documents }}",
        "{% for m in messages %}\n    {% if m.role == 'system' %}{% continue %}{% endif %}\n"
        "  {{ m.content | trim }}\n  {% if loop.index > 2 %}{% break %}{% endif %}\n{% endfor %}\n",
        "{{ messages | tojson }}{{ messages[2].tool_calls | tojson(indent=2, sort_keys=true) }}",
        "{% set seen = namespace(n=0) %}{% for m in messages %}{%- generation -%}{{ m.role }}"
        "{% set seen.n = seen.n + 1 %}{% endgeneration %}{% endfor %}{{ seen.n }}",
        "{{ strftime_now('%Y') | length }} {{ mood }} {{ messages[::-1][0].content.split('a') }}",
    ],
)
def test_templates_render_as_in_transformers(tmp_path, template):
    theirs = reference(layout_folder("llama2")).tokenizer
    ours = ChatTemplate(
        [tmp_path], with_layout("llama2").tokenizer.config | {"chat_template": template}
    )
    assert ours.render(MESSAGES, {"mood": "calm"}) == theirs.apply_chat_template(
        MESSAGES, chat_template=template, tokenize=False, add_generation_prompt=True, mood="calm"
    )


def test_the_jinja_file_wins_and_a_list_gives_its_default(tmp_path):
    named = [{"name": "tool_use", "template": "a"}, {"name": "default", "template": "b"}]
    assert ChatTemplate([tmp_path], {"chat_template": named}).render(MESSAGES) == "b"
    (tmp_path / "chat_template.jinja").write_bytes("\ufeffc\r\nd".encode())
    assert ChatTemplate([tmp_path], {"chat_template": named}).render(MESSAGES) == "c\nd"


@pytest.mark.parametrize(
    ("template", "message"),
    [
        ("{{ raise_exception('Roles must alternate') }}", "Roles must alternate"),
        ("{{ raise_exception.__globals__['json'] }}", "unsafe"),
        ("{{ ''.__class__.__mro__ }}", "unsafe"),
        ("{{ messages.append(1) }}", "unsafe"),
        ("{% include 'config.json' %}", "no loader"),
        ("{% for", "refused or failed"),
    ],
)
def test_a_template_stays_in_its_sandbox(tmp_path, template, message):
    with pytest.raises(ShiftrightError, match=message):
        ChatTemplate([tmp_path], {"chat_template": template}).render(MESSAGES)


@pytest.mark.parametrize("layout", ["qwen2", "qwen3", "llama3", "llama2"])
def test_chat_gives_transformers_tokens(layout):
    expected, options = reference(layout_folder(layout)), {"do_sample": False, "max_new_tokens": 12}
    messages = [*MESSAGES[:2], {"role": "assistant", "content": ""}, MESSAGES[3]]
    inputs = expected.tokenizer.apply_chat_template(
        messages, add_generation_prompt=True, return_tensors="pt"
    )
    tokens = expected.model.generate(**inputs, **options)[0, inputs.input_ids.shape[1] :].tolist()
    assert with_layout(layout).chat(messages, **options).token_ids == tokens


def test_an_answer_does_not_start_with_sentencepieces_space():
    model = with_layout("llama2")
    (word,) = model.tokenizer.encode("the", False)
    options = {"logit_bias": {word: 99}, "max_new_tokens": 2}
    assert model.chat("a", **options).text == "the the"
    assert model.generate("a", **options).text == " the the"


@pytest.mark.parametrize("template", [CHATML, CHATML.replace("m.content", "m.content | trim")])
@pytest.mark.parametrize("begun", ["Thanks", "It is ", "1.\n", ""])
def test_an_unfinished_message_renders_as_in_transformers(tmp_path, template, begun):
    messages = [MESSAGES[3], {"role": "assistant", "content": begun}]
    theirs = reference(layout_folder("qwen2")).tokenizer.apply_chat_template(
        messages, chat_template=template, tokenize=False, continue_final_message=True
    )
    ours = ChatTemplate([tmp_path], {"chat_template": template})
    assert ours.render_unfinished(messages, {}) == theirs


def test_a_continued_message_gets_the_space_before_its_next_word():
    model, begun = with_layout("llama2"), [MESSAGES[3], {"role": "assistant", "content": "at"}]
    (word,) = model.tokenizer.encode("the", False)
    options = {"logit_bias": {word: 99}, "max_new_tokens": 2, "continue_final_message": True}
    assert model.chat(begun, **options).text == " the the"
    chat = model.conversation()
    assert "".join(chat.stream(begun, **options)) == " the the"
    assert chat.messages == [begun[0], {"role": "assistant", "content": "at the the"}]
    with pytest.raises(ShiftrightError, match="must be the assistant's"):
        model.chat("Hi", **options)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"num_beams": 0}, "num_beams must be"),
        ({"beams": 2}, "Did you mean num_beams"),
        ({"regex": "a", "json_schema": {}}, "not both"),
        ({"suppress_tokens": [10**6]}, "ids end at"),
    ],
)
def test_a_requests_options_are_checked_when_they_change(changes, cause):
    request = with_layout("qwen2").request({"seed": 1}, chat=True)
    assert request.with_options(seed=None, stop="a").options.stop == ("a",)
    with pytest.raises(ShiftrightError, match=cause):
        request.with_options(**changes)


@pytest.mark.parametrize("messages", [[], [["Hi"]], [{"role": "user"}], {"role": "user"}, None])
def test_what_is_no_conversation_is_refused(messages):
    with pytest.raises(ShiftrightError, match="Messages must be"):
        with_layout("qwen2").chat(messages)


def test_a_model_without_a_template_says_so():
    for call in lambda: tiny("gpt2").chat("w5"), tiny("gpt2").conversation:
        with pytest.raises(ShiftrightError, match="no chat template"):
            call()


@pytest.mark.parametrize("precision", ["float32", "int8"])
@pytest.mark.parametrize("options", [{}, {"num_beams": 3, "do_sample": False}])
@settings(max_examples=8)
@given(st.lists(st.sampled_from(["say", "say", "say", "abandon", "edit", "other"]), max_size=7))
def test_a_conversation_equals_fresh_calls(precision, options, actions):
    model = shiftright.load(layout_folder("qwen2"), precision=precision, threads=1)
    options = options | SHORT
    chat = model.conversation(MESSAGES[:1], **options)
    for turn, action in enumerate([*actions, "say"]):
        text, before = "the ferry left " * turn, list(chat.messages)
        if action == "say":
            asked = [*before, {"role": "user", "content": text}]
            result = chat.say(text)
            assert result == model.chat(asked, cache_salt=str(turn), **options)
            assert chat.messages == [*asked, {"role": "assistant", "content": result.text}]
        elif action == "abandon":
            with chat.stream(text) as stream:
                next(stream, None)
            added = [{"role": "user", "content": text}, stream.result and stream.result.message]
            assert chat.messages == (before + added if stream.result else before)
        elif action == "edit":
            del chat.messages[1:3]
        else:
            model.generate(text * 9, **SHORT)
    model.generate("a", **SHORT)
    assert model.usage.cache_bytes == 0


def test_a_turn_prefills_only_what_is_new():
    model = with_layout("qwen2")
    (word,) = model.tokenizer.encode(" the")
    chat = model.conversation(logit_bias={word: 99}, min_new_tokens=40, max_new_tokens=40)
    first = chat.stream("the ferry left " * 20)
    list(first)
    second = chat.stream("why")
    list(second)
    known = len(first._job.prompt) + 40 - 1  # the last token is chosen, but never fed back
    assert second._job.cached_tokens == known // 16 * 16


@pytest.mark.parametrize("messages", [None, "Be brief.", MESSAGES[0]])
def test_a_conversation_starts_from_a_list(messages):
    with pytest.raises(ShiftrightError, match="must be a list"):
        with_layout("qwen2").conversation(messages)
