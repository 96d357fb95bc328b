"""A catalog's translations stay, in a folder and for one file."""

import json

import pytest
from fake_translation import TO_GERMAN, shifted
from updating import Project

from shiftright import ShiftrightError
from shiftright.documents import read_corrections, translate_file
from shiftright.documents.formats import catalogs
from shiftright.documents.formats.document import Context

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
        self.de.mkdir()

    def update(self, function=shifted, glossary=None, overwrite=False, **messages):
        whole, one, separator = SPELLINGS[self.name]
        self.source(
            self.name, whole.format(separator.join(one.format(*m) for m in messages.items()))
        )
        if self.is_alone:
            paths = self.en / self.name, self.de / self.name
            translator = self.translator(function, TO_GERMAN, glossary)
            translate_file(translator, *paths, overwrite=overwrite)
        else:
            self.run(function, TO_GERMAN, glossary, include="*", overwrite=overwrite)
        suffix = self.name.partition(".")[2]
        about = FORMATS.get(suffix, suffix), self.name, Context(TO_GERMAN)
        return list(catalogs.translations(self.text(self.name), *about).values())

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
    catalog.fix("open it", "Auf").fix("save it", "Sichern")
    found = catalog.update(a="open it", b="save all", e="quit now", d="print it")
    assert sorted(found) == sorted(["Auf", *map(shifted, ["save all", "quit now", "print it"])])
    assert sorted(catalog.read) == ["quit now", "save all"]
    assert ["'Sichern' was dropped" in warning for warning in catalog.warnings] == [True]
    kinds = {r.source: (r.is_reused, r.is_earlier) for r in catalog.records}
    assert [kinds[s] for s in ("open it", "save all", "print it")] == [(1, 0), (0, 0), (1, 1)]
    output = catalog.de / catalog.name if catalog.is_alone else catalog.de
    assert read_corrections(output) == {"open it": "Auf", "save it": "Sichern"}


def test_without_a_record_only_missing_keys_are_filled(catalog):
    catalog.update(a="open it", b="save it")
    for record in catalog.de.glob(".*"):
        record.unlink()
    catalog.fix("open it", "Auf")
    for read in ["quit now"], []:
        found = catalog.update(a="open it", c="quit now")
        assert (sorted(found), catalog.read) == (
            sorted(["Auf", shifted("save it"), shifted("quit now")]),
            read,
        )
    assert catalog.update(a="open it", overwrite=True) == [shifted("open it")]


def test_changed_keys_are_found_on_a_machine_without_the_draft(catalog, monkeypatch, tmp_path):
    catalog.update(a="open it", b="save it", c="close it")
    catalog.fix("open it", "Auf").fix("save it", "Sichern")
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "other"))
    assert catalog.update(a="open it", b="save all") == ["Auf", shifted("save all")]
    assert catalog.read == ["save all"]
    assert "'Sichern' was dropped, because its source has changed" in catalog.warnings[0]


def test_another_model_redoes_a_catalog_only_if_nobody_has_worked_on_it(catalog):
    catalog.update(a="open it", b="save it")
    found = catalog.update(lambda s: shifted(s) + "x", {"x": "y"}, a="open it", b="save it")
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
    with pytest.raises(ShiftrightError, match=r"not valid utf-8\. Save it as UTF-8"):
        project.run(include="*")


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
    with pytest.raises(ShiftrightError, match=r"translation of .*a.json as json: line 1"):
        project.source("a.json", '{"a": "two"}').run(include="*")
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
    assert "was kept" in project.run().warnings[0]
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
