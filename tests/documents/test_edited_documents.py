"""Updates of documents that people and formatters have edited."""

import pytest
from updating import PAGE, Project, knowing

from shiftright.documents import read_corrections

CUE = "{}\n00:00:0{},000 --> 00:00:0{},000\n{}\n\n".format


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Project(tmp_path)


@pytest.mark.parametrize("has_edits", [False, True])
@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.md", "The fee is {} euros.\n\nSalt.\n"),
        ("a.json", '{{"a": "The fee is {} euros.", "b": "Salt."}}'),
    ],
)
def test_our_own_earlier_wording_is_stale(project, name, text, has_edits):
    project.source(name, text.format(10)).run(include="*")
    if has_edits:
        project.correct(name, "SALT", "Salz").run(include="*")
    older = project.text(name)
    newer = project.source(name, text.format(90)).run(include="*").text(name)
    (project.de / name).write_text(older + "\n" * has_edits)
    assert ("stale", "") in project.findings(include="*")
    assert project.run(include="*").text(name).strip() == newer.strip()
    assert "earlier source" in project.warnings[0]
    assert read_corrections(project.de) == ({"Salt.": "Salz."} if has_edits else {})


def test_a_heading_keeps_its_correction_from_an_equal_title(project):
    project.source("a.md", PAGE).run().correct("a.md", "BACKUPS", "Sicherungen")
    text = project.source("a.md", f"---\ntitle: Backups\n---\n{PAGE}").run().text("a.md")
    assert text.startswith("---\ntitle: BACKUPS\n---\n# Sicherungen")


def test_an_edit_is_one_sentences_where_the_translation_shows_no_boundary(project):
    def lower(text):
        return text.lower().rstrip(".")

    project.source("a.md", "Go home. Wash up. Sleep.").run(lower).correct("a.md", "wash", "wasch")
    project.source("a.md", "Go out. Wash up. Sleep.").run(lower)
    assert (project.text("a.md"), project.stale) == ("go out wasch up sleep", [])


@pytest.mark.parametrize("gap", [" ", "\n\n"])
def test_text_that_both_have_added_is_there_once(project, gap):
    project.source("a.md", "Mix it.\n\nEat.\n").run().correct(
        "a.md", "IT.", f"IT.{gap}Dann backen."
    )
    project.source("a.md", f"Mix it.{gap}Then bake.\n\nEat.\n").run(
        judge=knowing({"Dann backen.": "Then bake."})
    )
    assert project.text("a.md") == f"MIX IT.{gap}Dann backen.\n\nEAT.\n"
    assert project.findings() == [("review", "Then bake.")]


def test_cues_are_numbered_in_order_after_a_split(project):
    project.source("a.srt", CUE(1, 1, 3, "I did not take it.") + CUE(2, 5, 6, "No.")).run()
    project.correct(
        "a.srt",
        CUE(1, 1, 3, "I DID NOT TAKE IT.") + "2",
        CUE(1, 1, 2, "I DID NOT") + CUE(2, 2, 3, "TAKE IT.") + "3",
    )
    project.source(
        "a.srt", CUE(1, 1, 3, "I did not take it.") + CUE(2, 4, 5, "Sure?") + CUE(3, 5, 6, "No.")
    ).run()
    cues = [(1, 2, "I DID NOT"), (2, 3, "TAKE IT."), (4, 5, "SURE?"), (5, 6, "NO.")]
    assert project.text("a.srt") == "".join(CUE(n, *cue) for n, cue in enumerate(cues, 1))


def test_a_formatter_makes_no_edit(project):
    project.source("a.md", PAGE).run().correct("a.md", "*VERY*", "_VERY_").correct(
        "a.md", "HOT. ", "HOT.\n"
    )
    project.correct("a.md", "* S", "- S").correct("a.md", "* T", "- T")
    project.source("a.md", PAGE.replace("* Then flour.", "* Add water.\n* Then yeast.")).run()
    assert project.text("a.md").endswith(
        "_VERY_ HOT.\nSEE THE [LIST](a.md).\n\n- SALT FIRST.\n- ADD WATER.\n- THEN YEAST.\n"
    )
    assert (project.warnings, read_corrections(project.de)) == ([], {})


