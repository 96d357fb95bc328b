"""Catalogs by key, and filling a translation from its source, in every format."""

import json

import fake_catalogs
import polib
import pytest
import yaml
from fake_catalogs import context, translate, translations, update
from fake_translation import fake_translator, shifted
from hypothesis import given, settings
from hypothesis import strategies as st
from lxml import etree

from shiftright import ShiftrightError
from shiftright.documents import translate_file
from shiftright.documents.formats import CATALOGS, FORMATS


def written(format, texts, language="en", indent="  "):
    """A flat catalog. In PO and XLIFF, each key is also its source text."""
    is_source = language == "en"
    if format in ("json", "arb"):
        return json.dumps(texts, indent=indent, ensure_ascii=False) + "\n"
    if format == "yaml":
        lines = (f"{indent}{key}: {text}\n" for key, text in texts.items())
        return f"# A note\n{language}:\n{''.join(lines)}"
    if format == "po":
        return "\n".join(
            f'msgid "{k}"\nmsgstr "{"" if is_source else t}"\n' for k, t in texts.items()
        )
    if format == "android":
        lines = (f'{indent}<string name="{key}">{text}</string>\n' for key, text in texts.items())
        return (
            f'<?xml version="1.0" encoding="UTF-8"?>\n<resources>\n{"".join(lines)}</resources>\n'
        )
    lines = (
        f'{indent}<trans-unit id="{key}">\n{indent * 2}<source>{key}</source>\n'
        + ("" if is_source else f"{indent * 2}<target>{text}</target>\n")
        + f"{indent}</trans-unit>\n"
        for key, text in texts.items()
    )
    return f'<xliff version="1.2"><file><body>\n{"".join(lines)}</body></file></xliff>\n'


def read(format, text):
    if format in ("json", "arb"):
        return [pair for pair in json.loads(text, object_pairs_hook=list) if pair[0] != "@@locale"]
    if format == "yaml":
        return list((yaml.safe_load(text)["de"] or {}).items())
    if format == "po":
        return [(entry.msgid, entry.msgstr) for entry in polib.pofile(text + "\n")]
    root = etree.fromstring(text.encode())
    if format == "android":
        return [(one.get("name"), one.text) for one in root]
    return [(one.get("id"), one.findtext("target")) for one in root.iter("trans-unit")]


keys = st.lists(st.sampled_from(["ab", "cd", "ef", "gh", "ij", "kl"]), unique=True)


@pytest.mark.parametrize("format", CATALOGS)
@settings(max_examples=60)
@given(keys, keys, keys, keys, keys, st.sampled_from(["\n", "\r\n"]))
def test_an_update_changes_only_what_it_is_asked_to(
    format, own, had, empty, outdated, deleted, end
):
    source = written(format, {key: key for key in own})
    present = {key: "" if key in empty and key in own else f"my {key}" for key in had}
    existing = written(format, present, "de", "    ").replace("\n", end)
    output = update(source, existing, format, outdated=outdated, deleted=deleted)
    kept = [key for key in had if key in own or key not in deleted]
    expected = {key: present[key] for key in kept}
    expected |= {key: shifted(key) for key in own if key in outdated or not present.get(key)}
    pairs = read(format, output)
    assert sorted(pairs) == sorted(expected.items())
    assert [key for key, _ in pairs if key in had] == kept
    assert translations(output, format) == expected
    if kept:
        assert update(source, output, format) == output
        assert "\n" not in output.replace(end, "")


@pytest.mark.parametrize("format", ["json", "yaml", "android"])
def test_missing_keys_go_where_the_source_has_them_in_the_files_own_layout(format):
    source = written(format, dict.fromkeys("abcde", "go"))
    existing = written(format, {"b": "mine", "d": "mine"}, "de", "    ")
    expected = {"a": "hp", "b": "mine", "c": "hp", "d": "mine", "e": "hp"}
    assert update(source, existing, format) == written(format, expected, "de", "    ")


def nested(leaf):
    def groups(inner):
        return st.dictionaries(st.sampled_from(["a", "b/", "c~"]), inner, min_size=1)

    return groups(groups(groups(st.just(leaf))))


