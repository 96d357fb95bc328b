"""Word files, read back by python-docx and lxml after a function has translated them."""

import io
from collections import Counter

import docx
import pytest
from docx.opc.constants import RELATIONSHIP_TYPE
from docx.opc.packuri import PackURI
from docx.opc.part import Part
from docx.oxml.ns import qn
from fake_translation import ENGLISH, TO_GERMAN, backwards, fake_translator, shifted, unchanged
from hypothesis import given, settings
from hypothesis import strategies as st
from lxml import etree
from office_files import NAMESPACES, field, members, run, saved, word_document, zipped

from shiftright import ShiftrightError
from shiftright.documents.translating import translate_bytes
from shiftright.inputs.languages import Pair

BOLD, ITALIC = "<w:b/>", "<w:i/>"
MAIN = "word/document.xml"
NOTE = '<w:r><w:footnoteReference w:id="2"/></w:r>'
TAB = "<w:r><w:tab/></w:r>"
AUTHOR = 'w:id="7" w:author="Ann"'
DELETED = f"<w:del {AUTHOR}><w:r><w:delText>old words</w:delText></w:r></w:del>"
TEXT_BOX = (
    '<w:r><w:pict><v:shape style="position:absolute"><v:textbox><w:txbxContent>'
    f"<w:p>{run('in a box')}</w:p></w:txbxContent></v:textbox></v:shape></w:pict></w:r>"
)
PICTURE = '<w:r><w:drawing><wp:inline><wp:docPr id="1" name="p" descr="a cat"/></wp:inline></w:drawing></w:r>'  # noqa: E501


def translate(document, function=str.upper, languages=ENGLISH):
    """The translation as python-docx reads it, and what the model read."""
    translator = fake_translator(function, languages)
    data = translate_bytes(translator, saved(document), "docx")
    return docx.Document(io.BytesIO(data)), translator.request.submitted


def texts(element, tag="w:t"):
    return "".join(one.text or "" for one in element.iter(qn(tag)))


def paragraph_of(content, function=str.upper, languages=ENGLISH):
    document, read = translate(word_document(content), function, languages)
    return document.paragraphs[0], read


def test_a_sentence_is_read_whole_across_runs_that_look_alike():
    content = (
        run("The har", '<w:lang w:val="en-US"/>')
        + '<w:proofErr w:type="spellStart"/>'
        + '<w:r w:rsidR="00AB"><w:lastRenderedPageBreak/><w:t>bour</w:t></w:r>'
        + run(" ", BOLD)
        + run("is", '<w:rFonts w:hint="eastAsia"/><w:noProof/>')
        + run(",", ITALIC)
        + run(" they say, calm.")
    )
    paragraph, read = paragraph_of(content)
    assert read == ["The harbour is, they say, calm."]
    assert [one.text for one in paragraph.runs] == ["THE HARBOUR IS, THEY SAY, CALM."]


def test_emphasis_and_links_follow_their_words():
    link = '<w:hyperlink w:anchor="x">{}</w:hyperlink>'.format
    content = run("one ") + run("two", BOLD) + run(" three ") + run("four", ITALIC) + run(" five ")
    paragraph, read = paragraph_of(content + link(run("si")) + link(run("x")), backwards)
    assert (read, paragraph.text) == (
        ["one two three four five six"],
        "six five four three two one",
    )
    assert [one.text for one in paragraph.runs if one.bold] == ["two"]
    assert [one.text for one in paragraph.runs if one.italic] == ["four"]
    assert [(one.text, one.fragment) for one in paragraph.hyperlinks] == [("six", "x")]


def test_a_bold_sentence_does_not_make_its_plain_neighbours_bold():
    content = run("go ") + run("very far away ", BOLD) + run("indeed", BOLD + ITALIC) + run(".")
    paragraph, _ = paragraph_of(content)
    looks = [(one.text, bool(one.bold), bool(one.italic)) for one in paragraph.runs]
    assert looks == [
        ("GO ", False, False),
        ("VERY FAR AWAY ", True, False),
        ("INDEED", True, True),
        (".", False, False),
    ]


