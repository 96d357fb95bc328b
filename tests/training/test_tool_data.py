"""Conversations with tools are learned as `chat` would prompt for them, or refused."""

import csv
import json
import shutil

import pytest
import transformers
from checkpoints import tiny_folder
from published import SMOL
from toy import write_records

import shiftright
from shiftright import ShiftrightError
from shiftright.checkpoint.checkpoint import open_checkpoint
from shiftright.generation.chat import Chat
from shiftright.tokenization.chat import ChatTemplate
from shiftright.tokenization.tokenizer import tokenizer_of
from shiftright.training.data.causal import CausalLabeller
from shiftright.training.data.corpus import label_tokens, learned_labels
from shiftright.training.data.dropped import Dropped
from shiftright.training.data.labelling import label_usable
from shiftright.training.data.pairs import PairFiles
from shiftright.training.data.reading import read_examples

pytestmark = pytest.mark.slow

KNOWS_TOOLS = (
    "{% if tools %}Tools: {{ tools | tojson }}\n\n{% endif %}"
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}"
    "{% for call in m.tool_calls %}<call>{{ call.function | tojson }}</call>{% endfor %}"
    "<|im_end|>{% endfor %}{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)
CITY = {"type": "object", "properties": {"city": {"type": "string"}}}
TOOLS = [{"type": "function", "function": {"name": "weather", "parameters": CITY}}]
FUNCTION = {"name": "weather", "arguments": '{"city": "Tromsø"}'}  # as OpenAI's files have it
WRITTEN = '{"name": "weather", "arguments": {"city": "Tromsø"}}'
MESSAGES = [
    {"role": "user", "content": "Is it cold?"},
    {"role": "assistant", "content": None, "tool_calls": [{"id": "1", "function": FUNCTION}]},
    {"role": "tool", "tool_call_id": "1", "content": "-9 degrees"},
    {"role": "assistant", "content": "Yes."},
]


def with_call(**changes):
    return [MESSAGES[0], MESSAGES[1] | changes, *MESSAGES[2:]]


def learn(tmp_path, template, messages=MESSAGES, tools=TOOLS):
    """The tokenizer, the examples and what was dropped. The model's own template has no tools."""
    checkpoint, dropped = open_checkpoint(SMOL), Dropped()
    tokenizer = tokenizer_of(checkpoint)
    if template:
        tokenizer.chat = ChatTemplate([tmp_path], {"chat_template": template})
    data = write_records(tmp_path / "chats.jsonl", [{"messages": messages, "tools": tools}])
    records = read_examples(PairFiles((data,)))
    labeller = CausalLabeller(tokenizer, checkpoint.settings)
    found = [
        example for _, example in label_usable(records, labeller, checkpoint.spec, None, dropped)
    ]
    return tokenizer, found, dropped.counts


def learned_text(tokenizer, examples):
    return tokenizer.decode(learned_labels(examples).tolist())


@pytest.mark.parametrize("tools", [TOOLS, json.dumps(TOOLS)], ids=["list", "text"])
def test_a_template_with_tools_gives_the_tokens_of_transformers(tmp_path, tools):
    tokenizer, [(prompt, labels)], _ = learn(tmp_path, KNOWS_TOOLS, tools=tools)
    messages = with_call(content="", tool_calls=[{"function": json.loads(WRITTEN)}])
    theirs = transformers.AutoTokenizer.from_pretrained(SMOL)
    expected = theirs.apply_chat_template(messages, TOOLS, chat_template=KNOWS_TOOLS)["input_ids"]
    assert prompt + label_tokens(labels) == expected
    assert learned_text(tokenizer, [(prompt, labels)]) == f"<call>{WRITTEN}</call>Yes."


def test_a_template_without_tools_gets_the_prompts_that_chat_makes(tmp_path):
    tokenizer, [(prompt, labels)], _ = learn(tmp_path, None)
    chat, whole = Chat(tokenizer, {"tools": TOOLS}), prompt + label_tokens(labels)
    first, second = (tokenizer.encode(chat.prompt(MESSAGES[:n]), False) for n in (1, 3))
    assert (prompt, whole[: len(second)]) == (first, second)
    assert all(text in tokenizer.decode(second) for text in ("properties", "-9 degrees"))
    text, [call] = chat.calls.parser.split(learned_text(tokenizer, [(prompt, labels)]))
    assert (text.strip(), call.name, call.arguments) == ("Yes.", "weather", {"city": "Tromsø"})


@pytest.mark.parametrize("template", [KNOWS_TOOLS, None], ids=["with tools", "without"])
def test_a_call_of_weight_0_is_only_read(tmp_path, template):
    tokenizer, examples, _ = learn(tmp_path, template, with_call(weight=0))
    assert learned_text(tokenizer, examples) == "Yes."


def test_the_older_names_for_calls_and_results_are_read(tmp_path):
    messages = with_call(tool_calls=None, function_call=FUNCTION)
    messages[2] = {"role": "function", "name": "weather", "content": "-9 degrees"}
    assert learn(tmp_path, None, messages)[1] == learn(tmp_path, None)[1]


def test_text_that_the_template_loses_beside_a_call_drops_the_example(tmp_path):
    template = KNOWS_TOOLS.replace("m.content", "m.content if not m.tool_calls")
    _, examples, dropped = learn(tmp_path, template, with_call(content="Let me look."))
    reason = "with text beside a tool call that the chat template leaves out"
    assert (examples, dropped) == ([], {reason: 1})


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"tools": "weather"}, "tools must be a list"),
        ({"tools": [{"parameters": CITY}]}, "needs a name"),
        ({"messages": with_call(tool_calls=[FUNCTION | {"arguments": "{"}])}, "a JSON object"),
    ],
)
def test_malformed_tools_and_calls_are_refused_with_their_example(tmp_path, changes, message):
    with pytest.raises(ShiftrightError, match=rf"message 'Yes.'.*{message}.* at line 1"):
        learn(tmp_path, None, **changes)


def test_a_table_has_its_tools_in_a_column(tmp_path):
    with (path := tmp_path / "chats.csv").open("w", newline="") as file:
        cells = [(json.dumps(MESSAGES), tools) for tools in (json.dumps(TOOLS), "")]
        csv.writer(file).writerows([("messages", "Tools"), *cells])
    assert [record["tools"] for _, record in read_examples(PairFiles((path,)))] == [TOOLS, None]


@pytest.mark.parametrize("lora_rank", [None, 1])
def test_a_fine_tuned_model_keeps_its_second_template_for_tools(tmp_path, lora_rank):
    base = shutil.copytree(tiny_folder("llama"), tmp_path / "base")
    (base / "chat_template.jinja").write_text("w4")
    (base / "additional_chat_templates").mkdir()
    (base / "additional_chat_templates" / "tool_use.jinja").write_text("w5")
    data = write_records(tmp_path / "texts.jsonl", [{"text": "w6 w7"}])
    settings = {"steps": 1, "lora_rank": lora_rank, "threads": 1, "quiet": True}
    folder = shiftright.train(model=base, data=data, output=tmp_path / "m", **settings).folder
    ours = shiftright.load(folder, threads=1).tokenizer.chat
    assert [ours.render(MESSAGES[:1], {"tools": tools}) for tools in (None, TOOLS)] == ["w4", "w5"]
    theirs = transformers.AutoTokenizer.from_pretrained(folder)
    assert theirs.apply_chat_template(MESSAGES[:1], TOOLS, tokenize=False) == "w5"
