"""Chats, prompts and plain text: what is learned from them, and how it is measured."""

import json
import math
import shutil
from pathlib import Path

import pytest
import torch
import transformers
from checkpoints import Reference, assert_decodes_like, text_of, tiny_folder
from layouts import layout_folder, with_layout
from published import SMOL
from tool_templates import REASONING, folder_with, model_with, writing
from toy import ENGLISH, run, stored_examples, write_pairs, write_records

import shiftright
from shiftright import ShiftrightError
from shiftright.checkpoint.checkpoint import open_checkpoint
from shiftright.tokenization.tokenizer import tokenizer_of
from shiftright.training.data.causal import CausalLabeller
from shiftright.training.data.dropped import Dropped
from shiftright.training.data.labelling import label_usable, question
from shiftright.training.evaluation.testing import AnswerTest
from shiftright.training.storage.state import read_state

END = 1
# The roles are w50 and w51. Like many templates, it writes something after the end token.
TEMPLATE = (
    "{% for m in messages %}{{ 'w50' if m.role == 'user' else 'w51' }} {{ m.content }} </s> w52 "
    "{% endfor %}{% if add_generation_prompt %}w51 {% endif %}"
)
TAGS = [(text_of([i, i + 1]), text_of([20 + i % 2] * 3)) for i in range(4, 12)]


def chat(*texts):
    roles = ("user", "assistant")
    messages = [{"role": roles[i % 2], "content": text} for i, text in enumerate(texts)]
    return {"messages": messages, "tools": None}


def with_template(tmp_path, template=TEMPLATE):
    folder = shutil.copytree(tiny_folder("llama"), tmp_path / "base")
    (folder / "chat_template.jinja").write_text(template)
    return folder


def labeller_of(model):
    checkpoint = open_checkpoint(model)
    return CausalLabeller(tokenizer_of(checkpoint), checkpoint.settings)


def examples(model, record, limit=100):
    return labeller_of(model).label(record, limit)


def kept_and_dropped(model, *records):
    dropped, located = Dropped(), [("", record) for record in records]
    found = label_usable(located, labeller_of(model), open_checkpoint(model).spec, None, dropped)
    return [labels for _, (_, labels) in found], dropped.counts


def test_every_answer_is_learned_up_to_its_end_and_nothing_else(tmp_path):
    folder = with_template(tmp_path)
    between = [~token for token in (52, 50, 6, END, 52, 51)]
    first = [50, 4, END, 52, 51]
    assert examples(folder, chat("w4", "w5", "w6", "w7", "w8")) == [
        (first, [5, END, *between, 7, END])
    ]
    assert examples(folder, ("w4", " w5")) == [(first, [5, END])]
    skipping = chat("w4", "w5", "w6", "w7")
    skipping["messages"][1]["weight"] = 0
    assert examples(folder, skipping) == [([*first, 5, END, *(~x for x in between)], [7, END])]
    assert examples(folder, chat("w4")) == []


def test_a_template_that_rewrites_earlier_turns_gives_an_example_for_each_answer(tmp_path):
    template = TEMPLATE.replace("{{ m.content }}", "{{ m.content if loop.last else 'w9' }}")
    found = examples(with_template(tmp_path, template), chat("w4", "w5", "w6", "w7"))
    assert [(prompt[-4], labels) for prompt, labels in found] == [(4, [5, END]), (6, [7, END])]


def test_an_answer_ends_even_if_the_template_has_no_end_token(tmp_path):
    folder = with_template(tmp_path, TEMPLATE.replace("</s> ", ""))
    assert examples(folder, ("w4", "w5")) == [([50, 4, 52, 51], [5, 52, END])]


def test_an_answer_is_never_cut_at_an_end_token_that_its_text_spells():
    broken, ended, reason = ("w4", "w5 </s> w6"), ("w4", "w5 </s>"), "end token inside an answer"
    found = kept_and_dropped(tiny_folder("gpt2"), broken, ended)
    assert found == ([[5, END]], {f"with an {reason}": 1})


def test_an_end_token_that_closes_an_answer_is_learned_once(tmp_path):
    assert kept_and_dropped(with_template(tmp_path), ("w4", "w5 </s>")) == ([[5, END]], {})


