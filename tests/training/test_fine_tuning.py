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
from toy import stored_examples, toy_pairs, write_pairs

import shiftright
from shiftright.training.preparing.pretrained import open_start
from shiftright.training.storage.state import read_state

pytestmark = pytest.mark.slow

WORDS = [(text_of([i, i + 1]), text_of([i + 20])) for i in range(4, 12)]


def fine_tune(model, tmp_path, pairs, **settings):
    data = write_pairs(tmp_path / "pairs.tsv", pairs)
    settings = {"steps": 8, "valid_every": 8, "learning_rate": 0.003, "threads": 1} | settings
    settings = {"source_language": "en", "target_language": "de"} | settings
    return shiftright.train(
        data=data,
        valid_data=data,
        model=model,
        output=tmp_path / "tuned",
        precision="float32",
        **settings,
    )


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


def changed(name, tmp_path, file="config.json", **values):
    folder = shutil.copytree(tiny_folder(name), tmp_path / "original")
    (folder / file).write_text(json.dumps(json.loads((folder / file).read_text()) | values))
    return folder


def trained_and_translated(folder, tmp_path, source, target):
    """The one example that training saw, after checking that translation starts the same way."""
    languages = {"source_language": source, "target_language": target}
    result = fine_tune(folder, tmp_path, WORDS[:1], steps=1, **languages)
    [(ids, labels)] = stored_examples(result.folder)
    start_id = open_start(result.folder, read_state(result.folder / "training-state")[0])[
        1
    ].start_id
    request = shiftright.load(result.folder, threads=1).translator(source, target).request
    job = request.generation(WORDS[0][0], "")
    assert (list(job.source), list(job.prompt)) == (ids, [start_id])
    assert request.options.forced_bos_token_id in (None, labels[0])
    return ids, labels, start_id


@pytest.mark.parametrize("languages", [("en", "de"), ("en-GB", "deu"), (None, "de")])
def test_sources_get_the_prefix_that_translation_adds(tmp_path, languages):
    tasks = {"translation_en_to_de": {"prefix": "w50 "}}
    folder = changed("t5", tmp_path, task_specific_params=tasks)
    assert trained_and_translated(folder, tmp_path, *languages)[:2] == ([50, 4, 5, 1], [24, 1])


def test_a_new_pair_is_declared_beside_the_old_ones(tmp_path):
    tasks = {"translation_en_to_zh": {"prefix": "w50 "}}
    folder = changed("t5", tmp_path, task_specific_params=tasks)
    trained_and_translated(folder, tmp_path, "pt-BR", "zh-Hant")
    prefix = "translate Brazilian Portuguese to Traditional Chinese: "
    config = json.loads((tmp_path / "tuned" / "config.json").read_text())
    assert config["task_specific_params"] == tasks | {
        "translation_pt_BR_to_zh_Hant": {"prefix": prefix}
    }


def test_a_summariser_that_learns_to_translate_drops_its_limits_on_length(tmp_path):
    folder = changed("bart", tmp_path, "generation_config.json", min_length=56, max_length=60)
    result = fine_tune(folder, tmp_path, WORDS[:1], steps=1)
    model = shiftright.load(result.folder, threads=1)
    options = model.translator().request.options
    assert (options.min_length, options.max_length) == (0, model.spec.decoder.max_length)


@pytest.mark.parametrize(
    ("family", "kind", "codes", "expected"),
    [
        ("m2m_100", "Nllb", ("por_Latn", "zho_Hans", "zho_Hant"), ([50, 4, 5, 1], [52, 24, 1])),
        ("mbart", "MBart50", ("pt_XX", "zh_CN", "zh_TW"), ([50, 4, 5, 1], [52, 24, 1])),
        ("mbart", "MBart", ("pt_XX", "zh_CN", "zh_TW"), ([4, 5, 1, 50], [24, 1], 52)),
    ],
)
def test_ordinary_codes_become_language_tokens(tmp_path, family, kind, codes, expected):
    folder = changed(family, tmp_path, "tokenizer_config.json", tokenizer_class=f"{kind}Tokenizer")
    text = (folder / "tokenizer.json").read_text()
    for token, code in enumerate(["eng_Latn", "en_XX", *codes], 48):
        text = text.replace(f'"w{token}"', f'"{code}"')
    text = text.replace('"w', '"▁w') if family == "mbart" else text
    (folder / "tokenizer.json").write_text(text)
    with pytest.raises(shiftright.ShiftrightError, match=f"to fi. It knows .*{codes[0]}"):
        fine_tune(folder, tmp_path, WORDS, source_language="pt", target_language="fi")
    found = trained_and_translated(folder, tmp_path, "pt-BR", "zh-Hant")
    assert found[: len(expected)] == expected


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
    assert stored_examples(result.folder) == sorted((one.input_ids, one.labels) for one in expected)
    assert expected[0].labels != tokenizer(pairs[0][1]).input_ids
