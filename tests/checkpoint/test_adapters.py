"""PEFT adapters give peft's logits."""

import pickle
import shutil

import numpy as np
import pytest
import torch
import transformers
from adapters import assert_has_logits_of, random_adapter, set_config
from checkpoints import CONFIGS, FAMILIES, VOCABULARY, tiny, tiny_folder
from safetensors.torch import load_file, save_file

import shiftright
from shiftright import ShiftrightError, ShiftrightWarning
from shiftright.backends.torch.weights import TorchWeights
from shiftright.checkpoint.checkpoint import open_checkpoint
from shiftright.generation.fingerprint import fingerprint

TABLES = {"gpt2": "wte"}
SETTINGS = {
    "rslora": {"use_rslora": True},
    "patterns": {
        "rank_pattern": {"q_proj": 5, "q": 2, r"^transformer\.h\.1\.attn\.c_attn": 1},
        "alpha_pattern": {r"1\.mlp\..*": 9, "fc1": 0.5, "wo": 11, "q_proj": 2},
    },
    "dora": {"use_dora": True},
    "all biases": {"bias": "all"},
    "own biases": {"bias": "lora_only"},
    "norms": {"modules_to_save": ["norm", "ln_f"]},
    "bin": {"saving": {"safe_serialization": False}},
}


def edit_tensors(folder, edit):
    path = folder / "adapter_model.safetensors"
    save_file(edit({k: v.clone() for k, v in load_file(path).items()}), path)


@pytest.mark.parametrize("name", CONFIGS)
def test_every_family(name, tmp_path):
    expected = random_adapter(tiny_folder(name), tmp_path)
    assert_has_logits_of(shiftright.load(tmp_path), expected)


@pytest.mark.slow
@pytest.mark.parametrize("setting", SETTINGS)
@pytest.mark.parametrize("name", FAMILIES)
def test_settings(name, setting, tmp_path):
    expected = random_adapter(tiny_folder(name), tmp_path, **SETTINGS[setting])
    assert_has_logits_of(shiftright.load(tiny_folder(name), adapter=tmp_path), expected)


@pytest.mark.parametrize("name", ["gpt2", "bart", "llama-biased"])
def test_lora_bias(name, tmp_path):
    expected = random_adapter(tiny_folder(name), tmp_path, lora_bias=True)
    assert_has_logits_of(shiftright.load(tmp_path), expected)


def table_settings(name):
    table = TABLES.get(name, "embed_tokens")
    settings = {
        "table": {"target_modules": [table]},
        "table dora": {"target_modules": [table], "use_dora": True},
        "head": {"target_modules": ["lm_head"]},
        "both": {"target_modules": [table, "lm_head"]},
        "copied table": {"modules_to_save": [table]},
        "copied head": {"modules_to_save": ["lm_head"]},
        "both copied": {"modules_to_save": [table, "lm_head"]},
        "nothing": {},
    }
    if name in ("gpt2", "llama", "llama3", "gemma3"):
        settings["rows"] = {"trainable_token_indices": [7, 52]}
        settings["named rows"] = {"trainable_token_indices": {table: [9], "lm_head": [4, 3]}}
    if name in ("gpt2", "llama3"):
        settings["kept tied"] = {"target_modules": [table], "ensure_weight_tying": True}
        settings["copy kept tied"] = {"modules_to_save": [table], "ensure_weight_tying": True}
    return [pytest.param(name, values, id=f"{name}-{key}") for key, values in settings.items()]


@pytest.mark.slow
@pytest.mark.parametrize("tokens", [None, VOCABULARY + 4])
@pytest.mark.parametrize(
    ("name", "settings"),
    [case for name in [*FAMILIES, "llama3", "gemma3"] for case in table_settings(name)],
)
def test_tables_and_heads(name, settings, tokens, tmp_path):
    if tokens and name in ("t5", "bart") and "embed_tokens" in str(settings):
        tokens = None  # resizing makes their tables one module, which peft knows only as "shared"
    expected = random_adapter(tiny_folder(name), tmp_path, tokens, **settings)
    assert_has_logits_of(shiftright.load(tmp_path), expected)


def test_a_16_bit_base_and_adapter_are_merged_in_float32(tmp_path):
    expected = random_adapter(tiny_folder("llama", "bfloat16"), tmp_path, target_modules=["v_proj"])
    edit_tensors(tmp_path, lambda tensors: {k: v.bfloat16() for k, v in tensors.items()})
    for parameter in expected.parameters():
        parameter.data = parameter.data.bfloat16().float()
    assert_has_logits_of(shiftright.load(tmp_path), expected)


