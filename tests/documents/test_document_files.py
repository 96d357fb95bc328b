"""Files, folders, resuming and glossary files, over a stand-in for the model."""

from dataclasses import replace

import pytest
from fake_translation import ENGLISH, FakeRequest, fake_translator
from permissions import is_private, make_private

from shiftright import ShiftrightError, ShiftrightWarning
from shiftright.documents import read_glossary, translate_file, translate_folder
from shiftright.families.prompting import NO_TASK
from shiftright.files.manifest import MANIFEST_NAME
from shiftright.translation.translator import Translator


def make(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content)


def tree(root):
    files = (path for path in root.rglob("*") if path.is_file() and MANIFEST_NAME not in path.parts)
    return {str(path.relative_to(root)): path.read_bytes() for path in files}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.txt", "café\n\n  go"),
        ("a.MD", "# café\n\n\n- go\n"),
        ("a.html", "<P>café\n<P>go\n"),
        ("a.srt", "\n1\n00:00:01,000 --> 00:00:02,000\ncafé\n\n\n"),
        ("a.vtt", "WEBVTT\n\n\n00:01.000 --> 00:02.000\ncafé\n"),
    ],
)
def test_files_as_people_save_them(tmp_path, name, text, end, encoding):
    make(tmp_path, {name: text.replace("\n", end).encode(encoding)})
    translate_file(fake_translator(), tmp_path / name, tmp_path / "out")
    assert (tmp_path / "out").read_bytes() == text.replace("\n", end).upper().encode()


def failing_at(word):
    def function(sentence):
        if word in sentence:
            raise KeyboardInterrupt
        return sentence.upper()

    return fake_translator(function)


@pytest.mark.parametrize("name", ["in.txt", "in.md"])
def test_an_interrupted_file_resumes_even_after_an_edit(tmp_path, name):
    paths = tmp_path / name, tmp_path / "out"
    make(tmp_path, {name: b"one\n\ntwo\n\nthree\n"})
    with pytest.raises(KeyboardInterrupt):
        translate_file(failing_at("three"), *paths)
    assert is_private(tmp_path / ".out.shiftright-resume")
    make(tmp_path, {name: b"new\n\ntwo\n\nthree\n"})
    translate_file(translator := fake_translator(), *paths)
    assert translator.request.submitted == ["new", "three"]
    assert tree(tmp_path).keys() == {name, "out"}
    assert paths[1].read_text() == "NEW\n\nTWO\n\nTHREE\n"


@pytest.mark.parametrize(
    "change", [{"prefix": "to French: "}, {"suffix": "<|assistant|>"}, {"source_language": "fr"}]
)
def test_work_for_another_task_is_not_reused(tmp_path, change):
    make(tmp_path, {"in": b"one\ntwo\n"})
    with pytest.raises(KeyboardInterrupt):
        translate_file(failing_at("two"), tmp_path / "in", tmp_path / "out")
    other = Translator.of(FakeRequest(str.title, task=replace(NO_TASK, **change)), ENGLISH)
    translate_file(other, tmp_path / "in", tmp_path / "out")
    assert (tmp_path / "out").read_text() == "One\nTwo\n"


def test_a_damaged_journal_gets_a_way_out(tmp_path):
    make(tmp_path, {"in": b"one", ".out.shiftright-resume": b"not a journal" * 99})
    with pytest.raises(ShiftrightError, match="delete that file"):
        translate_file(fake_translator(), tmp_path / "in", tmp_path / "out")


def test_a_tree_is_mirrored_also_into_a_folder_of_its_own(tmp_path):
    make(tmp_path, {"a.md": b"*a*", "b/c.htm": b"<i>c</i>", "b/d.png": b"\0d", ".git/e.txt": b"e"})
    make_private(tmp_path / "a.md")
    for _ in range(2):
        translate_folder(fake_translator(), tmp_path, tmp_path / "de")
        assert tree(tmp_path / "de") == {"a.md": b"*A*", "b/c.htm": b"<i>C</i>", "b/d.png": b"\0d"}
    assert is_private(tmp_path / "de" / "a.md")


