"""Each format, read back by an independent parser after a stand-in model has translated it."""

import io
import re

import html5lib
import polib
import pytest
import srt
import webvtt
from fake_translation import backwards, fake_translator, unchanged
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from shiftright import ShiftrightError
from shiftright.documents import translate_text

pytestmark = pytest.mark.filterwarnings("ignore::shiftright.ShiftrightWarning")


def translate(text, format, function=str.upper):
    return translate_text(fake_translator(function), text, format)


def joined(strategy, separator=" ", least=1):
    return st.lists(strategy, min_size=least, max_size=4).map(separator.join)


def nested(leaves, *patterns):
    def wrap(inner):
        return st.builds(
            str.format, st.sampled_from(patterns), joined(inner).map("so {} go".format)
        )

    return joined(st.recursive(leaves, wrap, max_leaves=6))


words = st.sampled_from(["the", "Ship", "sails.", "Why?", "now,", "café", "🏆", "%s", "Łódź", "42"])
phrases = joined(words)
line_ends = st.sampled_from(["\n", "\r\n"])

html_inline = nested(
    words
    | st.sampled_from(
        ["&amp;", "&lt;", "<br>", "<img alt='a b'>", "<code>x</code>", "<!--c-->", "\n"]
    ),
    *["<b>{}</b>", "<span class=x>{}</span>", "<q title='a > b'>{}</q>", "<i translate=no>{}</i>"],
)
html_blocks = st.sampled_from(
    ["<p>{}</p>", "<p>{}", "<ul><li>{}<li>Two</ul>", "<div>\n  {}\n</div>", "<pre>{}</pre>",
     "<table><tr><td>{}</table>", "<script>if (a<b) go()</script>{}"]
)  # fmt: skip
markdown_inline = nested(
    words
    | st.sampled_from(["`a  b`", "![a b](c.png)", "<http://a.b>", "\\*", "&amp;", "a_b", "[ref]"]),
    *["**{}**", "_{}_", "~~{}~~", "<u>{}</u>"],
) | phrases.map('see [{}](/a_b "c d") too'.format)
markdown_blocks = st.sampled_from(
    ["{0}\nand {0}", "## {0} ##", "{0}\n===", "> {0}\n> and {0}", "- {0}\n  and more\n- Two",
     "1. {0}  \n   next", "```\n{0}\n```", "| {0} | b\\|c |\n|-|-|\n| a | {0} |", "<p>A b</p>"]
)  # fmt: skip
cue_texts = joined(
    st.builds(
        "{}{}".format,
        st.sampled_from(["", "- "]),
        nested(words.filter(lambda w: w != "42"), "<i>{}</i>"),
    ),
    "\n",
)
# Each ends its sentence. test_subtitles.py has those that do not.
cues = st.lists(cue_texts.map("{}!".format), min_size=1, max_size=4)

DOCUMENTS = {
    "text": joined(phrases | st.sampled_from(["", "  ", "***", "\tGo on "]), "\n"),
    "html": joined(st.builds(str.format, html_blocks, html_inline), "\n"),
    "markdown": joined(st.builds(str.format, markdown_blocks, markdown_inline), "\n\n").map(
        "{}\n\n[ref]: /target\n".format
    ),
    "srt": cues.map(
        lambda texts: "".join(
            f"{n}\n00:00:0{n},000 --> 00:00:0{n},900\n{text}\n\n" for n, text in enumerate(texts, 1)
        )
    ),
    "vtt": cues.map(
        lambda texts: (
            "WEBVTT\n\nNOTE a note\n"
            + "".join(
                f"\ncue {n}\n00:0{n}.000 --> 00:0{n}.900 line:0\n{t}\n" for n, t in enumerate(texts)
            )
        )
    ),
}


def html_parts(text):
    """The elements, each with its ancestors and attributes, and the text."""

    def walk(element, path):
        read = ("alt", "title")  # their words are translated too
        yield path, sorted((k, k in read or v) for k, v in element.attrib.items())
        for child in (child for child in element if child.tag != "a" or "id" not in child.attrib):
            yield from walk(child, f"{path}/{child.tag if isinstance(child.tag, str) else '!'}")

    root = html5lib.parse(text, namespaceHTMLElements=False)
    shown = html5lib.parse(text.replace("<!--c-->", ""))
    return list(walk(root, "")), "".join(shown.itertext())


