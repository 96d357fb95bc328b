"""JSON catalogs and ARB, read back by Python's json."""

import json

import pytest
from fake_catalogs import AWKWARD, PLURALS, read_by_model, texts, translate, trees, unchanged
from hypothesis import given
from hypothesis import strategies as st

from shiftright import ShiftrightError


def translated(data, *arguments, format="json"):
    return json.loads(translate(json.dumps(data), format, *arguments))


@pytest.mark.parametrize("format", ["json", "arb"])
@given(
    trees(texts | st.none() | st.integers() | st.booleans()),
    st.sampled_from([None, 2, "\t"]),
    st.booleans(),
)
def test_a_model_that_changes_nothing_gives_the_same_file(format, data, indent, is_ascii):
    text = json.dumps(data, indent=indent, ensure_ascii=is_ascii)
    assert unchanged(text, format) == text


def test_only_string_values_change():
    text = '{ "go" :"go",\n\t"n": 1.50, "l": ["on", null, {"up": true, "to": "\\u00e9 a\\/"}]}\n'
    expected = '{ "go" :"hp",\n\t"n": 1.50, "l": ["po", null, {"up": true, "to": "é b/"}]}\n'
    assert translate(text, "json") == expected


@pytest.mark.parametrize("output", AWKWARD)
def test_the_output_is_escaped(output):
    assert translated({"a": "word"}, "de", lambda _: output) == {"a": output}


@pytest.mark.parametrize("target", PLURALS)
def test_plural_keys_are_the_targets(target):
    data = {"a": "a", "n_one": "{{count}} cat", "n_other": "{{count}} cats", "z": "z"}
    assert list(translated(data, target)) == ["a", *(f"n_{c}" for c in PLURALS[target]), "z"]
    nested = {"n": {"one": "a cat", "other": "cats"}}
    assert list(translated(nested, target)["n"]) == PLURALS[target]


@pytest.mark.parametrize(
    ("target", "read"),
    [
        ("de", ["One file", "17 files"]),
        ("pl", ["One file", "2 files", "17 files"]),
        ("ru", ["21 files", "2 files", "17 files"]),
        ("ar", ["0 files", "One file", "2 files", "3 files", "17 files", "100 files"]),
        ("ja", ["17 files"]),
    ],
)
def test_each_form_is_read_with_a_number_that_it_serves(target, read):
    text = json.dumps({"n_one": "One file", "n_other": "{{count}} files"})
    assert read_by_model(text, "json", target) == read


def test_zero_stays_and_ordinals_have_their_own_forms():
    data = {"n_zero": "none", "n_one": "a", "n_other": "b"}
    data |= {f"p_ordinal_{c}": "{{count}} place" for c in ("one", "two", "few", "other")}
    assert list(translated(data, "ja")) == ["n_zero", "n_other", "p_ordinal_other"]


@pytest.mark.parametrize(
    "data",
    [
        {"color_other": "a"},
        {"one": "a", "red": "b", "other": "c"},
        {"step_one": "a", "step_two": "b"},
    ],
)
def test_keys_that_only_look_like_plurals_stay(data):
    assert list(translated(data, "ru")) == list(translated(data, "ja")) == list(data)


def test_formatjs_descriptions_are_not_translated():
    one = {"id": "go", "defaultMessage": "go", "description": {"text": "go"}, "file": "go"}
    assert translated({"go": one}) == {"go": one | {"defaultMessage": "hp"}}
    assert translated([one]) == [one | {"defaultMessage": "hp"}]
    assert translated({"chat": {"defaultMessage": "a", "title": "b"}})["chat"]["title"] == "c"


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("see $t(menu.open, {'a': 1}) now", "tff $t(menu.open, {'a': 1}) opx"),
        ("see {{- name}} and <1>go</1>", "tff {{- name}} boe <1>hp</1>"),
        ("see @:menu.open now", "tff @:menu.open opx"),
        ("no cats | {n} cats", "op dbut | {n} dbut"),
        ("a cat|]1,Inf[ %count% cats", "b dbu|]1,Inf[ %count% dbut"),
        ("in %minutes% or {{ a | b }}", "jo %minutes% ps {{ a | b }}"),
        ("it''s '{'here'}'", "ju''t '{'ifsf'}'"),
        ("go on\nand stop.\n\nNow", "hp po\nboe tupq.\n\nNpx"),
        ("half \ud83d of it", "ibmg \ud83d pg ju"),
    ],
)
def test_a_librarys_syntax_stays(source, expected):
    assert translated({"a": source}) == {"a": expected}


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("Ask {name}", "Demande à l’{name}"),
        ("Ask {{name}}", "Demande à l'{{name}}"),
        ("{g, select, other {Ask {name}}}", "{g, select, other {Demande à l’{name}}}"),
    ],
)
def test_an_apostrophe_never_quotes_a_variable(source, expected):
    assert translated({"a": source}, "fr", lambda _: "Demande à l'QZX") == {"a": expected}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{\n"a": "b",\n"c" "d"}', "line 3 is not valid JSON"),
        ('{\r\n"a": "b\r\n}', "line 2 is not valid JSON"),
        ('{\n// note\n"a": "b"}', "line 2 is not valid JSON"),
        ("", "line 1 is not valid JSON"),
        ('\n"a"', "line 2 starts no object"),
        ("\n" + "[" * 100_000, "line 2 is nested too deeply"),
    ],
    ids=range(6),
)
def test_a_malformed_file_is_refused_with_its_line(text, message):
    with pytest.raises(ShiftrightError, match=message):
        translate(text, "json")