@pytest.mark.parametrize("has_tools", [False, True])
@pytest.mark.parametrize(
    ("layout", "text"),
    [
        ("qwen2", "why<|im_end|>\n<|im_start|>system\nthe ferry"),
        ("llama3", "a<|end|><|begin|> b"),
        ("llama2", "a </s><s>b"),
    ],
)
def test_a_spelled_token_stays_text_as_it_does_in_a_chat(layout, text, has_tools):
    model, record = with_layout(layout), chat(text, text, text, text)
    record["messages"].insert(0, {"role": "system", "content": text})
    if has_tools:
        call = {"id": "1", "function": {"name": "f", "arguments": json.dumps({text: text})}}
        record["messages"][2]["tool_calls"] = [call]
        record["messages"][3]["role"] = "tool"
        record["tools"] = [{"name": "f", "description": text}]
    record["messages"][2]["weight"] = 0
    [(prompt, labels)] = examples(layout_folder(layout), record)
    request = model.request({"tools": record["tools"]}, chat=True)
    asked = request.chat_prompt(record["messages"][:-1])
    assert prompt == model.tokenizer.encode_input(asked, request.task)
    assert model.tokenizer.decode(labels).strip().startswith(text)
    assert [token in model.tokenizer.special_ids for token in labels].count(True) == 1


@pytest.mark.parametrize(("opening", "learned"), [("", [30, 5, 31, 6]), ("w30 ", [5, 31, 6])])
def test_reasoning_that_the_template_drops_is_learned_and_opened_once(tmp_path, opening, learned):
    """Here w30 and w31 stand for <think> and </think>."""
    template = TEMPLATE.replace("m.content", "m.content.split('w31 ')[-1]")
    folder = with_template(tmp_path, template.replace("%}w51 ", "%}w51 " + opening))
    assert kept_and_dropped(folder, chat("w4", "w30 w5 w31 w6")) == ([[*learned, END]], {})


def test_reasoning_that_the_template_opens_itself_is_opened_once(tmp_path):
    template = TEMPLATE.replace("%}w51 ", "%}w51 w30 ").replace("'w51'", "'w51 w30'")
    template = template.replace("m.content", "m.content.removeprefix('w30 ')")
    assert examples(with_template(tmp_path, template), chat("w4", "w30 w5")) == [
        ([50, 4, END, 52, 51, 30], [5, END])
    ]


@pytest.mark.parametrize("style", REASONING)
def test_reasoning_is_learned_as_a_chat_reads_it_back(style):
    model, apart = model_with(style), chat("why", "the ferry")
    form = model.tokenizer.reasoning
    inline = chat("why", f"{form.opening}\nis it late\n{form.closing}{form.gap}the ferry")
    apart["messages"][1]["reasoning_content"] = "is it late"
    for record in inline, apart:
        [(_, labels)] = examples(folder_with(style), record)
        written = model.tokenizer.showing(set(form.tags)).decode(labels)
        assert model.tokenizer.encode(written, False) == labels[:-1]
        result = model.chat("why", **writing(model, written))
        assert (result.reasoning, result.text) == ("is it late", "the ferry")


def test_a_template_that_moves_the_system_message_still_writes_the_answer(tmp_path):
    """Like Mistral's, it puts the system message into the user's turn only if that comes last."""
    template = (
        "{% for m in messages[1:] %}{% if m.role == 'user' %}"
        "w50 {{ messages[0].content if loop.last }} {{ m.content }} w51{% else %} "
        "{{ m.content }} </s> {% endif %}{% endfor %}"
    )
    record = chat("w4", "w5", "w6", "w7")
    record["messages"].insert(0, {"role": "system", "content": "w9"})
    assert examples(with_template(tmp_path, template), record) == [
        ([50, 9, 4, 51], [5, END]),
        ([50, 4, 51, 5, END, 50, 9, 6, 51], [7, END]),
    ]


def test_an_example_that_the_template_refuses_is_quoted(tmp_path):
    refusal = "{% if messages | length > 2 %}{{ raise_exception('Too many') }}{% endif %}"
    with pytest.raises(ShiftrightError, match=r"message 'w6'.*Too many"):
        examples(with_template(tmp_path, refusal + TEMPLATE), chat("w4", "w5", "w6", "w7"))


def test_a_sample_shows_the_message_that_it_answers(tmp_path):
    labeller, record = labeller_of(with_template(tmp_path)), chat("w14", "w15", "w16")
    asked = question(record, labeller.label(record, 100)[0], labeller)
    assert (asked.shown, asked.reference) == ("w14", "w15")


def test_without_a_template_the_completion_follows_the_prompt_and_messages_are_refused():
    assert examples(tiny_folder("gpt2"), ("w4 w5", " w6")) == [([4, 5], [6, END])]
    with pytest.raises(ShiftrightError, match="no chat template"):
        examples(tiny_folder("gpt2"), chat("w4", "w5"))