@pytest.mark.parametrize("name", FAMILIES)
def test_int8_and_pytorch_get_the_merged_weights(name, tmp_path):
    folder, merged = tmp_path / "adapter", tmp_path / "merged"
    shutil.copytree(tiny_folder(name), merged)
    random_adapter(tiny_folder(name), folder).merge_and_unload().save_pretrained(merged)
    source = [5, 6, 1] if name in ("t5", "bart") else None
    found, wanted = (
        shiftright.load(path, precision="int8").logits([3, 4, 5], source)
        for path in (folder, merged)
    )
    np.testing.assert_allclose(found, wanted, atol=0.05)
    assert np.abs(found - tiny(name, "int8").logits([3, 4, 5], source)).max() > 0.1

    width = tiny(name).spec.decoder.width
    inner = tiny(name).spec.decoder.feed_forward.width
    found, wanted = (
        TorchWeights(open_checkpoint(path).parameters, torch.device("cpu"), torch.float32)
        .linear("decoder.1.feed_forward.contract", width, inner, bias=False)
        .matrix
        for path in (folder, merged)
    )
    torch.testing.assert_close(found, wanted)


def test_an_adapter_beside_its_weights_is_applied_once(tmp_path):
    shutil.copytree(tiny_folder("llama"), tmp_path, dirs_exist_ok=True)
    random_adapter(tiny_folder("llama"), tmp_path)
    set_config(tmp_path, base_model_name_or_path="/nowhere")
    expected = transformers.AutoModelForCausalLM.from_pretrained(tmp_path)
    model = shiftright.load(tmp_path)
    for same in (
        model,
        shiftright.load(tmp_path, adapter=tmp_path),
        pickle.loads(pickle.dumps(model)),
    ):
        assert_has_logits_of(same, expected)


def test_an_adapter_goes_over_an_adapted_model(tmp_path):
    first, merged, second = (tmp_path / name for name in ("first", "merged", "second"))
    random_adapter(tiny_folder("llama"), first).merge_and_unload().save_pretrained(merged)
    expected = random_adapter(merged, second, use_dora=True)
    assert_has_logits_of(shiftright.load(first, adapter=second), expected)
    set_config(second, base_model_name_or_path=str(first))
    assert_has_logits_of(pickle.loads(pickle.dumps(shiftright.load(second))), expected)


def test_the_adapters_tokenizer_template_and_settings_are_used(tmp_path):
    expected = random_adapter(tiny_folder("llama3"), tmp_path, VOCABULARY + 1)
    tokenizer = transformers.AutoTokenizer.from_pretrained(tiny_folder("llama3"))
    tokenizer.add_tokens(["<new>"])
    tokenizer.chat_template = "<new> {{ messages[0].content }}"
    tokenizer.save_pretrained(tmp_path)
    (tmp_path / "generation_config.json").write_text('{"max_new_tokens": 2}')
    model = shiftright.load(tmp_path)
    assert model.tokenizer.encode(model.request({}, chat=True).chat_prompt("w5")) == [VOCABULARY, 5]
    assert len(model.chat("w5").token_ids) == 2
    assert_has_logits_of(model, expected, (VOCABULARY, 5))


def test_a_pickle_finds_a_base_that_was_named_by_a_relative_path(tmp_path, monkeypatch):
    shutil.copytree(tiny_folder("gpt2"), tmp_path / "base")
    monkeypatch.chdir(tmp_path)
    expected = random_adapter("base", "tuned")
    pickled = pickle.dumps(shiftright.load("tuned"))
    monkeypatch.chdir(tmp_path / "base")
    assert_has_logits_of(pickle.loads(pickled), expected)


def test_even_a_slight_adapter_changes_the_fingerprint(tmp_path):
    def of(adapter):
        return fingerprint(shiftright.load(tiny_folder("t5"), adapter=adapter).request({}))

    random_adapter(tiny_folder("t5"), tmp_path / "one", spread=1e-7)
    random_adapter(tiny_folder("t5"), tmp_path / "other", spread=2e-7)
    shutil.copytree(tmp_path / "one", tmp_path / "copy")
    assert len({of(None), of(tmp_path / "one"), of(tmp_path / "other")}) == 3
    assert of(tmp_path / "one") == of(tmp_path / "copy")


def test_a_loaded_model_outlives_its_adapters_file(tmp_path):
    expected = random_adapter(tiny_folder("gpt2"), tmp_path, modules_to_save=["wte", "lm_head"])
    model = shiftright.load(tmp_path)
    path = tmp_path / "adapter_model.safetensors"
    with path.open("r+b") as file:
        file.write(bytes(path.stat().st_size))
    assert_has_logits_of(model, expected)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("adapter")
    random_adapter(tiny_folder("llama"), folder)
    return folder


