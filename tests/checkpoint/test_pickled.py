"""pytorch_model.bin, in both of torch.save's formats."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
import torch
from checkpoints import reference, tiny, tiny_folder

import shiftright
from shiftright import ShiftrightError
from shiftright.checkpoint.tensors import Tensors

BIN = "pytorch_model.bin"


@pytest.fixture(params=["zip", "old"])
def save(request):
    return lambda contents, path: torch.save(
        contents, path, _use_new_zipfile_serialization=request.param == "zip"
    )


def without_weights(name, tmp_path):
    ignore = shutil.ignore_patterns("*.safetensors")
    return shutil.copytree(tiny_folder(name), tmp_path / name, ignore=ignore)


def state_of(name):
    return reference(tiny_folder(name)).model.state_dict()  # tied tensors share their storage


def logits(model):
    return model.logits([5, 6, 7], [8, 9, 1] if model.spec.encoder else None)


@pytest.mark.parametrize("name", ["marian", "marian-separate", "m2m_100", "mbart", "mt5", "gpt2"])
def test_a_pickled_model_equals_its_safetensors(tmp_path, save, name):
    folder = without_weights(name, tmp_path)
    save(state_of(name), folder / BIN)
    assert (logits(shiftright.load(folder)) == logits(tiny(name))).all()


@pytest.mark.parametrize("name", ["marian", "m2m_100"])
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_16_bit_shards_match_transformers(tmp_path, save, name, dtype):
    folder, state = without_weights(name, tmp_path), state_of(name)
    files = {key: f"pytorch_model-{i % 3}.bin" for i, key in enumerate(state)}
    for file in set(files.values()):
        save({key: state[key].to(dtype) for key in state if files[key] == file}, folder / file)
    (folder / f"{BIN}.index.json").write_text(json.dumps({"metadata": {}, "weight_map": files}))
    expected = reference(folder).logits([5, 6, 7], [8, 9, 1])
    np.testing.assert_allclose(logits(shiftright.load(folder)), expected, atol=2e-4)


def test_views_strides_and_parameters(tmp_path, save):
    whole = torch.arange(60.0).reshape(6, 10)
    state = {
        "whole": whole,
        "transposed": whole.T,
        "inner": whole[1:5:2, 3:9:3],
        "odd bytes": torch.ones(3, dtype=torch.uint8),  # the old format does not align the next
        "parameter": torch.nn.Parameter(whole[2].half()),
        "position_ids": torch.arange(5).expand(3, -1),
    }
    save(state, tmp_path / BIN)
    tensors = Tensors(tmp_path)
    for key in "whole", "transposed", "inner", "parameter":
        assert tensors[key].tolist() == state[key].tolist()


def test_reading_needs_no_torch(tmp_path, save):
    folder = without_weights("gpt2", tmp_path)
    save(state_of("gpt2"), folder / BIN)
    script = "import sys; sys.modules['torch'] = None; import shiftright; "
    script += "print(shiftright.load(sys.argv[1]).generate('w5', max_new_tokens=3).text)"
    printed = subprocess.check_output([sys.executable, "-c", script, folder], text=True)
    assert printed == tiny("gpt2").generate("w5", max_new_tokens=3).text + "\n"


@pytest.mark.parametrize("has_safetensors", [False, True])
def test_only_one_format_and_no_code_is_downloaded(tmp_path, monkeypatch, has_safetensors):
    repository = shutil.copytree(tiny_folder("gpt2"), tmp_path / "repository")
    torch.save(state_of("gpt2"), repository / BIN)
    (repository / "modeling.py").write_text("")
    if not has_safetensors:
        (repository / "model.safetensors").unlink()
    (snapshot := tmp_path / "snapshot").mkdir()

    def download(name, revision, allow_patterns, tqdm_class):
        for path in repository.iterdir():
            if path.name in allow_patterns:
                shutil.copy(path, snapshot)
        return snapshot

    monkeypatch.setattr("huggingface_hub.snapshot_download", download)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    assert (logits(shiftright.load("tests/pickled")) == logits(tiny("gpt2"))).all()
    assert (snapshot / BIN).exists() != has_safetensors
    assert not (snapshot / "modeling.py").exists()


class MakesAFile:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


def test_a_pickle_that_names_anything_else_is_refused(tmp_path, save):
    for extra in MakesAFile(tmp_path / "made"), torch.nn.Linear(1, 1), np.zeros(1):
        save({"weight": torch.ones(2), "extra": extra}, tmp_path / BIN)
        with pytest.raises(ShiftrightError, match="holds more than tensors"):
            Tensors(tmp_path)
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize("kept", [0, 0.001, 0.05, 0.5, 0.999])
def test_a_cut_file_is_named(tmp_path, save, kept):
    save(state_of("gpt2"), path := tmp_path / BIN)
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * kept)])
    with pytest.raises(ShiftrightError, match=f"{BIN}: it is cut short"):
        Tensors(tmp_path)


@pytest.mark.parametrize("contents", [[torch.ones(1)], {"model": {"a": torch.ones(1)}, "step": 3}])
def test_a_file_that_is_no_state_dict_is_named(tmp_path, save, contents):
    save(contents, tmp_path / BIN)
    with pytest.raises(ShiftrightError, match="holds no weights"):
        Tensors(tmp_path)