def flat(data, path=""):
    if not isinstance(data, dict):
        return {path[1:]: data}
    groups = (flat(v, f"{path}/{k.replace('~', '~0').replace('/', '~1')}") for k, v in data.items())
    return {key: text for group in groups for key, text in group.items()}


@settings(max_examples=100)
@given(nested("go, on\nnow"), nested("mine"), st.sampled_from(["json", "yaml"]), st.booleans())
def test_groups_are_added_merged_and_removed(own, had, format, is_flow):
    if format == "json":
        source, existing = json.dumps(own, indent=2), json.dumps(had, indent=None if is_flow else 4)
    else:
        source = yaml.safe_dump(own, default_style="|")
        existing = yaml.safe_dump(had, indent=4, default_flow_style=None if is_flow else False)
    messages = fake_catalogs.messages(source, format)
    assert messages == flat(own)
    output = update(source, existing, format, deleted=flat(had).keys() - messages.keys())
    expected = {key: "mine" if key in flat(had) else "hp, po\nopx" for key in messages}
    assert flat(yaml.safe_load(output)) == expected
    if format == "json" and not is_flow:
        assert output == json.dumps(json.loads(output), indent=4)


@pytest.mark.parametrize("format", CATALOGS)
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_files_as_people_save_them(tmp_path, format, encoding, end):
    text = written(format, {"café": "café", "go": "go"})
    source, output = tmp_path / f"en{FORMATS[format][0]}", tmp_path / "out"
    source.write_bytes(
        text.replace("\n", end).replace("UTF-8", encoding[:6].strip("-")).encode(encoding)
    )
    translate_file(fake_translator(shifted, context().languages), source, output)
    expected = translate(text, format).replace("\n", end)
    assert output.read_bytes().decode().replace("utf-8", "UTF-8") == expected


def test_plural_forms_have_the_keys_of_the_target():
    source = '{"n_one": "a cat", "n_other": "{{count}} cats"}'
    keys = ["n_one", "n_few", "n_many", "n_other"]
    assert fake_catalogs.messages(source, "json", "ru") == dict.fromkeys(keys, "{{count}} cats")
    output = update(source, '{"n_one": "mine", "n_other": "mine"}', "json", "ru")
    assert list(json.loads(output).values()) == ["mine", "{{count}} dbut", "{{count}} dbut", "mine"]


def test_one_text_may_stand_for_plural_forms_until_they_change():
    source, existing = "n:\n  one: cat\n  other: cats\n", "n: mine\n"
    assert update(source, existing, "yaml", "ja") == existing
    assert update(source, existing, "yaml", "ja", outdated=["n/other"]) == "n:\n  other: dbut\n"


@pytest.mark.parametrize(
    ("now", "was"), [(["a"], {"k": "x"}), ({"k": "a"}, ["x"]), ({"k": "a"}, "x"), ("a", ["x"])]
)
def test_a_key_may_change_its_kind(now, was):
    source, existing = json.dumps({"n": now}), json.dumps({"n": was})
    deleted = translations(existing, "json")
    assert update(source, existing, "json", deleted=deleted) == translate(source, "json")


def test_a_separator_may_be_empty_on_purpose():
    assert update('{"a": ",", "b": "b"}', '{"a": "", "b": ""}', "json") == '{"a": "", "b": "c"}'


def test_comments_stay_and_a_new_key_brings_its_own():
    source = "en:\n  # Menu\n  a: a\n  # Short!\n  b: b # verb\n  c: c\n  d: d\n"
    existing = (
        "de:\n  # Menu\n  a: mine # checked\n  old: x\n  # Ask Ann\n  c: # to do\n  d: 'x' # old\n"
    )
    assert update(source, existing, "yaml", outdated=["d"], deleted=["old"]) == (
        "de:\n  # Menu\n  a: mine # checked\n  # Short!\n  b: c # verb\n"
        "  # Ask Ann\n  c: d # to do\n  d: 'e' # old\n"
    )


