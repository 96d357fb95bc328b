"""XLIFF 1.2 and 2, read back by libxml2."""

import re
from xml.sax.saxutils import escape

import pytest
from fake_catalogs import AWKWARD, read_by_model, texts, translate, unchanged
from fake_translation import shifted
from hypothesis import given
from hypothesis import strategies as st
from lxml import etree

from shiftright import ShiftrightError

REVIEW = 'state="needs-review-translation"'
REVIEW_2 = 'state="translated" subState="shiftright:needs-review"'


def version_1(units, languages='source-language="en" target-language="de"'):
    return (
        '<xliff version="1.2" xmlns="urn:oasis:names:tc:xliff:document:1.2">\n'
        f'<file original="a" {languages}><body>{units}</body></file></xliff>\n'
    )


def version_2(units, languages='srcLang="en" trgLang="de"'):
    return (
        f'<xliff version="2.0" xmlns="urn:oasis:names:tc:xliff:document:2.0" {languages}>\n'
        f'<file id="f">{units}</file></xliff>\n'
    )


def unit(source, rest="", attributes=""):
    return f'<trans-unit id="1"{attributes}><source>{source}</source>{rest}</trans-unit>'


def targets(text):
    return ["".join(t.itertext()) for t in etree.fromstring(text.encode()).iter("{*}target")]


CODES = ['<ph id="1"/>', '<mrk id="2">a</mrk>', "<![CDATA[<a>]]>", "&#233;", "<!-- a -->"]
contents = st.lists(texts.map(escape) | st.sampled_from(CODES), max_size=3).map("".join)


@given(st.lists(contents.map("go {}".format), max_size=3), st.booleans())
def test_a_model_that_changes_nothing_only_copies_each_source(sources, is_version_2):
    if is_version_2:
        units = (f"<unit id='1'><segment><source>{s}</source></segment></unit>" for s in sources)
        text = version_2("\n".join(units), 'srcLang="en" trgLang="en"')
    else:
        text = version_1("\n".join(map(unit, sources)), 'target-language="en"')
    output = unchanged(text, "xliff").replace(f" {REVIEW}", "").replace(f" {REVIEW_2}", "")
    assert output == re.sub("(?s)<source>(.*?)</source>", r"\g<0><target>\1</target>", text)


def test_a_target_follows_its_source_and_is_marked_for_review():
    units = '\n  <trans-unit id="1">\n    <source>go</source>{}\n    <note>go</note></trans-unit>'
    output = translate(version_1(units.format(""), 'source-language="en"'), "xliff")
    assert output == version_1(units.format(f"\n    <target {REVIEW}>hp</target>"))


@pytest.mark.parametrize(
    "target",
    ["<target/>", "<target> </target>", '<target state="new">go</target>', "<target>go</target>"],
)
def test_an_empty_target_or_a_copy_is_filled(target):
    output = translate(version_1(unit("go", target)), "xliff")
    assert output == version_1(unit("go", f"<target {REVIEW}>hp</target>"))


@pytest.mark.parametrize(
    "text",
    [
        version_1(unit("go", attributes=' translate="no"')),
        version_1(f'<group translate="no">{unit("go")}</group>'),
        version_1(unit("go", attributes=' approved="yes"')),
        version_1(unit("go", '<target state="final">go</target>')),
        version_1(unit("go", '<target state="new">geh</target>')),
        version_1(unit("go", "<target>geh</target>") + unit("Start", "<target>Start</target>")),
        version_2('<unit id="1" translate="no"><segment><source>go</source></segment></unit>'),
        version_2('<unit id="1"><segment state="final"><source>go</source></segment></unit>'),
    ],
    ids=range(8),
)
def test_finished_and_untranslatable_units_are_left_alone(text):
    assert translate(text, "xliff") == text


@pytest.mark.parametrize(
    ("source", "read"),
    [
        ('one <g id="1">two</g> <x id="2"/> six', "one two QZX six"),
        (
            'one <bpt id="1">&lt;b></bpt>two<ept id="1">&lt;/b></ept> <ph id="2">%s</ph>',
            "one two QZX",
        ),
        ('one <g id="1"></g> two', "one QZX two"),
        ('one <sm id="a" translate="no"/>a &amp; b<em startRef="a"/> two', "one QZX two"),
        ('one <mrk mtype="protected">word</mrk> two', "one QZX two"),
        ('one <x id="START_BOLD_TEXT"/>two<x id="CLOSE_BOLD_TEXT"/> six', "one two six"),
    ],
)
def test_inline_elements_are_kept_and_the_sentence_is_read_whole(source, read):
    expected = re.sub("one|two|six", lambda found: shifted(found[0]), source)
    text = version_1(unit(source))
    assert read_by_model(text, "xliff") == [read]
    assert translate(text, "xliff") == version_1(
        unit(source, f"<target {REVIEW}>{expected}</target>")
    )


def test_each_segment_of_version_2_gets_a_target():
    first = '<source>go <pc id="1">b</pc> <mrk id="2" translate="no">c</mrk></source>'
    units = (
        '<unit id="1"><segment{}>' + first + "{}</segment><ignorable><source> </source></ignorable>"
        "<segment><source>d</source><target>mine</target></segment></unit>"
    )
    target = '<target>hp <pc id="1">c</pc> <mrk id="2" translate="no">c</mrk></target>'
    output = translate(version_2(units.format(' state="initial"', ""), 'srcLang="en"'), "xliff")
    assert output == version_2(units.format(f" {REVIEW_2}", target))


def test_the_source_languages_own_file_has_its_text_in_the_targets():
    own = unit("menu.open", '<target state="final">open</target>')
    output = translate(version_1(own, 'source-language="en" target-language="en"'), "xliff")
    assert output == version_1(unit("menu.open", f"<target {REVIEW}>pqfo</target>"))


def test_angulars_plurals_get_the_targets_branches():
    text = version_1(unit('{N, plural, one {a cat} other {<x id="N"/> cats}}'), "")
    assert translate(text, "xliff", "ru").count('{<x id="N"/> dbut}') == 4


@pytest.mark.parametrize("output", AWKWARD)
@pytest.mark.parametrize("source", ["word", "<![CDATA[word]]>"])
def test_the_output_is_escaped(source, output):
    assert targets(translate(version_1(unit(source)), "xliff", "de", lambda _: output)) == [output]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (version_1(unit("a & b")), "line 2 has a character"),
        (version_1('<trans-unit id="1"/>'), "line 2 starts a <trans-unit> with no <source>"),
        (version_1("", 'target-language="fr"'), "line 2 names the language fr"),
        ("\n<html/>", "line 2 starts <html>"),
        ('<!DOCTYPE xliff [<!ENTITY a SYSTEM "a.txt">]>' + version_1(unit("&a;")), "outside"),
    ],
    ids=range(5),
)
def test_a_malformed_file_is_refused_with_its_line(text, message):
    with pytest.raises(ShiftrightError, match=message):
        translate(text, "xliff")


def test_the_only_variable_of_angulars_plural_is_read_as_its_number():
    source = '{VAR_PLURAL, plural, =1 {One task} other {<x id="INTERPOLATION"/> tasks}}'
    assert read_by_model(version_1(unit(source)), "xliff") == ["One task", "17 tasks"]