@pytest.mark.parametrize(
    ("middle", "read", "shown"),
    [
        (field("PAGE", run("12")), ["see 12 now"], "now 12 see"),
        (field("DATE", run("5 May")), ["see QZX now"], "now 5 May see"),
        (field("REF _Ref1", run("the end")), ["see QZX now", "the end"], "now end the see"),
        (field('HYPERLINK "a"', run("it")), ["see it now"], "now it see"),
        (f'<w:fldSimple w:instr="AUTHOR">{run("A b")}</w:fldSimple>',
         ["see QZX now"], "now A b see"),
        (run("a b", '<w:rFonts w:ascii="Consolas"/>'), ["see QZX now"], "now a b see"),
        (run("it") + NOTE, ["see it now"], "now it see"),
        (run("it") + run("a b", "<w:vanish/>"), ["see it now"], "now ita b see"),
        (run("H") + run("2", '<w:vertAlign w:val="subscript"/>') + run("O"), ["see QZX now"],
         "now H2O see"),
        (run("   ", '<w:u w:val="single"/>'), ["see QZX now"], "now     see"),
        ("<m:oMath><m:r><m:t>a b</m:t></m:r></m:oMath>", ["see QZX now"], "now  see"),
        (f"<w:sdt><w:sdtPr><w:date/></w:sdtPr><w:sdtContent>{run('5 May')}</w:sdtContent></w:sdt>",
         ["see QZX now"], "now 5 May see"),
        (f"<w:sdt><w:sdtPr/><w:sdtContent>{run('it')}</w:sdtContent></w:sdt>", ["see it now"],
         "now it see"),
    ],
)  # fmt: skip
def test_what_a_thing_is_to_its_sentence(middle, read, shown):
    paragraph, submitted = paragraph_of(run("see ") + middle + run(" now"), backwards)
    assert (submitted, texts(paragraph._p)) == (read, shown)


def test_a_word_in_many_colours_is_still_translated():
    letters = (run(c, f'<w:color w:val="00000{n}"/>') for n, c in enumerate("rainbow"))
    paragraph, _ = paragraph_of(run("a ") + "".join(letters) + run(" shines"), backwards)
    assert [one.text for one in paragraph.runs] == ["shines ", "rainbow", " a"]


def test_tracked_changes_stay_tracked():
    content = run("take ") + DELETED + f"<w:ins {AUTHOR}>{run('new')}</w:ins>" + run(" words")
    paragraph, read = paragraph_of(content)
    assert read == ["take new words", "old words"]
    assert texts(paragraph._p.find(qn("w:ins"))) == "NEW"
    assert texts(paragraph._p.find(qn("w:del")), "w:delText") == "OLD WORDS"


def test_a_comment_keeps_its_words():
    document = docx.Document()
    paragraph = document.add_paragraph("one ")
    document.add_comment(paragraph.add_run("two"), "a remark here")
    paragraph.add_run(" three four")
    document, _ = translate(document, backwards)
    start = document.paragraphs[0]._p.find(qn("w:commentRangeStart"))
    assert texts(start.getnext()) == "two"
    assert start.getnext().getnext().tag == qn("w:commentRangeEnd")
    assert [comment.text for comment in document.comments] == ["here remark a"]


def test_bookmarks_that_cross_still_begin_before_they_end():
    start, end = '<w:bookmarkStart w:id="{}"/>'.format, '<w:bookmarkEnd w:id="{}"/>'.format
    content = run("one") + start(1) + run(" two") + start(2) + run(" three") + end(1)
    paragraph, _ = paragraph_of(content + run(" four") + end(2) + run(" five"), backwards)
    edges = [(one.get(qn("w:id")), one.tag) for one in paragraph._p if one.get(qn("w:id"))]
    for number in "12":
        tags = [tag for own, tag in edges if own == number]
        assert tags == [qn("w:bookmarkStart"), qn("w:bookmarkEnd")]


def test_every_place_with_text():
    document = word_document(run("before ") + TEXT_BOX + run("and after") + NOTE, PICTURE)
    cell = document.add_table(1, 1).cell(0, 0)
    cell.text, cell.add_table(1, 1).cell(0, 0).text = "a cell", "an inner cell"
    section, properties = document.sections[0], document.core_properties
    section.header.paragraphs[0].text, section.footer.paragraphs[0].text = "on top", "below"
    properties.title, properties.author, properties.comments = "the title", "ann", ""
    for kind in "footnote", "endnote":
        notes = f"<w:{kind}s {NAMESPACES}><w:{kind}><w:p>{run(kind)}</w:p></w:{kind}></w:{kind}s>"
        part = Part(PackURI(f"/word/{kind}s.xml"), "application/xml", notes.encode())
        document.part.relate_to(part, getattr(RELATIONSHIP_TYPE, f"{kind.upper()}S"))
    written = b"".join(members(saved(translate(document)[0])).values()).decode(errors="ignore")
    wanted = "IN A BOX,BEFORE,A CELL,AN INNER CELL,ON TOP,BELOW,THE TITLE,FOOTNOTE,ENDNOTE"
    assert [text for text in wanted.split(",") if f">{text}" not in written] == []
    assert 'descr="A CAT"' in written
    assert ">ann<" in written


