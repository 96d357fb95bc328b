"""Sentence splitting, protection, glossaries and reassembly, over a stand-in for the model."""

import re
import unicodedata
import warnings
from concurrent.futures import ThreadPoolExecutor
from itertools import count, islice

import pytest
from fake_translation import ENGLISH, FakeRequest, backwards, fake_translator, unchanged
from hypothesis import given, settings
from hypothesis import strategies as st

from shiftright import ShiftrightError, ShiftrightWarning
from shiftright.families.prompting import Task
from shiftright.tokenization.sentences import split_sentences
from shiftright.translation import candidates
from shiftright.translation.translator import Translator

fragments = [
    "Dr.",
    "Hi",
    "it's",
    "3.5",
    "京都。",
    "🏆",
    ".",
    "!",
    '"',
    "(",
    ")",
    " ",
    "  ",
    "\n",
    "\r\n",
    "\t",
]
texts = st.lists(st.sampled_from(fragments) | st.text(max_size=3), max_size=25).map("".join)


def translate(text, model, **keywords):
    (translation,) = Translator.of(model, ENGLISH, **keywords).translate([(text, "Line 7")])
    return translation


def letters(text):
    return "".join(unicodedata.normalize("NFKD", text.upper()).replace("\xad", "").split())


@settings(max_examples=300)
@given(texts)
def test_nothing_is_lost(text):
    assert "".join(split_sentences(text, "en")) == text
    assert translate(text, FakeRequest(unchanged)) == text
    translation = translate(text, FakeRequest())
    assert letters(translation) == letters(text)
    assert translation.count("\n") == text.count("\n")


def test_space_is_kept_and_wordless_text_never_reaches_the_model():
    model = FakeRequest()
    assert translate("  Go.  Now!\r\n\r\n***\r\n\t42 ", model) == "  GO.  NOW!\r\n\r\n***\r\n\t42 "
    assert model.submitted == ["Go.", "Now!"]


def test_a_very_long_sentence_is_cut_between_clauses():
    model, text = FakeRequest(), ", ".join(f"and so {n} go on" for n in range(100))
    assert translate(text, model) == text.upper()
    assert all(piece.startswith("and") and len(piece.split()) <= 160 for piece in model.submitted)


def test_a_translation_that_hits_the_limit_is_redone_in_halves():
    text = "one two three, four five six seven eight"
    assert translate(text, FakeRequest(most=3)) == text.upper()


def test_what_cannot_be_translated_is_kept_and_reported():
    with pytest.warns(ShiftrightWarning, match="Line 7.*unchanged"):
        assert translate("word", FakeRequest(most=0)) == "word"


def test_the_callers_own_limit_holds_and_is_reported():
    with pytest.warns(ShiftrightWarning, match="Line 7.*cut"):
        assert translate("one two three", FakeRequest(most=2), has_own_limit=True) == "ONE TWO"


@pytest.mark.parametrize(
    "spoil",
    [
        lambda s: "",
        lambda s: "...",
        lambda s: f"{s} und so und so und so und so",
        lambda s: s[:9],
        lambda s: s[:45],
    ],
    ids=["empty", "dots", "loop", "short", "clause"],
)
def test_a_faulty_output_is_redone_in_smaller_pieces(spoil):
    text = "When the ferry came in at last, nobody was left on the quay to meet it."
    model = FakeRequest(
        lambda s: spoil(s) if s == text else s.upper(),
        scorer=lambda source, output: 0.0 if source.startswith(output[:30]) else -5.0,
    )
    assert translate(text, model) == text.upper()


def test_a_chat_models_announcement_does_not_pass_for_the_translation():
    translator, reports = fake_translator(lambda sentence: "Here it is:"), []
    translator.request.task = Task("", {}, suffix="<answer>")
    translator.request.tokenizer.decode = lambda ids: "\n"
    assert list(translator.reporting_to(reports.append).translate([("Go", "Line 1")])) == ["Go"]
    assert reports == ["Line 1: 'Go' is unchanged, because its translation is only announced."]


