"""A catalog's translations stay, in a folder and for one file."""

import json
import re
import shutil

import pytest
from fake_catalogs import translations
from fake_translation import TO_GERMAN, shifted
from updating import Project

from shiftright import OutOfDate
from shiftright.documents import read_corrections, translate_file
from shiftright.files.manifest import MANIFEST_NAME

SPELLINGS = {
    "a.json": ("{{{}}}", '"{}": "{}"', ", "),
    "a.arb": ("{{{}}}", '"{}": "{}"', ", "),
    "a.yml": ("en:\n{}\n", "  {}: {}", "\n"),
    "strings.xml": ("<resources>\n{}\n</resources>", '<string name="{}">{}</string>', "\n"),
    "a.po": ("{}", 'msgctxt "{}"\nmsgid "{}"\nmsgstr ""\n', "\n"),
    "a.xlf": (
        '<xliff version="1.2"><file source-language="en"><body>{}</body></file></xliff>',
        '<trans-unit id="{}"><source>{}</source></trans-unit>',
        "\n",
    ),
}
FORMATS = {"yml": "yaml", "xml": "android", "xlf": "xliff"}


class Catalog(Project):
    def __init__(self, folder, name, is_alone):
        super().__init__(folder)
        self.name, self.is_alone = name, is_alone
        self.is_bilingual = name in ("a.po", "a.xlf")
        self.de.mkdir()

    def update(self, function=shifted, weights="", overwrite=False, **messages):
        whole, one, separator = SPELLINGS[self.name]
        self.source(
            self.name, whole.format(separator.join(one.format(*m) for m in messages.items()))
        )
        if self.is_alone:
            paths = self.en / self.name, self.de / self.name
            translator = self.translator(function, TO_GERMAN, weights_digest=weights)
            try:
                translate_file(translator, *paths, overwrite=overwrite)
                self.stale = []
            except OutOfDate as error:
                self.stale = [str(error)]
        else:
            self.run(function, TO_GERMAN, weights_digest=weights, include="*", overwrite=overwrite)
        suffix = self.name.partition(".")[2]
        return list(translations(self.text(self.name), FORMATS.get(suffix, suffix)).values())

    def corrections(self):
        return read_corrections(self.de / self.name if self.is_alone else self.de)

    def fix(self, source, text):
        return self.correct(self.name, shifted(source), text)


@pytest.fixture(
    params=[(name, is_alone) for name in SPELLINGS for is_alone in (False, True)], ids=str
)
def catalog(request, tmp_path):
    return Catalog(tmp_path, *request.param)


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


def test_changed_keys_are_translated_again_and_deleted_ones_dropped(catalog):
    catalog.update(a="open it", b="save it", c="close it", d="print it")
    catalog.fix("open it", "Auf").fix("close it", "Zu")
    found = catalog.update(a="open it", b="save all", e="begin now", d="print it")
    assert sorted(found) == sorted(["Auf", *map(shifted, ["save all", "begin now", "print it"])])
    assert sorted(catalog.read) == ["begin now", "save all"]
    assert ["'Zu' was dropped" in warning for warning in catalog.warnings] == [True]
    kinds = {r.source: (r.is_reused, r.is_earlier) for r in catalog.records}
    assert [kinds[s] for s in ("open it", "save all", "print it")] == [(1, 0), (0, 0), (1, 1)]
    assert catalog.corrections() == {"open it": "Auf", "close it": "Zu"}


def test_a_correction_of_a_changed_source_goes_unless_the_file_can_flag_it(catalog):
    catalog.update(a="open it", b="save it")
    catalog.fix("save it", "Sichern").update(a="open it", b="save it")
    found = catalog.update(a="open it", b="save it all")
    assert found[1] == ("Sichern" if catalog.is_bilingual else shifted("save it all"))
    assert "'save it'" in catalog.warnings[0]
    assert catalog.corrections() == {"save it": "Sichern"}


def test_a_text_that_has_changed_with_its_source_stays_with_the_new_one(catalog):
    catalog.update(a="keep the file")
    assert catalog.fix("keep the file", "Datei löschen").update(a="wipe the file") == [
        "Datei löschen"
    ]
    assert "so has its translation" in catalog.warnings[0]
    found = catalog.update(a="wipe the file", b="keep the file")
    assert (found, catalog.corrections()) == (["Datei löschen", shifted("keep the file")], {})
    assert [bool(record.warnings) for record in catalog.records] == [True, False]


