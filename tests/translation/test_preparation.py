"""Stage 2: what the model reads, and what the translation gets back."""

import pytest
from fake_translation import FakeRequest, unchanged
from hypothesis import given, settings
from hypothesis import strategies as st

from shiftright.inputs.languages import Pair
from shiftright.translation.translator import Translator

TYPOGRAPHY = "’‘“”„«»–—œ\u200c\u200d"  # that an OPUS-MT vocabulary may lack


def translate(text, function=unchanged, lacks=TYPOGRAPHY, languages=("en", "en"), **keywords):
    """The translation, what the model read, and the warnings."""
    model, warnings = FakeRequest(function), []
    encode = model.tokenizer.encode
    model.tokenizer.encode = lambda text, special=True: [
        0 if character in lacks else token
        for character, token in zip(text, encode(text), strict=True)
    ]
    translator = Translator.of(model, Pair(*languages), **keywords).reporting_to(warnings.append)
    (translation,) = translator.translate([(text, "The input")])
    return translation, model.submitted[:1], warnings


@pytest.mark.parametrize(
    ("text", "read"),
    [
        ("Je n’aime pas l’école.", "Je n'aime pas l'école."),
        ("Il dit «\xa0non\xa0» – de bon cœur.", 'Il dit "non" - de bon coeur.'),
        ("Wait—no", "Wait - no"),
        ("cafe\u0301 au lait", "café au lait"),
        ("It was re\u200bmoved by co\xadworkers\u200e.", "It was removed by coworkers."),
        ("It&#39;s 10&nbsp;kg of caf&eacute;.", "It's 10 kg of café."),
        ("Eine 20%ige Lösung, 5%-Hürde, 50% off", "Eine 20%ige Lösung, 5%-Hürde, 50% off"),
        ("Use %'d and %o with %<PRIu64> or %2$*1$s", "Use 17 and QZX with 27 or KVX"),
        ("The {n}th of %dpx", "The 17th of QZX"),
        ("{0}Click here now", "QZX Click here now"),
        ("Buy 10<sup>3</sup> of H<sub>2</sub>O at $99<sup>95</sup>", "Buy QZX of KVX at JWX"),
        ("An un<b>believ</b>able house<sup>1</sup>", "An unbelievable house"),
        ("Ask Łukasz about Acme™ and a~b", "Ask QZX about KVX and JWX"),
        ("请看notes.txt或写给ann@example.org。", "请看QZX或写给KVX。"),
        ("किताब {name} की है", "किताब QZX की है"),
    ],
)
def test_what_the_model_reads(text, read):
    assert translate(text) == (text, [read], [])


@pytest.mark.parametrize(
    ("text", "without"), [("می\u200cخواهم بروم", "می خواهم بروم"), ("ශ්\u200dරී ලංකා", "ශ්රී ලංකා")]
)
def test_joiners_are_spelling(text, without):
    assert translate(text, lacks="")[1] == [text]
    assert translate(text)[1] == [without]


@pytest.mark.parametrize(
    ("text", "output", "expected"),
    [
        ("Save As…", "Speichern unter.", "Speichern unter…"),
        ("Well… no", "Nun... nein", "Nun… nein"),
        ("It has 10\xa0kg now.", "Jetzt hat es 10 kg.", "Jetzt hat es 10\xa0kg."),
        ("It has 2.5&nbsp;tons.", "Es hat 2,5 Tonnen.", "Es hat 2,5&nbsp;Tonnen."),
        ("It&#39;s late", "C'est tard", "C&#39;est tard"),
        ("It’s “late”—pages 3–5", 'C\'est "tard" - pages 3-5', "C’est “tard” — pages 3–5"),
        ("Pages 3–5", "Seiten 3-5", "Seiten 3–5"),
        ("Your name:", "Ihr Name.", "Ihr Name:"),
        ("A heading", "Eine Überschrift.", "Eine Überschrift"),
        ("{0}Click here", "QZX Hier klicken", "{0}Hier klicken"),
        ("Use .NET or !help", "Nutze.NET oder!help", "Nutze .NET oder !help"),
        ("Use .NET or ASP.NET", "Nutze .NET oder ASP.NET", "Nutze .NET oder ASP.NET"),
        ("See the www.a.org page", "Siehe die QZX-Seite", "Siehe die www.a.org Seite"),
        ("See <a>it (here)</a>.", "Siehe it (here).", "Siehe <a>it (here)</a>."),
        ("Thanks<b><br></b>for it", "Thanks dafür", "Thanks<br>dafür<b></b>"),
        ("<b>W</b>elcome", "Willkommen", "<b>W</b>illkommen"),
        ("<b>Go home</b>.", "Geh nach Hause.", "<b>Geh nach Hause</b>."),
        ("Call Ann<sup>1</sup> now", "Ruf jetzt Ann an", "Ruf jetzt Ann<sup>1</sup> an"),
    ],
)
def test_what_the_translation_gets_back(text, output, expected):
    assert translate(text, lambda _: output)[0] == expected


@pytest.mark.parametrize(
    ("text", "read", "languages", "expected"),
    [
        ("WHERE IS {name}?", "Where is QZX?", ("en", "de"), "WO IST {name}?"),
        ("WHERE IS {name}?", "Where is QZX?", ("en", "tr"), "WO İST {name}?"),
        ("NASA asked {name}", "NASA asked QZX", ("en", "de"), "Wo ist {name}?"),
    ],
)
def test_capitals_are_read_in_sentence_case(text, read, languages, expected):
    assert translate(text, lambda _: "Wo ist QZX?", languages=languages) == (expected, [read], [])


def test_a_rare_character_splits_no_word_and_is_reported():
    _, read, (warning,) = translate("这里有很多蝙蝠。", lambda _: "Many bats.", lacks="蝙")
    assert read == ["这里有很多蝙蝠。"]
    assert "without 蝙" in warning


def test_a_script_that_the_model_cannot_read_is_reported():
    text = "यह एक घर है"
    translation, read, (warning,) = translate(text, lacks=set(text) - {" "})
    assert (translation, read) == (text, [])
    assert "cannot read its script" in warning


@pytest.mark.parametrize(
    ("text", "model"),
    [("Я люблю свой дом.", str), ("Она не видит дома.", lambda text: text.replace("не ", "не"))],
)
def test_a_copy_of_a_half_readable_sentence_is_reported(text, model):
    translation, _, (warning,) = translate(text, model, lacks="Яюй", languages=("en", "de"))
    assert translation == text
    assert "is unchanged" in warning


@pytest.mark.parametrize(
    ("text", "glossary", "expected"),
    [
        ("Cancel it or cancel all", {"cancel": "abbrechen"}, "Abbrechen it or abbrechen all"),
        ("Phone home", {"phone": "iPhone"}, "iPhone home"),
        ("a cafe\u0301 here", {"café": "Bistro"}, "a Bistro here"),
        ("a café here", {"cafe\u0301": "Ku\u0308che"}, "a Küche here"),
    ],
)
def test_glossary_terms_follow_case_and_composition(text, glossary, expected):
    assert translate(text, glossary=glossary) == (expected, [expected], [])


pieces = [
    *TYPOGRAPHY,
    *"ab AB.…1'\xa0\u200b",
    "&#39;",
    "&nbsp;",
    "{x}",
    "%d",
    "<b>",
    "</b>",
    "<br>",
]


@settings(max_examples=300)
@given(st.lists(st.sampled_from([*pieces, "<sup>", "</sup>", "word "]), max_size=12).map("".join))
def test_preparation_is_undone_if_the_model_changes_nothing(text):
    assert translate(text)[0] == text
