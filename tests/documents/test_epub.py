"""Books, read back by lxml after a function has translated them."""

import pytest
from fake_translation import ENGLISH, TO_GERMAN, backwards, fake_translator, shifted, unchanged
from hypothesis import given, settings
from hypothesis import strategies as st
from lxml import etree
from office_files import OPF, PAGE, book, members, page

from shiftright import ShiftrightError
from shiftright.documents.translating import translate_bytes
from shiftright.inputs.languages import Pair

XML_LANG = "{http://www.w3.org/XML/1998/namespace}lang"
ENCRYPTION = '<encryption><CipherReference URI="{}"/></encryption>'


def translate(data, function=str.upper, languages=ENGLISH):
    return members(translate_bytes(fake_translator(function, languages), data, "epub", "a.epub"))


def body_of(content):
    return content.decode().partition("<body>")[2].partition("</body>")[0]


def test_the_title_the_contents_and_the_language():
    written = translate(book(), shifted, TO_GERMAN)
    names = "book/content.opf", "book/toc.ncx", "book/nav.xhtml", PAGE
    opf, ncx, nav, first = roots = [etree.fromstring(written[name]) for name in names]
    title, heading = shifted("Salt & bread"), shifted("The oven")
    metadata = [element.text for element in opf.find("{*}metadata")]
    assert metadata == ["urn:some-book", title, "Ann Baker", "de"]
    assert [text.text for text in ncx.iter("{*}text")] == [title, "Ann Baker", heading]
    assert nav.findtext(".//{*}a") == first.findtext(".//{*}h1") == heading
    assert {root.get(XML_LANG) for root in roots} == {"de"}


def test_a_book_in_hebrew_is_turned_from_the_right():
    written = translate(book(), shifted, Pair("en", "he"))
    assert b'page-progression-direction="rtl"' in written["book/content.opf"]
    assert etree.fromstring(written[PAGE]).get("dir") == "rtl"


@pytest.mark.parametrize(
    ("source", "translation"),
    [
        ("one <b>two</b> <a href='x'>three</a>", "<a href='x'>three</a> <b>two</b> one"),
        ("one <img src='a'></img> two three", "three two <img src='a'></img> one"),
        ("one <![CDATA[t&o]]> three", "three t&amp;o one"),
        ("one<a epub:type='noteref'>a b</a> two", "two one<a epub:type='noteref'>a b</a>"),
        (
            "one<span role='doc-pagebreak'>7</span> two",
            "two one<span role='doc-pagebreak'>7</span>",
        ),
        ("one <i xml:lang='la'>a b</i> two", "two <i xml:lang='la'>a b</i> one"),
        ("one <m:math xmlns:m='m'>a b</m:math> two", "two <m:math xmlns:m='m'>a b</m:math> one"),
        ("one&nbsp;% &own; two", "two &own; % one"),
        ("<script/>one two", "<script/>two one"),
    ],
)
def test_what_xhtml_has_that_html_lacks(source, translation):
    written = body_of(translate(book(f"<p>{source}</p>"), backwards)[PAGE])
    assert written.replace("&nbsp;", " ") == f"<p>{translation}</p>"


def test_the_output_is_escaped():
    written = translate(
        book("<p title='salt and bread'>salt and bread</p>"), lambda _: "a <\x01 &'"
    )
    paragraph = etree.fromstring(written[PAGE]).find(".//{*}p")
    assert paragraph.text == paragraph.get("title") == "a < &'"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "windows-1252"])
def test_encodings_and_line_ends_give_the_clean_result(encoding):
    prolog = f'<?xml version="1.0" encoding="{encoding.removesuffix("-sig")}"?>'
    text = page("<p>a\r\n  café</p>", prolog).encode(encoding)
    written = translate(book(changes={PAGE: text}))[PAGE]
    assert etree.fromstring(written).findtext(".//{*}p") == "A CAFÉ"


leaves = st.sampled_from(
    ["the", "sails.", "Why?", "café", "&amp;", "&#160;", "<br/>", "<br></br>", "<!--c-->",
     "<a id='x'/>", "<img alt='a b'></img>", "<![CDATA[a < b]]>", "<code>x</code>", "<?pi?>",
     "\r\n"]
)  # fmt: skip
wrappers = st.sampled_from(["<b>{}</b>", "<a href='x'>{}</a>", "<p>{}</p>", "<li>{}</li>"])


def several(strategy):
    return st.lists(strategy, max_size=5).map(" ".join)


@pytest.mark.filterwarnings("ignore::shiftright.ShiftrightWarning")
@settings(derandomize=True, max_examples=120, deadline=None)
@given(several(st.recursive(leaves, lambda i: st.builds(str.format, wrappers, several(i)))))
def test_only_the_words_change(body):
    data = book(body)
    assert translate_bytes(fake_translator(unchanged), data, "epub") == data
    roots = (etree.fromstring(all[PAGE]) for all in (members(data), translate(data, backwards)))
    source, translation = (
        (
            sorted(str(one.tag) for one in root.iter()),
            sorted("".join(root.xpath("string()").split())),
        )
        for root in roots
    )
    assert translation == source


def test_a_hidden_font_is_no_drm():
    changes = {"META-INF/encryption.xml": ENCRYPTION.format("book/font.otf"), "book/font.otf": "x"}
    assert body_of(translate(book(changes=changes))[PAGE]) == "<h1>THE OVEN</h1>"


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({PAGE: page("<p>one<br>two</p>")}, f"line 5 of {PAGE} has an end tag"),
        (
            {PAGE: None},
            "line 12 of book/content.opf names text/first%20page.xhtml, which is missing",
        ),
        ({"book/content.opf": OPF[:-9]}, "line 15 of book/content.opf"),
        ({"book/content.opf": None}, "package document"),
        ({"META-INF/container.xml": None}, "no book"),
        ({"META-INF/encryption.xml": ENCRYPTION.format(PAGE), PAGE: b"\xff\x80"}, "DRM"),
    ],
)
def test_a_malformed_book_is_refused_with_its_place(changes, cause):
    with pytest.raises(ShiftrightError, match=f"Cannot read a.epub as epub: .*{cause}"):
        translate(book(changes=changes))


def test_the_first_chapters_number_is_no_word():
    body = "<h2>I</h2><p><span>I</span>: The oven</p><p>I bake</p>"
    expected = f"<h2>I</h2><p><span>I</span>: {shifted('The oven')}</p><p>{shifted('I bake')}</p>"
    assert body_of(translate(book(body), shifted)[PAGE]) == expected
