"""A translated folder over time: moves, branches, permissions and checks."""

import shutil
import subprocess
from pathlib import Path

import pytest
from fake_translation import TO_GERMAN, shifted
from permissions import is_private
from updating import PAGE, Project

from shiftright import OutOfDate
from shiftright.documents import read_corrections, translate_file
from shiftright.files.manifest import MANIFEST_NAME
from shiftright.files.outputs import open_output


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Project(tmp_path)


def test_the_models_text_from_another_branch_is_no_correction(project):
    text = '{{"a": "The fee is {} euros."{}}}'.format
    project.source("a.json", text(10, "")).source("a.md", "Keep it.").run(include="*.json")
    shutil.copytree(project.de / MANIFEST_NAME, "record")
    project.source("a.json", text(90, ', "b": "New."')).source("a.md", "Wipe it.").run(
        include="*.json"
    )
    shutil.copytree("record", project.de / MANIFEST_NAME, dirs_exist_ok=True)
    assert (project.run(include="*.json").warnings, read_corrections(project.de)) == ([], {})


@pytest.mark.parametrize("is_changed", [False, True])
@pytest.mark.parametrize("is_moved_too", [False, True])
def test_the_work_follows_a_file_that_has_moved(project, is_moved_too, is_changed):
    project.source("a.md", PAGE).run().correct("a.md", "HOT", "heiß").correct(
        "a.md", "\n\n* S", "\n\nNotiz\n\n* S"
    )
    expected = project.text("a.md").replace("FLOUR", "YEAST" if is_changed else "FLOUR")
    (project.en / "a.md").unlink()
    project.source("new/b.md", PAGE.replace("flour", "yeast") if is_changed else PAGE)
    if is_moved_too:
        (project.de / "new").mkdir()
        (project.de / "a.md").rename(project.de / "new/b.md")
    assert (project.run().stale, project.text("new/b.md")) == ([], expected)
    assert (project.read, project.findings()) == (["Then yeast."] * is_changed, [])
    assert not (project.de / "a.md").exists()


def test_swapping_input_and_output_replaces_nothing(project):
    project.source("a.md", PAGE).run()
    with pytest.raises(OutOfDate, match="did not write it"):
        translate_file(project.translator(), project.de / "a.md", project.en / "a.md")
    assert (project.en / "a.md").read_text() == PAGE


def test_one_page_keeps_the_anchors_that_other_pages_link_to(project):
    page = "import A from 'a'\n\n# Set up\n\n{}\n".format
    project.source("a.mdx", page("One.")).source("b.mdx", "Go.").run(shifted, TO_GERMAN)
    assert "<a id" not in project.text("a.mdx")
    assert '<a id="set-up">' in project.source("b.mdx", "[Go](a#set-up)").run(
        shifted, TO_GERMAN
    ).text("a.mdx")
    project.source("a.mdx", page("Two."))
    translate_file(
        project.translator(shifted, TO_GERMAN), project.en / "a.mdx", project.de / "a.mdx"
    )
    assert '<a id="set-up">' in project.text("a.mdx")


