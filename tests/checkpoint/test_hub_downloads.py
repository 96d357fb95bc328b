"""What is fetched for an adapter or a GGUF repository. The hub's client is replaced by folders."""

import json
import pickle
import shutil
from types import SimpleNamespace

import huggingface_hub
import pytest
import torch
from adapters import assert_has_logits_of, random_adapter, set_config
from checkpoints import tiny, tiny_folder
from safetensors.torch import load_file

import shiftright
from shiftright import ShiftrightError

BASE, ADAPTER, COMMIT = "someone/base", "other/adapter", "c0ffee"


@pytest.fixture
def hub(tmp_path, monkeypatch):
    published, cache = tmp_path / "published", tmp_path / "cache"
    shutil.copytree(tiny_folder("llama"), published / BASE)
    state = SimpleNamespace(published=published, fetched=[], revisions={})

    def snapshot_download(name, revision, allow_patterns, tqdm_class):
        state.revisions[name] = revision
        repository = cache / "--".join(["models", *name.split("/")])
        snapshot = repository / "snapshots" / COMMIT
        for folder in snapshot, repository / "refs":
            folder.mkdir(parents=True, exist_ok=True)
        (repository / "refs" / (revision or "main")).write_text(COMMIT)
        for file in allow_patterns:
            if (published / name / file).exists():
                (snapshot / file).parent.mkdir(exist_ok=True)
                shutil.copy(published / name / file, snapshot / file)
                state.fetched.append(f"{name}/{file}")
        return snapshot

    def model_info(name, revision, timeout):
        state.fetched.append(name)
        files = (published / name).iterdir()
        return SimpleNamespace(siblings=[SimpleNamespace(rfilename=file.name) for file in files])

    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(cache))
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(huggingface_hub, "snapshot_download", snapshot_download)
    monkeypatch.setattr(huggingface_hub, "model_info", model_info)
    return state


def test_a_pickle_keeps_the_commit_of_the_draft_model(hub, monkeypatch):
    monkeypatch.setattr("shiftright.loading.draft_cost", lambda *_: 0.1)  # as if it were smaller
    model = shiftright.load(tiny_folder("llama"), draft=BASE, draft_revision="v2", threads=1)
    assert hub.revisions == {BASE: "v2"}
    assert COMMIT.encode() in pickle.dumps(model)
    assert pickle.loads(pickle.dumps(model)).score("w5", "w6") == model.score("w5", "w6")


def publish_adapter(hub, **settings):
    expected = random_adapter(tiny_folder("llama"), hub.published / ADAPTER, **settings)
    set_config(hub.published / ADAPTER, base_model_name_or_path=BASE, revision="v2")
    return expected


@pytest.mark.parametrize("is_safetensors", [True, False])
def test_an_adapter_brings_its_base_and_then_needs_no_network(hub, is_safetensors):
    expected = publish_adapter(hub, saving={"safe_serialization": is_safetensors})
    model = shiftright.load(ADAPTER)
    assert hub.revisions == {ADAPTER: None, BASE: "v2"}
    hub.fetched.clear()
    again = shiftright.load(ADAPTER), shiftright.load(BASE, revision="v2", adapter=ADAPTER)
    for same in model, *again, pickle.loads(pickle.dumps(model)):
        assert_has_logits_of(same, expected)
    assert not hub.fetched


def test_weights_that_are_published_beside_an_adapter_are_left_alone(hub):
    expected = publish_adapter(hub).merge_and_unload()
    expected.save_pretrained(hub.published / ADAPTER)
    assert_has_logits_of(shiftright.load(ADAPTER), expected)
    assert f"{ADAPTER}/model.safetensors" not in hub.fetched


def test_an_unsupported_adapter_is_refused_before_any_weights_are_fetched(hub):
    publish_adapter(hub)
    set_config(hub.published / ADAPTER, peft_type="IA3")
    with pytest.raises(ShiftrightError, match="IA3"):
        shiftright.load(BASE, adapter=ADAPTER)
    with pytest.raises(ShiftrightError, match=r"has no adapter_config\.json"):
        shiftright.load(BASE, adapter=BASE)
    assert not [file for file in hub.fetched if file.endswith("safetensors")]


def test_a_faster_whisper_repository_is_refused_before_its_weights(hub):
    (folder := hub.published / "someone/faster").mkdir()
    for file in "config.json", "model.bin", "vocabulary.json":
        (folder / file).write_text('{"suppress_ids": []}')
    with pytest.raises(ShiftrightError, match="converted for CTranslate2"):
        shiftright.load("someone/faster")
    assert "someone/faster/model.bin" not in hub.fetched


@pytest.mark.parametrize("config", ["none", "stub", "whole"])
def test_a_gguf_repository(hub, config):
    folder = hub.published / "someone/base-GGUF"
    folder.mkdir()
    (folder / "base.Q4_K_M.gguf").write_bytes(b"GGUF")
    if config == "stub":
        (folder / "config.json").write_text(json.dumps({"model_type": "llama"}))
    elif config == "whole":
        shutil.copy(hub.published / BASE / "config.json", folder)
    with pytest.raises(ShiftrightError, match="holds only GGUF weights"):
        shiftright.load("someone/base-GGUF")


@pytest.mark.parametrize("is_sharded", [False, True])
def test_weights_in_the_older_format(hub, is_sharded):
    folder, expected = hub.published / BASE, tiny("llama").logits([5, 6, 7])
    tensors = load_file(folder / "model.safetensors")
    (folder / "model.safetensors").unlink()
    file = "pytorch_model-00001-of-00001.bin" if is_sharded else "pytorch_model.bin"
    torch.save(tensors, folder / file)
    if is_sharded:
        index = {"weight_map": dict.fromkeys(tensors, file)}
        (folder / "pytorch_model.bin.index.json").write_text(json.dumps(index))
    assert (shiftright.load(BASE).logits([5, 6, 7]) == expected).all()


def test_a_second_template_for_tools_is_fetched(hub):
    file = "additional_chat_templates/tool_use.jinja"
    (hub.published / BASE / file).parent.mkdir()
    (hub.published / BASE / file).write_text("w5")
    shiftright.load(BASE)
    assert f"{BASE}/{file}" in hub.fetched
