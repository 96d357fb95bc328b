"""Rails' catalogs. The product reads them with libyaml, and these tests in pure Python."""

import pytest
import yaml
from fake_catalogs import AWKWARD, PLURALS, read_by_model, texts, translate, trees, unchanged
from fake_translation import shifted
from hypothesis import given, settings
from hypothesis import strategies as st

from shiftright import ShiftrightError


def dumps(leaves):
    return st.builds(
        yaml.safe_dump,
        st.fixed_dictionaries({"en": trees(leaves)}),
        default_style=st.sampled_from([None, None, "'", '"', "|", ">"]),
        default_flow_style=st.sampled_from([False, None, True]),
        indent=st.sampled_from([2, 4]),
        width=st.sampled_from([12, 80]),
        allow_unicode=st.booleans(),
        line_break=st.sampled_from(["\n", "\r\n"]),
    )


@given(dumps(texts | st.none() | st.integers()))
def test_a_model_that_changes_nothing_gives_the_same_file(text):
    assert unchanged(text, "yaml") == text


def shouted(data):
    if isinstance(data, dict):
        return {key: shouted(value) for key, value in data.items()}
    return list(map(shouted, data)) if isinstance(data, list) else data.upper()


@settings(max_examples=150)
@given(
    dumps(st.lists(st.sampled_from(["Go", "It's", ": a", " a", "\n", ", a", " # a"])).map("".join))
)
def test_every_style_of_scalar_holds_its_translation(text):
    output = translate(text, "yaml", "en", str.upper)
    assert yaml.safe_load(output) == shouted(yaml.safe_load(text))


SOURCE = """\
# Keep this.
en:
  base: &base
    go: go # and this
    'on': 'it''s on'
    wide: true
  form:
    <<: *base
    name: &name ! "name"
    again: *name
    kind: :symbol
    pattern: !ruby/regexp /go/
    price: "%<price>.2f each"
  help: | # and this
    Go on.

      Stop.
  date:
    order: [year, month, day]
    abbr_month_names: [~, Jan]
    abbr_day_names: [Sun]
    formats: {long: "%B %-d, %Y"}
"""


def test_all_but_the_strings_and_the_root_key_stays():
    expected = SOURCE.replace("en:", "de:").replace("Jan]", "Jan.]").replace("Sun]", "So.]")
    for old in " go #", "it''s on", '"name"', "each", "Go on.", "Stop.":
        expected = expected.replace(old, shifted(old))
    assert translate(SOURCE, "yaml") == expected


@pytest.mark.parametrize(
    ("root", "target", "expected"),
    [("en", "no", "no"), ("en-US", "pt_BR", "pt-BR"), ("'en'", "de", "de"), ("app", "de", "app")],
)
def test_a_root_key_that_names_the_source_becomes_the_target(root, target, expected):
    assert yaml.safe_load(translate(f"{root}:\n  a: a\n", "yaml", target)) == {expected: {"a": "b"}}


def test_other_languages_in_the_file_stay():
    assert translate("fr:\n  a: a\nen:\n  a: a\n", "yaml") == "fr:\n  a: a\nde:\n  a: b\n"


@pytest.mark.parametrize("output", AWKWARD)
@pytest.mark.parametrize(
    "value", ["word", "'word'", '"word"', "|-\n  word", ">-\n  word", "[word]"]
)
def test_the_output_is_escaped(value, output):
    data = yaml.safe_load(translate(f"a: {value}\n", "yaml", "de", lambda _: output))
    assert data["a"] in (output, [output])


@pytest.mark.parametrize("target", PLURALS)
@pytest.mark.parametrize(
    "forms",
    [
        '\n    one: a cat\n    other: "%{count} cats"',
        "\n    one: a cat # note\n    other: &cats >-\n      %{count} cats",
        ' {one: a cat, "other": "%{count} cats"}',
    ],
)
def test_plural_keys_are_the_targets(forms, target):
    data = yaml.safe_load(translate(f"en:\n  n:{forms}\n  z: z\n", "yaml", target))[target]
    expected = dict.fromkeys(PLURALS[target], "%{count} dbut")
    expected |= {} if target in ("ru", "ja") else {"one": "b dbu"}
    assert (list(data["n"].items()), data["z"]) == (list(expected.items()), "a")


def test_a_form_that_an_alias_uses_stays():
    text = "en:\n  n:\n    one: &cat cat\n    other: cats\n  title: *cat\n"
    assert yaml.safe_load(translate(text, "yaml", "ja"))["ja"]["title"] == "dbu"


def test_a_sentence_is_read_across_the_lines_of_a_block():
    text = "a: |\n  You can ignore this if you did\n  not ask for it.\n"
    assert read_by_model(text, "yaml") == ["You can ignore this if you did not ask for it."]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("en:\n  a: b\n   c: d\n", "line 3 is not valid YAML"),
        ('en:\n  a: "b\n  c: d\n', "line 2 is not valid YAML"),
        ("en:\n\ta: b\n", "line 2 is not valid YAML"),
        ("en:\n  a: *b\n", r"line 2 uses \*b"),
        ("en:\n  a: \x01\n", "line 2 has a control character"),
        ("a: b\n---\nc: d\n", "line 3 starts a second document"),
        ("en:\n  a: b\nde:\n  a: c\n", "line 4 has the target"),
        ("just words\n", "line 1 starts no keys"),
        ("a: " + "[" * 200 + "]" * 200, "line 1 is nested too deeply"),
    ],
    ids=range(9),
)
def test_a_malformed_file_is_refused_with_its_line(text, message):
    with pytest.raises(ShiftrightError, match=message):
        translate(text, "yaml")


def test_aliases_are_never_expanded():
    levels = (f"k{i + 1}: &k{i + 1} [{', '.join([f'*k{i}'] * 9)}]\n" for i in range(40))
    text = "k0: &k0 go\n" + "".join(levels)
    assert translate(text, "yaml") == text.replace("go", "hp")


@pytest.mark.parametrize(("target", "am", "pm"), [("de", "AM", "PM"), ("ja", "午前", "午後")])
def test_the_halves_of_the_day_come_from_cldr(target, am, pm):
    output = translate("en:\n  time: {am: am, pm: pm}\n", "yaml", target)
    assert yaml.safe_load(output) == {target: {"time": {"am": am, "pm": pm}}}
