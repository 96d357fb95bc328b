"""HTML: what one sentence is, and which attributes and elements are translated."""

import pytest
from fake_translation import TO_GERMAN, backwards, fake_translator, shifted

from shiftright.documents import translate_text
from shiftright.inputs.languages import Pair


def translate(text, function=str.upper, **keywords):
    translator = fake_translator(function, **keywords)
    return translate_text(translator, text, "html"), translator.request.submitted


@pytest.mark.parametrize(
    "word", ["10<sup>3</sup>", "H<sub>2</sub>O", "$99<sup>95</sup>", "1<b>0</b>0"]
)
@pytest.mark.parametrize("around", ["{}", "<i>{}</i>"])
def test_a_tag_inside_a_word_or_number_stays_where_it_is(word, around):
    word = around.format(word)
    assert translate(f"<p>take {word} of it</p>", backwards)[0] == f"<p>it of {word} take</p>"


@pytest.mark.parametrize(
    ("text", "sentences"),
    [
        ("Press <button>Save</button> to keep it.", ["Press Save to keep it."]),
        (
            "Fill in <label>your name</label> and <my-tip>wait</my-tip>.",
            ["Fill in your name and wait."],
        ),
        ("We saw <ruby>Tokyo<rp>(<rt>to-kyo<rp>)</ruby> today.", ["We saw Tokyo today."]),
        ("Show <select><option>all<option>few</select> rows", ["Show QZX rows", "all", "few"]),
        ("Sure? <button>Yes</button> <button>No</button>", ["Sure?", "Yes", "No"]),
        ("<x-card>One title</x-card>\n<x-card>Another</x-card>", ["One title", "Another"]),
        ("<span>Our shop</span><span>Opening hours</span>", ["Our shop", "Opening hours"]),
        ("I did not<br>\ntake it.", ["I did not take it."]),
    ],
)
def test_what_is_one_sentence(text, sentences):
    assert translate(text)[1] == sentences


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('a <img src="b c" alt="d e"> f', 'A <img src="b c" alt="D E"> F'),
        ("<input placeholder=name value=kept>", '<input placeholder="NAME" value=kept>'),
        ("<textarea placeholder='a'>b</textarea>", "<textarea placeholder='A'>b</textarea>"),
        (
            '<div title="a"><a aria-label="b">c</a></div>',
            '<div title="A"><a aria-label="B">C</a></div>',
        ),
        ('<meta name="description" content="a">', '<meta name="description" content="A">'),
        ("---\nlayout: a\ntitle: b\n---\n<p>c", "---\nlayout: a\ntitle: B\n---\n<p>C"),
        ('<meta name="viewport" content="a">', None),
        ('<input type="submit" value="a">', '<input type="submit" value="A">'),
        ('<input type="submit" name="action" value="a">', None),
        ('<p translate="no"><img alt="a"></p>', None),
        (
            "a <b translate=no>b <i translate=yes>c</i> d</b> e",
            "A <b translate=no>b <i translate=yes>C</i> d</b> E",
        ),
        ("<p translate=no>a <i translate>b</i> c", "<p translate=no>a <i translate>B</i> c"),
        ('a <i lang="fr">la vie</i> b', 'A <i lang="fr">la vie</i> B'),
        ("a 10&nbsp;kg b&hellip; &copy; c", "A 10&nbsp;KG B&hellip; &copy; C"),
    ],
)
def test_attributes_and_the_translate_attribute(text, expected):
    assert translate(text)[0] == (expected or text)


@pytest.mark.parametrize("quote", ['"', "'", ""])
def test_an_attributes_translation_stays_inside_it(quote):
    translation, _ = translate(f"<img alt={quote}cat{quote}>", lambda _: "a\"b' onload=c>")
    assert translation in (
        '<img alt="a&quot;b\' onload=c&gt;">',
        "<img alt='a\"b&#39; onload=c&gt;'>",
    )


@pytest.mark.parametrize(
    ("languages", "text", "expected"),
    [
        (TO_GERMAN, '<html lang="en-US">', '<html lang="de">'),
        (TO_GERMAN, "<HTML><p lang=en>a", '<HTML lang="de"><p lang=de>b'),
        (
            Pair("fr", "pt_BR"),
            "<html lang=en xml:lang='en'>a",
            "<html lang=pt-BR xml:lang='pt-BR'>b",
        ),
        (Pair("en", "fa"), '<html lang="en">', '<html dir="rtl" lang="fa">'),
        (Pair("he", "en"), '<html lang="he" dir="rtl">', '<html lang="en" dir="ltr">'),
        (TO_GERMAN, '<html lang="{{ site.lang }}">', '<html lang="{{ site.lang }}">'),
    ],
)
def test_the_page_declares_its_new_language(languages, text, expected):
    assert translate(text, shifted, languages=languages)[0] == expected