def test_a_correction_follows_the_spelling_of_its_sources_markup(project):
    project.source("a.md", PAGE).run().correct("a.md", "HOT", "heiß").correct(
        "a.md", "LIST", "Liste"
    )
    project.source("a.md", PAGE.replace("*very*", "_very_").replace("a.md", "b.md")).run()
    assert "IS _VERY_ heiß. SEE THE [Liste](b.md)." in project.text("a.md")
    assert (project.read, project.warnings) == ([], [])


def test_a_persons_link_stays_until_the_sources_changes(project):
    project.source("a.md", PAGE).run().correct("a.md", "a.md", "../de/a.md")
    assert "(../de/a.md)" in project.source(
        "a.md", PAGE.replace("hot", "cold")
    ).run_another_model().text("a.md")
    assert "(b.md)" in project.source("a.md", PAGE.replace("a.md", "b.md")).run().text("a.md")
    assert "../de/a.md" in project.warnings[0]


@pytest.mark.parametrize(
    ("name", "text"), [("a.md", "{} the file.\n"), ("a.json", '{{"a": "{} the file."}}')]
)
def test_an_edit_to_an_earlier_copy_is_flagged(project, name, text):
    sent = project.source(name, text.format("Keep")).run(include="*").text(name)
    project.source(name, text.format("Destroy")).run(include="*")
    (project.de / name).write_text(sent.replace("FILE", "Datei"))
    assert project.run(include="*").findings(include="*") == [("review", "Destroy the file.")]
    assert read_corrections(project.de) == {}


def test_an_earlier_copy_with_other_paragraphs_is_noticed(project):
    sent = project.source("a.md", "Go.\n\nIt is free.\n").run().text("a.md").replace("GO", "Los")
    project.source("a.md", "Go.\n").run().de.joinpath("a.md").write_text(sent)
    assert "'IT IS FREE.' again" in project.run().stale[0]
    (project.de / "a.md").write_text("Los.\n")
    project.source("a.md", "Go.\n\nTake care.\n").run().correct("a.md", "\n\nTAKE CARE.", "")
    assert "lacks 'TAKE CARE.'" in project.run().warnings[0]


def test_text_that_an_earlier_version_left_alone_keeps_its_persons_translation(project):
    page = "---\nhero:\n  text: fast sites\n  tagline: write docs\n---\n\nold words.\n"
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("shiftright.documents.formats.front_matter._is_prose", lambda *_: False)
        project.source("a.md", page).run().correct("a.md", "fast sites", "flotte Seiten").run()
    project.source("a.md", page.replace("old", "new"))
    project.run(judge=knowing({"flotte Seiten": "fast sites"}))
    assert "text: flotte Seiten\n  tagline: WRITE DOCS\n" in project.text("a.md")


def test_a_persons_own_paragraph_stays_beside_their_translation_of_a_new_one(project):
    project.source("a.md", "old words.\n").run()
    project.source("a.md", "old words.\n\nopen the door.\n")
    project.correct("a.md", "OLD WORDS.\n", "OLD WORDS.\n\nTür auf.\n\nBitte anrufen.\n")
    project.run(judge=knowing({"Tür auf.": "open the door."}))
    assert all(text in project.text("a.md") for text in ("Tür auf.", "Bitte anrufen."))


def test_a_copy_of_a_new_paragraph_with_another_link_is_a_persons_work(project):
    project.source("a.md", "old words.\n").run()
    project.source("a.md", "old words.\n\nsee [it](/en/).\n")
    project.correct("a.md", "OLD WORDS.\n", "OLD WORDS.\n\nsee [it](/de/).\n").run()
    assert "(/de/)" in project.text("a.md")
