"""A team's work on translations: formatters, moves, review lists, adoption, checks and git."""

import csv
import io
import json
import shutil
import subprocess
from pathlib import Path

import polib
import pytest
from fake_translation import TO_GERMAN, shifted
from lxml import etree
from permissions import is_private
from updating import Project, knowing

from shiftright import OutOfDate, ShiftrightError
from shiftright.documents import Review, export_corrections, read_corrections, translate_file
from shiftright.files.manifest import MANIFEST_NAME
from shiftright.files.outputs import open_output

PAGE = (
    "# Backups\n\nThe oven is *very* hot. See the [list](a.md).\n\n* Salt first.\n* Then flour.\n"
)
CUE = "{}\n00:00:0{},000 --> 00:00:0{},000\n{}\n\n".format
PLURAL = 'msgid "%d file"\nmsgid_plural "{}"\nmsgstr[0] ""\nmsgstr[1] ""\n'.format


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


def test_the_models_text_from_another_branch_is_no_correction(project):
    text = '{{"a": "The fee is {} euros."{}}}'.format
    project.source("a.json", text(10, "")).source("a.md", "Keep it.").run(include="*.json")
    shutil.copytree(project.de / MANIFEST_NAME, "record")
    project.source("a.json", text(90, ', "b": "New."')).source("a.md", "Wipe it.").run(
        include="*.json"
    )
    shutil.copytree("record", project.de / MANIFEST_NAME, dirs_exist_ok=True)
    assert (project.run(include="*.json").warnings, read_corrections(project.de)) == ([], {})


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


def test_one_plural_form_keeps_its_correction_when_the_other_changes(project):
    project.source("a.po", PLURAL("%d files")).run().correct("a.po", '"%d FILE"', '"%d Datei"')
    (entry,) = polib.pofile(project.source("a.po", PLURAL("%d items")).run().text("a.po"))
    assert (entry.msgid_plural, entry.msgstr_plural) == ("%d items", {0: "%d Datei", 1: "%d ITEMS"})


def test_a_changed_msgid_keeps_its_translation_as_in_msgmerge(project):
    source = '#: a.c:{}\nmsgid "Save the {} file"\nmsgstr ""\n'.format
    project.source("a.po", source(1, "old")).run().correct("a.po", "SAVE THE OLD FILE", "Sichern")
    project.correct("a.po", "#: a.c:1\n#, fuzzy", "# Asked the team\n#: a.c:1").run()
    for word in "new", "newer":
        (entry,) = polib.pofile(project.source("a.po", source(2, word)).run().text("a.po"))
        assert (entry.msgid, entry.msgstr, entry.fuzzy) == (
            f"Save the {word} file",
            "Sichern",
            True,
        )
        assert entry.previous_msgid == "Save the old file"
        assert project.text("a.po").startswith("# Asked the team\n")
        assert entry.occurrences == [("a.c", "2")]
    assert read_corrections(project.de) == {"Save the old file": "Sichern"}
    project.correct("a.po", "#, fuzzy\n", "").run()
    assert project.findings() == []
    assert read_corrections(project.de)["Save the newer file"] == "Sichern"


@pytest.mark.parametrize("new_id", ["a", "b"])
@pytest.mark.parametrize(
    ("source", "note"),
    [
        (
            '<xliff version="1.2"><file><body><trans-unit id="{}">'
            "<source>Save the {} file</source></trans-unit></body></file></xliff>",
            ("</trans-unit>", "<note>Asked</note></trans-unit>"),
        ),
        (
            '<xliff version="2.0" srcLang="en"><file id="f"><unit id="{}"><segment>'
            "<source>Save the {} file</source></segment></unit></file></xliff>",
            ("<segment", "<notes><note>Asked</note></notes><segment"),
        ),
    ],
)
def test_a_changed_xliff_source_keeps_its_target_and_notes(project, source, note, new_id):
    project.source("a.xlf", source.format("a", "old")).run()
    project.correct("a.xlf", "SAVE THE OLD FILE", "Sichern").correct("a.xlf", *note).run()
    text = project.source("a.xlf", source.format(new_id, "new")).run().text("a.xlf")
    texts = [(one.tag, one.text) for one in etree.fromstring(text).iter("source", "target", "note")]
    assert sorted(texts) == [
        ("note", "Asked"),
        ("note", "Earlier source: Save the old file"),
        ("source", "Save the new file"),
        ("target", "Sichern"),
    ]
    assert ("needs-review" in text, f'id="{new_id}"' in text) == (True, True)