def test_the_table_of_contents_equals_the_headings():
    def entry(text):
        page = TAB + field("PAGEREF _Toc1", run("3"))
        return f'<w:hyperlink w:anchor="_Toc1">{text}{page}</w:hyperlink>'

    begin, end = field("TOC", "|").split("|")
    bookmark = '<w:bookmarkStart w:id="1" w:name="_Toc1"/>{}<w:bookmarkEnd w:id="1"/>'.format
    document = word_document(
        begin + entry(run("1") + TAB + run("first steps")),
        entry(run("1.1 the next ones")) + end,
        bookmark(run("first ") + run("steps", ITALIC)),
        run("the next ones"),
    )
    document.paragraphs[1].style = document.styles.add_style("toc 2", 1)
    document, _ = translate(document, backwards)
    shown = ["1\tsteps first\t3", "1.1 ones next the\t3", "steps first", "ones next the"]
    assert [paragraph.text for paragraph in document.paragraphs] == shown


def test_code_and_bibliographies_stay():
    begin, end = field("BIBLIOGRAPHY", "|").split("|")
    document = word_document(
        begin + run("a book"), run("its sequel"), end, run("go on"), run("x y")
    )
    document.paragraphs[-1].style = document.styles.add_style("Source Code", 1)
    assert translate(document)[1][:1] == ["go on"]
    assert translate(document)[0].paragraphs[-1].text == "x y"


def test_a_drop_cap_is_part_of_its_word():
    frame = '<w:pPr><w:framePr w:dropCap="drop"/></w:pPr>'
    document, _ = translate(word_document(frame + run("O"), run("nce there was")), backwards)
    assert [paragraph.text for paragraph in document.paragraphs] == ["w", "as there Once"]


@pytest.mark.parametrize(
    ("target", "attribute", "tag"),
    [("de", "val", "de-DE"), ("pt-BR", "val", "pt-BR"), ("zho_Hant", "eastAsia", "zh-TW"),
     ("he", "bidi", "he-IL")],
)  # fmt: skip
def test_the_proofing_language_is_the_targets(target, attribute, tag):
    document = word_document(run("some words", '<w:lang w:val="en-GB"/>'))
    document, _ = translate(document, shifted, Pair("en", target))
    for part in document.element, document.styles.element:
        assert {one.get(qn(f"w:{attribute}")) for one in part.iter(qn("w:lang"))} == {tag}


def test_the_direction_of_writing_turns():
    content = '<w:pPr><w:jc w:val="center"/></w:pPr>' + run("Open the Big App now.", BOLD)
    paragraph, _ = paragraph_of(content, lambda _: "פתח את Big App עכשיו.", Pair("en", "he"))
    assert [child.tag for child in paragraph._p.pPr] == [qn("w:bidi"), qn("w:jc")]
    looks = [(one.text, bool(one.font.rtl), bool(one.font.cs_bold)) for one in paragraph.runs]
    assert looks == [("פתח את ", True, True), ("Big App", False, False), (" עכשיו.", True, True)]
    back, _ = translate(
        paragraph.part.document, lambda _: "Open the Big App now.", Pair("he", "en")
    )
    assert back.paragraphs[0]._p.pPr[0].get(qn("w:val")) == "0"
    assert not any(one.font.rtl for one in back.paragraphs[0].runs)


def test_the_output_is_escaped():
    paragraph, _ = paragraph_of(run("salt and bread"), lambda _: "a <b & \x01c ]]> d")
    assert paragraph.text == "a <b & c ]]> d"


words = st.sampled_from(["the ", "Ship", " sails. ", "Why? ", ", ", " ", "café ", "&amp; ", "42 "])
looks = st.sampled_from(["", "", BOLD, ITALIC, BOLD + ITALIC, '<w:vertAlign w:val="superscript"/>'])
things = st.sampled_from([NOTE, TAB, DELETED, TEXT_BOX, PICTURE, "<w:r><w:br/></w:r>", "<w:r/>"])
wrappers = st.sampled_from(
    ['<w:hyperlink w:anchor="a">|</w:hyperlink>', f"<w:ins {AUTHOR}>|</w:ins>", field("REF a", "|"),
     '<w:bookmarkStart w:id="1" w:name="b"/>|<w:bookmarkEnd w:id="1"/>', field("PAGE", "|"),
     field("HYPERLINK a", "|"), "<w:sdt><w:sdtPr/><w:sdtContent>|</w:sdtContent></w:sdt>"]
)  # fmt: skip


