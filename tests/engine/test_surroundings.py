"""A model outlives what happens around it: exit, fork, pickling, and a copy over its files."""

import multiprocessing
import os
import pickle
import shutil
import subprocess
import sys
import textwrap
import threading
import time

import pytest
from checkpoints import tiny, tiny_folder
from layouts import layout_folder

import shiftright
from shiftright.backends.cpu.weights import PackedWeights

BUSY = """
import os, sys, threading, time, warnings
import shiftright
model = shiftright.load(sys.argv[1], threads=2)
expected = model.generate("w5", max_new_tokens=5)
def decode():
    while True:
        model.generate([[4 + n] * 300 for n in range(40)], min_new_tokens=300, max_new_tokens=300)
for _ in range(2):
    threading.Thread(target=decode, daemon=True).start()
while model.usage.steps < 10:
    time.sleep(0.001)
"""


def run_beside_decoding_threads(script):
    command = [sys.executable, "-c", BUSY + textwrap.dedent(script), tiny_folder("gpt2")]
    return subprocess.run(command, capture_output=True, text=True, timeout=120)


def test_exit_while_daemon_threads_decode():
    # Python has begun to exit when this object goes, and the step in progress ends meanwhile.
    done = run_beside_decoding_threads("""
        class Slow:
            def __del__(self, sleep=time.sleep):
                sleep(0.3)
        sys.slow = Slow()
    """)
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.posix
def test_a_forked_child_decodes_and_does_none_of_its_parents_work():
    done = run_beside_decoding_threads("""
        warnings.simplefilter("ignore", DeprecationWarning)
        own = model.stream("w5", max_new_tokens=5)
        for _ in range(10):
            if not (child := os.fork()):
                is_right = "".join(own) == expected.text
                is_right &= model.generate("w5", max_new_tokens=5) == expected
                os._exit(0 if is_right and model.usage.running_rows == 0 else 1)
            assert os.waitpid(child, 0)[1] == 0
        assert model.generate("w5", max_new_tokens=5) == expected
    """)
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.posix
def test_a_fork_while_one_models_step_waits_for_another_model():
    done = run_beside_decoding_threads("""
        warnings.simplefilter("ignore", DeprecationWarning)
        def consult(ids, scores):
            return scores + model.logits(ids[-3:])[-1]
        other = shiftright.load(sys.argv[1], threads=1)
        def decode():
            while True:
                other.generate("w5", max_new_tokens=50, logits_callback=consult)
        threading.Thread(target=decode, daemon=True).start()
        for _ in range(5):
            time.sleep(0.01)
            if not (child := os.fork()):
                os._exit(other.generate("w5", max_new_tokens=5) != expected)
            assert os.waitpid(child, 0)[1] == 0
    """)
    assert (done.returncode, done.stderr) == (0, "")


def test_a_pickled_model_is_loaded_again_with_its_settings(monkeypatch, tmp_path):
    monkeypatch.chdir(tiny_folder("llama").parent)
    model = shiftright.load(tiny_folder("llama").name, precision="int8", threads=1)
    monkeypatch.chdir(tmp_path)
    assert len(pickle.dumps(model)) < 1000
    assert pickle.loads(pickle.dumps(model)).score("w5", "w6") == model.score("w5", "w6")
    assert model.score("w5", "w6") != tiny("llama").score("w5", "w6")
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        assert pool.apply(model.score, ("w5", "w6")) == model.score("w5", "w6")


@pytest.mark.parametrize("precision", ["float32", "int8"])
@pytest.mark.parametrize("layout", ["qwen2", "marian", "mt5"])
def test_a_loaded_model_does_not_read_its_folder_again(tmp_path, layout, precision):
    folder = shutil.copytree(layout_folder(layout), tmp_path / "model")
    model, twin = (shiftright.load(f, precision=precision) for f in (folder, layout_folder(layout)))
    for path in folder.iterdir():
        path.write_bytes(b"\x7f" * path.stat().st_size)
    options = {"max_new_tokens": 4, "do_sample": False}
    call = "chat" if layout == "qwen2" else "generate"
    assert getattr(model, call)("the ferry", **options) == getattr(twin, call)(
        "the ferry", **options
    )
    assert model.explain("rice", **options).text == twin.explain("rice", **options).text


def test_weights_that_change_during_loading_are_refused(tmp_path, monkeypatch):
    weights = shutil.copytree(tiny_folder("gpt2"), tmp_path / "model") / "model.safetensors"
    head = PackedWeights.head

    def copy_then_read(*arguments):
        os.utime(weights, (1, 1))
        return head(*arguments)

    monkeypatch.setattr(PackedWeights, "head", copy_then_read)
    with pytest.raises(shiftright.ShiftrightError, match="changed while it was loading"):
        shiftright.load(weights.parent)


def test_a_small_call_does_not_wait_for_another_threads_large_one():
    model = shiftright.load(tiny_folder("gpt2"), threads=1)
    long = {"min_new_tokens": 100, "max_new_tokens": 100}
    bulk = threading.Thread(target=lambda: model.generate([[5]] * 300, **long))
    bulk.start()
    while model.usage.steps < 2:
        time.sleep(0.001)
    steps = []

    def note_step(_, scores):
        steps.append(model.usage.steps)
        return scores

    request = model.request({"max_new_tokens": 1, "logits_callback": note_step})
    with request.paused():
        before = model.usage.steps
        request.submit(job := request.generation("w6", ""))
    request.wait(job)
    bulk.join()
    assert steps == [before + 1]
    assert model.usage.steps > steps[0]