def test_a_gettext_header_stays_its_translators(project):
    source = 'msgid ""\nmsgstr "POT-Creation-Date: {}\\n"\n\nmsgid "Go"\nmsgstr ""\n'.format
    project.source("a.po", source(2025)).run().correct("a.po", 'msgid ""', '# Team\nmsgid ""')
    before = project.run().text("a.po")
    assert "Language: " in before
    assert (project.source("a.po", source(2026)).run().text("a.po"), project.warnings) == (
        before,
        [],
    )


def test_a_persons_comment_that_goes_with_its_key_is_named(project):
    source = 'msgid "one"\nmsgstr ""\n\n{}'.format
    project.source("a.po", source('# Theirs\nmsgid "two"\nmsgstr ""\n')).run()
    project.correct("a.po", "# Theirs", "# Theirs\n# Mine").source("a.po", source(""))
    (warning,) = project.run().warnings
    assert "'# Mine' was dropped" in warning


def test_a_list_of_another_length_is_reported_and_the_rest_is_filled(project):
    items = '<resources><string-array name="a">{}</string-array>{}</resources>'.format
    project.source(
        "a.xml",
        items(
            "<item>Never</item><item>Daily</item><item>Weekly</item>",
            '<string name="b">Go</string>',
        ),
    )
    project.de.mkdir()
    (project.de / "a.xml").write_text(
        items(own := "<item>Täglich</item><item>Wöchentlich</item>", "")
    )
    for _ in range(2):
        assert "has 2 items" in project.run().stale[0]
        assert project.text("a.xml") == items(own, '<string name="b">GO</string>')
    assert project.correct("a.xml", "<item>T", "<item>Nie</item><item>T").run().stale == []


def test_an_item_that_both_have_appended_is_flagged(project):
    project.source("a.json", '["mix"]').run(include="*").correct("a.json", "]", ', "backen"]')
    project.source("a.json", '["mix", "bake"]').run(include="*")
    assert (project.text("a.json"), "Check that they agree" in project.warnings[0]) == (
        '["MIX", "backen"]',
        True,
    )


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


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("Hallo {nmae}, 10 %(n)s", "lacks {name}"),
        ("Hallo {name}, 10 %(N)s", "lacks %(n)s"),
        ("Hallo {name}, 90 %(n)s", "another number"),
    ],
)
def test_a_persons_mistake_stays_and_is_flagged(project, text, problem):
    project.source("a.json", '{"a": "Hello {name}, 10 %(n)s"}').run(include="*")
    (project.de / "a.json").write_text(json.dumps({"a": text}))
    assert project.findings(include="*") == [("broken", "Hello {name}, 10 %(n)s")]
    for _ in range(2):
        (record,) = project.run(include="*").records
        assert (record.translation, problem in record.warnings[0]) == (text, True)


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


def test_a_padded_message_is_exported_again_and_again(project):
    project.source("a.json", '{"a": "Total: "}').run(include="*").correct(
        "a.json", "TOTAL", "Summe"
    )
    for _ in range(2):
        export_corrections(project.de, "memory.tmx", "en", "en-GB")
    assert "<seg>Summe:</seg>" in Path("memory.tmx").read_text()


def test_a_gettext_catalog_is_filled_in_place(project):
    path = (
        project.source("de.po", 'msgid "one"\nmsgstr "eins"\n\nmsgid "two"\nmsgstr ""\n').en
        / "de.po"
    )
    for added, read in ("", ["two"]), ("", []), ('\nmsgid "six"\nmsgstr ""\n', ["six"]):
        path.write_text(path.read_text() + added)
        translate_file(project.translator(), path, path)
        assert (project.read, project.warnings) == (read, [])
    assert [(e.msgstr, e.fuzzy) for e in polib.pofile(str(path))] == [
        ("eins", False),
        ("TWO", True),
        ("SIX", True),
    ]
    assert read_corrections(path) == {"one": "eins"}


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


def test_a_leftover_message_is_not_taken_for_a_new_source(project):
    project.source("a.json", '{"a": "Go"}').run(include="*")
    project.correct("a.json", "}", ', "b": "Behalten"}').run(include="*")
    project.source("a.json", '{"a": "Go", "b": "Delete"}').run(include="*")
    assert project.findings(include="*") == [("review", "Delete")]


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


# Review lists that come back.


