"""Translations that were there before the first job."""

import pytest
from updating import PAGE, Project

from shiftright.documents import read_corrections

THEIRS = (
    "# Sicherungen\n\nDer Ofen ist _sehr_ heiß. Siehe [Liste](de.md).\n\n"
    "- Erst Salz. Wenig.\n- Dann Mehl.\n"
)


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Project(tmp_path)


def test_an_adopted_document_is_updated_like_any_other(project):
    project.source("a.md", PAGE).de.mkdir()
    (project.de / "a.md").write_text(THEIRS)
    assert "--adopt" in project.run().stale[0]
    project.run(adopt=True)
    assert (project.text("a.md"), project.read, project.stale) == (THEIRS, [], [])
    assert all(record.is_approved for record in project.records)
    assert read_corrections(project.de)["Salt first."] == "Erst Salz. Wenig."
    project.source("a.md", PAGE.replace("hot", "cold")).run_another_model()
    assert project.text("a.md") == THEIRS.replace(
        "Der Ofen ist _sehr_ heiß", "The Oven Is *Very* Cold"
    )
    assert "sehr_ heiß.' was dropped" in project.warnings[0]


@pytest.mark.parametrize("change", [("\n\n- E", "\n\nNotiz\n\n- E"), ("- Erst", "Erst")])
def test_a_document_of_another_structure_is_not_adopted(project, change):
    project.source("a.md", PAGE).de.mkdir()
    (project.de / "a.md").write_text(theirs := THEIRS.replace(*change))
    assert "its line 5 and the source's line 5" in project.run(adopt=True).stale[0]
    assert project.text("a.md") == theirs