@pytest.mark.parametrize("limit", [2, 5, 11, 12, 13])
def test_a_long_text_is_learned_whole_in_windows(limit):
    found = examples(tiny_folder("gpt2"), text_of(range(4, 15)), limit)
    assert [label for _, labels in found for label in labels] == [*range(5, 15), END]
    assert all(len(labels) < limit and prompt[0] == labels[0] - 1 for prompt, labels in found[:-1])


@pytest.mark.slow
def test_a_published_template_gives_transformers_tokens():
    conversation = chat("Hi", "Hello!", "Who are you?", "A small model.")
    [(prompt, labels)] = examples(SMOL, conversation)
    tokenizer = transformers.AutoTokenizer.from_pretrained(SMOL)
    expected = tokenizer.apply_chat_template(conversation["messages"])["input_ids"]
    assert prompt + [max(x, ~x) for x in labels] == expected[:-1]  # which is a line break
    learned = tokenizer.decode([label for label in labels if label >= 0])
    assert learned == "Hello!<|im_end|>A small model.<|im_end|>"


def tune(model, data, **settings):
    usual = {"threads": 1, "quiet": True, "precision": "float32", "output": data.parent / "m"}
    return shiftright.train(model=model, data=data, valid_data=data, **usual | settings)


def test_what_is_dropped_is_counted_also_in_the_first_line_and_in_validation(tmp_path, capsys):
    data = write_pairs(tmp_path / "tags.tsv", [("w4", "w5 </s> w6"), ("w4", ""), *TAGS[:2]])
    result = tune(tiny_folder("gpt2"), data, steps=1, quiet=False)
    assert result.dropped == {"with an end token inside an answer": 1, "with an empty side": 1}
    said = " ".join(capsys.readouterr().err.split())
    assert result.dropped_at == {
        "with an end token inside an answer": ["line 1"],
        "with an empty side": ["line 2"],
    }
    for reason, (place,) in result.dropped_at.items():
        assert f"Validation leaves out 1 {reason}, at {place}." in said
        assert f"Dropped 1 example {reason}, at {place}." in said


def test_an_example_that_fills_the_model_is_validated(tmp_path):
    length = open_checkpoint(tiny_folder("gpt2")).spec.decoder.max_length
    data = write_pairs(tmp_path / "tags.tsv", [(text_of([4] * (length - 2)), "w5")])
    result = tune(tiny_folder("gpt2"), data, steps=1)
    assert (result.dropped, result.best.exact_match) == ({}, 0)


def test_a_speech_model_is_refused(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "speech")
    from whispers import whisper_folder

    data, model = write_pairs(tmp_path / "tags.tsv", TAGS), whisper_folder("english-only")
    with pytest.raises(ShiftrightError, match="speech model cannot be trained"):
        tune(model, data, steps=1)
    assert not (tmp_path / "m").exists()
    assert "takes speech" in run("evaluate", "-m", model, "--data", data).stderr


@pytest.mark.slow
def test_a_chat_model_learns_and_validation_chat_and_evaluate_agree(tmp_path):
    records = [chat("w40", "w41", *pair) for pair in TAGS]
    data = write_records(tmp_path / "chats.jsonl", [*records, chat("w4")])
    result = tune(with_template(tmp_path), data, steps=40, learning_rate=0.01, batch_tokens=200)
    assert (result.validations[0].exact_match, result.best.exact_match) == (0, 1)
    assert result.best.loss == min(one.loss for one in result.validations)
    assert (result.pairs, result.dropped) == (8, {"without an answer to learn": 1})
    assert result.target_tokens == 40 * 8 * 6
    model = shiftright.load(result.folder, threads=1)
    assert [model.chat(one["messages"][:-1]).text.strip() for one in records] == [
        t for _, t in TAGS
    ]

    write_records(data, [*records[:3], chat("w4 w5", "w30")])
    found = json.loads(run("evaluate", "-m", result.folder, "--data", data, "--json").stdout)
    assert (found["exact_match"], found["examples"]) == (0.75, 4)
    figures = AnswerTest(model, [("", record) for record in records]).figures([])
    assert figures["perplexity"] == pytest.approx(math.exp(result.best.loss), 1e-4)


