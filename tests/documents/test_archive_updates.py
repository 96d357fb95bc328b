"""Word files and books, in files and folders, and after a person has corrected them."""

import io

import docx
import pytest
from fake_translation import TO_GERMAN, shifted
from office_files import PAGE, book, members, run, saved, word_document, zipped
from updating import Project

from shiftright.documents import read_corrections, translate_file
from shiftright.documents.formats import parse_file
from shiftright.documents.formats.document import FormatContext
from shiftright.documents.formats.docx.look import look_of
from shiftright.files.manifest import MANIFEST_NAME

pytestmark = pytest.mark.slow  # each takes seconds to read Word's styles

GIF = b"GIF89a\1\0\1\0\0\0\0;".ljust(32, b"\0")
BOLD = "<w:b/>"
LINK = '<w:hyperlink w:anchor="{}">{}</w:hyperlink>'.format


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


def report(first="The oven is hot. ", emphasis=""):
    mixed = run(first, emphasis) + run("Bread needs ") + run("much", BOLD) + run(" time.")
    links = (
        run("See ") + LINK("a", run("salt")) + run(" or ") + LINK("b", run("flour")) + run(" now.")
    )
    return saved(word_document(mixed, links))


def edit(project, change):
    document = docx.Document(project.de / "a.docx")
    change(document)
    document.save(project.de / "a.docx")
    return (project.de / "a.docx").read_bytes()


def reword(**words):
    def change(document):
        for text in document.element.iter("{*}t"):
            for old, new in words.items():
                text.text = text.text.replace(old, new)

    return change


def test_one_file_of_each_kind(project):
    project.source("a.docx", report()).source("a.epub", book()).de.mkdir()
    for name in "a.docx", "a.epub":
        translate_file(project.translator(), project.en / name, project.de / name)
    assert docx.Document(project.de / "a.docx").paragraphs[1].text == "SEE SALT OR FLOUR NOW."
    assert b"THE OVEN" in members((project.de / "a.epub").read_bytes())[PAGE]


@pytest.mark.parametrize("emphasis", ["", "<w:i/>"])
def test_a_word_file_keeps_its_corrected_wording(project, emphasis):
    project.source("a.docx", report()).source("~$a.docx", "Word's lock").run()
    edit(project, reword(MUCH="viel", TIME="Zeit &", SALT="Salz"))
    for first in "The oven is cold. ", "The oven is off. ":
        project.source("a.docx", report(first, emphasis)).run()
        mixed, links = docx.Document(project.de / "a.docx").paragraphs
        assert mixed.text == f"{first.upper()}BREAD NEEDS viel Zeit &."
        assert [one.text for one in mixed.runs if one.bold] == ["viel"]
        assert [(a.fragment, a.text) for a in links.hyperlinks] == [("a", "Salz"), ("b", "FLOUR")]
        assert project.read == [first.strip()]
    assert sorted(path.name for path in project.de.iterdir()) == [MANIFEST_NAME, "a.docx"]
    b = "b2" if emphasis else "b1"
    pair = f"Bread needs <{b}>much</{b}> time.", f"BREAD NEEDS <{b}>viel</{b}> Zeit &."
    assert pair in read_corrections(project.de).items()


def look(content):
    archive = parse_file(content, "docx", "a.docx", FormatContext())
    return look_of(archive.package, archive.documents.values())


RESTYLINGS = [
    lambda document: setattr(document.paragraphs[0], "style", "Title"),
    lambda document: setattr(document.paragraphs[1].runs[0], "italic", True),
    lambda document: setattr(document.styles["Normal"].font, "name", "Georgia"),
    lambda document: setattr(document.sections[0], "left_margin", 100_000),
    lambda document: document.add_picture(io.BytesIO(GIF)),
]


@pytest.mark.parametrize("change", RESTYLINGS)
def test_new_wording_goes_into_a_file_that_someone_has_restyled(project, change):
    project.source("a.docx", report()).run()
    edit(project, reword(TIME="Zeit"))
    before = edit(project, change)
    assert project.run(memory={"other": "andere"}).warnings == []
    assert (project.de / "a.docx").read_bytes() == before
    for state in "cold", "off":
        assert project.source("a.docx", report(f"The oven is {state}. ")).run().warnings == []
        after = (project.de / "a.docx").read_bytes()
        assert look(after) == look(before)
        assert docx.Document(io.BytesIO(after)).paragraphs[0].text == (
            f"THE OVEN IS {state.upper()}. BREAD NEEDS MUCH Zeit."
        )


