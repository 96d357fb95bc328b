"""How files are read and written."""

import codecs

import pytest
from permissions import is_private

from shiftright import ShiftrightError, system
from shiftright.files.outputs import open_output
from shiftright.files.reading import Input

LINES = ["Grüße\r\n", "\n", "a\u2028b\rc\n", "x" * 70_000 + "€\n", "no end"]


def source(tmp_path, data, encoding="utf-8"):
    (tmp_path / "in.txt").write_bytes(data)
    return Input(None, tmp_path / "in.txt", encoding)


@pytest.mark.parametrize(
    ("mark", "codec", "flag"),
    [
        (b"", "utf-8", "utf-8"),
        (codecs.BOM_UTF8, "utf-8", "windows-1252"),
        (codecs.BOM_UTF16_LE, "utf-16-le", "utf-8"),
        (codecs.BOM_UTF16_BE, "utf-16-be", "utf-8"),
        (b"", "gb18030", "gb18030"),
    ],
)
def test_a_mark_or_the_flag_gives_the_encoding(tmp_path, mark, codec, flag):
    assert list(source(tmp_path, mark + "".join(LINES).encode(codec), flag).lines()) == LINES


@pytest.mark.parametrize(("data", "lines"), [(b"", []), (b"a", ["a"]), (codecs.BOM_UTF8, [])])
def test_tiny_files(tmp_path, data, lines):
    assert list(source(tmp_path, data).lines()) == lines


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("one\ntwo\ncafé\n".encode("cp1252"), "line 3 is not valid utf-8.*--encoding"),
        ("é".encode()[:1], "not valid"),
        ("text".encode("utf-16-le"), "NUL.*utf-16le"),
        (b"x" * 20_100_000, "longer than"),
    ],
    ids=["windows-1252", "cut", "unmarked utf-16", "endless line"],
)
def test_an_unreadable_file_gets_its_cause(tmp_path, data, message):
    with pytest.raises(ShiftrightError, match=message):
        source(tmp_path, data).count_lines()


def test_a_failure_keeps_the_old_output_and_leaves_nothing_behind(tmp_path):
    def interrupted():
        with open_output(tmp_path / "out", overwrite=True) as write:
            write("new")
            raise KeyboardInterrupt

    (tmp_path / "out").write_text("old")
    with pytest.raises(KeyboardInterrupt):
        interrupted()
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"out": "old"}


@pytest.mark.posix
def test_output_keeps_a_link_and_private_permissions(tmp_path):
    (tmp_path / "real").touch(0o600)
    (tmp_path / "link").symlink_to("real")
    with open_output(tmp_path / "link") as write:
        write("new")
    assert (tmp_path / "real").read_text() == "new"
    assert is_private(tmp_path / "real")


@pytest.mark.parametrize("written", ["", "half"])
def test_a_killed_runs_file_is_removed_and_a_running_ones_is_not(tmp_path, written):
    with open_output(tmp_path / "out") as write:
        (running,) = tmp_path.iterdir()
        running.with_name(running.name.replace("0.tmp", "1.tmp")).write_text(written)
        with open_output(tmp_path / "out"):
            pass
        write("last")
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"out": "last"}


def test_a_file_that_is_removed_before_its_lock_is_made_again(tmp_path, monkeypatch):
    def removed_first(*_, **__):
        monkeypatch.undo()
        next(tmp_path.iterdir()).unlink()

    monkeypatch.setattr(system, "lock", removed_first)
    with open_output(tmp_path / "out") as write:
        write("new")
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"out": "new"}


def test_a_private_output_is_private_while_it_is_written(tmp_path):
    with open_output(tmp_path / "out", mode=0o600) as write:
        write("secret")
        (unfinished,) = tmp_path.iterdir()
        assert is_private(unfinished)
