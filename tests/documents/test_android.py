"""Android's string resources, read back by libxml2 and compiled by aapt2."""

import re
import shutil
import subprocess

import pytest
from fake_catalogs import AWKWARD, PLURALS, read_by_model, translate, unchanged
from hypothesis import given
from hypothesis import strategies as st
from lxml import etree

from shiftright import ShiftrightError
from shiftright.documents.formats import format_in_folder


def resources(*entries):
    lines = "".join(f"    {entry}\n" for entry in entries)
    return f'<resources xmlns:xliff="urn:oasis:names:tc:xliff:document:1.2">\n{lines}</resources>\n'


def string(content, name="a"):
    return f'<string name="{name}">{content}</string>'


def compiled(text, folder):
    """The strings as the app gets them."""
    if not shutil.which("aapt2"):
        pytest.skip("needs Android's aapt2")
    (folder / "values").mkdir()
    (folder / "values" / "strings.xml").write_text(text)
    for arguments in (
        ["compile", "values/strings.xml", "-o", "."],
        ["dump", "apc", "values_strings.arsc.flat"],
    ):
        done = subprocess.run(["aapt2", *arguments], cwd=folder, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
    return dict(re.findall(r'string/(\w+).*\n *\(\) "(.*)"', done.stdout))


PIECES = [
    "go",
    "Stop.",
    " ",
    "\n  ",
    "\\'",
    '"it\'s  so"',
    "\\n",
    "\\u00e9",
    "%1$s",
    "&lt;",
    "&#160;",
]
PIECES += ["<b>a</b>", "<xliff:g>%d</xliff:g>", "<![CDATA[<i>a</i>]]>", "<!-- a -->", "\\ ", "@"]


@given(st.lists(st.lists(st.sampled_from(PIECES), max_size=6).map("".join), max_size=4))
def test_a_model_that_changes_nothing_gives_the_same_file(contents):
    text = resources(*(string(content, f"s{i}") for i, content in enumerate(contents)))
    assert unchanged(text, "android") == text


@pytest.mark.parametrize(
    ("source", "read", "expected"),
    [
        (r"don\'t say \"go\"", 'don\'t say "go"', r"epo\'u tbz \"hp\""),
        ('"it\'s on "', "it's on", '"ju\\\'t po "'),
        ("\n  go\n  on\n", "go on", "\n  hp po\n"),
        (r"go\non", "go on", r"hp\npo"),
        (r"go\u0020", "go", r"hp\u0020"),
        ("go <b>on</b> now", "go on now", "hp <b>po</b> opx"),
        ('to <xliff:g id="a">Paris</xliff:g>', "to QZX", 'up <xliff:g id="a">Paris</xliff:g>'),
        ("go <xliff:g>%d</xliff:g> km", "go 17 km", "hp <xliff:g>%d</xliff:g> ln"),
        ('<![CDATA[go <a href="x">on</a>]]>', "go on", '<![CDATA[hp <a href="x">po</a>]]>'),
        ("go &lt;i&gt;on&lt;/i&gt;", "go on", "hp &lt;i&gt;po&lt;/i&gt;"),
        ("go %,d km", "go 17 km", "hp %,d ln"),
    ],
)
def test_a_string_is_read_as_the_app_shows_it(source, read, expected):
    assert read_by_model(resources(string(source)), "android") == [read]
    assert translate(resources(string(source)), "android") == resources(string(expected))


@pytest.mark.parametrize("source", ["word", '"word"', "<![CDATA[word]]>"])
def test_the_output_is_escaped(source, tmp_path):
    text = resources(
        *(string(source.replace("word", f"word {i}"), f"s{i}") for i in range(len(AWKWARD)))
    )
    output = translate(text, "android", "de", lambda s: f"{AWKWARD[int(s[5:])]} {s[5:]}")
    assert compiled(output, tmp_path) == {f"s{i}": f"{one} {i}" for i, one in enumerate(AWKWARD)}


def test_a_per_cent_sign_that_the_model_writes_is_no_directive():
    text = resources(string("%s: ten per cent"))
    assert "%s: 10 %% da<" in translate(text, "android", "de", lambda _: "QZX: 10 % da")


def test_what_is_not_text_stays():
    text = resources(
        '<string name="a" translatable="false">go</string>',
        '<string-array name="b" translatable="false"><item>go</item></string-array>',
        string("@string/a", "c"),
        '<color name="d">red</color> <!-- go -->',
        '<string-array name="e"><item>?attr/go</item><item>{}</item></string-array>',
    )
    colour = '    <color name="d">red</color> <!-- go -->\n'  # its copy would override dark mode's
    assert translate(text.format("on"), "android") == text.format("po").replace(colour, "")


@pytest.mark.parametrize("target", PLURALS)
def test_quantities_are_the_targets(target):
    items = '<item quantity="one">a cat</item>', '<item quantity="other">%d cats</item>'
    text = resources('<plurals name="a">', *items, "</plurals>")
    root = etree.fromstring(translate(text, "android", target))
    expected = dict.fromkeys(PLURALS[target], "%d dbut")
    expected |= {} if target in ("ru", "ja") else {"one": "b dbu"}
    assert [(item.get("quantity"), item.text) for item in root[0]] == list(expected.items())


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (resources(string("a"), string("<b>a")), "line 3 has an end tag"),
        ('<?xml version="1.0"?>\n<project><string name="a"/></project>', "The formats are text, "),
    ],
)
def test_malformed_and_other_xml_is_refused(text, message):
    with pytest.raises(ShiftrightError, match=message):
        translate(text, "android")


@pytest.mark.parametrize(
    ("name", "text", "format"),
    [
        ("strings.xml", '<?xml version="1.0"?><!-- a -->' + resources(string("a")), "android"),
        ("donottranslate.xml", resources(string("a")), None),
        ("colors.xml", resources('<color name="a">#fff</color>'), None),
        ("pom.xml", f"<project>{string('a')}</project>", None),
        ("package.json", "{}", None),
        ("ci.yml", "a: b", None),
        ("app_en.arb", "{}", "arb"),
    ],
)
def test_a_folder_job_reads_only_what_is_surely_a_catalog(tmp_path, name, text, format):
    (tmp_path / name).write_text(text, "utf-16")
    assert format_in_folder(tmp_path / name) == format


@pytest.mark.parametrize(
    ("source", "expected"),
    [("zoom %s to 100%", "appn %s up 100%"), ("%s has 100%% of %s", "%s ibt 100%% pg %s")],
)
def test_a_per_cent_sign_keeps_its_spelling(source, expected, tmp_path):
    text = resources(f'<string name="a" formatted="false">{source}</string>')
    assert compiled(translate(text, "android"), tmp_path) == {"a": expected}


@pytest.mark.parametrize(
    ("one", "other", "read"),
    [
        ("One new message", "%d new messages", "1 new message"),
        ("Delete this <b>entry</b>?", "Delete %d <b>entries</b>?", "Delete 1 entry?"),
        ("Yesterday", "%d days ago", "1 days ago"),
    ],
)
def test_a_singular_that_also_serves_zero_has_the_count_and_singular_words(one, other, read):
    items = f'<item quantity="one">{one}</item>', f'<item quantity="other">{other}</item>'
    text = resources('<plurals name="a">', *items, "</plurals>")
    assert read_by_model(text, "android", "fr")[0] == read
    assert "%d" in etree.fromstring(translate(text, "android", "fr"))[0][0].text
