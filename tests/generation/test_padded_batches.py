"""A tokenizer's padded output gives what each text would alone."""

import json

import numpy as np
import pytest
import torch
import transformers
from checkpoints import tiny, tiny_folder
from layouts import layout_folder, with_layout
from typer.testing import CliRunner

from shiftright import ShiftrightError
from shiftright.cli.main import app

TEXTS = ["the ferry left at 10:45, and we don't know why", "is it late"]
GREEDY = {"max_new_tokens": 4, "do_sample": False}


def padded(layout, side="left", tensors=None, **settings):
    tokenizer = transformers.AutoTokenizer.from_pretrained(layout_folder(layout), padding_side=side)
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    return tokenizer(TEXTS, padding=True, return_tensors=tensors, **settings)


@pytest.mark.parametrize("layout", ["qwen2", "llama3", "marian"])
@pytest.mark.parametrize("side", ["left", "right"])
@pytest.mark.parametrize("tensors", [None, "np", "pt"])
def test_the_mask_is_taken_and_padding_without_it_is_refused(layout, side, tensors):
    model, batch = with_layout(layout), padded(layout, side, tensors)
    ids, mask = batch.input_ids, batch.attention_mask
    expected = model.generate(TEXTS, **GREEDY)
    assert model.generate(batch, **GREEDY) == model.generate(**batch, **GREEDY) == expected
    assert model.generate(ids, attention_mask=mask, **GREEDY) == expected
    assert model.generate(ids[1], attention_mask=mask[1], **GREEDY) == expected[1]
    rows = [{"input_ids": i, "attention_mask": m} for i, m in zip(ids, mask, strict=True)]
    assert model.generate(rows, **GREEDY) == list(model.generate_iter(rows, **GREEDY)) == expected
    assert "".join(model.stream(rows[1], num_beams=1, **GREEDY)) == (
        model.generate(TEXTS[1], num_beams=1, **GREEDY).text
    )

    targets = ["why", "rice"] if model.spec.encoder else None
    scores = model.score(TEXTS, targets)
    assert model.score(batch, targets) == model.score(**batch, target=targets) == scores
    assert model.score(ids, targets, attention_mask=mask) == scores
    assert list(model.score_iter(zip(rows, targets or [None] * 2, strict=True))) == scores

    for call in (
        lambda: model.generate(ids),
        lambda: model.generate(ids[1]),
        lambda: model.stream(ids[1]),
        lambda: list(model.generate_iter(ids)),
        lambda: model.score(ids, targets),
        lambda: model.score(TEXTS, ids),
    ):
        with pytest.raises(ShiftrightError, match=r"seem to be padded.*attention_mask"):
            call()


def test_a_target_may_be_padded_too():
    model, batch = with_layout("qwen2"), padded("qwen2", "right", "pt", return_token_type_ids=True)
    assert model.score("why", batch) == model.score("why", TEXTS)


def test_one_end_token_is_padding_only_if_it_evens_out_the_rows():
    model = with_layout("llama3")
    end = model.settings.values["eos_token_id"]
    assert model.score([end, 5, 6, end]).token_ids == [5, 6, end]
    assert model.score([[end, 5, 6], [end, 7, 8]])
    assert model.score([[end, 5], [6, 7, 8]])
    assert model.score("why", [[5, end], [6, 7]])
    with pytest.raises(ShiftrightError, match="padded"):
        model.score([[end, 5, 6], [7, 8, 9]])
    assert model.score([end, end, 5], attention_mask=np.ones(3)).token_ids == [end, 5]


def test_the_callers_own_pad_token_is_noticed():
    with pytest.raises(ShiftrightError, match="padded with 9"):
        with_layout("llama3").generate([[9, 5, 6], [7, 8, 5]], pad_token_id=9)


@pytest.mark.parametrize(
    ("given", "options", "message"),
    [
        ("why", {"attention_mask": [1]}, "goes with token ids"),
        ([[5, 6], [7, 8]], {"attention_mask": [[1, 1]]}, "their shape"),
        ([[5, 6], [7, 8]], {"attention_mask": [1, 1]}, "Input 1 of 2 needs"),
        ([5, 6], {"attention_mask": [1, 2]}, "a 0 or 1"),
        ([5, 6], {"attention_mask": [0, 0]}, "all padding"),
        ([5, 6], {"input_ids": [5, 6]}, "Give one input"),
        ([5, 6], {"token_type_ids": [0, 1]}, "token_type_ids"),
        ({"input_ids": [5], "attention_mask": [1]}, {"attention_mask": [1]}, "only one"),
    ],
)
def test_a_mask_that_does_not_fit_is_refused(given, options, message):
    with pytest.raises(ShiftrightError, match=message):
        with_layout("qwen2").generate(given, **options)


def test_generate_iter_takes_a_batch_with_its_mask_and_refuses_one_without():
    model, ids, mask = tiny("gpt2"), [[1, 5, 6], [7, 8, 9]], [[0, 1, 1], [1, 1, 1]]
    expected = model.generate([[5, 6], [7, 8, 9]], max_new_tokens=3)
    batch = {"input_ids": torch.tensor(ids), "attention_mask": torch.tensor(mask)}
    assert list(model.generate_iter(batch, max_new_tokens=3)) == expected
    assert list(model.generate_iter(**batch, max_new_tokens=3)) == expected
    with pytest.raises(ShiftrightError, match="padded"):
        model.generate_iter(batch["input_ids"])
    with pytest.raises(ShiftrightError, match=r"Input 2: .* padded"):
        list(model.generate_iter([[5], [1, 1, 5]], max_new_tokens=1))


@pytest.mark.parametrize(
    "command", [["generate", "--max-new-tokens", "3"], ["score", "--perplexity"]]
)
def test_a_data_sets_rows_are_read_with_their_masks(tmp_path, command):
    def run(row):
        (table := tmp_path / "rows.jsonl").write_text(json.dumps(row))
        flags = ["-m", str(tiny_folder("gpt2")), "-i", str(table), "--column", "input_ids"]
        output = CliRunner().invoke(app, [*command, *flags], catch_exceptions=False).stdout
        return {key: value for key, value in json.loads(output).items() if key not in row}

    padded = {"input_ids": [1, 1, 5, 6]}
    assert run(padded | {"attention_mask": [0, 0, 1, 1]}) == run({"input_ids": [5, 6]})
    with pytest.raises(ShiftrightError, match=r"Line 1: .* padded"):
        run(padded)
