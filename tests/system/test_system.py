"""The promises of shiftright.system, which hold on every system."""

import os
import subprocess
import sys

import numpy as np
import pytest
from ml_dtypes import bfloat16
from permissions import is_private
from safetensors.numpy import save

from shiftright import ShiftrightError, system
from shiftright.checkpoint.saving import write_tensors
from shiftright.documents.task import origin_of
from shiftright.files.journal import journal_beside
from shiftright.files.manifest import Manifest
from shiftright.files.outputs import open_output

windows = pytest.mark.skipif(sys.platform != "win32", reason="needs Windows")


def with_prepared_streams(code):
    opening = "from shiftright import system; system.prepare_standard_streams()"
    return [sys.executable, "-c", f"{opening}\n{code}"]


def test_a_locked_file_can_be_read_and_renamed_but_not_locked(tmp_path):
    with system.create(tmp_path / "a", 0o666) as file:
        system.lock(file, wait=True)
        file.write(b"one\ntwo\x1a")
        file.flush()
        assert (tmp_path / "a").read_bytes() == b"one\ntwo\x1a"
        with system.open_removable(tmp_path / "a") as other, pytest.raises(OSError):  # noqa: PT011
            system.lock(other, wait=False)
        with pytest.raises(FileExistsError):
            system.create(tmp_path / "a", 0o666)
        system.replace(tmp_path / "a", tmp_path / "b")
    with system.open_removable(tmp_path / "b") as other:
        system.lock(other, wait=False)


def test_a_folder_has_one_lock_under_any_name(tmp_path):
    (tmp_path / "other").mkdir()
    for _ in range(2):
        with (
            system.locking_folder(tmp_path) as first,
            system.locking_folder(tmp_path / "other" / "..") as second,
            system.locking_folder(tmp_path / "other") as other,
        ):
            assert (first, second, other) == (True, False, True)


def test_what_is_private_stays_private_in_a_public_folder(tmp_path):
    system.create(tmp_path / "old", 0o600).close()
    system.make_folder(tmp_path / "folder", 0o700)
    with open_output(tmp_path / "old") as write:
        write("new")
    with open_output(tmp_path / "derived", tmp_path / "old") as write:
        write("new")
    assert all(is_private(tmp_path / name) for name in ("old", "folder", "derived"))


def test_a_pipe_has_input_when_it_holds_some_or_has_ended():
    reading, writing = os.pipe()
    with open(reading, "rb") as pipe:
        assert not system.has_input(pipe)
        os.write(writing, b"a")
        assert system.has_input(pipe)
        assert pipe.read1() == b"a"
        os.close(writing)
        assert system.has_input(pipe)


def test_a_pipe_gets_utf_8_and_plain_line_ends():
    printed = subprocess.check_output(with_prepared_streams("print('Größe 中')"))
    assert printed == "Größe 中\n".encode()


def test_a_pipe_without_a_reader_is_broken():
    code = "import os\ntry:\n while True: print('a' * 9999)\nexcept BrokenPipeError: os._exit(7)"
    with subprocess.Popen(with_prepared_streams(code), stdout=subprocess.PIPE) as process:
        process.stdout.close()
    assert process.returncode == 7


def test_a_journal_may_have_any_name(tmp_path):
    output = tmp_path / "100% #1 größe 中.txt"
    with pytest.raises(KeyboardInterrupt), journal_beside(output) as journal:  # noqa: PT012
        journal.put("ab", "kept")
        raise KeyboardInterrupt
    with journal_beside(output) as journal:
        assert journal.get("ab") == "kept"
    assert not list(tmp_path.iterdir())


def test_tensors_are_stored_as_the_library_stores_them(tmp_path):
    values = np.random.default_rng(0).normal(size=(3, 5)).astype(np.float32)
    tensors = {"b": values.T, "a": values.astype(bfloat16), "ü": values[:0], "c": values[0, 0, ...]}
    write_tensors(tmp_path / "t", tensors, {"format": "pt"})
    expected = save({k: np.asarray(v, order="C") for k, v in tensors.items()}, {"format": "pt"})
    assert (tmp_path / "t").read_bytes() == expected


@windows
def test_an_output_that_is_open_elsewhere_is_kept(tmp_path):
    (tmp_path / "out").write_text("old")
    with (
        (tmp_path / "out").open("rb"),
        pytest.raises(ShiftrightError, match="open in another program"),
        open_output(tmp_path / "out", overwrite=True) as write,
    ):
        write("new")
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"out": "old"}


@windows
def test_a_source_may_lie_on_another_drive(tmp_path):
    output = Manifest().output(tmp_path / "a.md")
    one, other = (origin_of(tmp_path / f"Q:/{name}", output) for name in ("a.md", "b.md"))
    assert one != other