def review_list(project, changes, separator=",", encoding="utf-8-sig", name="list.csv"):
    """Write the last run's list, and save it again as a spreadsheet would, with these changes."""
    review = Review()
    for record in project.records:
        review.add(record)
    review.write(name)
    with open(name, encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    table = csv.DictWriter(text := io.StringIO(), list(rows[0]), delimiter=separator)
    table.writeheader()
    table.writerows(row | changes.get(row["source"].lstrip("'"), {}) for row in rows[::-1])
    with open(name, "w", encoding=encoding, newline="") as file:
        file.write(text.getvalue())
    return review


@pytest.mark.parametrize(
    ("separator", "encoding"), [(",", "utf-8-sig"), (";", "utf-8"), ("\t", "utf-16")]
)
def test_a_review_list_brings_corrections_and_approvals(project, separator, encoding):
    def doubtful(text):
        return [(text.upper(), -0.45)]

    project.source("a.md", PAGE).source(
        "a.json", '{"a": "Saved.\\nClose {it}.", "b": "=Sum", "c": "Go"}'
    )
    project.source("a.po", 'msgid "Open"\nmsgstr ""\n\nmsgid "Shut"\nmsgstr ""\n').run(
        doubtful, include="*.json"
    )
    changes = {
        "See the [list](a.md).": {"translation": "Siehe [Liste](a.md)."},
        "Salt first.": {"status": "Approved "},
        "Close {it}.": {"translation": "{it} schließen."},
        "Go": {"status": "approved"},
        "Open": {"status": "approved"},
    }
    review = review_list(project, changes, separator, encoding)
    with pytest.raises(OutOfDate, match="has changed since"):
        review.write("list.csv")
    for _ in range(2):
        assert project.run(doubtful, include="*.json", reviewed="list.csv").stale == []
        assert (project.read, sum(record.is_approved for record in project.records)) == ([], 3)
    review.write("list.csv")
    project.run_another_model(include="*.json")
    assert "Hot. Siehe [Liste](a.md).\n\n* SALT FIRST.\n* Then Flour." in project.text("a.md")
    assert json.loads(project.text("a.json")) == {
        "a": "Saved.\n{it} schließen.",
        "b": "=Sum",
        "c": "GO",
    }
    assert [(e.msgstr, e.fuzzy) for e in polib.pofile(project.text("a.po"))] == [
        ("OPEN", False),
        ("Shut", True),
    ]
    assert len(read_corrections(project.de)) == 5


def test_each_of_two_equal_sentences_has_its_row(project):
    project.source("a.txt", "ok\nno\nok\n").run()
    review_list(project, {})
    path = Path("list.csv")
    path.write_bytes(path.read_bytes().replace(b"3,ok,OK", b"3,ok,Gut"))
    assert project.run(reviewed="list.csv").text("a.txt") == "OK\nNO\nGut\n"


@pytest.mark.parametrize(
    ("row", "meanwhile", "reason"),
    [
        ("Siehe Liste.", lambda p: p, "it lacks"),
        ("", lambda p: p, "is empty"),
        (
            "Die [Liste](a.md).",
            lambda p: p.correct("a.md", "SEE", "Sieh"),
            "translation has changed",
        ),
        ("Die [Liste](a.md).", lambda p: p.source("a.md", "Other.").run(), "source has changed"),
    ],
)
def test_a_row_that_cannot_be_taken_is_named_and_keeps_its_list(project, row, meanwhile, reason):
    review = review_list(
        project.source("a.md", PAGE).run(), {"See the [list](a.md).": {"translation": row}}
    )
    before = meanwhile(project).text("a.md")
    (message,) = project.run(reviewed="list.csv").stale
    assert ("list.csv, line" in message, reason in message, project.text("a.md")) == (
        True,
        True,
        before,
    )
    with pytest.raises(OutOfDate):
        review.write("list.csv")


def test_only_a_review_list_approves_other_placeholders(project):
    source = '#, python-format\nmsgid "{}"\nmsgstr ""\n'.format
    project.source("a.po", source("Today is %d")).run().correct("a.po", "TODAY IS", "Heute ist")
    project.run().source("a.po", source("Today is %s")).run().correct("a.po", "fuzzy, ", "")
    assert project.run().findings() == [("broken", "Today is %s")]
    review_list(project, {"Today is %s": {"status": "approved"}})
    assert project.run(reviewed="list.csv").findings() == []


def test_a_list_with_a_persons_note_stays(project):
    review = review_list(project.source("a.md", "Go.").run(), {"Go.": {"warnings": "Ask legal"}})
    project.run(reviewed="list.csv")
    with pytest.raises(OutOfDate):
        review.write("list.csv")


def test_an_unknown_status_is_refused(project):
    review_list(project.source("a.md", "Go.").run(), {"Go.": {"status": "aproved"}})
    with pytest.raises(ShiftrightError, match="line 2 has the status 'aproved'"):
        project.run(reviewed="list.csv")


# Translations that were there first.

THEIRS = (
    "# Sicherungen\n\nDer Ofen ist _sehr_ heiß. Siehe [Liste](de.md).\n\n"
    "- Erst Salz. Wenig.\n- Dann Mehl.\n"
)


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