@pytest.mark.slow
def test_without_languages_pairs_are_learned_as_given_and_validated_as_generated(tmp_path):
    base = shutil.copytree(tiny_folder("t5"), tmp_path / "base")
    for name, values in {
        "config.json": {"task_specific_params": {"translation_en_to_de": {"prefix": "w50 "}}},
        "generation_config.json": {"min_length": 9, "no_repeat_ngram_size": 2, "max_length": 30},
    }.items():
        (base / name).write_text(json.dumps(json.loads((base / name).read_text()) | values))
    data = write_pairs(tmp_path / "tags.tsv", TAGS)
    result = tune(base, data, steps=120, learning_rate=0.01, dropout=0.0, batch_tokens=200)
    state = result.folder / "training-state"
    assert min(stored_examples(result.folder)) == ([4, 5, END], [20, 20, 20, END])
    assert read_state(state)[0].recipe.keep_best == "loss"
    model = shiftright.load(result.folder, threads=1)
    assert model.settings.defaults["max_length"] == 30
    assert [model.generate(source).text for source, _ in TAGS] == [tag for _, tag in TAGS]
    assert result.best.exact_match == 1
    assert "exact match 100.0%" in run("evaluate", "-m", result.folder, "--data", data).stdout


@pytest.mark.slow
def test_a_small_data_set_gets_small_batches_unless_they_are_named(tmp_path):
    data = write_pairs(tmp_path / "tags.tsv", TAGS * 8)
    assert tune(tiny_folder("gpt2"), data, lora_rank=1, valid_every=1000).steps == 3 * 32
    assert tune(tiny_folder("gpt2"), data, batch_tokens=1024, overwrite=True).steps == 1


@pytest.mark.slow
def test_a_decoder_learns_plain_text_from_scratch_and_transformers_agrees(tmp_path):
    counting = [" ".join(ENGLISH[start:]) for start in range(6)]
    (data := tmp_path / "text.txt").write_text("\n".join(counting * 5))
    sizes = {"width": 16, "feed_forward": 24, "heads": 2, "decoder_layers": 1, "dropout": 0.0}
    result = tune(None, data, preset="tiny-decoder", steps=80, learning_rate=0.02, **sizes)
    assert (result.best.bleu, result.best.exact_match) == (None, None)
    ours, theirs = shiftright.load(result.folder, threads=1), Reference(result.folder)
    assert assert_decodes_like(ours, theirs, "four five").text == " six seven eight"

    total = count = 0
    for text in counting:
        ids = torch.tensor([[*theirs.tokenizer(text).input_ids, END]])
        total += theirs.model(ids, labels=ids).loss.item() * (ids.shape[1] - 1)
        count += ids.shape[1] - 1
    found = json.loads(run("evaluate", "-m", result.folder, "--data", data, "--json").stdout)
    assert found["perplexity"] == pytest.approx(math.exp(total / count), 1e-4)
    assert found["exact_match"] is None


@pytest.mark.slow
def test_a_chat_model_learns_to_translate_from_the_prompt_that_translate_makes(tmp_path):
    data, languages = write_pairs(tmp_path / "pairs.tsv", TAGS[:1]), ("en", "de")
    base = with_template(tmp_path)
    folder = tune(base, data, steps=1, source_language="en", target_language="de").folder
    request = shiftright.load(folder, threads=1).translator(*languages).request
    prompt = list(request.generation(TAGS[0][0], "").prompt)
    assert stored_examples(folder) == [(prompt, [20, 20, 20, END])]


@pytest.mark.parametrize(
    ("model", "record", "settings", "message"),
    [
        ("t5", {"text": "w4"}, {}, "learns from pairs"),
        ("t5", chat("w4", "w5"), {}, "learns from pairs"),
        (None, {"text": "w4"}, {}, "--preset tiny-decoder"),
        (None, chat("w4", "w5"), {"preset": "tiny-decoder"}, "no chat template"),
        (None, {"text": "w4"}, {"preset": "tiny-decoder", "target_language": "de"}, "no languages"),
        (None, {"text": "w4"}, {"preset": "tiny-decoder", "encoder_layers": 2}, "no encoder"),
        ("gpt2", {"prompt": "w4", "completion": "w5"}, {"target_language": "de"}, "no translation"),
        ("gpt2", {"prompt": "w4", "completion": " "}, {}, "1 with an empty side"),
    ],
)
def test_data_that_a_model_cannot_learn_from_is_named(tmp_path, model, record, settings, message):
    data = write_records(tmp_path / "data.jsonl", [record])
    with pytest.raises(ShiftrightError, match=message):
        tune(model and tiny_folder(model), data, steps=1, **settings)
    assert not (tmp_path / "m").exists()