@pytest.mark.parametrize("change", RESTYLINGS)
def test_a_restyled_file_is_kept_if_its_source_is_restyled_too(project, change):
    project.source("a.docx", report()).run()
    before = edit(project, change)
    (warning,) = project.source("a.docx", report(emphasis="<w:i/>")).run().stale
    assert ("was kept" in warning, (project.de / "a.docx").read_bytes()) == (True, before)


@pytest.mark.parametrize("properties", ['<w:rFonts w:ascii="Courier New"/>', "<w:vanish/>"])
def test_text_that_is_not_translated_may_change_on_either_side(project, properties):
    def source(word, code):
        return saved(word_document(run(f"Then {word} ") + run(code, properties) + run(" now.")))

    project.source("a.docx", source("run", "make")).run()
    edit(project, reword(make="mine"))
    assert project.source("a.docx", source("type", "make")).run().warnings == []
    assert docx.Document(project.de / "a.docx").paragraphs[0].text == "THEN TYPE mine NOW."
    (warning,) = project.source("a.docx", source("type", "cmake")).run().stale
    assert "was kept" in warning


def test_what_word_changes_unasked_is_no_restyling(project):
    project.source("a.docx", report()).run()
    own = members((path := project.de / "a.docx").read_bytes())
    noise = b'<w:proofErr w:type="spellStart"/><w:bookmarkStart w:id="9" w:name="_GoBack"/>'
    cut = b"</w:t></w:r>" + noise + b'<w:bookmarkEnd w:id="9"/><w:r w:rsidR="1"><w:t>'
    own["word/document.xml"] = own["word/document.xml"].replace(b"OVEN", b"Of" + cut + b"en")
    path.write_bytes(zipped(own))
    assert project.source("a.docx", report(emphasis="<w:i/>")).run().warnings == []
    assert docx.Document(path).paragraphs[0].runs[0].italic


def test_retyping_a_paragraph_may_lose_its_bold(project):
    project.source("a.docx", report()).run()
    edit(project, lambda d: setattr(d.paragraphs[0], "text", "Der Ofen. Das Brot."))
    project.run().source("a.docx", report("The oven is cold. ")).run()
    assert docx.Document(project.de / "a.docx").paragraphs[0].text == "THE OVEN IS COLD. Das Brot."


@pytest.mark.parametrize(
    "change",
    [
        lambda document: document.add_paragraph("A note"),
        lambda document: document.add_comment(document.paragraphs[1].runs[0], "Is it right?"),
        lambda document: setattr(document.paragraphs[0].runs[-1], "italic", True),
        lambda document: setattr(document.paragraphs[1], "text", "Without links."),
        reword(SEE="Dort", SALT="Mehl", OR="oder", FLOUR="Salz", NOW="sehen"),
    ],
)
def test_a_word_file_with_other_edits_is_kept(project, change):
    project.source("a.docx", report()).run()
    before = edit(project, change)
    (warning,) = project.source("a.docx", report("The oven is cold. ")).run().stale
    assert ("was kept" in warning, (project.de / "a.docx").read_bytes()) == (True, before)


def test_a_book_with_another_cover_is_kept(project):
    project.source("a.epub", book()).run()
    own = members((path := project.de / "a.epub").read_bytes())
    path.write_bytes(before := zipped(own | {"book/cover.png": b"A German cover"}))
    (warning,) = project.source("a.epub", book("<h1>The stove</h1>")).run().stale
    assert ("was kept" in warning, path.read_bytes()) == (True, before)


def test_a_book_keeps_its_corrections(project):
    body = "<p>The oven is {}. Bread needs time.</p>".format
    project.source("a.epub", book(body("hot"))).run(shifted, TO_GERMAN)
    own = members((path := project.de / "a.epub").read_bytes())
    own[PAGE] = own[PAGE].replace(shifted("time").encode(), b"<i>Zeit</i>")
    path.write_bytes(zipped(own))
    project.source("a.epub", book(body("cold"))).run(shifted, TO_GERMAN)
    expected = shifted("The oven is cold. Bread needs ") + "<i>Zeit</i>."
    assert expected.encode() in members(path.read_bytes())[PAGE]
    assert project.read == ["The oven is cold."]
