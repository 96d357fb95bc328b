"""The readings above ruby text stay with the words that they annotate."""

import io
import re

import docx
import pytest
from docx.oxml.ns import qn
from fake_translation import backwards, fake_translator
from office_files import members, run, saved, word_document, zipped
from updating import Project

from shiftright.documents import translate_bytes, translate_text
from shiftright.inputs.languages import Pair


def ruby(base, reading):
    parts = f"<w:rubyPr/><w:rt>{run(reading)}</w:rt><w:rubyBase>{run(base)}</w:rubyBase>"
    return f"<w:r><w:ruby>{parts}</w:ruby></w:r>"


def read_back(data):
    """Return the first paragraph's text, with each ruby as `[reading|base]`."""

    def text(element):
        if element.tag == qn("w:ruby"):
            return f"[{text(element.find(qn('w:rt')))}|{text(element.find(qn('w:rubyBase')))}]"
        return element.text if element.tag == qn("w:t") else "".join(map(text, element))

    return text(docx.Document(io.BytesIO(data)).paragraphs[0]._p)


SENTENCE = run("we saw ") + ruby("kyoto", "kyo-to") + run(" today.")


def test_a_reading_stays_on_a_word_that_survives():
    content = run("私は") + ruby("寿司", "すし") + run("が好きです。")
    translator = fake_translator(lambda _: "我喜歡吃寿司。", Pair("ja", "zh"))
    data = translate_bytes(translator, saved(word_document(content)), "docx")
    assert translator.request.submitted == ["私は寿司が好きです。"]
    assert read_back(data) == "我喜歡吃[すし|寿司]。"


def test_a_reading_goes_with_the_translation_of_its_word():
    data = translate_bytes(fake_translator(), saved(word_document(SENTENCE)), "docx")
    assert read_back(data) == "WE SAW [kyo-to|KYOTO] TODAY."


def test_the_readings_of_a_words_characters_are_joined():
    content = ruby("東", "とう") + ruby("北", "ほく") + run("です。")
    translator = fake_translator(lambda _: "Tohoku.", Pair("ja", "en"))
    data = translate_bytes(translator, saved(word_document(content)), "docx")
    assert read_back(data) == "[とうほく|Tohoku]."


@pytest.mark.parametrize("format", ["html", "markdown"])
def test_markup_keeps_its_readings(format):
    word = "<ruby>kyoto<rt>kyo-to</rt></ruby>"
    translated = translate_text(fake_translator(backwards), f"we saw {word} today", format)
    assert translated == f"today {word} saw we"


@pytest.mark.parametrize("keeps_reading", [True, False])
def test_a_person_may_correct_the_word_or_remove_its_reading(tmp_path, keeps_reading):
    project = Project(tmp_path).source("a.docx", saved(word_document(SENTENCE, run("go.")))).run()
    output = project.de / "a.docx"
    parts = members(output.read_bytes())
    xml = parts["word/document.xml"].decode().replace("KYOTO", "Kioto")
    if not keeps_reading:
        xml = re.sub(r"<w:r><w:ruby>.*<w:rubyBase>|</w:rubyBase></w:ruby></w:r>", "", xml)
    output.write_bytes(zipped(parts | {"word/document.xml": xml.encode()}))
    project.source("a.docx", saved(word_document(SENTENCE, run("stop.")))).run()
    word = "[kyo-to|Kioto]" if keeps_reading else "Kioto"
    assert (project.stale, read_back(output.read_bytes())) == ([], f"WE SAW {word} TODAY.")
    assert docx.Document(str(output)).paragraphs[1].text == "STOP."