def test_a_check_finds_a_missing_term_and_writes_nothing(project, tmp_path):
    terms = {"oven": "Ofen"}
    project.source("a.md", "The oven is hot.").source("b.md", "Go.").run(glossary=terms)
    project.correct("a.md", "Ofen", "Backofen")
    assert project.findings(glossary=terms) == []
    project.correct("a.md", "Backofen", "Herd").source("c.md", "New.")
    (project.en / "b.md").unlink()
    before = {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*")}
    assert project.findings(glossary=terms) == [
        ("broken", "The oven is hot."),
        ("missing", ""),
        ("orphan", ""),
    ]
    assert before == {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*")}


def test_a_folder_job_copies_what_programs_read_and_leaves_out_androids_styles(project):
    project.source("requirements.txt", "black").source("robots.txt", "Allow: /").source(
        "notes.txt", "black"
    )
    project.source("themes.xml", '<resources><style name="a"/></resources>').source(
        "drafts/a.md", "x"
    )
    project.run(exclude="drafts/**")
    assert {path.name: path.read_text() for path in project.de.glob("[!.]*")} == {
        "requirements.txt": "black",
        "robots.txt": "Allow: /",
        "notes.txt": "BLACK",
    }


@pytest.mark.posix
def test_a_private_folders_translation_is_private(project):
    project.source("sub/a.md", "one").en.chmod(0o750)
    (project.en / "sub").chmod(0o700)
    assert [path.stat().st_mode & 0o777 for path in (project.run().de, project.de / "sub")] == [
        0o750,
        0o700,
    ]


@pytest.mark.posix
def test_a_file_from_a_private_folder_is_private(project):
    project.source("own/a.md", "Go.").en.joinpath("own").chmod(0o700)
    translate_file(project.translator(), "en/own/a.md", "a.md")
    project.run()
    for path in "a.md", f"de/{MANIFEST_NAME}/own":
        assert is_private(Path(path))


def test_a_saved_correction_outlives_its_file(project, tmp_path):
    (tmp_path / ".shiftright").mkdir()
    project.source("a.md", "Keep it.").source("b.md", "Go.").run().correct("a.md", "KEEP", "Lass")
    project.run().source("a.md", "Burn all.").run()
    for folder in project.de, project.en:
        (folder / "a.md").unlink()
        assert read_corrections(project.run().de) == {"Keep it.": "Lass IT."}
        (project.de / "a.md").write_text("")


@pytest.mark.parametrize("is_moved_too", [False, True])
def test_the_work_follows_chapters_that_are_numbered_anew(project, is_moved_too):
    project.source("1.md", "Pay the bill today.\n").source("2.md", "Install it first.\n").run()
    noted = project.correct("1.md", "\n", "\n\nMit Steuer.\n").run().text("1.md")
    for folder in [project.en, project.de][: 1 + is_moved_too]:
        (folder / "2.md").rename(folder / "3.md")
        (folder / "1.md").rename(folder / "2.md")
    project.source("1.md", "Welcome.\n").run()
    assert [project.text(f"{n}.md") for n in "123"] == ["WELCOME.\n", noted, "INSTALL IT FIRST.\n"]
    assert (project.read, project.stale) == (["Welcome."], [])


def test_another_commands_output_is_no_translation(project):
    project.source("a.md", "Go.\n").run()
    with open_output(project.de / "a.md") as write:
        write("Something else.\n")
    assert project.run().text("a.md") == "GO.\n"


@pytest.mark.parametrize(
    "text", ["It costs 99.\n\nPay.\n", "<<<<<<< a\nIt costs 10. Pay.\n=======\nNo.\n>>>>>>> b\n"]
)
def test_a_check_finds_what_is_broken_between_paragraphs(project, text):
    project.source("a.md", "It costs 10. Pay.\n").run(str).de.joinpath("a.md").write_text(text)
    assert project.findings() == [("broken", "")]


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_branches_that_changed_different_files_merge(project, tmp_path, monkeypatch):
    def git(*arguments):
        identity = ["-c", "user.name=Test", "-c", "user.email=test@example.org"]
        subprocess.run(["git", *identity, *arguments], check=True, capture_output=True)

    def commit():
        assert project.run(include="*.json").stale == []
        git("add", "--all")
        git("commit", "-m", "Update")

    (tmp_path / ".shiftright").mkdir()
    git("init", "-b", "main")
    project.source("a.md", PAGE).source("b.md", PAGE).source("c.json", '{"a": "Go"}')
    commit()
    git("checkout", "-b", "other")
    project.correct("a.md", "HOT", "heiß").source("a.md", PAGE + "* More.\n").source("d.md", "New.")
    commit()
    git("checkout", "main")
    project.source("b.md", PAGE + "* Less.\n").source("c.json", '{"a": "Stop"}').source(
        "e.md", "Too."
    )
    commit()
    git("merge", "other", "-m", "Merge")
    assert (project.findings(include="*.json"), project.run(include="*.json").read) == ([], [])
    assert (project.warnings, "heiß" in project.text("a.md")) == ([], True)


@pytest.mark.posix
def test_a_linked_subfolder_of_the_output_keeps_its_own_record(project, tmp_path):
    (tmp_path / "elsewhere").mkdir()
    project.de.mkdir(exist_ok=True)
    (project.de / "blog").symlink_to(tmp_path / "elsewhere")
    project.source("a.md", "The oven is hot.").source("blog/a.md", "Go on. Stop.").run()
    assert project.findings() == []
    project.correct("blog/a.md", "GO ON", "Weiter").source("blog/a.md", "Go on. Wait.").run()
    assert (project.text("a.md"), project.text("blog/a.md")) == (
        "THE OVEN IS HOT.",
        "Weiter. WAIT.",
    )
    assert project.findings() == []
