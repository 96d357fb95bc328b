"""Snapshots stay out of the output, which people publish, and a job without them loses no work."""

import shutil

import pytest
from permissions import is_private
from updating import Project

from shiftright import ShiftrightError
from shiftright.documents import read_corrections
from shiftright.documents.update import store
from shiftright.documents.update.store import SHARED_NAME
from shiftright.files.manifest import MANIFEST_NAME

PAGE = "The oven is hot. Bread needs time.\n\nSalt comes last.\n"


@pytest.fixture
def move_to(tmp_path, monkeypatch):
    def move(machine):
        monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / machine))

    move("first")
    return move


@pytest.fixture
def project(tmp_path, move_to):
    project = Project(tmp_path / "site").source("a.md", PAGE).run()
    return project.correct("a.md", "BREAD", "Brot")


def test_the_output_holds_no_text_but_the_translations(project, tmp_path):
    project.source("a.po", 'msgid "The secret plan"\nmsgstr ""\n').run()
    project.source("a.md", PAGE.replace("time", "rest"))
    assert read_corrections(project.run().de) == {"Bread needs time.": "Brot NEEDS TIME."}
    assert sorted(path.name for path in project.de.iterdir()) == [MANIFEST_NAME, "a.md", "a.po"]
    record = "".join(p.read_text() for p in (project.de / MANIFEST_NAME).iterdir()).lower()
    assert not any(word in record for word in ("oven", "brot", "salt", "secret"))
    snapshots = list((tmp_path / "first").rglob("*.draft"))
    assert {is_private(path) for path in snapshots} == {True}


def test_a_folder_that_has_moved_finds_its_snapshots(project, tmp_path):
    moved = Project((tmp_path / "site").rename(tmp_path / "moved"))
    assert "COLD. Brot" in moved.source("a.md", PAGE.replace("hot", "cold")).run().text("a.md")


def test_a_team_shares_its_snapshots(project, tmp_path, move_to):
    (shared := tmp_path / "site" / SHARED_NAME).mkdir()
    project.run()
    for snapshot in shared.rglob("*.draft"):
        snapshot.write_bytes(snapshot.read_bytes() + b"\r\n")
    move_to("second")
    clone = Project(shutil.copytree(tmp_path / "site", tmp_path / "clone"))
    assert "COLD. Brot" in clone.source("a.md", PAGE.replace("hot", "cold")).run().text("a.md")
    assert (clone.warnings, (tmp_path / "second").exists()) == ([], False)
    assert len(list((tmp_path / "clone" / shared.name).rglob("*.draft"))) == 1


def test_without_its_snapshots_a_job_keeps_all_that_people_wrote(project, move_to):
    project.source("b.md", "one").source("c.md", "two").source("d.md", "six\n\nten")
    project.run(memory={"six": "sechs"})
    move_to("second")
    project.source("a.md", "New.").source("b.md", "three").source("d.md", "six\n\nnine").run()
    assert project.read == ["three"]
    assert ("Brot" in project.text("a.md"), project.text("d.md")) == (True, "sechs\n\nTEN")
    assert ["was kept" in reason for reason in project.stale] == [True, True]
    assert f"make a folder {SHARED_NAME}" in project.warnings[-1]


def test_a_job_with_no_place_for_snapshots_still_translates(tmp_path, move_to):
    (tmp_path / "first").write_text("no folder")
    project = Project(tmp_path).source("a.md", PAGE).run()
    assert project.text("a.md") == PAGE.upper()
    assert "Set XDG_STATE_HOME" in project.warnings[0]


def test_an_update_that_cannot_save_its_snapshot_changes_nothing(project, monkeypatch):
    def full(*_):
        raise OSError(28, "No space left on device")

    project.source("a.md", PAGE.replace("hot", "cold"))
    before = {path: path.read_bytes() for path in project.de.rglob("*") if path.is_file()}
    with monkeypatch.context() as patch:
        patch.setattr(store, "_save", full)
        with pytest.raises(ShiftrightError, match=r"a.md was not updated.*No space left"):
            project.run()
    assert before == {path: path.read_bytes() for path in before}
    assert "COLD. Brot" in project.run().text("a.md")
