"""Exact matches from a translation memory."""

import html
from html.parser import HTMLParser

import pytest
from fake_translation import ENGLISH, FakeRequest, fake_translator, shifted, unchanged
from hypothesis import given
from hypothesis import strategies as st

from shiftright import ShiftrightError, ShiftrightWarning
from shiftright.documents import translate_text
from shiftright.inputs.languages import Pair
from shiftright.translation.translator import Translator


def run(text, pairs, format="text", function=str.upper, **keywords):
    """The translation, its records, and what the model read."""
    model, records = FakeRequest(function), []
    translator = Translator.of(model, ENGLISH, **keywords).remembering(pairs)
    translator = translator.recording_to(records.append).reporting_to(lambda _: None)
    return translate_text(translator, text, format), records, model.submitted


def test_a_match_never_reaches_the_model():
    text, records, read = run("Sign out. Then leave.\n- Sign out.\n", {"Sign out.": "Abmelden!"})
    assert text == "Abmelden! THEN LEAVE.\n- Abmelden!\n"
    assert read == ["Then leave."]
    assert [(r.is_reused, r.place.line) for r in records] == [(True, 1), (False, 1), (True, 2)]
    assert (records[0].confidence, records[0].translation) == (1, "Abmelden!")


def test_the_longest_match_counts_also_in_a_text_of_several_lines():
    pairs = {"One. Two.": "Beides.", "One.": "Eins."}
    translator = Translator.of(FakeRequest(), ENGLISH).remembering(pairs)
    texts = [("One. Two.", ""), ("Go.\n  One. Two.\nOne. Go.", "")]
    assert list(translator.translate(texts)) == ["Beides.", "GO.\n  Beides.\nEins. GO."]


def test_case_and_punctuation_count_but_spacing_does_not():
    pairs = {" Café  menu\n": "Karte"}
    assert run("Cafe\u0301 menu\ncafé menu\nCafé menu.", pairs)[0] == "Karte\nCAFÉ MENU\nCAFÉ MENU."


def test_the_same_spacing_wins():
    pairs = {"a  b": "wide", "a b": "narrow", "a\tb": "tab"}
    assert run("a b\na  b\na\tb", pairs)[0] == "narrow\nwide\ntab"


def test_plain_text_keeps_its_lines():
    assert run("a b\nc d\n", {"a b": "x\r\ny", "c\nd": "z\n w"})[0] == "x y\nz w\n"


def test_a_match_overrules_the_glossary_and_needs_no_readable_script():
    pairs = {"My phone": "Mein Telefon", "京都": "Kyoto"}
    text, records, _ = run("My phone\n京都\n", pairs, glossary={"phone": "Handy"})
    assert (text, records[0].source) == ("Mein Telefon\nKyoto\n", "My phone")


def test_later_pairs_come_first_and_change_the_digest():
    first = Translator.of(FakeRequest(), ENGLISH).remembering({"a": "x", "b": "y"})
    second = first.remembering({"a": "z"})
    assert translate_text(second, "a\nb") == "z\ny"
    assert translate_text(first, "a") == "x"
    assert [second.remembers(text) for text in (" a", "b", "c")] == [True, True, False]
    assert first.pipeline.memory.digest != second.pipeline.memory.digest


@pytest.mark.parametrize(
    ("source", "target"),
    [
        ("Hi {name}, see {0}", "{0} für {name}, {name}"),
        ("%s of %d", "%2$d: %1$s"),
        ("{} of {}", "{1} von {0}"),
        ("Hi {{ name }}", "Hallo {{name}}"),
        ("50% off", "%50 indirim"),
        ("Done: %d%%", "%d Prozent"),
        ("Not `%s' at %04X\\n", "Bei %2$04X nicht »%1$s«\\n"),
        ("Say {on|off}", "Sag {an|aus}"),
        ("See https://example.org/Cheese", "Siehe https://example.org/K%C3%A4se"),
        ("Open <file>", "<Datei> öffnen"),
        ("See https://example.org/en 🏆", "Siehe https://example.org/de"),
        ("A <b>big</b> <i>cat</i>", "Eine <i>Katze</i>, <b>groß</b>"),
        ("{n, plural, one {# file} other {# files}}", "{n} 个文件"),
        (
            "You have {n, plural, one {a <b>file</b>} other {# files from {who}}}.",
            "{n, plural, one {<b>Plik</b>} few {# pliki od {who}} other {# l''{who}}}",
        ),
    ],
)
def test_a_match_may_rearrange_what_the_program_fills_in(source, target):
    text, (record,), read = run(source, {source: target})
    assert (text, record.is_reused, record.warnings, read) == (target, True, (), [])