def test_an_input_that_cannot_be_read_comes_after_all_earlier_results():
    def texts():
        yield from ((f"Line {'x' * number}", "") for number in range(100))
        raise OSError("unreadable")

    results = []
    with pytest.raises(OSError, match="unreadable"):
        results.extend(fake_translator().translate(texts()))
    assert len(results) == 100


def test_a_language_that_is_simply_shorter_keeps_its_sentences_whole():
    text = "When the ferry came in at last, nobody was left on the quay to meet it."
    model = FakeRequest(lambda s: backwards(re.sub("[aeiou]", "", s)), scorer=lambda *_: -1.0)
    assert translate(text, model) == model.function(text)


def test_a_doubt_names_its_line_and_can_be_collected():
    doubts = []
    translator = fake_translator(lambda s: s.replace("Bad", ""))
    list(translator.reporting_to(doubts.append).translate([("Good\n\nBad\n", "The input")]))
    assert doubts == ["The input, line 3: 'Bad' is unchanged, because its translation is empty."]


@pytest.mark.parametrize("pattern", ["Hello {}.", ""])
def test_an_endless_stream_is_read_a_bounded_way_ahead(pattern):
    model, numbers = FakeRequest(), count()
    stream = Translator.of(model, ENGLISH).translate((pattern.format(n), "") for n in numbers)
    assert list(islice(stream, 2000)) == [pattern.format(n).upper() for n in range(2000)]
    stream.close()
    assert next(numbers) < 2600
    assert set(model.cancelled) == set(model.submitted) - model.finished
    assert bool(model.cancelled) == bool(pattern)


def test_repeats_are_translated_once_and_the_memory_of_them_is_bounded(monkeypatch):
    model = FakeRequest()
    assert translate("Hi {a}. Hi {b}.\n" * 900, model) == "HI {a}. HI {b}.\n" * 900
    assert len(model.submitted) == 1
    monkeypatch.setattr(candidates, "RECENT_TEXTS", 10)
    translate("".join(f"Line {n}\n" for n in [*range(1000), 0, 999]), model)
    assert (model.submitted.count("Line 0"), model.submitted.count("Line 999")) == (2, 1)


@pytest.mark.slow
def test_threads_can_share_a_translator():
    translator = fake_translator()
    lines = [(f"Line {n % 50} of {{x}}.", "") for n in range(300)]
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(lambda _: list(translator.translate(lines)), range(8)))
    assert results == [[f"LINE {n % 50} OF {{x}}." for n in range(300)]] * 8


SPANS = [
    *["https://example.org/a_(b)?lang=en&x=1", "www.example.org/a", "ann.lee+x@example.org"],
    *[
        "{name}",
        "{{x}}",
        "{}",
        "{0:>4}",
        "${home}",
        "$path",
        "%s",
        "%(n)d",
        "%1$s",
        "%.2f",
        "%@",
        "&nbsp;",
        "<file>",
        "</s>",
    ],
    *[
        "🏆",
        "👩\u200d👩\u200d👧",
        "🇩🇪",
        "1️⃣",
        "Łukasz",
        "京都",
        "™",
        "m²",
        "snake_case",
        "run()",
        "notes.txt",
        "/etc/hosts",
        "--dry-run",
    ],
    *["`ls -l`", "``a ` b``", "{{ a.b | c }}", "{n, number}", "{% if a %}"],
    *["<br/>", '<img alt="a > b">', "<!-- a note -->", "@ann", "C:\\temp\\a", "\\n", "\x1b[1;32m"],
    "<|im_end|>",
]
MODELS = {
    "backwards": backwards,
    "drops placeholders": lambda s: re.sub(r"[A-Z][A-Z\d]+", "it", s),
    "doubles placeholders": lambda s: re.sub(r"[A-Z][A-Z\d]+", r"\g<0> \g<0>", s),
    "says one word": lambda s: "wort",
    "says nothing": lambda s: "",
}


@pytest.mark.parametrize("span", SPANS)
def test_a_protected_span_never_reaches_the_model(span):
    model = FakeRequest()
    assert translate(f"We saw {span} there.", model) == f"WE SAW {span} THERE."
    assert not any(span in sentence for sentence in model.submitted)


