"""Decoder-only models and LoRA, against transformers with peft."""

import json
import shutil
import signal

import numpy as np
import peft
import pytest
import torch
import transformers
from adapters import assert_has_logits_of, base_model
from checkpoints import CONFIGS, VOCABULARY, text_of, tiny_folder
from safetensors.torch import load_file
from torch_devices import each_device
from toy import files_in, state_tensors, write_records

import shiftright
from shiftright import ShiftrightError
from shiftright.backends.torch.causal_operations import CausalOps
from shiftright.backends.torch.operations import TorchOps
from shiftright.checkpoint.checkpoint import open_checkpoint
from shiftright.training.learning.network import Network
from shiftright.training.storage.adapter import write_adapter
from shiftright.training.storage.state import AdapterBase

CPU = torch.device("cpu")
START, IGNORED = 1, -100
DECODERS = [
    name
    for name, (kind, _) in CONFIGS.items()
    if not kind.endswith(("t5", "bart", "marian", "100"))
]
RECORDS = [{"prompt": text_of([i, i + 1]), "completion": text_of([i + 20])} for i in range(4, 12)]


def examples():
    draw, lengths = np.random.default_rng(0).integers, [(5, 9), (30, 2), (1, 1), (12, 26)]
    return [tuple(draw(4, VOCABULARY, n).tolist() for n in pair) for pair in lengths]


def with_unlearned_turn(batch):
    prompt, labels = batch[-1]
    return [*batch[:-1], (prompt, [~x if 4 <= i < 11 else x for i, x in enumerate(labels)])]


def their_loss(model, batch):
    """Summed over the labels. Each example runs alone, so none can see another."""
    total = 0
    for ids, labels in batch:
        more, learned = {}, [x if x >= 0 else IGNORED for x in labels]
        if model.config.is_encoder_decoder:
            more["decoder_input_ids"] = torch.tensor([[START, *labels[:-1]]])
        else:
            ids, learned = ids + [max(x, ~x) for x in labels], [IGNORED] * len(ids) + learned
        loss = model(input_ids=torch.tensor([ids]), labels=torch.tensor([learned]), **more).loss
        total += loss * sum(x >= 0 for x in labels)
    return total


def assert_close(found, expected):
    torch.testing.assert_close(found, expected, rtol=2e-3, atol=2e-4 * float(expected.abs().max()))


@pytest.mark.parametrize("name", DECODERS)
@each_device
def test_a_decoders_gradients_match_transformers(name, device, tmp_path):
    batch, theirs = with_unlearned_turn(examples()), base_model(tiny_folder(name)).eval()
    ours = Network(open_checkpoint(tiny_folder(name)), torch.device(device), torch.float32)
    expected, found = their_loss(theirs, batch), ours.loss(batch, None)[0].cpu()
    torch.testing.assert_close(found, expected, rtol=1e-5, atol=0)
    (expected + found).backward()

    # One step down the gradient, saved and loaded, shows it under transformers' names.
    for weight in ours.learned.values():
        weight.data -= weight.grad
    shutil.copy(tiny_folder(name) / "config.json", tmp_path)
    ours.save(tmp_path)
    stepped = dict(base_model(tmp_path).named_parameters())
    for key, weight in theirs.named_parameters():
        gradient = torch.zeros_like(weight) if weight.grad is None else weight.grad
        torch.testing.assert_close(weight - stepped[key], gradient, rtol=2e-3, atol=2e-3)