def test_a_new_key_gets_a_persons_wording_of_its_source(catalog):
    catalog.update(a="save it")
    assert catalog.fix("save it", "Sichern").update(a="save it", b="save it") == ["Sichern"] * 2
    assert catalog.read == []


def test_an_existing_translation_is_filled_and_serves_as_a_memory(catalog, tmp_path):
    (other := tmp_path / "other").mkdir()
    theirs = Catalog(other, catalog.name, catalog.is_alone)
    theirs.update(a="open it", b="save it")
    text = re.sub(r"#, fuzzy\n| state=\S+\"", "", theirs.fix("open it", "Auf").text(catalog.name))
    (catalog.de / catalog.name).write_text(text)
    for read in ["quit now"], []:
        found = catalog.update(a="open it", c="quit now", d="open it")
        assert sorted(found) == sorted(["Auf", "Auf", shifted("save it"), shifted("quit now")])
        assert catalog.read == read
        assert ("cannot tell" in str(catalog.warnings)) == (bool(read) and not catalog.is_bilingual)
    assert catalog.corrections() == {"open it": "Auf"}
    assert catalog.update(a="open it", overwrite=True) == [shifted("open it")]


@pytest.mark.parametrize("damage", ["lost", "cut", "conflict"])
@pytest.mark.parametrize("is_alone", [False, True])
def test_without_its_record_a_job_says_that_it_cannot_tell(tmp_path, damage, is_alone):
    catalog = Catalog(tmp_path, "a.json", is_alone)
    before = catalog.update(a="keep it")
    text = (entry := catalog.de / MANIFEST_NAME / "a.json.record").read_text()
    entry.write_text(text[:30] if damage == "cut" else f"<<<<<<< a\n{text}=======\n{text}>>>>>>> b")
    if damage == "lost":
        shutil.rmtree(catalog.de / MANIFEST_NAME)
    for _ in range(2):
        assert catalog.update(a="wipe it") == before
        assert "cannot tell whether it is up to date" in catalog.stale[0]


def test_changed_keys_are_found_on_a_machine_without_the_snapshot(catalog, monkeypatch, tmp_path):
    catalog.update(a="open it", b="save it", c="close it")
    catalog.fix("open it", "Auf").fix("close it", "Zu")
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "other"))
    assert catalog.update(a="open it", b="save all") == ["Auf", shifted("save all")]
    assert catalog.read == ["save all"]
    assert "'Zu' was dropped, because its source has changed" in catalog.warnings[0]


def test_another_model_redoes_a_catalog_only_if_nobody_has_worked_on_it(catalog):
    catalog.update(a="open it", b="save it")
    found = catalog.update(lambda s: shifted(s) + "x", "other", a="open it", b="save it")
    assert found == [shifted("open it") + "x", shifted("save it") + "x"]
    catalog.fix("open it", "Auf")
    assert catalog.update(a="open it", b="save it") == ["Aufx", found[1]]


def test_a_translation_that_someone_has_emptied_is_filled_again(catalog):
    whole = catalog.update(a="open it", b="save it")
    assert (
        catalog.fix("save it", '""' * (catalog.name == "a.yml")).update(a="open it", b="save it")
        == whole
    )


def test_a_dropped_correction_comes_back_with_its_source(catalog):
    catalog.update(a="open it", b="save it")
    catalog.fix("save it", "Sichern").update(a="open it")
    assert catalog.update(a="open it", b="save it") == [shifted("open it"), "Sichern"]


def test_a_message_without_words_is_not_counted_but_may_be_corrected(project):
    source = '{{"a": "{{day}}/{{month}}", "b": "{}"}}'.format
    project.source("a.json", source("one")).run(include="*")
    assert [record.source for record in project.records] == ["one"]
    project.correct("a.json", "/", ".").source("a.json", source("two")).run(include="*")
    assert project.text("a.json") == '{"a": "{day}.{month}", "b": "TWO"}'
    assert read_corrections(project.de) == {"{day}/{month}": "{day}.{month}"}


@pytest.mark.parametrize("name", ["a.json", "strings.xml", "a.xlf"])
def test_a_label_in_angle_brackets_is_no_tag(tmp_path, name):
    spelled = "<{}>".format if name == "a.json" else "&lt;{}&gt;".format
    catalog = Catalog(tmp_path, name, is_alone=False)
    catalog.update(a=spelled("not set"), b=spelled("strong"))
    assert catalog.read == ["not set"]
    assert spelled(shifted("not set")) in catalog.text(name)


