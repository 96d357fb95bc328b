"""Builds small Word and EPUB files for tests."""

import io
import zipfile

import docx
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls

NAMESPACES = nsdecls("w", "r", "wp", "a", "m") + ' xmlns:v="urn:schemas-microsoft-com:vml"'
OPF = """<?xml version="1.0"?>
<package xmlns="http://www.idpf.org/2007/opf" version="3.0" unique-identifier="id" xml:lang="en">
  <metadata xmlns:dc="http://purl.org/dc/elements/1.1/">
    <dc:identifier id="id">urn:some-book</dc:identifier>
    <dc:title>Salt &amp; bread</dc:title>
    <dc:creator>Ann Baker</dc:creator>
    <dc:language>en</dc:language>
  </metadata>
  <manifest>
    <item id="nav" href="nav.xhtml" media-type="application/xhtml+xml" properties="nav"/>
    <item id="ncx" href="toc.ncx" media-type="application/x-dtbncx+xml"/>
    <item id="one" href="text/first%20page.xhtml" media-type="application/xhtml+xml"/>
  </manifest>
  <spine toc="ncx"><itemref idref="one"/></spine>
</package>"""
NCX = """<ncx xmlns="http://www.daisy.org/z3986/2005/ncx/" xml:lang="en">
<docTitle><text>Salt &amp; bread</text></docTitle><docAuthor><text>Ann Baker</text></docAuthor>
<navMap><navPoint id="a"><navLabel><text>The oven</text></navLabel>
<content src="text/first%20page.xhtml"/></navPoint></navMap></ncx>"""
CONTAINER = """<container version="1.0" xmlns="urn:oasis:names:tc:opendocument:xmlns:container">
<rootfiles><rootfile full-path="book/content.opf"/></rootfiles></container>"""
PAGE = "book/text/first page.xhtml"


def run(text, properties=""):
    return f'<w:r><w:rPr>{properties}</w:rPr><w:t xml:space="preserve">{text}</w:t></w:r>'


def field(instruction, result):
    edge = '<w:r><w:fldChar w:fldCharType="{}"/></w:r>'.format
    told = f'<w:r><w:instrText xml:space="preserve"> {instruction} </w:instrText></w:r>'
    return edge("begin") + told + edge("separate") + result + edge("end")


def word_document(*paragraphs):
    """From the XML within each paragraph."""
    document = docx.Document()
    document.core_properties.comments = ""
    for content in paragraphs:
        document.element.body.sectPr.addprevious(parse_xml(f"<w:p {NAMESPACES}>{content}</w:p>"))
    return document


def saved(document):
    document.save(buffer := io.BytesIO())
    return buffer.getvalue()


def page(body, prolog='<?xml version="1.0" encoding="utf-8"?>\n<!DOCTYPE html>'):
    return (
        f'{prolog}\n<html xmlns="http://www.w3.org/1999/xhtml" xml:lang="en" '
        'xmlns:epub="http://www.idpf.org/2007/ops">\n<head><title>The oven</title></head>\n'
        f"<body>{body}</body></html>"
    )


def book(body="<h1>The oven</h1>", changes=None):
    link = '<a href="text/first%20page.xhtml">The oven</a>'
    contents = {
        "mimetype": "application/epub+zip",
        "META-INF/container.xml": CONTAINER,
        "book/content.opf": OPF,
        "book/nav.xhtml": page(f'<nav epub:type="toc"><ol><li>{link}</li></ol></nav>'),
        "book/toc.ncx": NCX,
        "book/cover.png": b"\x89PNG and so on",
        PAGE: page(body),
    }
    return zipped(contents | (changes or {}))


def zipped(contents):
    """A member whose content is None is left out."""
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, content in contents.items():
            method = zipfile.ZIP_STORED if name == "mimetype" else zipfile.ZIP_DEFLATED
            if content is not None:
                archive.writestr(zipfile.ZipInfo(name), content, method)
    return buffer.getvalue()


def members(data):
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}
