"""Sentences that t5-small gets wrong when it is left to itself."""

import re

import pytest
from published import FLAN, T5, published

from shiftright import documents

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("error::shiftright.ShiftrightWarning")]


def translator(name=T5, precision="float32"):
    return published(name, precision=precision).translator("en", "de")


@pytest.mark.parametrize("precision", ["float32", "int8"])
@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("The bus was late.", r"Der Bus .*spät\w*\."),
        ("The room was dirty.", r"Das Zimmer war schmutzig\."),
        ("We can't sleep because of the noise.", r"Wir können .*nicht .*schlafen.*"),
        ("Failed to mark {email} as verified.", r"(?=.*nicht).*\{email\} .* markiert\."),
        ("WHERE ARE YOU GOING?", r"WOHIN GEHEN SIE\?"),
        ("Error: FILE NOT FOUND", r"Fehler: DATEI NICHT GEFUNDEN"),
        ("We sell apples, pears, etc. Dogs are not allowed.", r"Wir verkaufen .* Hunde .*"),
        ("Great job 🎉 See you tomorrow.", r"\w+ Arbeit 🎉 .*morgen\."),
        ("I have read The old man and the sea twice.", r"Ich habe .* zweimal gelesen\."),
        (
            "The parcel weighs approx. 40 kg and ships today.",
            r"Das Paket .* 40 kg und (wird heute \w+|\w+ heute)\.",  # int8 finds the second
        ),
        ("The file was re\u200bmoved.", r"Die Datei wurde entfernt\."),
        ("It&#39;s late.", r"Es ist spät\."),
        ("Save As…", r"Speichern unter…"),
        ("It weighs 10&nbsp;kg.", r"Es wiegt 10&nbsp;kg\."),
        ("You have %'d files.", r"Sie haben %'d Dateien\."),
        (
            "{g, select, female {She is here.} other {They are here.}}",
            r"\{g, select, female \{Sie ist hier\.\} other \{Sie sind hier\.\}\}",
        ),
    ],
)
def test_the_translation_is_right(text, expected, precision):
    assert re.fullmatch(expected, documents.translate_text(translator(T5, precision), text))


@pytest.mark.parametrize("name", [T5, FLAN])
@pytest.mark.parametrize("text", ["Hover me", "The lift was expensive.", "The pool was rude."])
def test_nothing_is_invented(name, text):
    warnings = []
    translation = documents.translate_text(translator(name).reporting_to(warnings.append), text)
    assert not re.search("Präsident|Frühstück|Hotel|Personal", translation)
    assert (translation == text) == bool(warnings)


def test_a_subtitles_negation_stays_in_its_sentence():
    cues = "1\n00:00:01,000 --> 00:00:02,000\n{}\n\n2\n00:00:02,000 --> 00:00:04,000\n{}\n"
    text = cues.format("I did not", "take the money from the table.")
    expected = cues.format("Ich habe", "das Geld nicht vom\nTisch genommen.")
    assert documents.translate_text(translator(), text, "srt") == expected


def test_tags_in_words_and_around_controls():
    text = "<p>Press <button>Save</button> to keep 10<sup>3</sup> litres of H<sub>2</sub>O.</p>"
    translation = documents.translate_text(translator(), text, "html")
    assert translation.startswith("<p>Drücken Sie <button>Speichern</button>, um")
    assert "10<sup>3</sup> Liter H<sub>2</sub>O" in translation