def test_arb_keeps_its_metadata_and_gets_the_targets_locale():
    about = {"description": "go", "placeholders": {"n": {"type": "int", "example": "go"}}}
    data = {"@@locale": "en", "@@author": "me", "go": "go {n}", "@go": about}
    data |= {"logo": "logo", "@logo": {"type": "image"}}
    assert translated(data, "pt-BR", format="arb") == data | {"@@locale": "pt_BR", "go": "hp {n}"}
    assert translate('{\n  "a": "a"\n}', "arb") == '{\n  "@@locale": "de",\n  "a": "b"\n}'


def test_arb_plurals_are_icu_branches():
    data = {"a": "{n, plural, =1{a cat} other{{n} cats}}", "b_one": "b", "b_other": "b"}
    branches = " ".join(f"{category}{{{{n}} dbut}}" for category in PLURALS["ru"])
    assert translated(data, "ru", format="arb") == {
        "@@locale": "ru",
        "a": f"{{n, plural, {branches}}}",
        "b_one": "c",
        "b_other": "c",
    }


@pytest.mark.parametrize(
    ("target", "branches", "expected"),
    [
        ("fr", "=1{a cat}", "one{{n} dbu} many{{n} dbut}"),
        ("fr", "=0{no cat} =1{a cat}", "=0{op dbu} =1{b dbu} many{{n} dbut}"),
        ("de", "=1{a cat}", "=1{b dbu}"),
        ("lv", "=0{no cat} =1{a cat}", "zero{{n} dbut} one{{n} dbut}"),
    ],
)
def test_an_arb_plural_has_no_two_forms_that_flutter_takes_for_one(target, branches, expected):
    message = "{n, plural, %s other{{n} cats}}"
    assert translated({"a": message % branches}, target, format="arb")["a"] == (
        message.replace("cats", "dbut") % expected
    )


@pytest.mark.parametrize(
    ("data", "read"),
    [
        ({"a": "{n} day | {n} days"}, ["1 day", "17 days"]),
        ({"a": "no days | {n} day | {n} days"}, ["no days", "1 day", "17 days"]),
        ({"a": "%count% day|%count% days"}, ["1 day", "17 days"]),
        ({"a": "{n} days | {count} weeks"}, ["17 days", "17 weeks"]),
        ({"a": "none|[1,9] %count% days|[10,*] %count% weeks"}, ["none", "17 days", "17 weeks"]),
        ({"a": "{{count}} day", "a_plural": "{{count}} days"}, ["1 day", "17 days"]),
        (
            {"a_one": "One new reply", "a_other": "{{count}} new replies"},
            ["1 new reply", "17 new replies"],
        ),
    ],
)
def test_a_singular_is_read_in_the_singular(data, read):
    assert read_by_model(json.dumps(data), "json", "fr") == read


def test_only_the_messages_of_chromes_and_docusaurus_catalogs_are_translated():
    one = {"message": "go", "description": "go", "placeholders": {"a": {"content": "go"}}}
    data = {"a": one, "b": {"message": "on"}}
    assert translated(data) == {"a": one | {"message": "hp"}, "b": {"message": "po"}}
    assert translated(data | {"title": "go"})["a"]["description"] == "hp"  # another kind of file