def test_what_a_person_translates_in_the_input_reaches_an_edited_output(project):
    source = 'msgid "one"\nmsgstr "{}"\n\nmsgid "two"\nmsgstr ""\n'.format
    project.source("a.po", source("")).run().correct("a.po", "TWO", "zwei")
    for given in "ein", "eins":
        text = project.source("a.po", source(given)).run().text("a.po")
        assert (f'"{given}"' in text, '"zwei"' in text, project.warnings) == (True, True, [])


def test_a_translation_in_another_encoding_is_kept(project):
    project.source("a.json", '{"a": "one"}').run(include="*")
    (project.de / "a.json").write_bytes('{"a": "fünf"}'.encode("cp1252"))
    assert "not valid utf-8. Save it as UTF-8" in project.run(include="*").stale[0]


def test_a_correction_follows_its_item_in_a_list(project):
    project.source("a.json", '{"steps": ["mix", "bake"], "limit": 1}').run(include="a.json")
    project.correct("a.json", "BAKE", "backen")
    project.source("a.json", '{"steps": ["weigh", "mix", "bake"], "limit": 2}').run(
        include="a.json"
    )
    assert json.loads(project.text("a.json")) == {"steps": ["WEIGH", "MIX", "backen"], "limit": 2}
    assert (project.read, project.warnings) == (["weigh"], [])


def test_a_catalog_that_cannot_be_read_is_kept(project):
    project.source("a.json", '{"a": "one"}').run(include="*").correct("a.json", '"}', "}")
    assert (
        "cannot be read: line 1"
        in project.source("a.json", '{"a": "two"}').run(include="*").stale[0]
    )
    assert project.text("a.json") == '{"a": "ONE}'


@pytest.mark.parametrize(
    ("include", "translated"),
    [
        ((), []),
        ("locales", ["locales/a.json", "locales/x/b.yml"]),
        ("locales/*.json", ["locales/a.json"]),
        (["*.yml", "./package.json"], ["locales/x/b.yml", "package.json"]),
        ("**/x/*", ["locales/x/b.yml"]),
    ],
)
def test_json_and_yaml_are_only_translated_where_a_glob_asks(project, include, translated):
    names = ["locales/a.json", "locales/x/b.yml", "package.json"]
    for name in names:
        project.source(name, '{"a": "one"}')
    project.source("a.md", "two").run(include=include)
    assert [name for name in names if "ONE" in project.text(name)] == translated
    assert project.text("a.md") == "TWO"


def test_a_copy_is_translated_once_it_is_included_and_never_copied_again(project):
    project.source("a.json", '{"a": "one", "b": "two"}').run(include="*.jsn")
    assert "matches --include *.jsn" in project.warnings[0]
    project.correct("a.json", "one", "eins").run(include="*.json")
    assert (project.text("a.json"), project.warnings) == ('{"a": "eins", "b": "TWO"}', [])
    assert "was kept" in project.run().stale[0]
    assert "TWO" in project.text("a.json")


def test_a_unit_whose_source_was_indented_anew_keeps_its_note(tmp_path):
    catalog = Catalog(tmp_path, "a.xlf", is_alone=True)
    unit = '<trans-unit id="a"><source>\n  open it\n </source><note>Mine</note></trans-unit>'
    (catalog.de / "a.xlf").write_text(SPELLINGS["a.xlf"][0].format(unit))
    assert [text.strip() for text in catalog.update(a="open it")] == [shifted("open it")]
    assert "<note>Mine</note>" in catalog.text("a.xlf")


@pytest.mark.parametrize("gap", ["\\n", "\\n\\n", "\\t", "\\n  ", "    "])
@pytest.mark.parametrize("name", ["a.json", "a.arb", "a.po", "strings.xml"])
def test_a_message_that_did_not_change_keeps_its_bytes(tmp_path, name, gap):
    catalog, message = Catalog(tmp_path, name, is_alone=False), f"Saved it.{gap}Close it.{gap}"
    first = catalog.update(a=message, b="open it")[0]
    assert catalog.update(a=message, b="open all")[0] == first
    memory = {"Saved it.": shifted("Saved it.")}
    catalog.run(shifted, TO_GERMAN, memory=memory, include="*", overwrite=True)
    assert catalog.update(a=message, b="open all")[0] == first
