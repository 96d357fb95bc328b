"""Sliding windows and stretched rotations, far past where they begin to matter."""

import itertools
import json
import shutil

import numpy as np
import pytest
import torch
import transformers
from checkpoints import CONFIGS, LONG_AFTER, Reference, reference, text_of, tiny, tiny_folder
from hypothesis import given, settings
from hypothesis import strategies as st
from safetensors.torch import load_file, save_file
from torch_devices import DEVICES

import shiftright
from shiftright.backends.torch.backend import TorchBackend
from shiftright.checkpoint.checkpoint import open_checkpoint
from shiftright.engine.admission import Budget
from shiftright.engine.scheduler import Scheduler
from shiftright.model import Model

NAMES = ["gemma3", "mistral", "phi3", "phi3-long", "smollm3", "llama-yarn"]


def tokens(count, seed=0):
    return np.random.default_rng(seed).integers(4, 53, count).tolist()


def decode_with(monkeypatch, model, decode):
    def in_one_slice(batch, queries, seconds):
        yield
        return decode(batch, queries)

    monkeypatch.setattr(model._backend, "decode", decode)
    monkeypatch.setattr(model._backend, "decode_in_slices", in_one_slice)


def with_budget(name, torch_device=None, **budget):
    checkpoint = open_checkpoint(tiny_folder(name))
    if torch_device:
        backend = TorchBackend(checkpoint, torch.device(torch_device), torch.float32)
    else:
        backend = shiftright.load(tiny_folder(name), threads=2)._backend
    scheduler = Scheduler(backend, Budget(**budget))
    return Model(checkpoint, tiny(name).tokenizer, backend, scheduler, None)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("torch_device", [None, *DEVICES])
def test_logits_of_a_prompt_in_chunks(name, torch_device):
    model, expected = with_budget(name, torch_device, tokens=16), reference(tiny_folder(name))
    for count in LONG_AFTER, LONG_AFTER + 1, 230:
        ids = tokens(count)
        np.testing.assert_allclose(model.logits(ids), expected.logits(ids), atol=5e-4)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("beams", [1, 3])
def test_each_step_is_a_whole_pass_of_transformers(name, beams):
    prompt, expected = tokens(4) * 3, reference(tiny_folder(name))
    options = {"num_beams": beams, "min_new_tokens": 70, "max_new_tokens": 70}
    result = tiny(name).generate(prompt, **options)
    for step in 0, *range(LONG_AFTER - 14, LONG_AFTER - 8), 69:
        logits = torch.tensor(expected.logits([*prompt, *result.token_ids[:step]])[-1])
        logprob = float(logits.log_softmax(0)[result.token_ids[step]])
        assert result.logprobs[step] == pytest.approx(logprob, abs=5e-4)


@pytest.mark.parametrize("name", NAMES)
def test_greedy_tokens_are_transformers(name):
    prompt, options = text_of(tokens(12)), {"min_new_tokens": 30, "max_new_tokens": 30}
    (expected,), _ = reference(tiny_folder(name)).generate(prompt, **options)
    assert tiny(name).generate(prompt, **options).token_ids == expected


@pytest.mark.parametrize("precision", ["float32", "int8"])
@given(
    name=st.sampled_from(NAMES),
    lengths=st.lists(st.sampled_from([3, 17, 20, 21, 22, 40, 150]), min_size=1, max_size=4),
    seed=st.integers(0, 9),
)
@settings(max_examples=12)
def test_batches_drafts_and_shared_prefixes_change_no_bit(precision, name, lengths, seed):
    prompts = [(tokens(5, seed) * 30)[:length] for length in lengths]
    options = {"min_new_tokens": 12, "max_new_tokens": 12}
    plain = shiftright.load(tiny_folder(name), precision=precision, draft=False, cache_mib=0)
    expected = [plain.generate(prompt, **options) for prompt in prompts]
    assert tiny(name, precision).generate(prompts, **options) == expected
    assert tiny(name, precision).usage.cache_bytes == 0


def stretched_phi(folder, long_after, **budget):
    path = shutil.copytree(tiny_folder("phi3-long"), folder) / "config.json"
    config = json.loads(path.read_text()) | {"original_max_position_embeddings": long_after}
    path.write_text(json.dumps(config))
    model = shiftright.load(folder, threads=2)
    scheduler = Scheduler(model._backend, Budget(**budget))
    return Model(model._checkpoint, model.tokenizer, model._backend, scheduler, None)


@pytest.mark.parametrize(
    "options", [{}, {"num_beams": 3}, {"do_sample": True, "seed": 1, "num_return_sequences": 3}]
)
@pytest.mark.parametrize("prompt_length", [5, 190])
def test_growing_long_keeps_to_the_budget_of_a_step(tmp_path, monkeypatch, options, prompt_length):
    prompts = [[*tokens(prompt_length), last] for last in range(4, 8)]
    options = options | dict.fromkeys(["min_new_tokens", "max_new_tokens"], 210 - prompt_length)
    expected = stretched_phi(tmp_path / "whole", 200, tokens=9999).generate(prompts, **options)
    model, sizes = stretched_phi(tmp_path / "chunked", 200, tokens=32, draft_tokens=0), []
    decode = model._backend.decode

    def counting(batch, queries):
        sizes.append(len(batch.token_ids))
        return decode(batch, queries)

    decode_with(monkeypatch, model, counting)
    assert model.generate(prompts, **options) == expected
    assert max(sizes) <= 32 + 16 * len(prompts)  # each job may always add a page
    assert model.usage.cache_bytes == 0


