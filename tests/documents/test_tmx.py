"""Reading and writing TMX."""

import gzip
import tracemalloc
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st

from shiftright import ShiftrightError
from shiftright.documents.review import tmx
from shiftright.documents.review.tmx import read_memory
from shiftright.documents.review.tmx_writing import add_to_memory, write_memory
from shiftright.training.data.pairs import PairFiles


def unit(attributes="", **texts):
    variants = (
        f'<tuv xml:lang="{code.replace("_", "-")}"><note>A note</note><seg>{text}</seg></tuv>\n'
        for code, text in texts.items()
    )
    return f'<tu {attributes}><prop type="x">y</prop>\n{"".join(variants)}</tu>\n'


def document(*units, source="en-US"):
    return (
        '<?xml version="1.0" encoding="UTF-8"?>\n<!DOCTYPE tmx SYSTEM "tmx14.dtd">\n'
        f'<tmx version="1.4"><header srclang="{source}"/>\n<body>\n{"".join(units)}</body></tmx>\n'
    )


@pytest.fixture
def read(tmp_path):
    def read(content, source="en", target="de"):
        path = tmp_path / "memory.tmx"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_memory(path, source, target)

    return read


SAMPLE = document(unit(en_US="Size &amp; weight", de_DE="Größe &#38; <![CDATA[Gewicht]]>"))


@pytest.mark.parametrize(
    "content",
    [
        SAMPLE,
        SAMPLE.encode("utf-8-sig"),
        SAMPLE.replace("UTF-8", "UTF-16").encode("utf-16"),
        SAMPLE.replace("UTF-8", "UTF-16").encode("utf-16-be"),
        SAMPLE.replace("UTF-8", "utf-16"),  # as .NET writes it
        SAMPLE.encode("utf-16"),
        SAMPLE.replace("UTF-8", "ISO-8859-1").encode("latin-1"),
        SAMPLE.replace("UTF-8", "GB18030").encode("gb18030"),
        SAMPLE.replace("\n", "\r\n"),
        SAMPLE.replace("\n", ""),
        f"\n{SAMPLE}",
        SAMPLE.replace("xml:lang", "lang").replace("de-DE", "DE_de"),
        SAMPLE.replace("<tmx ", '<tmx xmlns="http://www.lisa.org/tmx14" '),
        SAMPLE.replace("<seg>", "<seg>\n  "),
        gzip.compress(SAMPLE.encode(), mtime=0),
    ],
    ids=range(15),
)
def test_the_ways_that_tools_save_it(read, content):
    assert read(content) == {"Size & weight": "Größe & Gewicht"}


def test_the_closest_languages_are_taken(read):
    text = document(
        unit(fr="chat", de_CH="Büsi", en_GB="cat", de_DE="Katze", pt_PT="gato", zh_TW="貓"),
        unit(en="bus", pt_BR="ônibus", pt_PT="autocarro", zh_CN="公交"),
        unit(en="cat", de_AT="Katz"),
        unit(en="dog", de=" "),
    )
    assert read(text, "en", "de-DE") == {"cat": "Katze"}
    assert read(text, "eng_Latn", "de-CH") == {"cat": "Büsi"}
    assert read(text, "en", "pt-BR") == {"bus": "ônibus"}
    assert read(text, "en", "zh") == {"bus": "公交"}
    assert read(text, "fr", "en") == {"chat": "cat"}
    assert read(document(unit(en_GB="colour", en_US="color")), "en-US", "en-GB") == {
        "color": "colour"
    }


def test_languages_come_from_the_file_if_there_is_no_choice(read):
    assert read(document(unit(de="Katze", en="cat")), None, None) == {"cat": "Katze"}
    with pytest.raises(ShiftrightError, match=r"has en, de, fr. Choose two"):
        read(document(unit(en="cat", de="Katze"), unit(en="dog", fr="chien")), None, None)
    with pytest.raises(ShiftrightError, match="Choose two"):
        read(document(unit(en="cat", de="Katze"), source="*all*"), None, None)


def test_the_newest_duplicate_counts_and_then_the_last(read):
    text = document(
        unit('changedate="20240101T000000Z"', en="a", de="new"),
        unit('creationdate="20200101T000000Z"', en="a", de="old"),
        unit(en="b", de="first"),
        unit(en="b", de="last"),
    )
    assert read(text) == {"a": "new", "b": "last"}


