"""Whole models in int4, and the cache of prepared weights. Tiny models pass for large ones here."""

import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from adapters import random_adapter
from checkpoints import CONFIGS, FAMILIES, tiny, tiny_folder
from safetensors.numpy import load_file, save_file

import shiftright
from shiftright import ShiftrightError, ShiftrightWarning
from shiftright.backends.cpu import _native, preparation, weight_cache, weights
from shiftright.backends.cpu.backend import CpuBackend
from shiftright.decoding.answers import log_softmax

TOKENS = [4 + 7 * index % 45 for index in range(40)]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("SHIFTRIGHT_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("SHIFTRIGHT_CACHE_GIB", raising=False)
    monkeypatch.setattr(preparation, "LARGE_WEIGHTS", 0)
    monkeypatch.setattr(preparation, "MAX_DIVERGENCE", 9)
    return tmp_path / "cache"


@pytest.fixture
def preparations(monkeypatch):
    """Gets an item each time that weights are prepared."""
    calls, prepare = [], preparation._prepare
    monkeypatch.setattr(preparation, "_prepare", lambda *given: calls.append(1) or prepare(*given))
    return calls


def load(path="llama", precision="int4", threads=2, **settings):
    path = tiny_folder(path) if isinstance(path, str) else path
    return shiftright.load(path, precision=precision, threads=threads, **settings)


def logits(model):
    return model.logits(TOKENS, TOKENS[::-1] if model.spec.encoder else None)


def divergence(exact, model):
    p, q = log_softmax(logits(exact)), log_softmax(logits(model))
    return (np.exp(p) * (p - q)).sum(axis=1).mean()


def unprepared(name, precision):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(preparation, "LARGE_WEIGHTS", 10**9)
        return load(name, precision)


@pytest.mark.parametrize("name", CONFIGS)
def test_every_family_stays_close(name):
    model = load(name)
    assert model._backend.precision == "int4"
    # Its errors are about 8 times int8's, and a divergence grows with their square.
    assert (
        1 < divergence(tiny(name), model) / divergence(tiny(name), unprepared(name, "int8")) < 200
    )


def test_fitting_brings_models_closer(monkeypatch):
    monkeypatch.setenv("SHIFTRIGHT_CACHE_GIB", "0")
    fitted = sum(divergence(tiny(name), load(name)) for name in FAMILIES)
    monkeypatch.setattr(preparation, "calibrate", lambda *_: 0)
    assert fitted < sum(divergence(tiny(name), load(name)) for name in FAMILIES)


@pytest.mark.parametrize("instruction_set", _native.instruction_sets())
@pytest.mark.parametrize("name", ["t5", "llama"])
def test_results_depend_on_no_batch_threads_draft_or_cache(name, instruction_set, monkeypatch):
    monkeypatch.setenv("SHIFTRIGHT_ISA", instruction_set)
    prompts = [TOKENS[:length] * 2 for length in range(1, 41)]
    options = {"max_new_tokens": 12, "top_p": 0.9, "seed": 1, "logit_bias": {11: 4}}
    together = load(name, threads=3).generate(prompts, **options)
    monkeypatch.setenv("SHIFTRIGHT_CACHE_GIB", "0")
    for draft in False, True:
        model = load(name, threads=1, draft=draft)
        assert [model.generate(prompt, **options) for prompt in prompts[::8]] == together[::8]


@pytest.mark.parametrize(("share", "kinds"), [(0, 0), (0.2, 1), (1, 4)])
def test_with_shared_keys_some_matrices_keep_8_bits_if_there_is_room(share, kinds, monkeypatch):
    def sizes(name, precision):
        stored, checkpoint = {}, tiny(name)._checkpoint
        CpuBackend(checkpoint.spec, checkpoint.parameters, 1, precision, stored)
        return {(key, array.nbytes) for key, array in stored.items() if key.startswith("decoder")}

    monkeypatch.setattr(weights, "_LARGEST_INT8_SHARE", share)
    kept = {key.rpartition(".")[2] for key, _ in sizes("llama", "int4") & sizes("llama", "int8")}
    assert kept == set(["output", "query_key_value", "contract", "expand"][:kinds])
    assert not sizes("gpt2", "int4") & sizes("gpt2", "int8")


def test_a_small_model_gets_8_bits(folder):
    assert (logits(unprepared("llama", "int4")) == logits(unprepared("llama", "int8"))).all()
    assert not folder.exists()


def test_a_model_that_loses_too_much_gets_8_bits_and_is_not_tried_again(monkeypatch, preparations):
    monkeypatch.setattr(preparation, "MAX_DIVERGENCE", 1e-6)
    with pytest.warns(ShiftrightWarning, match="loses too much in 4 bits"):
        load()
    preparations.clear()
    assert (logits(load()) == logits(unprepared("llama", "int8"))).all()
    assert not preparations


def test_an_adapter_is_merged_first_and_has_its_own_entry(tmp_path):
    adapter = tmp_path / "adapter"
    random_adapter(tiny_folder("llama"), adapter)
    base, exact = load(), load(adapter, "float32")
    assert divergence(exact, load(adapter)) < divergence(exact, base) / 2


@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16"])
@pytest.mark.parametrize("name", FAMILIES)
def test_stored_int8_weights_give_the_same_bits(name, dtype, preparations):
    path = tiny_folder(name, dtype)
    for _ in range(2):
        assert (logits(load(path, "int8")) == logits(unprepared(path, "int8"))).all()
    assert len(preparations) == 1


def test_a_large_models_draft_is_kept_too(folder, monkeypatch, preparations):
    monkeypatch.setattr("shiftright.loading.draft_cost", lambda *_: 0.1)
    large, small = (tiny(name).spec.weight_count for name in ("llama", "gpt2"))
    names = ["llama", "gpt2"] if large > small else ["gpt2", "llama"]
    monkeypatch.setattr(preparation, "LARGE_WEIGHTS", max(large, small))
    load(names[1], "int8")
    assert not preparations
    for _ in range(2):
        load(names[0], draft=tiny_folder(names[1]))
    assert len(preparations) == len(list(folder.glob("*.weights"))) == 2


def test_the_key_is_the_weights_content(tmp_path, preparations):
    first, copy = logits(load()), shutil.copytree(tiny_folder("llama"), tmp_path / "copy")
    model = load(copy)
    assert len(preparations) == 1
    file, before = copy / "model.safetensors", (copy / "model.safetensors").stat()
    changed = {name: -value for name, value in load_file(file).items()}
    save_file(changed, tmp_path / "changed", {"format": "pt"})
    file.write_bytes((tmp_path / "changed").read_bytes())
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert (logits(model) == first).all()
    assert (logits(load(copy)) != first).any()
    assert len(preparations) == 2


@pytest.mark.skipif(os.name == "nt", reason="a mapped file cannot be replaced there")
def test_weights_replaced_during_a_load_leave_no_entry_for_the_new_ones(tmp_path, monkeypatch):
    copy = shutil.copytree(tiny_folder("llama"), tmp_path / "copy")
    file, new = copy / "model.safetensors", tmp_path / "new"
    save_file({name: -value for name, value in load_file(file).items()}, new, {"format": "pt"})
    with monkeypatch.context() as patch:  # it runs just after the old file is mapped
        patch.setattr("shiftright.loading.start_loading", lambda *_: new.replace(file))
        old = load(copy, "int8")
    assert (logits(old) == logits(unprepared("llama", "int8"))).all()
    assert (logits(load(copy, "int8")) == logits(unprepared(copy, "int8"))).all()


def flipped(data, at):
    return data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[:10],
        lambda data: data[: len(data) // 2],
        lambda data: data[len(data) // 2 :],
        lambda data: bytes(len(data)),
        lambda data: flipped(data, 100),
        lambda data: flipped(data, 2**16 + 100),
        lambda data: flipped(data, len(data) - 60),
    ],
)
def test_a_damaged_entry_is_made_again(folder, damage, preparations):
    expected = logits(load())
    (entry,) = folder.glob("*.weights")
    whole = entry.read_bytes()
    entry.unlink()  # the first model may still have it mapped
    entry.write_bytes(damage(whole))
    assert (logits(load()) == expected).all()
    assert entry.read_bytes() == whole
    assert len(preparations) == 2


def test_another_version_is_not_read(monkeypatch, preparations):
    load()
    monkeypatch.setattr(weight_cache, "VERSION", weight_cache.VERSION + 1)
    load()
    assert len(preparations) == 2


def test_the_least_recently_used_entry_goes_and_nothing_else(folder, monkeypatch, preparations):
    paths = [tiny_folder("llama", dtype) for dtype in ("float32", "float16", "bfloat16")]
    for path in paths[:2]:
        load(path)
    sizes = [entry.stat().st_size for entry in folder.glob("*.weights")]
    for entry in folder.glob("*.weights"):
        os.utime(entry, (1, 1))
    for name in "mine.weights", ".shiftright-0-0.tmp":
        (folder / name).write_text("old")
        os.utime(folder / name, (0, 0))
    monkeypatch.setenv("SHIFTRIGHT_CACHE_GIB", str(sum(sizes) / 2**30))
    for index in 0, 2, 0:
        load(paths[index])
    assert len(preparations) == 3
    assert len(list(folder.glob("*.weights"))) == 3
    assert (folder / "mine.weights").exists()
    assert not list(folder.glob("*.tmp"))


def test_those_who_start_together_prepare_once(preparations):
    path = tiny_folder("llama")
    with ThreadPoolExecutor(3) as pool:
        first, *others = map(logits, pool.map(load, [path] * 3))
    assert len(preparations) == 1
    assert all((other == first).all() for other in others)


@pytest.mark.parametrize("obstacle", ["file", "limit"])
def test_a_model_runs_though_nothing_can_be_kept(folder, obstacle, monkeypatch):
    expected = logits(load())
    shutil.rmtree(folder)
    if obstacle == "file":
        folder.write_text("")
    else:
        monkeypatch.setenv("SHIFTRIGHT_CACHE_GIB", "1e-6")
    with pytest.warns(ShiftrightWarning, match="cannot be kept"):
        assert (logits(load()) == expected).all()


@pytest.mark.parametrize("limit", ["lots", "-1", "nan", "inf"])
def test_a_senseless_limit_is_refused(limit, monkeypatch):
    monkeypatch.setenv("SHIFTRIGHT_CACHE_GIB", limit)
    with pytest.raises(ShiftrightError, match="SHIFTRIGHT_CACHE_GIB"):
        load()
