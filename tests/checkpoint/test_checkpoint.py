import json
import shutil

import numpy as np
import pytest
from checkpoints import tiny, tiny_folder
from safetensors.numpy import load_file, save_file

import shiftright
from shiftright import ShiftrightError
from shiftright.checkpoint.checkpoint import open_checkpoint


@pytest.fixture
def copy_of(tmp_path):
    return lambda name: shutil.copytree(tiny_folder(name), tmp_path / name)


def edit_json(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def edit_tensors(folder, change):
    save_file(change(load_file(folder / "model.safetensors")), folder / "model.safetensors")


def test_tied_weights_are_one_array():
    parameters = open_checkpoint(tiny_folder("t5")).parameters
    names = ("head", "encoder.tokens", "decoder.tokens")
    assert len({parameters.weight(name, 53, 34)[0].ctypes.data for name in names}) == 1


def test_a_stored_head_wins_over_the_config(copy_of):
    folder = copy_of("gpt2")
    edit_tensors(folder, lambda t: t | {"lm_head.weight": 2 * t["transformer.wte.weight"]})
    assert (shiftright.load(folder).logits([5, 6]) == 2 * tiny("gpt2").logits([5, 6])).all()


def test_old_rotary_keys_mean_the_same(copy_of):
    folder = copy_of("llama-biased")
    old = {"rope_theta": 100, "rope_scaling": {"type": "linear", "factor": 3}}
    edit_json(folder / "config.json", rope_parameters=None, **old)
    assert shiftright.load(folder).spec == tiny("llama-biased").spec


def test_config_json_supplies_settings_only_without_a_generation_config(copy_of):
    folder = copy_of("gpt2")
    edit_json(folder / "config.json", max_length=4)
    assert len(shiftright.load(folder).generate("w5", suppress_tokens=[1]).token_ids) > 3
    (folder / "generation_config.json").unlink()
    assert len(shiftright.load(folder).generate("w5", suppress_tokens=[1]).token_ids) == 3


def test_json_files_may_have_a_byte_order_mark(copy_of):
    folder = copy_of("gpt2")
    (folder / "config.json").write_text((folder / "config.json").read_text(), "utf-8-sig")
    assert shiftright.load(folder).spec == tiny("gpt2").spec


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"model_type": "mamba"}, "'mamba' is not supported"),
        ({"architectures": ["LlamaForSequenceClassification"]}, "generates text"),
        ({"quantization_config": {"bits": 4}}, "quantization_config"),
        ({"rope_parameters": {"rope_type": "dynamic"}}, "'dynamic' is not supported"),
        ({"hidden_act": "mish"}, "'mish' is not supported"),
        ({"hidden_size": None}, "lacks hidden_size"),
        ({"hidden_size": "wide"}, "hidden_size"),
        ({"num_hidden_layers": 10**9}, "num_hidden_layers"),
        ({"num_hidden_layers": 3}, "layers.2.* is missing"),
        ({"intermediate_size": 96}, "is shaped"),
    ],
)
def test_a_foreign_config_is_refused(copy_of, changes, message):
    folder = copy_of("llama")
    edit_json(folder / "config.json", **changes)
    with pytest.raises(ShiftrightError, match=message):
        shiftright.load(folder)


@pytest.mark.parametrize("name", ["model.safetensors", "config.json", "tokenizer.json"])
@pytest.mark.parametrize("kept", [None, 0, 0.01, 0.9])
def test_a_missing_or_cut_file_is_named(copy_of, name, kept):
    path = copy_of("t5") / name
    if kept is None:
        path.unlink()
    else:
        path.write_bytes(path.read_bytes()[: int(path.stat().st_size * kept)])
    with pytest.raises(ShiftrightError, match=name):
        shiftright.load(path.parent)


def test_a_shard_index_cannot_point_outside_its_folder(copy_of):
    folder = copy_of("t5")
    (folder / "model.safetensors").rename(folder.parent / "other.safetensors")
    index = {"weight_map": {"shared.weight": "../other.safetensors"}}
    (folder / "model.safetensors.index.json").write_text(json.dumps(index))
    with pytest.raises(ShiftrightError, match="same folder"):
        shiftright.load(folder)


def test_a_setting_that_would_change_the_output_is_not_ignored(copy_of):
    folder = copy_of("gpt2")
    edit_json(folder / "generation_config.json", guidance_scale=3)
    with pytest.raises(ShiftrightError, match="guidance_scale"):
        shiftright.load(folder)


@pytest.mark.parametrize("precision", ["float32", "int8"])
@pytest.mark.parametrize("options", [{}, {"num_beams": 2}, {"top_p": 0.5}])
def test_weights_that_are_not_finite_give_an_error_and_no_text(copy_of, precision, options):
    folder = copy_of("llama")
    name = "model.layers.0.mlp.up_proj.weight"
    edit_tensors(folder, lambda t: t | {name: np.where(t[name] > 0.6, np.float32("nan"), t[name])})
    with pytest.raises(ShiftrightError, match="not finite"):
        shiftright.load(folder, precision=precision).generate("w5", **options)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"name": "./no/such/folder"}, "no model folder"),
        ({"name": __file__}, "is a file"),
        ({"name": "~no-such-user/model"}, "no model folder"),
        ({"name": "x" * 300}, "Cannot (open|get) the model"),
        ({"revision": 3}, "branch, tag or commit"),
        ({"name": None}, "hub name"),
        ({"precision": "int2"}, "float32, int8 or int4"),
        ({"device": "tpu"}, "device"),
        ({"threads": 0}, "threads"),
        ({"revision": "main"}, "no revisions"),
    ],
)
def test_bad_load_arguments(arguments, message):
    with pytest.raises(ShiftrightError, match=message):
        shiftright.load(**{"name": tiny_folder("t5")} | arguments)
