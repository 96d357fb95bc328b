"""Continuing from checkpoints that transformers wrote."""

import io
import json
import shutil

import numpy as np
import pytest
import sentencepiece
import torch
import transformers
from checkpoints import Reference, assert_decodes_like, text_of, tiny_folder
from toy import toy_pairs, write_pairs

import shiftright
from shiftright.training.corpus import Corpus

WORDS = [(text_of([i, i + 1]), text_of([i + 20])) for i in range(4, 12)]


def fine_tune(model, tmp_path, pairs, **settings):
    data = write_pairs(tmp_path / "pairs.tsv", pairs)
    settings = {"steps": 8, "valid_every": 8, "learning_rate": 0.003, "threads": 1} | settings
    return shiftright.train(
        data=data,
        valid_data=data,
        model=model,
        output=tmp_path / "tuned",
        source_language="en",
        target_language="de",
        precision="float32",
        **settings,
    )


def stored_examples(result):
    return sorted(Corpus(result.folder / "training-state", 10**6, 0).batch(0))


def assert_same_in_transformers(folder):
    ours, theirs = shiftright.load(folder, threads=1), Reference(folder)
    ids = [1, 7, 9], [5, 6, 1]
    np.testing.assert_allclose(ours.logits(*ids), theirs.logits(*ids), atol=2e-4)
    assert_decodes_like(ours, theirs, WORDS[0][0], num_beams=2, max_new_tokens=6)


@pytest.mark.parametrize(
    ("name", "dtype"),
    [
        ("t5", "bfloat16"),
        ("mt5", "float32"),
        ("bart-scaled", "float32"),
        ("mbart", "float32"),
        ("m2m_100", "float16"),
        ("marian", "float16"),
    ],
)
def test_the_loss_falls_and_transformers_runs_the_result(tmp_path, name, dtype):
    result = fine_tune(tiny_folder(name, dtype, "20KB"), tmp_path, WORDS)
    before, after = result.validations
    assert (before.step, after.step) == (0, 8)
    assert after.loss < before.loss - 0.1
    assert_same_in_transformers(result.folder)


def test_tables_that_a_file_repeats_stay_tied(tmp_path):
    folder = shutil.copytree(tiny_folder("bart"), tmp_path / "original")
    tensors = Reference(folder).model.state_dict()
    torch.save({name: t.clone() for name, t in tensors.items()}, folder / "pytorch_model.bin")
    (folder / "model.safetensors").unlink()
    result = fine_tune(folder, tmp_path, WORDS)
    tuned = Reference(result.folder).model
    assert tuned.lm_head.weight.equal(tuned.model.encoder.embed_tokens.weight)
    assert not tuned.lm_head.weight.equal(tensors["lm_head.weight"])
    assert_same_in_transformers(result.folder)


def test_sources_get_the_prefix_that_translation_adds(tmp_path):
    folder = shutil.copytree(tiny_folder("t5"), tmp_path / "original")
    config = json.loads((folder / "config.json").read_text())
    config["task_specific_params"] = {"translation_en_to_de": {"prefix": "w50 "}}
    (folder / "config.json").write_text(json.dumps(config))
    result = fine_tune(folder, tmp_path, WORDS[:1], steps=1)
    assert stored_examples(result) == [([50, 4, 5, 1], [24, 1])]


def test_marian_targets_are_split_with_the_target_model(tmp_path):
    folder, pairs, pieces = tmp_path / "opus", toy_pairs(40), ["<pad>", "</s>", "<unk>"]
    folder.mkdir()
    for name, texts in zip(("source", "target"), zip(*pairs, strict=True), strict=True):
        model = io.BytesIO()
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(texts), model_writer=model, vocab_size=24, minloglevel=2
        )
        (folder / f"{name}.spm").write_bytes(model.getvalue())
        splitter = sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())
        pieces += splitter.id_to_piece(list(range(24)))
    ids = {piece: number for number, piece in enumerate(dict.fromkeys(pieces))}
    (folder / "vocab.json").write_text(json.dumps(ids))
    for name in "config.json", "model.safetensors":
        shutil.copy(tiny_folder("marian") / name, folder)

    result = fine_tune(folder, tmp_path, pairs, steps=1, valid_pairs=2)
    tokenizer = transformers.AutoTokenizer.from_pretrained(result.folder)
    expected = [tokenizer(source, text_target=target) for source, target in pairs]
    assert stored_examples(result) == sorted((one.input_ids, one.labels) for one in expected)
    assert expected[0].labels != tokenizer(pairs[0][1]).input_ids