@pytest.fixture
def adapter(saved, tmp_path):
    return shutil.copytree(saved, tmp_path / "adapter")


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("peft_type", "PREFIX_TUNING"),
        ("task_type", "SEQ_CLS"),
        ("init_lora_weights", "pissa"),
        ("init_lora_weights", "olora"),
        ("layer_replication", [[0, 2], [1, 2]]),
        ("alora_invocation_tokens", [5]),
        ("target_parameters", ["experts.gate_up_proj"]),
        ("use_qalora", True),
        ("a_setting_of_the_future", 2),
        ("r", "8"),
        ("lora_alpha", None),
        ("rank_pattern", {"(": 2}),
        ("alpha_pattern", {"q_proj": "two"}),
        ("modules_to_save", "lm_head"),
    ],
)
def test_other_settings_are_refused_by_name(adapter, key, value):
    set_config(adapter, **{key: value})
    with pytest.raises(ShiftrightError, match=f"sets {key} to"):
        shiftright.load(adapter)


_QUERY = "base_model.model.model.layers.0.self_attn.q_proj"


@pytest.mark.parametrize(
    ("added", "removed", "message"),
    [
        ({"base_model.model.score.weight": [2, 66]}, None, "score.weight, for which"),
        ({f"{_QUERY}.lora_E": [3, 1]}, None, "lora_E, for which"),
        ({f"{_QUERY}.lora_embedding_B": [66, 3]}, None, "lora_embedding_B"),
        ({f"{_QUERY}.lora_A.default.weight": [3, 66]}, None, "lora_A.* twice"),
        ({f"{_QUERY}.lora_B.bias": [132]}, None, "lora_bias"),
        ({f"{_QUERY}.lora_A.weight": [4, 66]}, None, r"shaped \[4, 66\], not \[3, 66\]"),
        ({"base_model.model.model.norm.weight": [5]}, None, r"shaped \[5\], not \[66\]"),
        ({}, f"{_QUERY}.lora_B.weight", "lacks the tensor .*q_proj.lora_B"),
    ],
)
def test_no_tensor_is_ignored(adapter, added, removed, message):
    added = {name: torch.ones(shape) for name, shape in added.items()}
    edit_tensors(adapter, lambda old: {k: v for k, v in old.items() if k != removed} | added)
    with pytest.raises(ShiftrightError, match=message):
        shiftright.load(adapter)


def test_a_module_that_never_runs_is_warned_of(tmp_path):
    expected = random_adapter(tiny_folder("t5"), tmp_path, modules_to_save=["shared"])
    with pytest.warns(ShiftrightWarning, match="shared.weight"):
        assert_has_logits_of(shiftright.load(tmp_path), expected)


@pytest.mark.parametrize("prefix", ["model.language_model.", "language_model.model."])
def test_an_adapter_of_a_multimodal_model_warns_of_its_vision_tower(prefix, tmp_path):
    base, folder = shutil.copytree(tiny_folder("gemma3"), tmp_path / "base"), tmp_path / "adapter"
    vision = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1}
    vision |= {"num_attention_heads": 1, "image_size": 8, "patch_size": 4}
    text = CONFIGS["gemma3"][1] | {"vocab_size": VOCABULARY}
    config = transformers.Gemma3Config(text_config=text, vision_config=vision)
    transformers.Gemma3ForConditionalGeneration(config).save_pretrained(base)
    settings = {"target_modules": ["q_proj"], "modules_to_save": ["embed_tokens", "lm_head"]}
    expected = random_adapter(base, folder, VOCABULARY + 2, **settings)
    edit_tensors(
        folder, lambda old: {k.replace("model.language_model.", prefix): old[k] for k in old}
    )
    with pytest.warns(ShiftrightWarning, match="2 tensors .* such as .*vision_tower"):
        assert_has_logits_of(shiftright.load(folder), expected)


def test_mistakes_are_explained(adapter, tmp_path):
    with pytest.raises(ShiftrightError, match=r"does not fit the model.*was made for"):
        shiftright.load(tiny_folder("gpt2"), adapter=adapter)
    with pytest.raises(ShiftrightError, match=r"has no adapter_config\.json"):
        shiftright.load(tiny_folder("gpt2"), adapter=tmp_path)
    with pytest.raises(ShiftrightError, match="name the adapter too"):
        shiftright.load(tiny_folder("gpt2"), adapter_revision="main")
    for base, message in [(None, "no base"), (str(adapter), "its own"), ("/gone", "for /gone")]:
        set_config(adapter, base_model_name_or_path=base)
        with pytest.raises(ShiftrightError, match=message):
            shiftright.load(adapter)
    (adapter / "adapter_model.safetensors").unlink()
    with pytest.raises(ShiftrightError, match=r"has no adapter_model\.safetensors"):
        shiftright.load(tiny_folder("llama"), adapter=adapter)
