"""Decoding on the PyTorch back end, against the C++ one."""

import subprocess
import sys
from functools import cache

import numpy as np
import pytest
import torch
from checkpoints import CONFIGS, FAMILIES, VOCABULARY, text_of, tiny, tiny_folder
from torch_devices import each_device

import shiftright
from shiftright import ShiftrightError
from shiftright.backends.torch.backend import TorchBackend
from shiftright.checkpoint.checkpoint import open_checkpoint
from shiftright.engine.scheduler import Scheduler


@cache
def on_torch(name, device="cpu", dtype=torch.float32):
    checkpoint = open_checkpoint(tiny_folder(name))
    backend = TorchBackend(checkpoint, torch.device(device), dtype)
    return shiftright.Model(
        checkpoint, native(name).tokenizer, backend, Scheduler(backend), load_again=None
    )


def native(name):
    return tiny(name, threads=1)


def tokens(length, seed=0):
    return np.random.default_rng(seed).integers(4, VOCABULARY, length).tolist()


def inputs(name, length):
    return tokens(length), tokens(31, seed=1) if native(name).spec.encoder else None


@each_device
@pytest.mark.parametrize("name", CONFIGS)
def test_logits_match_the_kernels(name, device):
    arguments = inputs(name, 70)
    found = on_torch(name, device).logits(*arguments)
    np.testing.assert_allclose(found, native(name).logits(*arguments), atol=2e-4)


@each_device
@pytest.mark.parametrize("name", FAMILIES)
@pytest.mark.parametrize(
    "options", [{}, {"num_beams": 3, "no_repeat_ngram_size": 2}, {"top_p": 0.9, "seed": 5}]
)
def test_a_batch_of_unequal_prompts_decodes_to_the_same_tokens(name, device, options):
    prompts = [text_of(tokens(length, seed=length)) for length in (1, 40, 3, 17, 4)]
    found, expected = (
        [result.token_ids for result in model.generate(prompts, max_new_tokens=20, **options)]
        for model in (on_torch(name, device), native(name))
    )
    assert found == expected


@each_device
@pytest.mark.parametrize("name", ["t5", "llama"])
@pytest.mark.parametrize(
    "options",
    [
        {"min_p": 0.2, "seed": 1},
        {"typical_p": 0.7, "seed": 2, "top_logprobs": 3},
        {"logit_bias": {7: 4.0}, "frequency_penalty": 0.8, "repetition_penalty": 1.3},
        {"num_beams": 3, "renormalize_logits": True, "suppress_tokens": [5, 6]},
        {"num_beams": 4, "num_beam_groups": 2, "diversity_penalty": 1.0},
        {"num_beams": 3, "do_sample": True, "seed": 3},
        {"num_beams": 3, "force_words": ["w9"], "bad_words": ["w8"]},
        {"target_prefix": "w9 w10"},
    ],
    ids=lambda options: "+".join(options),
)
def test_every_kind_of_search_gives_the_same_tokens(name, device, options):
    found, expected = (
        model.generate(text_of(tokens(6)), max_new_tokens=10, **options)
        for model in (on_torch(name, device), native(name))
    )
    assert found.token_ids == expected.token_ids
    np.testing.assert_allclose(found.logprobs, expected.logprobs, atol=1e-3)


@each_device
def test_a_prompt_longer_than_one_step_is_scored_alike(device):
    prompt, target = text_of(tokens(1300)), text_of(tokens(9))
    found, expected = (
        m.score(prompt, target) for m in (on_torch("llama", device), native("llama"))
    )
    np.testing.assert_allclose(found.logprobs, expected.logprobs, atol=1e-3)


@each_device
@pytest.mark.parametrize("name", FAMILIES)
def test_bfloat16_stays_close(name, device):
    arguments = inputs(name, 30)
    expected = native(name).logits(*arguments)
    error = on_torch(name, device, torch.bfloat16).logits(*arguments) - expected
    assert 0 < np.abs(error).mean() < 0.1 * expected.std()


@pytest.mark.parametrize(
    ("device", "precision", "message"),
    [
        ("cuda:99", "float32", "finds no device cuda:99"),
        ("cuda", "int8", "float32 or bfloat16"),
        ("cpu", "bfloat16", "float32, int8 or int4"),
        (0, "float32", "cpu, cuda"),
    ],
)
def test_devices_and_precisions_that_cannot_be_had(device, precision, message):
    with pytest.raises(ShiftrightError, match=message):
        shiftright.load(tiny_folder("t5"), device=device, precision=precision)


def test_without_torch_decoding_works_and_errors_name_the_install_command(tmp_path):
    script = f"""
import sys
sys.modules["torch"] = None
import shiftright, shiftright.cli.main, shiftright.training.evaluation.testing
folder = {str(tiny_folder("t5"))!r}
assert shiftright.load(folder).generate("w5", max_new_tokens=2).token_ids
for call in lambda: shiftright.load(folder, device="cuda"), lambda: shiftright.train(output="x"):
    try:
        call()
    except shiftright.ShiftrightError as error:
        print(error)
"""
    printed = subprocess.check_output([sys.executable, "-c", script], text=True, cwd=tmp_path)
    assert printed.count("pip install '.[train]'") == 2