def test_metadata_comes_and_goes_with_its_message():
    source = '{"@@locale": "en", "a": "a", "@a": {"x": 1}, "b": "b", "@b": {"x": 2}}'
    existing = '{"@@locale": "de", "a": "mine", "c": "x", "@c": {}}'
    expected = '{"@@locale": "de", "a": "mine", "b": "c", "@b": {"x": 2}}'
    assert update(source, existing, "arb", deleted=["c"]) == expected


def test_descriptors_become_plain_strings_in_a_plain_translation():
    source = json.dumps({key: {"defaultMessage": "go", "description": "x"} for key in "ab"})
    assert json.loads(update(source, '{"a": "mine"}', "json")) == {"a": "mine", "b": "hp"}


def test_constants_follow_the_source_when_they_are_outdated():
    source, existing = '{"n": 2, "m": 2, "a": "a"}', '{"n": 1, "m": 1, "a": "mine"}'
    assert fake_catalogs.read(source, "json").constants == {"n": "2", "m": "2"}
    assert update(source, existing, "json", outdated=["n"]) == '{"n": 2, "m": 1, "a": "mine"}'


def test_android_gets_the_prefixes_but_not_the_untranslatable_strings():
    new = '\n<string name="b">go <x:g>a</x:g></string>'
    fixed = '\n<string name="a" translatable="false">a</string>'
    source = f'<resources xmlns:x="u">{fixed}{new}\n</resources>'
    expected = f'<resources xmlns:x="u">{new.replace("go", "hp")}\n</resources>'
    assert update(source, "<resources>\n</resources>", "android") == expected


def test_gettext_plurals_follow_the_translations_own_header():
    entry = 'msgid "%d cat"\nmsgid_plural "%d {}"\nmsgstr[0] "{}"\nmsgstr[1] "{}"\n'
    header = 'msgid ""\nmsgstr "Language: fr\\nPlural-Forms: nplurals=1; plural=0;\\n"\n'
    source = 'msgid ""\nmsgstr ""\n\n' + entry.format("cats", "", "")
    assert list(fake_catalogs.messages(source, "po", "ru").values()) == [
        "%d cat",
        "%d cats",
        "%d cats",
    ]
    assert polib.pofile(update(source, header, "po", "fr"))[0].msgstr_plural == {0: "%d dbut"}
    existing = f"{header}\n# Mine\n" + entry.format("dogs", "a", "b")
    (one,) = polib.pofile(update(source, existing, "po", "fr", outdated=["%d cat[n]/1"]))
    assert (one.tcomment, one.msgid_plural, one.fuzzy) == ("Mine", "%d cats", True)


@pytest.mark.parametrize(
    ("format", "source", "existing", "message"),
    [
        ("json", '{"a": "a"}', '{\n"a" "b"}', "the translation of en as json: line 2"),
        ("json", '{"a": {"b": "c"}}', '{"a": "mine"}', "a text where the source has a group"),
        ("arb", '{"a": "a"}', '{"@@locale": "fr"}', "names the language fr"),
        ("yaml", "en:\n  a: a\n", "fr:\n  a: b\n", "lack the root key de"),
        ("yaml", "a: a\n", "de:\n  a: b\n", "but the source has none"),
        ("yaml", "a: &a a\nb: *a\n", "a: mine\n", "no anchor has that name"),
    ],
)
def test_a_translation_that_cannot_be_filled_is_refused(format, source, existing, message):
    with pytest.raises(ShiftrightError, match=message):
        update(source, existing, format)


@pytest.mark.parametrize(
    ("given", "declared"),
    [("es-419", "es-419"), ("zh-Hans", "zh-Hans"), ("nb_no", "nb-NO"), ("deu_Latn", "de")],
)
def test_a_catalog_declares_its_language_as_it_was_given(given, declared):
    assert list(yaml.safe_load(translate("en:\n  a: one\n", "yaml", given))) == [declared]
    arb = json.loads(translate('{"a": "one"}', "arb", given))
    assert arb["@@locale"] == declared.replace("-", "_")