@pytest.mark.filterwarnings("ignore::shiftright.ShiftrightWarning")
@pytest.mark.parametrize("name", MODELS)
@settings(max_examples=60)
@given(st.lists(st.sampled_from(SPANS), unique=True, max_size=30), st.randoms())
def test_spans_and_tags_survive_any_model(name, spans, random):
    words = [*spans, *["we", "saw", "them.", "Then", "left,"] * 2]
    random.shuffle(words)
    a, b, c, d = sorted(random.sample(range(len(words)), 4))
    for at, tag in (d, "{}</b>"), (c, "{}</i>"), (b, "<i>{}"), (a, "<b>{}"):
        words[at] = tag.replace("{}", words[at])
    text = " ".join(words)
    translation = translate(text, FakeRequest(MODELS[name]))
    assert [translation.count(span) for span in spans] == [text.count(span) for span in spans]
    assert re.findall("</?[bi]>", translation) == ["<b>", "<i>", "</i>", "</b>"]


def test_placeholders_that_are_filled_by_position_keep_their_order():
    assert translate("{a} then {b}", FakeRequest(backwards)) == "{b} then {a}"
    with pytest.warns(ShiftrightWarning, match="in pieces"):
        assert translate("%s then %d", FakeRequest(backwards)) == "%s then %d"


def test_tags_follow_their_words_and_the_model_reads_the_sentence_whole():
    model = FakeRequest(backwards)
    assert translate("<b>one</b> two <i>three</i>", model) == "<i>three</i> two <b>one</b>"
    assert model.submitted == ["one two three"]


def test_text_that_looks_like_a_stand_in_is_left_alone():
    assert translate("QZX or X1 meets {a}", FakeRequest(backwards)) == "{a} meets X1 or QZX"


@pytest.mark.parametrize(
    "unit", ["a", "{", "<a ", "`", "a.", "a_", "/a", "%", "a@", "<b>", "http://("]
)
def test_a_long_odd_line_comes_back_whole(unit):
    with warnings.catch_warnings(action="ignore"):
        assert translate(unit * 5000, FakeRequest(unchanged)) == unit * 5000


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Phone, phones, my phone's", "Handy, phones, my Handy's"),
        ("a cell phone is it for IT", "a Mobiltelefon is it for EDV"),
        ("see https://a.org/phone or C++", "see https://a.org/phone or Öl"),
        ("phone", "Handy"),
    ],
)
def test_glossary_terms_match_as_words(text, expected):
    glossary = {"phone": "Handy", "cell phone": "Mobiltelefon", "IT": "EDV", "C++": "Öl"}
    assert translate(text, FakeRequest(unchanged), glossary=glossary) == expected


@pytest.mark.filterwarnings("ignore::shiftright.ShiftrightWarning")
@pytest.mark.parametrize("name", MODELS)
def test_glossary_terms_survive_any_model(name):
    model = FakeRequest(lambda s: MODELS[name](s.replace("Handy", "Telefon")))
    assert (
        translate("One phone, not a phone", model, glossary={"phone": "Handy"}).count("Handy") == 2
    )


@pytest.mark.parametrize("glossary", ["terms.csv", {"": "a"}, {"a": " "}, {"a": 1}])
def test_a_senseless_glossary_is_refused(glossary):
    with pytest.raises(ShiftrightError, match="glossary"):
        translate("a", FakeRequest(), glossary=glossary)


@pytest.mark.parametrize(
    "pattern",
    ["dd/MM/yyyy", "MMMM D, YYYY", "h:mm a", "EEE, d MMM yy", "yyyy-MM-dd'T'HH:mm:ss", "MMM Do"],
)
def test_a_date_pattern_stays(pattern):
    translator = fake_translator(str.swapcase)
    texts = [(pattern, "Input"), (f"Write it as {pattern}", "Input")]
    assert list(translator.translate(texts)) == [pattern, f"wRITE IT AS {pattern}"]


@pytest.mark.parametrize("text", ["It grows 5 mm a day.", "Hmm, ask an M.D. about mm/s.", "Yummy"])
def test_words_and_units_are_no_date_patterns(text):
    translator = fake_translator(unchanged)
    list(translator.translate([(text, "Input")]))
    assert translator.request.submitted == [text]