@pytest.mark.filterwarnings("ignore:These were copied untranslated")
@pytest.mark.parametrize("format", [None, "text"])
def test_a_sites_hidden_settings_are_copied_and_secrets_are_not(tmp_path, format):
    make(tmp_path / "en", {"a.md": b"a", "blog/.authors.yml": b"authors: {}", ".env": b"key=1"})
    translate_folder(fake_translator(), tmp_path / "en", tmp_path / "de", format=format)
    assert (tmp_path / "de" / "blog" / ".authors.yml").read_bytes() == b"authors: {}"
    assert not (tmp_path / "de" / ".env").exists()


def test_a_bad_file_does_not_stop_the_others_and_a_second_run_redoes_nothing(tmp_path):
    make(tmp_path / "en", {"a.srt": b"broken", "b.txt": b"fine"})
    with pytest.raises(ShiftrightError, match=r"1 of 2 files(.|\n)*a.srt as srt: line 1"):
        translate_folder(fake_translator(), tmp_path / "en", tmp_path / "de")
    assert (tmp_path / "de" / "b.txt").read_text() == "FINE"
    (tmp_path / "en" / "a.srt").unlink()
    translate_folder(translator := fake_translator(), tmp_path / "en", tmp_path / "de")
    assert (translator.request.submitted, tree(tmp_path / "de")) == ([], {"b.txt": b"FINE"})


@pytest.mark.posix
def test_a_link_out_of_the_tree_is_left_out_and_reported(tmp_path):
    make(tmp_path, {"en/a.txt": b"a", "private": b"b"})
    (tmp_path / "en" / "link").symlink_to(tmp_path / "private")
    with pytest.warns(ShiftrightWarning, match="link was left out"):
        translate_folder(fake_translator(), tmp_path / "en", tmp_path / "de")
    assert tree(tmp_path / "de") == {"a.txt": b"A"}


@pytest.mark.parametrize("output", ["en", "."])
def test_a_folder_never_overwrites_its_input(tmp_path, output):
    make(tmp_path, files := {"en/a.txt": b"a", "en/en/a.txt": b"b"})
    with pytest.raises(ShiftrightError, match="would be lost"):
        translate_folder(fake_translator(), tmp_path / "en", tmp_path / output)
    assert tree(tmp_path) == files


@pytest.mark.parametrize(
    "text",
    [
        'phone,Handy\n"yes, sir",jawohl',
        "\ufeffphone;Handy;\r\n;;\r\nyes, sir;jawohl;\r\n",
        "sep=;\nSource;Target\nphone ; Handy\n\nyes, sir;jawohl\n",
        "Our terms\t\n\nen-US\tde\nphone\tHandy\nyes, sir\tjawohl\n",
        'id,Deutsch,French,English\n1,Handy,portable,phone\n2,jawohl,oui,"yes, sir"\n',
    ],
)
def test_a_glossary_as_spreadsheets_save_it(tmp_path, text):
    make(tmp_path, {"terms": text.encode()})
    assert read_glossary(tmp_path / "terms", "en", "de") == {"phone": "Handy", "yes, sir": "jawohl"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b\nc\n", "line 2 needs a term"),
        ("a,b\nc,d,e\n", "line 2 has over two columns"),
        ("a,b\n\na,c\n", "line 3 gives 'a' a second"),
        ('a,b\nc,"d\ne,f\n', "line 2 .*quotes"),
        ("\n", "no terms"),
    ],
)
def test_a_faulty_glossary_gets_its_line(tmp_path, text, message):
    make(tmp_path, {"terms": text.encode()})
    with pytest.raises(ShiftrightError, match=message):
        read_glossary(tmp_path / "terms", "en", "de")
