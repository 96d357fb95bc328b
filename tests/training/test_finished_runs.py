"""A run's folder can be published at any time, and the run can still go on."""

import json
import os
import shutil
import signal
from dataclasses import asdict

import numpy as np
import pytest
from checkpoints import tiny_folder
from permissions import is_private
from safetensors.numpy import save_file
from toy import files_in, state_tensors, toy_pairs, train, write_pairs, write_records

import shiftright
from shiftright import ShiftrightError
from shiftright.training.preparing.inputs import Inputs
from shiftright.training.preparing.resuming import restore_corpus
from shiftright.training.storage.data_copy import find_copy
from shiftright.training.storage.files import STATE_FILE
from shiftright.training.storage.state import read_state

pytestmark = pytest.mark.slow

STEADY = {"schedule": "constant", "warmup_steps": 0, "valid_every": 2}


def extend(folder, **settings):
    return shiftright.train(output=folder, resume=True, steps=4, threads=1, quiet=True, **settings)


def stop(folder, **settings):
    with pytest.raises(KeyboardInterrupt):
        train(folder, steps=4, on_step=lambda _: signal.raise_signal(signal.SIGINT), **settings)
    return folder


def copy_of(folder):
    return find_copy(read_state(folder / "training-state")[0].data_copy)


def assert_holds_no_data(folder):
    assert {p.name for p in (folder / "training-state").iterdir()} == {"candidate", STATE_FILE}
    sentences = [text.encode() for pair in toy_pairs(4, seed=1) for text in pair]
    assert not any(text in content for content in files_in(folder).values() for text in sentences)


def test_the_folder_never_holds_the_data_and_its_private_copy_goes_at_the_end(tmp_path):
    folder = stop(tmp_path / "m")
    assert_holds_no_data(folder)
    copy = copy_of(folder)
    assert is_private(copy)
    (tmp_path / "train.tsv").unlink()  # an unfinished run has its own copy, even if it is moved
    moved = folder.rename(tmp_path / "moved")
    extend(moved, on_step=lambda _: assert_holds_no_data(moved))
    assert not copy.exists()


def test_on_another_machine_a_stopped_run_reads_its_files_and_columns_again(tmp_path, monkeypatch):
    rows = [{"q": source, "a": target} for source, target in toy_pairs(30)]
    data = {"data": write_records(tmp_path / "a.jsonl", rows), "valid_data": None}
    data |= {"prompt_column": "q", "completion_column": "a"}
    whole, parts = train(tmp_path / "whole", steps=4, **data), stop(tmp_path / "parts", **data)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "elsewhere"))
    extend(parts)
    np.testing.assert_equal(state_tensors(parts), state_tensors(whole.folder))


def test_without_a_state_folder_the_copy_is_a_temporary_file(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "file"))
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    assert copy_of(stop(tmp_path / "m")).parent == tmp_path
    assert extend(tmp_path / "m").steps == 4


def test_the_copies_of_replaced_and_deleted_runs_are_removed(tmp_path):
    runs = [stop(tmp_path / name, valid_data=None) for name in ("replaced", "deleted", "kept")]
    copies = list(map(copy_of, runs))
    shutil.rmtree(runs[1])
    for copy in copies[1:]:
        os.utime(copy / "run-folder", (0, 0))
    train(runs[0], steps=1, overwrite=True)
    assert [copy.exists() for copy in copies] == [False, False, True]


@pytest.mark.parametrize("has_finished", [False, True])
def test_a_state_of_format_2_goes_on_with_the_data_as_it_read_it(tmp_path, has_finished):
    """Such a run took any text for plain text, and kept its copy until it had finished."""
    data = write_records(tmp_path / "a.jsonl", [{"text": "w4 w5 w6", "source": "web"}] * 4)
    folder, state = tmp_path / "m", tmp_path / "m" / "training-state"
    settings = {"model": tiny_folder("gpt2"), "steps": 2, "threads": 1, "quiet": True}
    shiftright.train(data=data, valid_data=data, text_column="text", output=folder, **settings)
    if not has_finished:
        copy = restore_corpus(state, Inputs())
        for name in "tokens.int32", "lengths.int32":
            shutil.copy(copy / name, state)
        (state / "validation.jsonl").write_text('"w4 w5 w6"\n')
        data.unlink()
    newer = ("dropped_at", "columns", "reads_as_format_2", "data_copy")
    values = {k: v for k, v in asdict(read_state(state)[0]).items() if k not in newer}
    metadata = {"format_version": "2", "state": json.dumps(values)}
    save_file(state_tensors(folder), state / STATE_FILE, metadata)
    assert extend(folder, on_step=lambda _: assert_holds_no_data(folder)).steps == 4


def test_an_extended_run_reaches_the_weights_of_an_unbroken_one(tmp_path, monkeypatch):
    train(tmp_path / "whole", steps=4, **STEADY)
    monkeypatch.chdir(tmp_path)
    train(tmp_path / "parts", steps=2, data="train.tsv", **STEADY)
    monkeypatch.chdir(tmp_path / "whole")
    extend(tmp_path / "parts")
    np.testing.assert_equal(state_tensors(tmp_path / "parts"), state_tensors(tmp_path / "whole"))


def test_data_that_has_moved_must_be_named_and_must_be_the_same(tmp_path):
    folder = train(tmp_path / "m", steps=2).folder
    moved, before = (tmp_path / "train.tsv").rename(tmp_path / "moved.tsv"), files_in(folder)
    with pytest.raises(ShiftrightError, match=r"no longer at .*train\.tsv"):
        extend(folder)
    write_pairs(tmp_path / "train.tsv", toy_pairs(60, seed=5))
    with pytest.raises(ShiftrightError, match="training data is not what"):
        extend(folder)
    assert files_in(folder) == before
    assert extend(folder, data=moved).steps == 4


def test_a_job_that_restarts_after_its_run_has_finished_needs_no_data(tmp_path):
    first = train(tmp_path / "m", steps=None, epochs=1)
    (tmp_path / "train.tsv").unlink()
    before = files_in(first.folder)
    assert shiftright.train(output=first.folder, resume=True, quiet=True, threads=1) == first
    assert files_in(first.folder) == before