def cue_parts(cues):
    """Each cue with its unclosed tags, and the words, of which those in italics are marked."""
    words, depth = [], 0
    for piece in re.findall(r"</?i>|[^\s<]+", " ".join(cue[-1] for cue in cues)):
        depth += {"<i>": 1, "</i>": -1}.get(piece, 0)
        words += [] if piece.startswith("<") else [f"/{piece}" if depth else piece]
    unclosed = [cue[-1].count("<i>") - cue[-1].count("</i>") for cue in cues]
    return ([cue[:-1] for cue in cues], unclosed), " ".join(words)


READERS = {
    "text": lambda text: (re.findall(r"(?m)^[ \t]*|\r?\n", text), text),
    "html": html_parts,
    "markdown": lambda text: html_parts(
        MarkdownIt().enable(["table", "strikethrough"]).render(text)
    ),
    "srt": lambda text: cue_parts([(c.index, c.start, c.end, c.content) for c in srt.parse(text)]),
    "vtt": lambda text: cue_parts(
        [(c.identifier, c.start, c.end, c.raw_text) for c in webvtt.from_buffer(io.StringIO(text))]
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("format", DOCUMENTS)
@settings(max_examples=50)
@given(st.data(), line_ends)
def test_structure_and_text_come_back(format, data, line_end):
    text = data.draw(DOCUMENTS[format]).replace("\n", line_end)
    assert translate(text, format, unchanged) == text
    structure, prose = READERS[format](text)
    shouted = translate(text, format)
    assert "\n" not in shouted.replace(line_end, "")
    assert READERS[format](shouted)[0] == structure
    assert READERS[format](shouted)[1].upper().split() == prose.upper().split()


@pytest.mark.parametrize("format", ["html", "markdown"])
@settings(max_examples=50)
@given(st.data())
def test_the_same_elements_come_back_when_the_words_move(format, data):
    text = data.draw(DOCUMENTS[format])
    structure, _ = READERS[format](translate(text, format, backwards))
    after, before = (
        sorted((path.rpartition("/")[2], attributes) for path, attributes in elements)
        for elements in (structure, READERS[format](text)[0])
    )
    assert after == before


@pytest.mark.parametrize(
    ("format", "text", "expected"),
    [
        (
            "html",
            "<p title='a b'>\n Go <b>on</b>\n now </p>",
            "<p title='A B'>\n GO <b>ON</b> NOW </p>",
        ),
        ("html", "<style>a{b:c}</style><textarea>a<b</textarea>", None),
        ("html", "<p translate=no>a <b>b</b><p>c", "<p translate=no>a <b>b</b><p>C"),
        (
            "html",
            "<div translate=no>a<p translate=yes>b</p>c</div>d",
            "<div translate=no>a<p translate=yes>B</p>c</div>D",
        ),
        (
            "html",
            "a <i class=notranslate>b <i>c</i> d</i> e",
            "A <i class=notranslate>b <i>c</i> d</i> E",
        ),
        ("html", "a &lt;script&gt; b", "A &lt;script&gt; B"),
        ("html", "a {% if b > c %}d{% endif %}", "A {% if b > c %}D{% endif %}"),
        ("html", "<meta charset=latin1>a", "<meta charset=utf-8>A"),
        ("markdown", "---\ntitle: a\n---\nb", "---\ntitle: A\n---\nB"),
        ("markdown", "\ufeff+++\r\na = 'b'\r\n+++\r\nc", "\ufeff+++\r\na = 'b'\r\n+++\r\nC"),
        (
            "markdown",
            "[a](b 'c') [d] `e`\n\n    f\n\n[d]: g",
            "[A](b 'c') [D][d] `e`\n\n    f\n\n[d]: g",
        ),
        (
            "markdown",
            "- [x] a[^n] $b$\n\n[^n]: c d\n[^m]: e f",
            "- [x] A[^n] $b$\n\n[^n]: C D\n[^m]: E F",
        ),
        ("markdown", "a \\_\\_b\\_\\_ \\_c", "A \\_\\_b\\_\\_ \\_C"),
        ("markdown", "> [!note]\n> a", "> [!note]\n> A"),
        ("markdown", ":::tip\na\n:::", ":::tip\nA\n:::"),
        ("markdown", "a <kbd>b</kbd> [![c](d)](e) [[f]]", "A <kbd>b</kbd> [![C](d)](e) [[f]]"),
        ("markdown", "a [b] c \\[d\\] 2 * 3", "A [B] C \\[D\\] 2 * 3"),
        (
            "srt",
            "1\n0:0:1,0 --> 0:0:2,0\n{\\an8}a\n2\n0:0:3,0 --> 0:0:4,0\n7\n",
            "1\n0:0:1,0 --> 0:0:2,0\n{\\an8}A\n2\n0:0:3,0 --> 0:0:4,0\n7\n",
        ),
        (
            "vtt",
            "WEBVTT\n\n00:01.000 --> 00:02.000\n \n<v Al>a &amp; <c.x>b</c>",
            "WEBVTT\n\n00:01.000 --> 00:02.000\n \n<v Al>A &amp; <c.x>B</c>",
        ),
        *((format, "", None) for format in [*DOCUMENTS, "po"]),
    ],
)
def test_what_is_translated_and_what_is_left(format, text, expected):
    assert translate(text, format) == (expected or text)


@pytest.mark.parametrize(
    ("format", "text", "sentences"),
    [
        ("html", "<p>The <a>red\n<b>ship</b></a> sails.<li>Go", ["The red ship sails.", "Go"]),
        ("html", "<nav><a>Our shop</a> | <a><b>About</b> us</a></nav>", ["Our shop", "About us"]),
        ("html", "<a>Ann</a> met <a>Bob</a>", ["Ann met Bob"]),
        ("markdown", "> The *red\n> ship* sails.", ["The red ship sails."]),
        ("srt", "1\n0:0:1,0 --> 0:0:2,0\n-Are you\nsure\n-Not yet", ["Are you sure", "Not yet"]),
        ("vtt", "WEBVTT\n\n00:01.000 --> 00:02.000\n<v A>Go\non\n<v B>No", ["Go on", "No"]),
    ],
)
def test_what_the_model_reads(format, text, sentences):
    translator = fake_translator()
    translate_text(translator, text, format)
    assert translator.request.submitted == sentences


@pytest.mark.parametrize("format", ["html", "markdown"])
@pytest.mark.parametrize(
    "output", ["<script>a</script> &lt;", "1. *a* [b](c) `d`", "# a_ _b | c", "![a](b) [c]: d \\"]
)
def test_the_models_output_stays_text(format, output):
    text = "<p>Some words here</p>" if format == "html" else "Some words here"
    structure, prose = READERS[format](translate(text, format, lambda _: output))
    assert (structure, prose.strip()) == (READERS[format](text)[0], output)


@pytest.mark.parametrize(
    ("format", "text", "line"),
    [
        ("html", "<p>a\n<a href='b>c", 2),
        ("html", "<p>a\n\n<!-- b", 3),
        ("html", "a\n<script>b", 2),
        ("markdown", "a\n\n" + ">" * 200 + " b", 3),
        ("srt", "1\n0:0:1,0 --> 0:0:2,0\na\n\n2\n00:00:03,000 -> 00:00:04,000\nb", 6),
        ("srt", "1\n0:0:1,0 --> 0:0:2,0\na\n\n2\nb", 5),
        ("vtt", "1\n00:01.000 --> 00:02.000\na", 1),
        ("vtt", "WEBVTT\n\n00:01,000 --> 00:02,000\na", 3),
        ("vtt", "WEBVTT\n\n\nno timing", 4),
        ("po", 'msgid "a"\nmsgstr "b', 2),
        ("po", '\nmsgid "a"\n\nmsgid "b"\nmsgstr ""', 2),
        ("po", '\n\n"a"', 3),
        ("po", '\nmsgstr "a"', 2),
        ("po", 'msgid "a"\nmsgstr ""\n\nmsgid "a"\nmsgstr ""', 4),
    ],
)
def test_a_malformed_document_gets_its_line(format, text, line):
    with pytest.raises(ShiftrightError, match=f"line {line} "):
        translate(text, format)


@pytest.mark.parametrize("format", [*DOCUMENTS, "po"])
@settings(max_examples=200)
@given(
    st.lists(
        st.sampled_from(
            [
                *'<>[]()*_`|#-&\\"!\n\r\t \xa0\f',
                "\n\n",
                "word",
                "</",
                "<b>",
                "|-|-|\n",
                "> ",
                "1\n",
                "WEBVTT\n\n",
                "00:00:01.000 --> 00:00:02.000\n",
                'msgid "a"\n',
                'msgstr ""\n',
                'msgid_plural "b"\n',
                'msgstr[0] ""\n',
                'msgctxt "c"\n',
                'msgid ""\n',
                "#~ ",
            ]
        ),
        max_size=25,
    ).map("".join)
)
def test_any_text_is_translated_or_refused(format, text):
    try:
        translation = translate(text, format)
    except ShiftrightError as error:
        assert re.search(r"line \d", str(error))  # noqa: PT017
    else:
        assert translation.lower().count("word") >= text.count("word")


messages = joined(words | st.sampled_from(['"', "\\", "\n", "{a}", "<b>x</b>"]))
entries = st.fixed_dictionaries(
    {
        "msgid": messages,
        "msgctxt": st.none() | st.just("a long context " * 7),
        "msgstr": st.sampled_from(["", "", "schon da"]),
        "flags": st.sampled_from([[], ["c-format"], ["fuzzy"]]),
        "comment": st.sampled_from(["", "for translators"]),
        "previous_msgid": st.none() | st.just("old"),
        "obsolete": st.sampled_from([False, False, False, True]),
    }
)


@settings(max_examples=50)
@given(st.lists(entries, max_size=5, unique_by=lambda entry: entry["msgid"]), line_ends)
def test_a_catalogue_gains_only_its_missing_translations(fields, line_end):
    catalogue = polib.POFile(wrapwidth=30)
    catalogue.metadata = {
        "Language": "en",
        "Plural-Forms": "nplurals=2; plural=(n != 1);",
        "PO-Revision-Date": "some day",
    }
    catalogue.extend(polib.POEntry(**entry) for entry in fields)
    text = str(catalogue).replace("\n", line_end)
    before, after = polib.pofile(text), polib.pofile(translate(text, "po", unchanged))
    for entry in before:
        if not entry.msgstr and not entry.obsolete:
            entry.msgstr = entry.msgid
            entry.flags = ["fuzzy", *(flag for flag in entry.flags if flag != "fuzzy")]
    assert str(after) == str(before)


@pytest.mark.parametrize(
    ("source", "read", "output", "expected"),
    [
        ("_Open file...", "Open file", "Datei laden", "_Datei laden..."),
        ("Save &as", "Save as", "Speichern als", "Speichern &als"),
        ("E&xit", "Exit", "Text zu", "Te&xt zu"),
        ("Fish & chips", "Fish & chips", "Fisch & Chips", "Fisch & Chips"),
        ("Ask R&D", "Ask R&D", "Frag R&D", "Frag R&D"),
    ],
)
def test_a_menu_label_keeps_its_access_key(source, read, output, expected):
    text = f'msgid "{source}"\nmsgstr ""\n'
    (entry,) = polib.pofile(translate(text, "po", {read: output}.__getitem__))
    assert entry.msgstr == expected


@pytest.mark.parametrize(
    ("forms", "expected"),
    [
        ("nplurals=INTEGER; plural=EXPRESSION;", ["%d DOG", "%d DOGS"]),
        ("nplurals=1; plural=0;", ["%d DOGS"]),
        ("nplurals=3; plural=(n==0 ? 0 : n==1 ? 1 : 2);", ["%d DOGS", "%d DOG", "%d DOGS"]),
    ],
)
def test_plurals_follow_the_header(forms, expected):
    text = f'msgid ""\nmsgstr ""\n"Plural-Forms: {forms}\\n"\n\n'
    text += 'msgid "%d dog"\nmsgid_plural "%d dogs"\nmsgstr[0] ""\nmsgstr[1] ""\n'
    (entry,) = polib.pofile(translate(text, "po"))
    assert (list(entry.msgstr_plural.values()), entry.flags) == (expected, ["fuzzy"])