def several(strategy):
    return st.lists(strategy, max_size=5).map("".join)


contents = several(
    st.recursive(
        st.builds(run, words, looks) | st.builds(run, words) | things,
        lambda inner: st.builds(lambda a, b: a.replace("|", b), wrappers, several(inner)),
        max_leaves=5,
    )
)
MINIMAL = {
    "_rels/.rels": '<Relationships><Relationship Type="a/officeDocument" '
    f'Target="/{MAIN}"/></Relationships>'
}


def main_part(content):
    return f"<w:document {NAMESPACES}><w:body><w:p>{content}</w:p></w:body></w:document>"


@pytest.mark.filterwarnings("ignore::shiftright.ShiftrightWarning")
@settings(derandomize=True, max_examples=150, deadline=None)
@given(contents)
def test_only_the_words_change(content):
    data = zipped(MINIMAL | {MAIN: main_part(content)})
    assert translate_bytes(fake_translator(unchanged), data, "docx") == data
    source = etree.fromstring(members(data)[MAIN])
    for function in str.upper, backwards:
        written = translate_bytes(fake_translator(function), data, "docx")
        translation = etree.fromstring(members(written)[MAIN])
        assert letters(translation) == letters(source)
        assert structure(translation) == structure(source)


def letters(root):
    return sorted(filter(str.isalnum, texts(root).lower()))


def structure(root):
    """Runs are cut anew, and neighbouring links or changes that are alike are joined."""
    names = "r rPr t delText b i vertAlign hyperlink ins del"
    free = {qn(f"w:{name}") for name in names.split()}
    depth = 0
    for edge in root.iter(qn("w:fldChar")):
        assert depth or edge.get(qn("w:fldCharType")) == "begin"
        depth += {"begin": 1, "end": -1}.get(edge.get(qn("w:fldCharType")), 0)
    return Counter(element.tag for element in root.iter() if element.tag not in free)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "iso-8859-1"])
def test_encodings_and_indentation_give_the_clean_result(encoding):
    declaration = f'<?xml version="1.0" encoding="{encoding.removesuffix("-sig")}"?>\r\n'
    text = declaration + main_part(run("a caf") + run("é here")).replace("><", ">\r\n  <")
    data = zipped(MINIMAL | {MAIN: text.encode(encoding)})
    written = members(translate_bytes(fake_translator(), data, "docx"))[MAIN]
    assert texts(etree.fromstring(written)) == "A CAFÉ HERE"


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        (MINIMAL | {MAIN: main_part("\n<w:r>")}, f"line 2 of {MAIN} has an end tag"),
        (MINIMAL | {MAIN: "<workbook/>"}, "workbook"),
        (MINIMAL | {MAIN: b"<a>\xff</a>"}, "not valid utf-8"),
        (MINIMAL, "no Word document"),
    ],
)
def test_a_malformed_file_is_refused_with_its_place(contents, cause):
    with pytest.raises(ShiftrightError, match=f"Cannot read a.docx as docx: .*{cause}"):
        translate_bytes(fake_translator(shifted, TO_GERMAN), zipped(contents), "docx", "a.docx")


@pytest.mark.parametrize(
    "pieces", [['XE "oil:for R&amp;D" \\b'], ['XE "', "oil:fo", 'r R&amp;D" \\b']]
)
def test_an_index_entry_is_translated_level_by_level(pieces):
    edge = '<w:r><w:fldChar w:fldCharType="{}"/></w:r>'.format
    told = "".join(f"<w:r><w:instrText>{piece}</w:instrText></w:r>" for piece in pieces)
    content = run("Change the oil.") + edge("begin") + told + edge("separate") + edge("end")
    paragraph, read = paragraph_of(content, lambda text: text.upper().replace("FOR", 'FOR: "X"'))
    assert read == ["Change the oil.", "oil", "for R&D"]
    assert texts(paragraph._p, "w:instrText") == r'XE "OIL:FOR\: \"X\" R&D" \b'
    paragraph, _ = paragraph_of(content, unchanged)
    assert texts(paragraph._p, "w:instrText") == r'XE "oil:for R&D" \b'
