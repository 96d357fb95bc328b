"""Nothing of the user's is overwritten, misread or translated twice."""

import json
import os
import subprocess
import sys

import pytest
from fake_translation import fake_translator
from permissions import is_private, make_private
from test_document_files import make, tree

from shiftright import OutOfDate, ShiftrightError, ShiftrightWarning
from shiftright.documents import read_glossary, translate_file, translate_folder
from shiftright.files.manifest import MANIFEST_NAME


def run(source, output, function=str.upper, glossary=None, **keywords):
    """What the model read, and the warnings with the files that were kept."""
    warnings = []
    translator = fake_translator(function, glossary=glossary).reporting_to(warnings.append)
    try:
        translate_folder(translator, source, output, **keywords)
    except OutOfDate as error:
        warnings += error.reasons.values()
    return translator.request.submitted, warnings


@pytest.fixture
def folders(tmp_path):
    make(tmp_path / "en", {"a.md": b"one", "b.md": b"two", "c.png": b"\0"})
    return tmp_path / "en", tmp_path / "de"


def test_a_changed_copy_is_kept_and_named_unless_it_is_overwritten(folders):
    (en, de), name = folders, "c.png"
    run(en, de)
    make(de, {name: b"corrected"})
    assert run(en, de)[1] == []  # it is up to date until its source changes
    make(en, {name: b"other"})
    for _ in range(2):
        _, (warning,) = run(en, de)
        assert warning.startswith(f"{de / name} was kept")
    assert (run(en, de, adopt=True)[1], run(en, de)[1], tree(de)[name]) == ([], [], b"corrected")
    make(en, {name: b"new"})
    assert run(en, de, overwrite=True)[1] == []
    assert tree(de)[name].lower() == b"new"


def test_only_what_has_changed_is_translated_again(folders):
    en, de = folders
    assert run(en, de) == (["one", "two"], [])
    assert run(en, de) == ([], [])
    make(en, {"b.md": b"three"})
    assert run(en, de) == (["three"], [])
    (de / "a.md").unlink()
    assert run(en, de) == (["one"], [])
    assert run(en, de, overwrite=True) == (["one", "three"], [])
    assert run(en, de, glossary={"ten": "zehn"}) == ([], [])
    run(en, de, glossary={"one": "eins"})
    assert tree(de)["a.md"] == b"eins"


def test_a_folder_with_no_record_keeps_its_translations(folders):
    en, de = folders
    make(de, {"a.md": b"eins", "c.png": b"\0"})
    _, (warning,) = run(en, de)
    assert ("a.md" in warning, tree(de)) == (
        True,
        {"a.md": b"eins", "b.md": b"TWO", "c.png": b"\0"},
    )


def test_a_source_in_the_output_folder_is_kept(tmp_path):
    make(tmp_path, files := {"a.md": b"one", "sub/a.md": b"two"})
    _, (warning,) = run(tmp_path, tmp_path / "sub")
    assert ("sub/a.md was kept" in warning, tree(tmp_path)) == (True, files)


def test_a_file_that_is_saved_during_its_translation_is_kept(folders):
    en, de = folders
    _, warnings = run(en, de, lambda text: (make(de, {"a.md": b"mine"}), text.upper())[1])
    assert (tree(de)["a.md"], len(warnings)) == (b"mine", 1)


def test_our_own_output_is_no_input(tmp_path):
    make(tmp_path, {"a.md": b"one", "de/own.md": b"two"})
    warnings = [run(tmp_path, tmp_path / language)[1] for language in ("de", "fr", "de")]
    assert set(tree(tmp_path)) == {"a.md", "de/own.md", "de/a.md", "fr/a.md"}
    assert ["own.md was left out" in str(found) for found in warnings] == [False, True, False]


def test_the_record_outlives_an_interruption_and_has_a_version(folders):
    en, de = folders

    def interrupted(text):
        if text == "two":
            raise KeyboardInterrupt
        return text.upper()

    with pytest.raises(KeyboardInterrupt):
        run(en, de, interrupted)
    assert run(en, de) == (["two"], [])
    entries = sorted((de / MANIFEST_NAME).glob("*.record"))
    assert [path.stem for path in entries] == ["a.md", "b.md", "c.png"]
    assert json.loads(entries[0].read_text())["format"] == 3
    entries[0].write_text('{"format": 4}\n')
    with pytest.raises(ShiftrightError, match="from a later shiftright"):
        run(en, de)


@pytest.mark.parametrize("job", [translate_folder, translate_file])
def test_a_second_job_on_one_output_is_refused_at_its_start(folders, job):
    paths = folders if job is translate_folder else (folders[0] / "a.md", folders[0] / "out")
    second = fake_translator()

    def meanwhile(text):
        with pytest.raises(ShiftrightError, match="Another job is writing"):
            job(second, *paths)
        return text.upper()

    job(fake_translator(meanwhile), *paths)
    assert second.request.submitted == []
    job(second, *paths)


def test_a_directory_is_not_listed_again_for_each_file(tmp_path, monkeypatch):
    make(tmp_path / "en", {f"{n}.png": b"\0" for n in range(50)})
    listed = []
    for name in "scandir", "listdir":
        original = getattr(os, name)
        monkeypatch.setattr(os, name, lambda path, list=original: listed.append(path) or list(path))
    run(tmp_path / "en", tmp_path / "de")
    assert len(listed) < 5


