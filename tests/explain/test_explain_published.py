"""Traces of published checkpoints: sizes, labels, alignments and the command."""

import json
import re
import subprocess
import sys
from functools import partial

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from transformers import AutoModelForSeq2SeqLM

from shiftright import sampling
from shiftright.explain import labels

pytestmark = pytest.mark.slow

HOUSE = "The house is wonderful."
LONG = (
    "The council has hired two fishing vessels to carry food and mail to the island until the "
    "repairs are finished, which could take three weeks or even longer if the weather turns bad."
)


def run(name, *arguments, **keywords):
    command = [sys.executable, "-m", "shiftright", name, "--threads", "1"]
    command += ["--model", "google-t5/t5-small", "--from", "en", "--to", "de", *arguments]
    return subprocess.run(command, capture_output=True, text=True, **keywords)


explain = partial(run, "explain")


def test_thirty_tokens_stay_under_5_mb(t5, gpt2):
    for trace in (
        t5.explain(LONG, "en", "de", max_new_tokens=30),
        gpt2.explain(LONG, max_new_tokens=30, min_new_tokens=30),
    ):
        assert len(trace.steps) == 30
        assert len(trace.html().encode()) < 5_000_000


def test_t5_translates_and_attends_as_without_a_trace(t5):
    trace = t5.explain(HOUSE, "en", "de")
    assert trace.text == t5.translate(HOUSE, "en", "de")
    reference = AutoModelForSeq2SeqLM.from_pretrained(trace.model_name, attn_implementation="eager")
    with torch.no_grad():
        output = reference(
            torch.tensor([[token.id for token in trace.source]]),
            labels=torch.tensor([trace.token_ids]),
            output_attentions=True,
        )
    for layer, own, cross in zip(
        trace.layers, output.decoder_attentions, output.cross_attentions, strict=True
    ):
        np.testing.assert_allclose(layer.self_attention, own[0], atol=2e-5)
        np.testing.assert_allclose(layer.cross_attention, cross[0], atol=2e-5)


def test_alignments_follow_reordered_words(t5):
    text = "猫  Yesterday the old man has bought a red bicycle."
    trace = t5.explain(text, "en", "de")
    found = {link.target: link.source for link in trace.alignments}
    wanted = {"Mann": "man", "Fahrrad": "bicycle", "rotes": "red", "gekauft": "bought"}
    assert found.items() >= wanted.items()
    for link in trace.alignments:
        assert text[slice(*link.source_span)] == link.source
        assert trace.text[slice(*link.target_span)] == link.target
    assert t5.explain("", "en", "de", max_new_tokens=3).alignments == []


@given(st.text(st.characters(codec="utf-8", exclude_characters="\ufffd"), max_size=12))
def test_byte_tokens_spell_their_text(gpt2, text):
    ids = gpt2.tokenizer.encode(text)
    assert "".join(piece for _, piece in labels.spelled(gpt2.tokenizer, ids, True)) == text
    for token in labels.tokens(gpt2.tokenizer, ids):
        assert token.text.isprintable()
        assert token.part.isprintable()
        assert "\ufffd" not in token.text


def test_labels_show_spaces_specials_and_unused_ids(t5, gpt2):
    found = labels.tokens(t5.tokenizer, [0, 644, 3, 2, 1, 32127])
    assert [token.text for token in found] == ["<pad>", "·Das", "·", "<unk>", "</s>", "<id:32127>"]
    found = labels.tokens(gpt2.tokenizer, gpt2.tokenizer.encode("a b\n\x1b的<|endoftext|>"))
    assert [token.text for token in found] == ["a", "·b", "↵", "\\x1b", "的", "<|endoftext|>"]


def test_the_command_prints_a_table():
    done = explain(HOUSE, "--target", "Das Haus ist herrlich.", "--compare")
    assert (done.returncode, done.stderr) == (0, "")
    assert re.search(r"^ +2 +·Haus +4598 +0\.8\d\d ", done.stdout, re.MULTILINE)
    for part in "Das Haus ist wunderbar.", "finished hypothesis", "mean loss", "top-p":
        assert part in done.stdout


def test_a_sampled_table_has_the_probabilities_before_and_after_the_filters(t5):
    options = {"top_k": 3, "temperature": 1.5}
    trace = t5.explain(f"translate English to German: {HOUSE}", **options, seed=1, layers=[])
    source_ids = [token.id for token in trace.source]
    rows = t5.logits([0, *trace.token_ids[:-1]], source_ids)
    shown = re.findall(r"^ +\d+ .*? ([\d.]+) → ([\d.]+) ", str(trace), re.MULTILINE)
    for logits, token, pair in zip(rows, trace.token_ids, shown, strict=True):
        expected = [sampling.probabilities(logits, **given)[token] for given in ({}, options)]
        assert list(map(float, pair)) == pytest.approx(expected, abs=6e-4)


def test_the_command_writes_a_page_and_prints_json(tmp_path, t5):
    narrow = ["--layers", "0,4-5", "--heads", "1"]
    done = explain("-o", "trace.html", "--json", *narrow, input=f"{HOUSE}\n", cwd=tmp_path)
    trace = t5.explain(HOUSE, "en", "de", layers=[0, 4, 5], heads=[1])
    assert (tmp_path / "trace.html").read_text("utf-8") == trace.html()
    record = json.loads(done.stdout)
    assert (record["text"], record["token_ids"]) == (trace.text, trace.token_ids)
    assert [step["token"]["id"] for step in record["steps"]] == trace.token_ids


def test_the_command_explains_a_document_as_it_translates_it(tmp_path):
    (tmp_path / "a.md").write_text(
        "# The **old** house\n\n```\nkeep this\n```\n\nIt is\nred. We left.\n"
    )
    (tmp_path / "terms.csv").write_text("en,de\nhouse,Villa\n")
    arguments = "-i", "a.md", "--glossary", "terms.csv"
    record = json.loads(run("explain", *arguments, "--json", cwd=tmp_path).stdout)
    assert record["text"] + "\n" == run("translate", *arguments, cwd=tmp_path).stdout
    assert (record["version"], len(record["sentences"])) == (2, 3)
    assert "Villa" in record["text"]


@pytest.mark.parametrize(("layers", "message"), [("5-2", "0,3-5"), ("6", "from 0 to 5")])
def test_a_refusal_keeps_the_old_file(tmp_path, layers, message):
    (tmp_path / "trace.html").write_text("old")
    done = explain(HOUSE, "--layers", layers, "-o", "trace.html", "--overwrite", cwd=tmp_path)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert message in done.stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
