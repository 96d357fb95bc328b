"""A merged folder is a plain checkpoint, with the weights that peft's merge gives."""

import json
import shutil
from pathlib import Path

import pytest
import torch
from adapters import assert_has_logits_of, base_model, random_adapter
from checkpoints import CONFIGS, FAMILIES, VOCABULARY, tiny_folder
from toy import files_in, run, write_records

import shiftright
from shiftright import ShiftrightError
from shiftright.training import merging
from shiftright.training.api import merge


def assert_same_weights(folder, expected, **tolerances):
    found, problems = type(expected).from_pretrained(folder, output_loading_info=True)
    assert not any(problems.values()), problems
    torch.testing.assert_close(found.state_dict(), expected.state_dict(), **tolerances)


@pytest.mark.parametrize("name", CONFIGS)
def test_every_family_gets_pefts_weights(name, tmp_path):
    expected = random_adapter(tiny_folder(name), tmp_path / "adapter").merge_and_unload()
    folder = merge(tmp_path / "adapter", output=tmp_path / "whole")
    assert_same_weights(folder, expected)
    assert_has_logits_of(shiftright.load(folder, threads=1), expected)
    assert not list(folder.glob("adapter*")) + list(folder.glob(".*"))


def test_a_marian_models_trained_head_is_not_taken_for_a_faulty_one(tmp_path):
    expected = random_adapter(tiny_folder("marian"), tmp_path / "a", target_modules=["lm_head"])
    folder = merge(tmp_path / "a", output=tmp_path / "whole")
    assert_has_logits_of(shiftright.load(folder, threads=1), expected)


def test_a_speech_model_too(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "speech")
    from whispers import whisper_folder

    adapter = random_adapter(whisper_folder("english-only"), tmp_path / "adapter")
    assert_same_weights(
        merge(tmp_path / "adapter", output=tmp_path / "m"), adapter.merge_and_unload()
    )


@pytest.mark.slow
@pytest.mark.parametrize("tokens", [None, VOCABULARY + 4])
@pytest.mark.parametrize(
    "settings",
    [{"use_dora": True}, {"target_modules": ["lm_head"]}, {"modules_to_save": ["lm_head"]}],
    ids=str,
)
@pytest.mark.parametrize("name", [*FAMILIES, "llama3"])
def test_a_trained_head_and_new_tokens_are_kept(name, settings, tokens, tmp_path):
    """The reference is peft's adapted model, since its merge would also change a tied table."""
    expected = random_adapter(tiny_folder(name), tmp_path / "adapter", tokens, **settings)
    folder = merge(tiny_folder(name), adapter=tmp_path / "adapter", output=tmp_path / "whole")
    ours = shiftright.load(folder, threads=1)
    assert_has_logits_of(ours, expected)
    assert_has_logits_of(ours, base_model(folder))


@pytest.mark.parametrize("dtype", ["bfloat16", "float16"])
def test_a_large_model_is_saved_in_shards_and_may_be_rounded(tmp_path, monkeypatch, dtype):
    monkeypatch.setattr(merging, "_SHARD_BYTES", 4000)
    expected = random_adapter(tiny_folder("llama"), tmp_path / "adapter").merge_and_unload()
    folder = merge(tmp_path / "adapter", output=tmp_path / "whole", dtype=dtype)
    assert len(list(folder.glob("model-000??-of-000??.safetensors"))) > 1
    assert_same_weights(folder, expected.to(getattr(torch, dtype)))
    assert_has_logits_of(shiftright.load(folder, threads=1), base_model(folder))


@pytest.mark.slow
def test_the_command_merges_a_runs_adapter_with_its_new_languages(tmp_path):
    base = shutil.copytree(tiny_folder("t5"), tmp_path / "base")
    config = json.loads((base / "config.json").read_text())
    config["task_specific_params"] = {"translation_en_to_de": {"prefix": "w50 "}}
    (base / "config.json").write_text(json.dumps(config))
    data = write_records(tmp_path / "a.jsonl", [{"en": "w4 w5", "es": "w6"}])
    settings = {"source_language": "en", "target_language": "es", "lora_rank": 2, "steps": 2}
    tuned = shiftright.train(data=data, model=base, output=tmp_path / "m", threads=1, **settings)
    expected = shiftright.load(tuned.folder, threads=1).score("w4 w5", "w6", "en", "es")
    assert run("merge", "-m", tuned.folder, "-o", tmp_path / "whole").returncode == 0
    shutil.rmtree(base)
    assert (
        shiftright.load(tmp_path / "whole", threads=1).score("w4 w5", "w6", "en", "es") == expected
    )


def test_nothing_is_replaced_and_a_failure_leaves_nothing(tmp_path):
    base, adapter = shutil.copytree(tiny_folder("llama"), tmp_path / "base"), tmp_path / "adapter"
    random_adapter(base, adapter, spread=1000)
    before = files_in(tmp_path)
    for model, settings, message in [
        (adapter, {"output": adapter}, "already holds files"),
        (adapter, {"output": base}, "already holds files"),
        (adapter, {"output": base / "config.json"}, "is a file"),
        (adapter, {"dtype": "int8"}, "float32"),
        (adapter, {"dtype": "float16"}, "too large for float16"),
        (base, {}, "whole model already"),
    ]:
        with pytest.raises(ShiftrightError, match=message):
            merge(model, **{"output": tmp_path / "whole"} | settings)
    assert files_in(tmp_path) == before
    assert not (tmp_path / "whole").exists()
