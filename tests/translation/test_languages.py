"""Language codes, and what each kind of model is told."""

import pytest

from shiftright import ShiftrightError, families
from shiftright.families.tokenizer_class import LanguageInfo
from shiftright.inputs.languages import Pair, closest, is_same_language
from shiftright.translation.default_model import default_model


def task(kind, languages, source, target, defaults=None, **config):
    tokens = {code: 100 + index for index, code in enumerate(languages)}
    prompting = families.tokenizer_class("t5", kind).prompting
    return prompting(LanguageInfo(tokens, config, defaults or {})).task(source, target)


@pytest.mark.parametrize("source", ["zh", "zh-TW", "zh-Hant", "zt", None])
def test_a_model_that_names_no_script_reads_both(source):
    # opus-mt-zh-en has these two tokens in its vocabulary, though it is used without them.
    pair, found = task("Marian", ["eng", "zho"], source, None, source_lang="zho", target_lang="eng")
    assert (pair.codes, found.prefix) == (["zh", "en"], "")


def test_but_it_is_not_asked_to_write_another_script():
    with pytest.raises(ShiftrightError, match="does not translate to zh-TW"):
        task("Marian", [], "de", "zh-TW", source_lang="de", target_lang="zh")


@pytest.mark.parametrize(("target", "token"), [("pt", "por"), ("pt-BR", "pob"), ("pb", "pob")])
def test_the_two_kinds_of_portuguese(target, token):
    _, found = task("Marian", ["pob", "por"], "en", target, source_lang="en", target_lang="pt")
    assert found.prefix == f">>{token}<< "


@pytest.mark.parametrize(
    ("tokens", "target", "token"),
    [
        (["mol", "ron"], "ro", "ron"),
        (["mol", "ron"], "ro-MD", "ron"),
        (["mo", "ro"], "ro-RO", "ro"),
        (["in", "id"], "ind", "id"),
        (["mol", "ron"], "mol", "mol"),
        (["fra", "mol"], "ro", "mol"),
    ],
)
def test_a_withdrawn_code_is_the_last_choice(tokens, target, token):
    _, found = task("Marian", tokens, "en", target, source_lang="eng", target_lang="roa")
    assert found.prefix == f">>{token}<< "


def test_a_model_with_one_token_for_two_languages_does_not_translate_between_them():
    with pytest.raises(ShiftrightError, match="does not tell pt from pt-BR"):
        task("Nllb", ["eng_Latn", "por_Latn"], "pt", "pt-BR")


def test_many_to_one_mbart_writes_only_english():
    languages, fixed = ["de_DE", "en_XX", "fr_XX"], {"forced_bos_token_id": 101}
    assert task("MBart50", languages, "fr", None, fixed)[0].target == "en"
    assert task("MBart50", languages, "fr", "de")[1].defaults == {"forced_bos_token_id": 100}
    with pytest.raises(ShiftrightError, match=r"does not translate to de\. It knows en_XX"):
        task("MBart50", languages, "fr", "de", fixed)


def test_twi_is_not_akan():
    assert [closest(code, ["aka_Latn", "twi_Latn"]) for code in ("tw", "ak")] == [
        "twi_Latn",
        "aka_Latn",
    ]


@pytest.mark.parametrize(
    ("one", "other", "is_same"),
    [
        ("pt", "pt-BR", False),
        ("pb", "pt-BR", True),
        ("zt", "zh-Hans", False),
        ("zt", "zh-TW", True),
        ("en", "en-GB", True),
    ],
)
def test_which_codes_name_the_same_language(one, other, is_same):
    assert is_same_language(one, other) is is_same


@pytest.mark.parametrize(
    ("named", "tag"),
    [("deu_Latn", "de"), ("ja_XX", "ja"), ("pob", "pt-BR"), ("zt", "zh-Hant"), ("target", None)],
)
def test_the_tag_that_a_document_gets(named, tag):
    assert Pair("en", named).target_tag == tag


@pytest.mark.parametrize(
    ("pair", "name"),
    [
        ("en de", "Helsinki-NLP/opus-mt-en-de"),
        ("en pt-BR", "Helsinki-NLP/opus-mt-tc-big-en-pt"),
        ("en tr", "Helsinki-NLP/opus-mt-tc-big-en-tr"),
        ("en pl", "Helsinki-NLP/opus-mt-en-zlw"),
        ("pt en", "Helsinki-NLP/opus-mt-roa-en"),
        ("nb en", "Helsinki-NLP/opus-mt-gmq-en"),
        ("ja en", "Helsinki-NLP/opus-mt-ja-en"),
        ("en fil", "Helsinki-NLP/opus-mt-en-tl"),
        ("en ja", "facebook/m2m100_418M"),
        ("en ko", "facebook/m2m100_418M"),
    ],
)
def test_the_default_model_is_a_published_one(pair, name):
    assert default_model(*pair.split()) == name