def test_one_match_does_not_fill_two_plural_forms():
    translator = fake_translator(shifted, Pair("en", "ru")).remembering({"# files": "# файлов"})
    with pytest.warns(ShiftrightWarning, match="another plural form"):
        text = translate_text(translator, "{n, plural, one {# file} other {# files}}")
    assert "few {# gjmft} many {# файлов}" in text


def test_a_branch_of_an_icu_message_matches():
    text, _, read = run(
        "Take {n, plural, one {# file} other {# files}}", {"Take # files": "Prends l''# pièces"}
    )
    assert text == "{n, plural, one {TAKE # FILE} other {Prends l''# pièces}}"
    assert len(read) == 1


@pytest.mark.parametrize(
    ("source", "target", "problem"),
    [
        ("Hi {name}", "Hallo", "lacks {name}"),
        ("Hi {name}", "Hallo {name} {Name}", "adds {Name}"),
        ("Hi {name}", "Hallo {name} }", "adds }"),
        ("Put %s in %d", "%d in %s", "lacks %1$s"),
        ("Put %s", "%s in %s", "adds %2$s"),
        ("A <b>big</b> cat", "Eine <b>große Katze", "lacks <b>"),
        ("A <b>big</b> <i>cat</i>", "<b>Eine <i>große</b> Katze</i>", "cross"),
        ("A cat", "<script>x</script>", "adds <script>"),
        ("{n, plural, one {a cat} other {cats}}", "{n, plural, one {Katze} other {Katzen}", "{"),
        ('Go <a href="{url}">up</a>', '<a href="/">Auf</a>', "lacks {url}"),
        ("{n, plural, one {a} other {b}}", "{n, plural, one a other {b}}", "lacks {n}"),
        ("%l:%M %p", "%H:%M", "lacks %1$l"),
        ("One {a}. Two {b}.", "Eins {a}.", "lacks {b}"),
    ],
)
def test_a_match_that_would_break_the_text_gives_way_with_a_warning(source, target, problem):
    text, records, _ = run(source, {source: target})
    assert text == run(source, {})[0]
    (warning,) = [warning for record in records for warning in record.warnings]
    assert "memory" in warning
    assert problem in warning
    assert not any(record.is_reused for record in records)