def test_a_sequence_that_grew_long_shares_its_pages(tmp_path):
    model, prompt = stretched_phi(tmp_path / "warm", 200), tokens(190)
    request = model.request({"min_new_tokens": 40, "max_new_tokens": 40})
    request.run([first := request.generation(prompt, "The prompt")])
    next_turn = [*prompt, *request.result(first).token_ids, 7]
    request.run([second := request.generation(next_turn, "The prompt")])
    assert (first.cached_tokens, second.cached_tokens) == (0, 224)
    cold = stretched_phi(tmp_path / "cold", 200)
    assert request.result(second) == cold.generate(next_turn, min_new_tokens=40, max_new_tokens=40)
    request.run([again := request.generation(prompt, "The prompt")])
    assert (request.result(again), again.cached_tokens) == (request.result(first), 176)


@pytest.mark.parametrize("beams", [1, 3])
def test_a_restart_at_any_step_of_growing_long(monkeypatch, beams):
    options = {"num_beams": beams, "min_new_tokens": 7, "max_new_tokens": 7}
    prompts = [tokens(LONG_AFTER - 3, seed) for seed in range(2)]
    expected = tiny("phi3-long").generate(prompts, **options)
    model = with_budget("phi3-long", tokens=16, idle_cache_bytes=0)
    decode = model._backend.decode

    def failing_once(batch, queries):
        if next(steps_left) == 0:
            raise MemoryError
        return decode(batch, queries)

    decode_with(monkeypatch, model, failing_once)
    for step in range(1, 8):  # while both run, since a job that fails alone is not restarted
        steps_left = itertools.count(step, -1)
        assert model.generate(prompts, **options) == expected


@pytest.mark.parametrize("prefix", ["language_model.model.", "model.language_model."])
def test_the_text_model_inside_a_multimodal_gemma(tmp_path, prefix):
    folder = shutil.copytree(tiny_folder("gemma3"), tmp_path / "both")
    vision = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1}
    vision |= {"num_attention_heads": 1, "image_size": 8, "patch_size": 4}
    text = CONFIGS["gemma3"][1] | {"vocab_size": 53}
    config = transformers.Gemma3Config(
        text_config=text, vision_config=vision, mm_tokens_per_image=1
    )
    model = transformers.Gemma3ForConditionalGeneration(config).eval()
    model.model.language_model.load_state_dict(Reference(folder).model.model.state_dict())
    model.save_pretrained(folder)
    weights = load_file(folder / "model.safetensors")
    assert any("vision" in name for name in weights)
    renamed = {k.replace("language_model.model.", prefix): v for k, v in weights.items()}
    save_file(renamed, folder / "model.safetensors")
    with torch.no_grad():
        expected = model(input_ids=torch.tensor([tokens(40)])).logits[0]
    np.testing.assert_allclose(shiftright.load(folder).logits(tokens(40)), expected, atol=5e-4)


@pytest.mark.parametrize(
    ("name", "dropped", "changes"),
    [
        (
            "gemma3",
            ["rope_parameters", "layer_types"],
            {"sliding_window_pattern": 2, "rope_local_base_freq": 50, "rope_theta": 900}
            | {"rope_scaling": {"rope_type": "linear", "factor": 8.0}},
        ),
        ("gemma3", ["rope_parameters", "layer_types", "query_pre_attn_scalar"], {}),
        ("mistral", [], {"sliding_window": None}),
        (
            "smollm3",
            ["rope_parameters", "no_rope_layers", "layer_types"],
            {"no_rope_layer_interval": 2},
        ),
        (
            "phi3",
            ["rope_parameters"],
            {"rope_scaling": {"type": "su", "short_factor": [1.0] * 6, "long_factor": [4.0] * 6}}
            | {"original_max_position_embeddings": 16},
        ),
        (
            "qwen2",
            ["rope_parameters"],
            {
                "rope_scaling": {
                    "type": "yarn",
                    "factor": 4.0,
                    "original_max_position_embeddings": 32,
                }
            },
        ),
        (
            "llama-yarn",
            [],
            {
                "rope_scaling": {"rope_type": "yarn", "factor": 8.0, "truncate": False}
                | {"mscale": 1.0, "mscale_all_dim": 0.7, "beta_fast": 8.0, "rope_theta": 300.0}
            },
        ),
    ],
)
def test_older_keys_and_defaults(tmp_path, name, dropped, changes):
    path = shutil.copytree(tiny_folder(name), tmp_path / "copy") / "config.json"
    config = {k: v for k, v in json.loads(path.read_text()).items() if k not in dropped}
    path.write_text(json.dumps(config | changes))
    found, expected = (
        m.logits(tokens(90)) for m in (shiftright.load(path.parent), Reference(path.parent))
    )
    np.testing.assert_allclose(found, expected, atol=5e-4)


def test_yarn_raises_the_limit_to_its_scaled_length(tmp_path):
    path = shutil.copytree(tiny_folder("qwen2"), tmp_path / "copy") / "config.json"
    config = {k: v for k, v in json.loads(path.read_text()).items() if k != "rope_parameters"}
    yarn = {"type": "yarn", "factor": 4.0, "original_max_position_embeddings": 32}
    path.write_text(json.dumps(config | {"max_position_embeddings": 40, "rope_scaling": yarn}))
    model = shiftright.load(path.parent)
    expected = Reference(path.parent).logits(tokens(128))
    np.testing.assert_allclose(model.logits(tokens(128)), expected, atol=5e-4)
    with pytest.raises(shiftright.ShiftrightError, match="limit is 128"):
        model.logits(tokens(129))
