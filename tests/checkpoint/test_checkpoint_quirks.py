"""Ways in which published folders differ from freshly saved ones, against transformers."""

import json
import shutil
import warnings

import numpy as np
import pytest
import tokenizers
from checkpoints import (
    CONFIGS,
    FAMILIES,
    Reference,
    assert_decodes_like,
    random_model,
    reference,
    tiny,
    tiny_folder,
)
from layouts import layout_folder, with_layout
from safetensors.numpy import load_file, save_file

import shiftright
from shiftright import ShiftrightError

TOKENS = list(range(4, 30))


def copy_of(name, tmp_path, drop=(), **changes):
    folder = shutil.copytree(tiny_folder(name), tmp_path / name)
    config = json.loads((folder / "config.json").read_text()) | changes
    (folder / "config.json").write_text(json.dumps({k: config[k] for k in config.keys() - drop}))
    return folder


def logits(model):
    has_encoder = model.has_encoder if isinstance(model, Reference) else model.spec.encoder
    return model.logits(TOKENS, TOKENS[::-1] if has_encoder else None)


def assert_same_logits(folder):
    np.testing.assert_allclose(
        logits(shiftright.load(folder, threads=1)), logits(Reference(folder)), atol=2e-4
    )


_OLD_T5 = ["scale_decoder_outputs", "dense_act_fn", "is_gated_act"]


@pytest.mark.parametrize(
    ("name", "drop", "changes"),
    [
        ("t5", _OLD_T5, {}),
        ("t5", ["num_decoder_layers", "relative_attention_max_distance"], {}),
        ("t5", [], {"scale_decoder_outputs": False, "tie_word_embeddings": True}),
        ("t5", [], {"dense_act_fn": "silu"}),
        ("t5-gated", _OLD_T5, {"tie_word_embeddings": False}),
        ("mt5", ["feed_forward_proj", *_OLD_T5], {}),
        ("m2m_100", ["scale_embedding", "activation_function"], {}),
        ("mbart", ["scale_embedding", "activation_function"], {}),
        ("gpt2", [], {"scale_attn_weights": False}),
        ("gpt2", [], {"activation_function": "gelu_pytorch_tanh"}),
        ("llama", ["rope_parameters", "tie_word_embeddings"], {}),
        ("llama", [], {"rope_scaling": {"rope_type": "linear", "factor": 4.0}}),
        ("qwen2", ["layer_types"], {"sliding_window": 4, "max_window_layers": 0}),
    ],
)
def test_old_absent_and_overriding_keys(tmp_path, name, drop, changes):
    folder = copy_of(name, tmp_path, drop, **changes)
    if name == "t5-gated":  # as flan-T5, it has a head of its own
        tensors = load_file(folder / "model.safetensors")
        tensors["lm_head.weight"] = tensors["shared.weight"][::-1].copy()
        save_file(tensors, folder / "model.safetensors")
    assert_same_logits(folder)


def test_qwen3_heads_have_128_channels_by_default(tmp_path):
    folder = copy_of("qwen3", tmp_path)
    random_model("qwen3", CONFIGS["qwen3"][1] | {"head_dim": 128}).save_pretrained(folder)
    config = json.loads((folder / "config.json").read_text())
    del config["head_dim"]
    (folder / "config.json").write_text(json.dumps(config))
    assert_same_logits(folder)


@pytest.mark.parametrize("kind", ["dynamic", "proportional"])
def test_other_rotary_scalings_are_refused(tmp_path, kind):
    with pytest.raises(ShiftrightError, match=kind):
        shiftright.load(copy_of("llama", tmp_path, rope_scaling={"type": kind, "factor": 2}))


@pytest.mark.parametrize(
    "member", ["model.encoder.embed_tokens", "model.decoder.embed_tokens", "lm_head"]
)
def test_any_member_of_a_tied_group_will_do(tmp_path, member):
    path = copy_of("bart", tmp_path) / "model.safetensors"
    tensors = load_file(path)
    tensors[f"{member}.weight"] = tensors.pop("model.shared.weight")
    save_file(tensors, path)
    assert (logits(shiftright.load(path.parent)) == logits(tiny("bart"))).all()


def test_truncation_and_padding_in_a_tokenizer_file_are_switched_off(tmp_path):
    path = copy_of("gpt2", tmp_path) / "tokenizer.json"
    saved = tokenizers.Tokenizer.from_file(str(path))
    saved.enable_truncation(2)
    saved.enable_padding(length=8)
    saved.save(str(path))
    assert shiftright.load(path.parent).tokenizer.encode("w5 w6 w7") == [5, 6, 7]


@pytest.mark.parametrize("layout", ["mt5", "nllb", "qwen2"])
def test_logits_beyond_the_tokenizer_decode_to_nothing(layout):
    model = with_layout(layout)
    surplus, ids = model.spec.decoder.vocabulary - 1, model.tokenizer.encode("the ferry")
    assert surplus >= len(reference(layout_folder(layout)).tokenizer)
    assert model.tokenizer.decode([*ids, surplus]) == "the ferry"


@pytest.mark.parametrize("name", FAMILIES)
@pytest.mark.parametrize("beams", [1, 3])
@pytest.mark.parametrize("ends", [list(range(4, 50)), [2]])
def test_lengths_without_new_count_the_decoders_prompt(name, beams, ends):
    options = {"min_length": 8, "max_length": 12, "num_beams": beams, "eos_token_id": ends}
    assert_decodes_like(tiny(name), reference(tiny_folder(name)), "w5 w6 w7", **options)


@pytest.mark.parametrize("name", ["marian", "marian-separate"])
def test_marian_keeps_its_tied_head_whatever_the_file_stores(tmp_path, name):
    path = copy_of(name, tmp_path) / "model.safetensors"
    tensors = load_file(path)
    tables = ["model.decoder.embed_tokens.weight", "model.shared.weight", "lm_head.weight"]
    table = next(tensors[key] for key in tables if key in tensors)
    tensors[tables[0]] = table.copy()
    save_file(tensors | {"lm_head.weight": table.copy()}, path)
    with warnings.catch_warnings(action="error"):
        assert (logits(shiftright.load(path.parent)) == logits(tiny(name))).all()

    save_file(tensors | {"lm_head.weight": table[::-1].copy()}, path)
    with pytest.warns(shiftright.ShiftrightWarning, match="the embedding is used"):
        assert (logits(shiftright.load(path.parent)) == logits(tiny(name))).all()

    config = path.with_name("config.json")
    config.write_text(json.dumps(json.loads(config.read_text()) | {"has_own_head": True}))
    assert_same_logits(path.parent)
