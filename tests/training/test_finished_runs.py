"""A finished run's folder can be published, and the run can still be extended."""

import signal

import numpy as np
import pytest
from toy import files_in, state_tensors, toy_pairs, train, write_pairs

import shiftright
from shiftright import ShiftrightError

pytestmark = pytest.mark.slow

STEADY = {"schedule": "constant", "warmup_steps": 0, "valid_every": 2}


def extend(folder, **settings):
    return shiftright.train(output=folder, resume=True, steps=4, threads=1, quiet=True, **settings)


def test_the_data_is_private_during_a_run_and_gone_after_it(tmp_path):
    folder, state = tmp_path / "m", tmp_path / "m" / "training-state"
    with pytest.raises(KeyboardInterrupt):
        train(folder, steps=4, on_step=lambda _: signal.raise_signal(signal.SIGINT))
    assert state.stat().st_mode & 0o077 == 0
    (tmp_path / "train.tsv").unlink()  # an unfinished run has its own copy
    extend(folder)
    assert {path.name for path in state.iterdir()} == {"candidate", "state.safetensors"}
    sentences = [text.encode() for pair in toy_pairs(4, seed=1) for text in pair]
    assert not any(text in content for content in files_in(folder).values() for text in sentences)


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