@pytest.mark.parametrize("name", CONFIGS)
@each_device
def test_lora_gradients_match_peft(name, device, tmp_path):
    ours = Network(
        open_checkpoint(tiny_folder(name)), torch.device(device), torch.float32, lora_rank=3
    )
    torch.manual_seed(0)
    for update in ours.updates.values():
        update.up.data.normal_(0, 0.01)
    base = AdapterBase(str(tiny_folder(name)), None, "")
    write_adapter(tmp_path, ours.architecture, ours.updates, base)
    model = base_model(tiny_folder(name))
    theirs = peft.PeftModel.from_pretrained(model, tmp_path, is_trainable=True).eval()
    batch = with_unlearned_turn(examples()) if name in DECODERS else examples()
    expected, found = their_loss(theirs, batch), ours.loss(batch, START)[0].cpu()
    torch.testing.assert_close(found, expected, rtol=1e-5, atol=0)
    (expected + found).backward()

    for update in ours.updates.values():  # peft's up is ours times its scale
        update.down.data, update.up.data = update.down.grad, update.up.grad / update.scales**2
    write_adapter(tmp_path, ours.architecture, ours.updates, base)
    gradients = load_file(tmp_path / "adapter_model.safetensors")
    learned = {
        k.replace(".default", ""): w for k, w in theirs.named_parameters() if w.requires_grad
    }
    assert learned.keys() == gradients.keys()
    for key, weight in learned.items():
        assert_close(gradients[key], weight.grad)


@pytest.mark.parametrize("name", ["llama", "mistral", "gemma3"])
def test_long_examples_attend_in_blocks_as_they_would_whole(name, monkeypatch):
    draw, gradients = np.random.default_rng(0).integers, []
    batch = [([5], draw(4, VOCABULARY, size).tolist()) for size in (400, 150, 140, 3)]
    for ops in CausalOps, TorchOps:
        monkeypatch.setattr("shiftright.training.learning.network.CausalOps", ops)
        network = Network(open_checkpoint(tiny_folder(name)), CPU, torch.float32)
        gradients.append(
            torch.autograd.grad(network.loss(batch, None)[0], [*network.learned.values()])
        )
    for found, expected in zip(*gradients, strict=True):
        assert_close(found, expected)


def tune(model, folder, **settings):
    data = write_records(folder.parent / "data.jsonl", RECORDS)
    usual = {"lora_rank": 2, "steps": 6, "valid_every": 3, "precision": "float32", "threads": 1}
    usual |= {"batch_tokens": 24, "learning_rate": 2e-4}
    return shiftright.train(
        data=data, valid_data=data, model=model, output=folder, quiet=True, **usual | settings
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "precision"), [("llama3", "bfloat16"), ("gpt2", "float32"), ("t5-gated", "float32")]
)
@each_device
def test_peft_and_load_open_the_output_and_merging_gives_the_same(
    tmp_path, name, precision, device
):
    settings = {"precision": precision, "device": device}
    result = tune(tiny_folder(name), tmp_path / "adapter", **settings)
    assert result.best.loss < result.validations[0].loss
    assert not (result.folder / "config.json").exists()
    auto = peft.AutoPeftModelForCausalLM if name in DECODERS else peft.AutoPeftModelForSeq2SeqLM
    theirs = auto.from_pretrained(result.folder)
    assert_has_logits_of(shiftright.load(result.folder, threads=1), theirs)

    merged = tune(tiny_folder(name), tmp_path / "merged", merge=True, **settings).folder
    assert not list(merged.glob("adapter*"))
    assert_has_logits_of(shiftright.load(merged, threads=1), theirs)
    assert_has_logits_of(shiftright.load(merged, threads=1), base_model(merged))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "settings"), [("llama", {}), ("t5", {"merge": True}), ("gpt2", {"lora_rank": None})]
)
@each_device
def test_resuming_is_exact(tmp_path, name, settings, device):
    settings = settings | {"device": device}

    def interrupt(step):
        if step.step == 1:
            signal.raise_signal(signal.SIGINT)

    whole = tune(tiny_folder(name), tmp_path / "whole", dropout=0.1, **settings).folder
    with pytest.raises(KeyboardInterrupt):
        tune(tiny_folder(name), tmp_path / "parts", dropout=0.1, on_step=interrupt, **settings)
    shiftright.load(tmp_path / "parts", threads=1)
    parts = tune(tiny_folder(name), tmp_path / "parts", resume=True, **settings).folder
    np.testing.assert_equal(state_tensors(whole), state_tensors(parts))
    [(first, second)] = zip(whole.glob("*.safetensors"), parts.glob("*.safetensors"), strict=True)
    assert first.read_bytes() == second.read_bytes()


