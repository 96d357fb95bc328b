"""The XML reader: places in the source, entities, and escaping."""

from xml.etree import ElementTree

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shiftright.documents.formats.document import Document, Malformed
from shiftright.documents.formats.xml import tree as xml_tree
from shiftright.documents.formats.xml.tree import Element, read_xml

SOURCE = (
    '\ufeff<?xml version="1.0" encoding="ISO-8859-1"?>\r\n<!-- über -->\r\n'
    '<!DOCTYPE r [<!ENTITY app "Café"><!ENTITY full "&app; <b>Pro</b>">]>\r\n'
    '<r xmlns="urn:a" xmlns:x="urn:x" xml:lang="en">\r\n'
    "  <x:g x:id='a>b' n=\"&app;\">日本 &amp; 😀\r\nmore</x:g ><e /><f></f>\r\n"
    "  <s>a&full;<![CDATA[<i>é</i>]]><![CDATA[]]><!--> c --><?pi x?>z</s></r>"
)


def test_nodes_tile_their_parents_content():
    root = read_xml(SOURCE)
    for element in [root, *root.descendants()]:
        content = "".join(SOURCE[child.start : child.end] for child in element.children)
        assert content == SOURCE[element.content_start : element.content_end]
        assert SOURCE[element.start : element.end].startswith(f"<{element.tag}")
        assert SOURCE[element.end - 1] == ">"


def test_names_text_and_lines():
    root = read_xml(SOURCE)
    g, e, f, s = root.elements()
    assert (root.namespace, root.get("lang", xml_tree.XML)) == ("urn:a", "en")
    assert (g.namespace, g.tag, g.get("id", "urn:x"), g.get("n")) == ("urn:x", "x:g", "a>b", "Café")
    assert (g.text, g.line, s.line) == ("日本 & 😀\nmore", 5, 7)
    assert e.is_self_closing
    assert not f.is_self_closing
    kinds = [child.kind for child in s.children if not isinstance(child, Element)]
    assert kinds == ["text", "entity", "cdata", "cdata", "comment", "instruction", "text"]
    assert s.text == "aCafé <b>Pro</b><i>é</i>z"


def test_attributes_and_the_encoding_are_set():
    g, e, *_ = read_xml(SOURCE).elements()
    slots = [
        *xml_tree.encoding_slots(SOURCE),
        xml_tree.attribute_slot(SOURCE, g, "x:id", "it's"),
        xml_tree.attribute_slot(SOURCE, e, "new", '"'),
    ]
    written = Document(SOURCE, slots).render([])
    assert 'encoding="UTF-8"' in written
    assert "x:id='it&apos;s'" in written
    assert '<e new="&quot;" />' in written


GROWING = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(10))


@pytest.mark.parametrize(
    ("source", "line", "problem"),
    [
        ("<a>\n<b></a>", 2, "end tag"),
        ("<a>\n\nR&D </a>", 3, "bare &"),
        ("", 1, "ends before"),
        ("<a>\ud800</a>", 1, "forbids"),
        ("<a>" * 300, 1, "nested"),
        ('<!DOCTYPE a [\n<!ENTITY e SYSTEM "other.txt">]><a>&e;</a>', 2, "outside the file"),
        (f'<!DOCTYPE a [<!ENTITY e0 "ha">{GROWING}]><a b="&e10;"/>', 1, "too much text"),
        (f'<!DOCTYPE a [<!ENTITY e "{"x" * 9999}">]><a b="{"&e;" * 999}"/>', 1, "too much text"),
        ('<!DOCTYPE a [<!ENTITY e "&e;">]><a b="&e;"/>', 1, "before it is declared"),
    ],
    ids=lambda value: str(value)[:20].encode(errors="replace").decode(),
)
def test_faults_are_refused_with_their_line(source, line, problem):
    with pytest.raises(Malformed) as caught:
        read_xml(source)
    assert caught.value.line == line
    assert problem in caught.value.problem


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.text(st.sampled_from("a<>&]'\"\r\n\t\x00\x0b\uffffé")))
def test_escaped_text_reads_back(text):
    attribute, content = xml_tree.escape_attribute(text, "'"), xml_tree.escape_text(text)
    cdata = xml_tree.escape_cdata(text.replace("\r", ""))
    root = ElementTree.fromstring(f"<a b='{attribute}'>{content}<c><![CDATA[{cdata}]]></c></a>")
    kept = xml_tree.without_forbidden(text)
    assert (root.get("b"), root.text or "") == (kept, kept)
    assert (root[0].text or "") == kept.replace("\r", "")