@pytest.mark.parametrize(
    ("format", "text", "pairs", "expected"),
    [
        ("html", "<p>R&amp;D\n costs</p>", {"R&D costs": "F&E < 1"}, "<p>F&amp;E &lt; 1</p>"),
        ("html", "<p><b>Save</b></p>", {"Save": "Sichern"}, "<p><b>Sichern</b></p>"),
        (
            "html",
            '<p><a href="1">Go</a> or <a href="2">stay</a><br>Now</p>',
            {'<a href="1">Go</a> or <a href="2">stay</a>': '<a href="2">B</a>, <a href="1">G</a>'},
            '<p><a href="2">B</a>, <a href="1">G</a><br>NOW</p>',
        ),
        (
            "html",
            '<p>Read <a href="new">this</a> <img src="a.png"> first</p>',
            {"Read <1>this</1> <2/> first": "<2/> Erst <1>das</1> lesen"},
            '<p><img src="a.png"> Erst <a href="new">das</a> lesen</p>',
        ),
        (
            "markdown",
            "Use **[a](x)** or\n[b](y) `ls`.\n",
            {"Use **[a](x)** or [b](y) `ls`.": "`ls` [B](y) **[A](x)**."},
            "`ls` [B](y)\n**[A](x)**.\n",
        ),
        (
            "markdown",
            "Go [up](x) now",
            {'Go <a href="o">up</a> now': '<a href="o">Auf</a>!'},
            "[Auf](x)!",
        ),
        (
            "html",
            "<p>We go<br>home</p>",
            {"We go home": "Wir gehen heim"},
            "<p>Wir gehen<br>heim</p>",
        ),
        (
            "html",
            "<p>Run <code>ls</code> now</p>",
            {"Run <1/> now": "<1/> los"},
            "<p><code>ls</code> los</p>",
        ),
        (
            "json",
            '{"a": "We go\\nhome"}',
            {"We go\nhome": "Wir\ngehen heim"},
            '{"a": "Wir\\ngehen heim"}',
        ),
        (
            "android",
            "<resources><string name='a'>Go <b>up</b> now</string></resources>",
            {"Go <1>up</1> now": "<1>L'air</1> & co"},
            "<resources><string name='a'><b>L\\'air</b> &amp; co</string></resources>",
        ),
        ("markdown", "Stars", {"Stars": "1. *Sterne*"}, "1\\. \\*Sterne\\*"),
        (
            "po",
            '#, fuzzy, c-format\nmsgid "%s of %d"\nmsgstr ""\n',
            {"%s of %d": '"%2$d" %1$s'},
            '#, fuzzy, c-format\nmsgid "%s of %d"\nmsgstr "\\"%2$d\\" %1$s"\n',
        ),
        (
            "srt",
            "1\n00:00:01,000 --> 00:00:02,000\nWe go\n\n2\n00:00:02,000 --> 00:00:03,000\nhome.\n",
            {"We go home.": "Wir gehen heim."},
            "1\n00:00:01,000 --> 00:00:02,000\nWir gehen\n\n"
            "2\n00:00:02,000 --> 00:00:03,000\nheim.\n",
        ),
    ],
)
def test_a_match_takes_the_documents_markup_and_escaping(format, text, pairs, expected):
    assert run(text, pairs, format)[0].split() == expected.split()


@pytest.mark.parametrize("target", ["Klick hier", "</b>Klick<b> hier", "<b>a</b> <b>b</b>"])
def test_a_match_must_have_the_documents_tags(target):
    text, (record,), _ = run("<p>Click <b>it</b> now</p>", {"Click <b>it</b> now": target}, "html")
    assert text == "<p>CLICK <b>IT</b> NOW</p>"
    assert "memory" in record.warnings[0]


@pytest.mark.parametrize("pairs", ["memory.tmx", {"a": None}, {1: "a"}])
def test_a_memory_of_another_kind_is_refused(pairs):
    with pytest.raises(ShiftrightError, match="translation memory"):
        run("a", pairs)


pieces = [
    "Go",
    "home.",
    "It",
    "is",
    " ",
    " ",
    "\n",
    "<b>",
    "</b>",
    "**",
    "{a}",
    "%s",
    "&",
    "<",
    "- ",
]
texts = st.lists(st.sampled_from([*pieces, "{n, plural, one {a} other {# b}}"])).map("".join)


@given(texts, st.sampled_from(["text", "markdown"]))
def test_a_memory_without_matches_changes_nothing(text, format):
    plain = Translator.of(FakeRequest(), ENGLISH).reporting_to(lambda _: None)
    assert run(text, {"other": "anders"}, format)[0] == translate_text(plain, text, format)


@given(st.lists(texts, min_size=1, max_size=3).map("\n".join))
def test_a_text_that_is_its_own_match_comes_back_without_a_warning(text):
    translation, records, _ = run(
        text, {line: line for line in text.split("\n")}, "text", unchanged
    )
    assert translation == text or "plural" in text
    assert not [w for record in records for w in record.warnings if "memory" in w]


@given(texts)
def test_no_match_changes_the_tags_of_a_page(target):
    page, (record,), _ = run("<p>Go <b>to</b> {a}</p>", {"Go <b>to</b> {a}": target}, "html")
    events, parser = [], HTMLParser()
    parser.handle_starttag = lambda name, _: events.append(name)
    parser.handle_endtag = lambda name: events.append(f"/{name}")
    parser.feed(page)
    assert events == ["p", "b", "/b", "/p"]
    assert "{a}" in page
    if record.is_reused:
        assert html.unescape(page)[3:-4].split() == target.split()