@pytest.mark.parametrize(
    "name",
    ["app.toml", "a.CSV", "a.resx", "a.rst", "a.ipynb", "a.tex", "a.py", "a.doc", "a.rst.gz"],
)
def test_a_format_that_cannot_be_read_is_refused_unless_it_is_forced(tmp_path, name):
    make(tmp_path, {name: b"key: value"})
    with pytest.raises(ShiftrightError, match=r"formats are text, markdown.*--format text"):
        translate_file(fake_translator(), tmp_path / name, tmp_path / "out")
    translate_file(fake_translator(), tmp_path / name, tmp_path / "out", "text")
    assert (tmp_path / "out").read_text() == "KEY: VALUE"


def test_any_binary_file_is_refused_with_the_formats_named(tmp_path):
    make(tmp_path, {"blob": b"PK\3\4\0\xff"})
    with pytest.raises(ShiftrightError, match="formats are text, markdown"):
        translate_file(fake_translator(), tmp_path / "blob", tmp_path / "out")


def test_a_folder_job_names_what_it_copied_untranslated(folders):
    en, de = folders
    make(en, {"app.json": b"{}", "x/report.pptx": b"PK"})
    _, (warning,) = run(en, de)
    assert [name in warning for name in ("app.json", "report.pptx", "c.png")] == [True, True, False]


@pytest.mark.posix
@pytest.mark.slow
@pytest.mark.parametrize("command", ["translate", "summarize", "generate", "chat", "explain"])
@pytest.mark.parametrize("redirection", ["-o c.txt < c.txt", "-i c.txt >> c.txt"])
def test_the_output_is_never_the_input(tmp_path, command, redirection):
    make(tmp_path, {"c.txt": b"mine"})
    script = f'"$0" -m shiftright {command} -m none {redirection}'
    done = subprocess.run(["sh", "-c", script, sys.executable], cwd=tmp_path, capture_output=True)
    assert (b"is also the input" in done.stderr, tree(tmp_path)) == (True, {"c.txt": b"mine"})


def glossary(tmp_path, text):
    make(tmp_path, {"terms": text.encode()})
    return read_glossary(tmp_path / "terms", "en", "de")


def test_glossary_rows_may_name_their_languages(tmp_path):
    text = "dashboard,Übersicht,EN,DE\ndashboard,tableau,EN,FR\nphone,Handy,en-GB,de\n"
    assert glossary(tmp_path, text) == {"dashboard": "Übersicht", "phone": "Handy"}


@pytest.mark.parametrize(
    "top", ["English,French", "en,fr", "English,Français", "Polish,Czech", "a,b,EN,FR"]
)
def test_a_glossary_for_other_languages_is_refused(tmp_path, top):
    rows = "" if top.count(",") > 1 else "phone,portable\n"
    with pytest.raises(ShiftrightError, match=r"line 1 is for .* not this translation's"):
        glossary(tmp_path, f"{top}\n{rows}")


@pytest.mark.parametrize("row", ["it,es", "German,Deutsch", "French,Französisch"])
def test_a_first_term_may_look_like_a_language(tmp_path, row):
    assert glossary(tmp_path, row) == dict([row.split(",")])


def test_a_glossary_row_with_an_empty_cell_is_skipped(tmp_path):
    with pytest.warns(ShiftrightWarning, match="line 2: 'cat'"):
        assert glossary(tmp_path, "a,b\ncat,\nc,d\n") == {"a": "b", "c": "d"}


@pytest.mark.parametrize("name", ["a.md", "a.txt"])
def test_a_corrected_document_is_replaced_only_on_request(tmp_path, name):
    source, output = tmp_path / name, tmp_path / f"de.{name}"
    source.write_text("Hot oven.\n")
    output.write_text("Not ours.\n")
    with pytest.raises(ShiftrightError, match="did not write it"):
        translate_file(fake_translator(), source, output)
    output.write_text("")
    for _ in range(2):
        translate_file(fake_translator(), source, output)
    output.write_text("Corrected.\n")
    source.write_text("Hot oven.\n\nCold salt.\n")
    translate_file(fake_translator(), source, output)
    assert output.read_text() == "Corrected.\n\nCOLD SALT.\n"
    source.write_text("Hot oven.\n")
    translate_file(fake_translator(), source, output, overwrite=True)
    assert tree(tmp_path).keys() == {name, output.name}
    assert output.read_text() == "HOT OVEN.\n"


def test_a_private_documents_translation_is_private(tmp_path):
    (source := tmp_path / "a.md").write_text("Hot oven.\n")
    make_private(source)
    translate_file(fake_translator(), source, tmp_path / "b.md")
    assert is_private(tmp_path / "b.md")


def test_one_file_of_a_folder_keeps_its_corrections(folders):
    en, de = folders
    make(en, {"a.md": b"one\n\ntwo\n"})
    run(en, de)
    make(de, {"a.md": b"eins\n\nTWO\n"})
    make(en, {"a.md": b"one\n\nsix\n"})
    translate_file(fake_translator(), en / "a.md", de / "a.md")
    assert (de / "a.md").read_text() == "eins\n\nSIX\n"