@pytest.mark.parametrize(
    ("segment", "text", "bare"),
    [
        ('<bpt i="1">&lt;b></bpt>A<ept i="1">&lt;/b></ept> b', "<b>A</b> b", "A b"),
        ('<bpt i="7" x="2" type="bold"/>A<ept i="7"/><ph x="3"/>b', "<2>A</2><3/>b", "A b"),
        (r'<bpt i="1">{\b </bpt>A<ept i="1">}</ept>', "<1>A</1>", "A"),
        ("Hi <ph>%s</ph> <hi>all</hi>", "Hi %s all", "Hi %s all"),
        ('A<ph>&lt;img alt="<sub>cat</sub>"></ph>b', 'A<img alt="cat">b', "A b"),
        ('<it pos="end">&lt;/i></it>A', "</i>A", "A"),
        ("e&#x1E;mail&#1;\x02&#9;a", "e\u2011mail\ta", "e\u2011mail a"),
    ],
)
def test_inline_codes(read, tmp_path, segment, text, bare):
    assert read(document(unit(en=segment, de=segment))) == {text: text}
    assert list(PairFiles((tmp_path / "memory.tmx",))) == [(bare, bare)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "line 1"),
        ("a,b\n", "line 1, column . is not valid XML"),
        (SAMPLE[:-20], "line 8"),
        (SAMPLE.replace("&amp;", "&"), "line 6"),
        (SAMPLE.replace("&amp;", "&nbsp;"), "line 6 has the entity nbsp"),
        (SAMPLE.replace('.dtd"', '.dtd" [<!ENTITY a SYSTEM "other.txt">]'), "the entity a"),
        (SAMPLE.encode("latin-1"), "line 7 is not valid utf-8"),
        (SAMPLE.replace("UTF-8", "EBCDIC"), "unknown encoding"),
        (SAMPLE.replace(' xml:lang="de-DE"', ""), "line 7 has a <tuv> without"),
        (SAMPLE.replace("de-DE", "fr"), "nothing from en to de. Its languages are en-US, fr"),
        ("<xliff/>", "begins with <xliff>"),
        (gzip.compress(SAMPLE.encode(), mtime=0)[:-9], "cut short"),
    ],
    ids=range(12),
)
def test_a_bad_file_is_refused_with_its_place(read, content, message):
    with pytest.raises(ShiftrightError, match=f"translation memory .*memory.tmx: .*{message}"):
        read(content)


def test_a_missing_file_or_language_is_named(tmp_path):
    with pytest.raises(ShiftrightError, match=r"none.tmx: No such file"):
        read_memory(tmp_path / "none.tmx", "en", "de")
    with pytest.raises(ShiftrightError, match="--from and --to"):
        write_memory(tmp_path / "new.tmx", {}, None, "de")


def test_text_may_be_cut_anywhere_between_two_reads(read, monkeypatch):
    content = document(unit(en="e&#x1E;mail &amp; 🏆", de="&#30;ü")).encode("utf-16")
    for size in range(4, 40):
        monkeypatch.setattr(tmx, "_CHUNK_BYTES", size)
        assert read(content) == {"e\u2011mail & 🏆": "\u2011ü"}


def test_other_languages_and_notes_take_no_memory(tmp_path):
    path, other = tmp_path / "large.tmx", unit(en="a" * 200, fr="b" * 2000)
    path.write_text(document(unit(en="cat", de="Katze"), other * 3000).replace("\n", ""))
    read_memory(path, "en", "de")  # loads the languages' data
    tracemalloc.start()
    assert read_memory(path, "en", "de") == {"cat": "Katze"}
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < path.stat().st_size / 5


characters = st.characters(exclude_categories=["Cs", "Cc", "Cn"]) | st.sampled_from('<>&"\r\n\t]')
texts = st.text(characters).map(str.strip).filter(bool)


@given(st.dictionaries(texts, texts))
def test_what_is_written_is_read_back_also_by_another_parser(tmp_path_factory, pairs):
    path = tmp_path_factory.mktemp("tmx") / "memory.tmx"
    write_memory(path, pairs, "eng_Latn", "pt-BR")
    assert read_memory(path, "en", "pt-BR") == pairs
    units = ElementTree.parse(path).iter("tu")
    assert dict([seg.text for seg in one.iter("seg")] for one in units) == pairs


def test_adding_to_a_memory_loses_nothing(tmp_path):
    path = tmp_path / "team.tmx"
    add_to_memory(path, {"Open": "Offen", "R&D": "F&E"}, "en", "de")
    add_to_memory(path, {"Open": "Öffnen", "Close": "Schließen"}, "en", "de")
    assert read_memory(path) == {"Open": "Öffnen", "R&D": "F&E", "Close": "Schließen"}
    with pytest.raises(ShiftrightError, match="would be lost"):
        add_to_memory(path, {"Open": "Ouvrir"}, "en", "fr")
    path.write_text(annotated := path.read_text().replace("<tu>", "<tu><note>Checked</note>"))
    with pytest.raises(ShiftrightError, match="would be lost"):
        add_to_memory(path, {"Save": "Speichern"}, "en", "de")
    assert path.read_text() == annotated
