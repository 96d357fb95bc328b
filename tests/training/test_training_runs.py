"""Whole runs, through shiftright.train and the commands."""

import json
import math
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import sacrebleu
import torch
from checkpoints import Reference, assert_decodes_like
from safetensors.numpy import save_file
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from torch_devices import DEVICES, each_device
from toy import command, files_in, flags, run, state_tensors, toy_pairs, train, write_pairs

import shiftright
from shiftright import ShiftrightError
from shiftright.training.learning import schedule
from shiftright.training.preparing.scratch import write_new_model
from shiftright.training.recipe import PRESETS
from shiftright.training.storage.state import read_state

pytestmark = pytest.mark.slow

UNSEEN = toy_pairs(100, seed=2)
LEARNED_SIZES = {"width": 48, "feed_forward": 96, "heads": 4, "batch_tokens": 256, "dropout": 0.0}


@pytest.fixture(scope="module", params=DEVICES)
def learned(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("toy")
    pairs = [pair for pair in toy_pairs(3000) if pair not in UNSEEN]
    data = write_pairs(folder / "many.tsv", pairs)
    settings = {"steps": 400, "learning_rate": 0.01, "valid_every": 200, "precision": "float32"}
    return train(folder / "model", data=data, device=request.param, **LEARNED_SIZES, **settings)


def test_a_toy_task_is_learned(learned):
    sources, targets = zip(*UNSEEN, strict=True)
    found = shiftright.load(learned.folder, threads=1).translate(list(sources), "en", "de")
    assert np.mean(np.array(found) == targets) >= 0.97


def test_logs_and_a_plot_are_written_and_nothing_is_pickled(learned):
    events = EventAccumulator(str(learned.folder / "tensorboard")).Reload()
    assert [event.step for event in events.Scalars("training/loss")] == list(range(1, 401))
    bleu = [event.value for event in events.Scalars("validation/bleu")]
    assert bleu == pytest.approx([result.bleu for result in learned.validations])
    assert (learned.folder / "progress.png").read_bytes().startswith(b"\x89PNG")
    kinds = {path.suffix for path in files_in(learned.folder) if "tfevents" not in path.name}
    assert kinds == {".json", ".safetensors", ".png"}


def test_evaluate_agrees_with_sacrebleu_and_transformers(learned, tmp_path):
    pairs = [(source, target.replace("acht", "neun")) for source, target in UNSEEN[:20]]
    data, written = write_pairs(tmp_path / "test.tsv", pairs), tmp_path / "out.de"
    done = run("evaluate", "-m", learned.folder, "--data", data, "--json", "-o", written)
    found, texts = json.loads(done.stdout), written.read_text("utf-8").splitlines()
    references = [[target for _, target in pairs]]
    assert 0 < found["bleu"] == sacrebleu.corpus_bleu(texts, references).score < 100
    assert found["chrf"] == sacrebleu.corpus_chrf(texts, references).score
    assert "case:mixed" in found["bleu_signature"]
    theirs = Reference(learned.folder)
    sources, targets = map(list, zip(*pairs, strict=True))
    batch = theirs.tokenizer(sources, text_target=targets, padding=True, return_tensors="pt")
    batch["labels"][batch["labels"] == 0] = -100
    with torch.no_grad():
        assert found["perplexity"] == pytest.approx(math.exp(theirs.model(**batch).loss), 1e-4)


@pytest.mark.parametrize("preset", ["tiny", "base"])
def test_transformers_loads_the_folder_and_decodes_alike(tmp_path, preset):
    folder = train(tmp_path / "m", preset=preset, steps=10, accumulate=1, valid_data=None).folder
    theirs, ours = Reference(folder), shiftright.load(folder, threads=1)
    _, problems = type(theirs.model).from_pretrained(folder, output_loading_info=True)
    assert not any(problems.values())
    for beams in 1, 3:
        assert_decodes_like(ours, theirs, "two six 猫", num_beams=beams, max_new_tokens=8)


def test_a_new_model_keeps_the_script_and_territory_of_its_languages(tmp_path):
    folder = train(
        tmp_path / "m", steps=1, source_language="pt-BR", target_language="zh-Hant"
    ).folder
    model = shiftright.load(folder, threads=1)
    assert (
        model.translator("pt-BR", "zh-Hant").languages.source
        == model.translator("pt", "zh-TW").languages.source
        == "pt"
    )
    with pytest.raises(ShiftrightError, match="does not translate"):
        model.translator("pt", "zh-CN")


def test_the_base_preset_is_the_2017_model(tmp_path):
    recipe = PRESETS["base"]
    write_new_model(tmp_path, recipe, 300, "translation_en_to_de")
    config = json.loads((tmp_path / "config.json").read_text())
    paper = {"model_type": "marian", "d_model": 512, "activation_function": "relu", "dropout": 0.1}
    for stack in "encoder", "decoder":
        paper |= {f"{stack}_layers": 6, f"{stack}_attention_heads": 8, f"{stack}_ffn_dim": 2048}
    assert config.items() >= paper.items()
    for step in 1, 500, 4000, 4001, 100_000:
        rate = schedule.learning_rate(recipe, step, (step - 1) / 1e5, step / 1e5)
        assert rate == pytest.approx(512**-0.5 * min(step**-0.5, step * 4000**-1.5))


def assert_same_state(first, second):
    np.testing.assert_equal(state_tensors(first), state_tensors(second))
    assert (first / "model.safetensors").read_bytes() == (second / "model.safetensors").read_bytes()


@pytest.mark.parametrize("optimizer", ["muon", "adamw"])
@each_device
def test_five_steps_and_seven_more_are_twelve(tmp_path, optimizer, device):
    whole, parts = [], []
    settings = {"steps": 12, "optimizer": optimizer, "valid_every": 6, "device": device}
    train(tmp_path / "whole", on_step=whole.append, **settings)

    def interrupt(step):
        parts.append(step)
        if step.step == 4:  # the step under way is finished
            signal.raise_signal(signal.SIGINT)

    with pytest.raises(KeyboardInterrupt):
        train(tmp_path / "parts", on_step=interrupt, **settings)
    assert len(parts) == 5
    shiftright.load(tmp_path / "parts", threads=1)
    shiftright.train(
        output=tmp_path / "parts", resume=True, on_step=parts.append, threads=1, device=device
    )
    told = [[(s.step, s.target_tokens, s.learning_rate, s.loss) for s in r] for r in (whole, parts)]
    assert told[0] == told[1]
    assert_same_state(tmp_path / "whole", tmp_path / "parts")


def wait_for_step(folder, process, step):
    state = folder / "training-state"
    while not state.exists() or read_state(state)[0].step < step:
        assert process.poll() is None
        time.sleep(0.01)


@pytest.mark.posix
def test_sigterm_and_then_kill_9_lose_nothing(tmp_path):
    settings, broken = {"steps": 90, "save_every": 2, "valid_every": 30}, tmp_path / "broken"
    for number, status, step in (signal.SIGTERM, 143, 4), (signal.SIGKILL, -9, 20):
        with subprocess.Popen(command("train", *flags(broken, **settings), "--resume")) as process:
            wait_for_step(broken, process, step)
            process.send_signal(number)
        assert process.returncode == status
    assert train(broken, resume=True).steps == 90
    train(tmp_path / "whole", **settings)
    assert_same_state(tmp_path / "whole", broken)
    events = EventAccumulator(str(broken / "tensorboard")).Reload().Scalars("training/loss")
    assert len({event.step for event in events}) == len(events)


def run_in_two_processes(*arguments):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    done = subprocess.run(
        [*torchrun, "--master-addr=127.0.0.1", f"--master-port={port}", *arguments],
        env=os.environ | {"GLOO_SOCKET_IFNAME": "lo" if sys.platform == "linux" else "lo0"},
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == 0, done.stderr
    return done


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_no_thread_of_the_process_group_is_left_to_abort_the_exit(tmp_path):
    script = tmp_path / "run.py"
    script.write_text(
        "import atexit, pathlib\n"
        "tasks = pathlib.Path('/proc/self/task')\n"
        "atexit.register(lambda: print(*(path.read_text() for path in tasks.glob('*/comm'))))\n"
        "import shiftright.__main__\n"
    )
    threads = run_in_two_processes(script, "train", *flags(tmp_path / "two", steps=1)).stdout
    assert "python" in threads
    assert "gloo" not in threads


@pytest.mark.posix
def test_two_processes_under_torchrun_match_one_that_accumulates(tmp_path):
    settings = {"steps": 6, "precision": "float32", "valid_every": 3}
    done = run_in_two_processes("-m", "shiftright", "train", *flags(tmp_path / "two", **settings))
    assert done.stderr.count("2 processes") == done.stderr.count("The model is in") == 1
    train(tmp_path / "one", accumulate=2, **settings)
    assert_same_state(tmp_path / "one", tmp_path / "two")


@pytest.mark.posix
def test_a_terminal_gets_a_live_display_and_the_time_budget_ends_the_run(tmp_path):
    ours, theirs = os.openpty()
    environment = os.environ | {"TERM": "xterm", "COLUMNS": "100"}
    arguments = command("train", *flags(tmp_path / "m", minutes=0.05))
    with subprocess.Popen(arguments, stderr=theirs, env=environment) as process:
        os.close(theirs)
        shown = b""
        try:
            while data := os.read(ours, 4096):
                shown += data
        except OSError:  # how Linux says that the other end has closed
            pass
    os.close(ours)
    assert process.returncode == 0
    for text in b"tokens/s", b"loss", b"validation loss", b"The model is in":
        assert text in shown


def test_epochs_are_counted_and_unusable_pairs_are_dropped_on_both_sides(tmp_path):
    good = toy_pairs(30)
    pairs = [*good[:9], ("one", " "), *good[9:], ("two " * 99, "zwei")]
    data = write_pairs(tmp_path / "gaps.tsv", pairs)
    result = train(tmp_path / "m", data=data, epochs=2, max_length=50, valid_data=None)
    assert (result.pairs, result.epochs, result.best) == (30, 2, None)
    assert result.dropped == {"with an empty side": 1, "longer than 50 tokens (--max-length)": 1}
    tokenizer = shiftright.load(result.folder, threads=1).tokenizer
    assert result.target_tokens == 2 * sum(len(tokenizer.encode(target)) for _, target in good)


@pytest.mark.parametrize("validation", [{}, {"valid_data": None}])
def test_divergence_never_replaces_a_good_checkpoint(tmp_path, validation):
    folder = train(tmp_path / "m", steps=5, valid_every=100, **validation).folder
    saved = {path: data for path, data in files_in(folder).items() if path.stem == "model"}
    tensors = {name: tensor.copy() for name, tensor in state_tensors(folder).items()}
    with pytest.raises(ShiftrightError, match=r"diverged.*--learning-rate"):
        train(folder, resume=True, steps=50, learning_rate=1e6, **validation)
    assert files_in(folder).items() >= saved.items()
    np.testing.assert_equal(state_tensors(folder), tensors)
    assert train(folder, resume=True, steps=7, **validation).steps == 7


def test_the_best_weights_are_kept_and_not_the_last(tmp_path):
    first = train(tmp_path / "m", steps=20, valid_every=20, keep_best="loss")
    weights = (first.folder / "model.safetensors").read_bytes()
    worse = train(first.folder, resume=True, steps=24, learning_rate=100, weight_decay=0)
    assert worse.validations[-1].loss > worse.best.loss == first.best.loss
    assert (first.folder / "model.safetensors").read_bytes() == weights


def test_an_existing_folder_is_never_overwritten_unasked(tmp_path, learned):
    folder = shutil.copytree(learned.folder, tmp_path / "m")
    (folder / "notes.txt").write_text("mine")
    before, empty = files_in(folder), write_pairs(tmp_path / "empty.tsv", [])
    for settings, message in [
        ({}, "--resume .* --overwrite"),
        ({"overwrite": True, "data": empty}, "no usable pair"),
        ({"resume": True, **LEARNED_SIZES}, "training data is not what this run began with"),
        ({"resume": True, "data": None}, "began with width 48"),
    ]:
        with pytest.raises(ShiftrightError, match=message):
            train(folder, steps=1, **settings)
        assert files_in(folder) == before
    with pytest.raises(ShiftrightError, match="also the model"):
        shiftright.train(data=tmp_path / "train.tsv", model=folder, output=folder, overwrite=True)
    with pytest.raises(ShiftrightError, match="other files"):
        train(tmp_path, steps=1, overwrite=True, data=empty)
    train(folder, steps=1, overwrite=True)
    assert shiftright.load(folder, threads=1).spec.decoder.width == 16
    assert (folder / "notes.txt").read_text() == "mine"


def test_a_second_run_cannot_enter_the_folder(tmp_path):
    with pytest.raises(ShiftrightError, match="Another run"):
        train(tmp_path / "m", steps=2, on_step=lambda _: train(tmp_path / "m", resume=True))


def test_a_state_of_format_1_resumes_as_the_release_that_wrote_it_would(tmp_path):
    """Release 0.1.0 stopped this run after three steps of six. The figures are its own."""
    folder, steps = shutil.copytree(Path(__file__).with_name("format_1"), tmp_path / "m"), []
    sizes = {"width": 8, "feed_forward": 8, "precision": "float32"}
    result = train(folder, resume=True, on_step=steps.append, **sizes)
    assert [step.loss for step in steps] == pytest.approx([5.810062, 5.723516, 5.740466], 1e-5)
    losses = [one.loss for one in result.validations]
    assert losses == pytest.approx([5.729220, 5.665277, 5.633974], 1e-5)
    assert shiftright.load(folder, threads=1).translator("en", "de")
    assert shiftright.train(output=folder, resume=True, steps=7, threads=1).steps == 7


def test_a_state_of_another_version_or_a_damaged_one_is_refused(tmp_path):
    path = tmp_path / "training-state" / "state.safetensors"
    path.parent.mkdir()
    save_file({}, path, {"format_version": "4"})
    with pytest.raises(ShiftrightError, match="format version 4"):
        shiftright.train(output=tmp_path, resume=True)
    path.write_bytes(path.read_bytes()[:20])
    with pytest.raises(ShiftrightError, match="damaged"):
        shiftright.train(output=tmp_path, resume=True)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"learning_rat": 1}, "Did you mean learning_rate"),
        ({"steps": 0}, "whole number from 1"),
        ({"minutes": math.nan}, "above 0"),
        ({"dropout": 1}, "below 1"),
        ({"heads": 3}, "multiple of heads"),
        ({"preset": "huge"}, "tiny or base"),
        ({"optimizer": "sgd"}, "adamw or muon"),
        ({"precision": "int8"}, "float32 or bfloat16"),
        ({"device": "cuda:99"}, "finds no device"),
        ({"source": __file__}, "both --source and --target"),
        ({"data": "no-such-file"}, "no file"),
        ({"data": None}, "Name the training data"),
        ({"data": None, "resume": True}, "no run to resume"),
        ({"target_language": "d e"}, "no language code"),
        ({"max_length": 2}, "longer than 2 tokens"),
        ({"model": "t5"}, "keeps its width"),
    ],
)
def test_bad_settings_are_named_and_leave_no_folder(tmp_path, settings, message):
    with pytest.raises(ShiftrightError, match=message):
        train(tmp_path / "m", **settings)
    assert not (tmp_path / "m").exists()
