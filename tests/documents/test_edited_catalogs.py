"""Updates of catalogs that people have edited: plurals, lists, comments and changed sources."""

import json
from pathlib import Path

import polib
import pytest
from lxml import etree
from updating import Project

from shiftright.documents import export_corrections, read_corrections, translate_file

PLURAL = 'msgid "%d file"\nmsgid_plural "{}"\nmsgstr[0] ""\nmsgstr[1] ""\n'.format


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Project(tmp_path)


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


def test_a_leftover_message_is_not_taken_for_a_new_source(project):
    project.source("a.json", '{"a": "Go"}').run(include="*")
    project.correct("a.json", "}", ', "b": "Behalten"}').run(include="*")
    project.source("a.json", '{"a": "Go", "b": "Delete"}').run(include="*")
    assert project.findings(include="*") == [("review", "Delete")]
