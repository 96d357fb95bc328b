"""gettext catalogs, compiled by msgfmt and read back by Python's gettext."""

import gettext
import io
import shutil
import subprocess

import polib
import pytest
from fake_translation import fake_translator, shifted

from shiftright import ShiftrightError
from shiftright.documents import translate_text
from shiftright.inputs.languages import Pair

TEMPLATE = r"""#, fuzzy
msgid ""
msgstr ""
"Project-Id-Version: PACKAGE VERSION\n"
"Language: \n"
"Content-Type: text/plain; charset=CHARSET\n"
"Plural-Forms: nplurals=INTEGER; plural=EXPRESSION;\n"

"""
FILES = '#, c-format\nmsgid "One file"\nmsgid_plural "%d files"\nmsgstr[0] ""\nmsgstr[1] ""\n'


def translate(entries, function=shifted, target="de", header=TEMPLATE):
    translator = fake_translator(function, Pair("en", target))
    return translate_text(translator, header + entries, "po"), translator.request.submitted


def compiled(catalog):
    if not shutil.which("msgfmt"):
        pytest.skip("needs gettext's msgfmt")
    command = ["msgfmt", "-c", "--use-fuzzy", "-o", "-", "-"]
    done = subprocess.run(command, input=catalog.encode(), capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    return gettext.GNUTranslations(io.BytesIO(done.stdout))


@pytest.mark.parametrize(
    ("spelled", "source", "expected"),
    [
        (r'"\033[1mGo\033[0m on\a"', "\033[1mGo\033[0m on\a", "\033[1mGp\033[0m po\a"),
        (r'"one\ftwo\x21 \"a\"\n"', 'one\ftwo! "a"\n', 'pof\fuxp! "b"\n'),
        ('"a" "b"\n  "c"', "abc", "bcd"),
        (r'"caf\303\251"', "café", "dbgé"),
    ],
)
def test_strings_are_read_as_gettext_reads_them(spelled, source, expected):
    catalog, _ = translate(f'msgid {spelled} msgstr ""\n')
    assert compiled(catalog).gettext(source) == expected


def test_a_wrapped_sentence_is_read_whole_and_wrapped_again():
    source = "You can ignore this if you did\nnot ask for it.\n\nUsage:\n  -a  all\n  -b  both\n"
    entry = polib.POEntry(msgid=source)
    catalog, read = translate(
        str(entry), lambda s: shifted(s).replace("jhopsf", "jhopsf " * 2 + "xy")
    )
    assert read[0] == "You can ignore this if you did not ask for it."
    wrapped, _, rest = compiled(catalog).gettext(source).partition("\n\n")
    assert (max(map(len, wrapped.split("\n"))) <= 30, rest.count("\n")) == (True, 3)


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("Call us if you did\nnot order this book.", ["Call us if you did not order this book."]),
        ("Do you\nwant to\nleave?", ["Do you want to leave?"]),
        ("Options:\nadd a file\nshow the list.", ["Options:", "add a file", "show the list."]),
        ("Name: none\nsize: two bytes.", ["Name: none", "size: two bytes."]),
        ("red apples\ngreen pears", ["red apples", "green pears"]),
    ],
)
def test_short_lines_are_one_sentence_if_they_lead_to_a_stop(source, expected):
    assert translate(str(polib.POEntry(msgid=source)), shifted)[1] == expected


@pytest.mark.parametrize(
    ("source", "read", "output", "expected"),
    [
        ("P_references", "Preferences", "Voreinstellungen", "Vo_reinstellungen"),
        ("Ne_w Window", "New Window", "Neues Fenster", "_Neues Fenster"),
        ("Save _As…", "Save As", "Sichern als", "Sichern _als…"),
        ("_Delete %d", "Delete 17", "17 weg", "%d _weg"),
        ("_Open…", "Open", "打开", "打开(_O)…"),
        ("Save && E&xit", "Save & Exit", "Sichern & Ende", "&Sichern && Ende"),
        ("Invalid user_id", "Invalid QZX", "Falsche QZX", "Falsche user_id"),
    ],
)
def test_access_keys(source, read, output, expected):
    catalog, _ = translate(f'msgid "{source}"\nmsgstr ""\n', {read: output}.__getitem__)
    assert polib.pofile(catalog)[0].msgstr == expected


@pytest.mark.parametrize(
    ("target", "read"),
    [
        ("de", ["One file", "17 files"]),
        ("ru", ["21 files", "2 files", "17 files"]),
        ("ja", ["17 files"]),
        ("ar", ["0 files", "One file", "2 files", "3 files", "17 files", "100 files"]),
    ],
)
def test_each_plural_form_is_translated_for_a_number_that_it_serves(target, read):
    catalog, submitted = translate(FILES, target=target)
    assert submitted == read
    assert compiled(catalog).ngettext("One file", "%d files", 21) == "%d gjmft"


def test_a_per_cent_sign_that_the_model_writes_is_no_directive():
    catalog, _ = translate(
        '#, c-format\nmsgid "%s: ten per cent"\nmsgstr ""\n', lambda _: "QZX: 10 % da"
    )
    assert compiled(catalog).gettext("%s: ten per cent") % "A" == "A: 10 % da"


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("Go:\n%s\n100%%", "Gp:\n%s\n100%%"),
        ("% d cats", "% d dbut"),
        (
            "  name   the full name of it\n  path   the way\n",
            "  obnf   uif gvmm obnf pg ju\n  qbui   uif xbz\n",
        ),
        ("red\ngreen", "sfe\nhsffo"),
    ],
)
def test_directives_and_rows_stay(source, expected):
    catalog, _ = translate(str(polib.POEntry(msgid=source, flags=["c-format"])))
    assert compiled(catalog).gettext(source) == expected


def test_a_templates_header_is_filled_in():
    catalog = compiled(translate(FILES, target="pt-BR")[0])
    info = catalog.info()
    assert (info["language"], info["content-type"]) == ("pt_BR", "text/plain; charset=UTF-8")
    assert catalog.plural(0) == catalog.plural(1) != catalog.plural(2)  # as in Brazil


def test_a_catalog_of_another_language_is_refused():
    with pytest.raises(ShiftrightError, match=r"line 2 .* Language: fr, but the target is de"):
        translate(FILES, header=TEMPLATE.replace("Language: ", "Language: fr"))
    for own in "de_DE", "de_AT.UTF-8", "German":
        assert own in translate(FILES, header=TEMPLATE.replace("Language: ", f"Language: {own}"))[0]


@pytest.mark.parametrize("stray", ['"string"', 'msgstr[2] ""'])
def test_a_line_that_a_comment_cuts_off_from_its_entry_is_refused(stray):
    text = (
        f'msgid "a"\nmsgid_plural "b"\nmsgstr[0] ""\n\n#, c-format\n{stray}\nmsgid "c"\nmsgstr ""'
    )
    with pytest.raises(ShiftrightError, match="line 6"):
        translate(text, header="")