@pytest.mark.slow
def test_a_changed_base_is_noticed_and_a_base_is_never_overwritten(tmp_path):
    base = shutil.copytree(tiny_folder("llama"), tmp_path / "base")
    adapter, before = tune(base, tmp_path / "adapter").folder, files_in(base)
    with pytest.raises(ShiftrightError, match="also the model"):
        tune(adapter, base, merge=True, overwrite=True)
    assert files_in(base) == before
    shutil.copy(tiny_folder("llama", "float16") / "model.safetensors", base)
    with pytest.raises(ShiftrightError, match="have changed"):
        shiftright.train(output=adapter, resume=True, steps=8)


@pytest.mark.slow
def test_an_adapter_is_replaced_whole_and_can_be_trained_further(tmp_path):
    folder = tune(tiny_folder("llama"), tmp_path / "m").folder
    with pytest.raises(ShiftrightError, match="Add --merge"):
        tune(folder, tmp_path / "further")
    further = tune(folder, tmp_path / "further", merge=True)
    shutil.rmtree(folder / "training-state")
    with pytest.raises(ShiftrightError, match="already holds a model"):
        tune(tiny_folder("gpt2"), folder)
    first = tune(tiny_folder("llama"), folder, merge=True, overwrite=True)
    assert not list(folder.glob("adapter*"))
    assert further.validations[0].loss == pytest.approx(first.best.loss, 1e-4)
    tune(tiny_folder("gpt2"), folder, overwrite=True)
    assert not (folder / "model.safetensors").exists()


@pytest.mark.slow
def test_an_adapter_remembers_a_new_pair_of_languages(tmp_path):
    base = shutil.copytree(tiny_folder("t5"), tmp_path / "base")
    config = json.loads((base / "config.json").read_text())
    config["task_specific_params"] = {"translation_en_to_de": {"prefix": "w50 "}}
    (base / "config.json").write_text(json.dumps(config))
    folder = tune(base, tmp_path / "m", source_language="en", target_language="es").folder
    model = shiftright.load(folder, threads=1)
    assert model.translator("en", "es").request.task.prefix == "translate English to Spanish: "
    assert model.translator("en", "de").request.task.prefix == "w50 "


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"model": None}, "Name one with --model"),
        ({"lora_rank": None, "merge": True}, "needs --lora-rank"),
        ({"lora_rank": 0}, "from 1"),
        ({"optimizer": "muon"}, "adamw"),
    ],
)
def test_settings_that_do_not_go_together_are_named(tmp_path, settings, message):
    with pytest.raises(ShiftrightError, match=message):
        tune(folder=tmp_path / "m", **{"model": "unused"} | settings)


@pytest.mark.slow
@pytest.mark.parametrize("settings", [{}, {"merge": True}, {"lora_rank": None}], ids=str)
def test_a_multimodal_model_keeps_its_vision_tower(tmp_path, settings):
    base = shutil.copytree(tiny_folder("gemma3"), tmp_path / "base")
    vision = {"hidden_size": 8, "intermediate_size": 8, "num_attention_heads": 2}
    vision |= {"num_hidden_layers": 1, "image_size": 4, "patch_size": 2}
    text = json.loads((base / "config.json").read_text())
    config = transformers.Gemma3Config(
        text_config=text, vision_config=vision, mm_tokens_per_image=4, eos_token_id=1
    )
    torch.manual_seed(0)
    original = transformers.Gemma3ForConditionalGeneration(config)
    original.save_pretrained(base)
    folder = tune(base, tmp_path / "m", **settings | {"learning_rate": 0.01}).folder
    theirs = transformers.AutoModelForCausalLM.from_pretrained(folder)  # an adapter too
    assert_has_logits_of(shiftright.load(folder, threads=1), theirs)
    torch.testing.assert_close(*(m.model.vision_tower.state_dict() for m in (original, theirs)))
