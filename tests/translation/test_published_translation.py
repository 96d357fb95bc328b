"""Nothing gets lost with a real model: t5-small, which loses much when left to itself."""

import random
import re
from dataclasses import replace

import pytest
from published import ARTICLE, T5, published

from shiftright import documents
from shiftright.families.prompting import Task
from shiftright.generation.request import Request
from shiftright.generation.summaries import split_article

pytestmark = pytest.mark.slow


def model():
    return published(T5, precision="int8")


def translate(text, **options):
    return model().translate(text, "en", "de", **options)


def test_every_sentence_is_translated_in_order():
    sentences = ["Hi Mara.", "Dr. Lee is late.", "Bring 3.5 kg of rice.", "Thanks!"]
    assert translate(" ".join(sentences)) == " ".join(translate(sentences))
    text = " ".join(f"We have {n} dogs." for n in range(101, 161))
    for line in translate([text, f'She said: "{text}"']):
        assert re.findall(r"(\d+) Hunde", line) == [str(n) for n in range(101, 161)]


def test_lines_without_words_pass_through():
    lines = translate("Good night.\n\n   \n***\nSee you.").split("\n")
    assert lines == ["Gute Nacht.", "", "   ", "***", translate("See you.")]


def test_text_in_never_gives_empty_text_out():
    text = (
        "When the last ferry of the evening had left the harbour, the old keeper walked slowly "
        "along the wall, counted the boats that were still outside, and wrote their names in the "
        "book that his father had once given him."
    )
    assert len(text.split()) == 40
    assert len(translate(text, num_beams=20, length_penalty=0).split()) > 25


def test_characters_outside_the_vocabulary_survive():
    translation = translate("We won 🏆 today. Call Łukasz in 京都.")
    assert re.fullmatch(r"Wir .*🏆.*gewonnen\. Rufen Sie Łukasz in 京都.*\.", translation)
    assert "heute" in translation


def test_placeholders_and_tags_survive():
    translation = translate("Dear {user}, you have <b>%d</b> new files.")
    assert re.fullmatch(r"Liebe\w? {user}, Sie haben <b>%d</b> neue Dateien\.", translation)


def test_no_word_loses_a_letter():
    saved, opened = translate(["Changes were saved.", "Open the file."])
    assert re.search(r"[Ää]nderungen", saved)
    assert re.search(r"[Öö]ffne", opened)
    assert opened[0].isupper()


@pytest.mark.parametrize("span", ["https://example.org/help?lang=en", "`open the door`"])
def test_urls_and_code_are_unchanged(span):
    assert translate(f"Please use {span} today.").replace(span, "@").count("@") == 1


def test_a_subtitle_is_translated_as_one_sentence():
    head = "1\r\n00:00:01,000 --> 00:00:02,500\r\n"
    text = f"{head}The train that\r\nwe missed was full.\r\n\r\n"
    output = documents.translate_text(model().translator("en", "de"), text, "srt")
    first, second, *rest = output.removeprefix(head).split("\r\n")
    assert (f"{first} {second}", rest) == (
        translate("The train that we missed was full."),
        ["", ""],
    )


def test_tags_land_on_the_words_that_translate_theirs():
    translation = translate("The <b>old man</b> has <i>never seen</i> the <u>sea</u>.")
    assert translation == "Der <b>alte Mann</b> hat das <u>Meer</u> <i>nie gesehen</i>."


def test_a_glossary_term_stands_in_its_natural_place():
    translation = translate("She put the phone on the table.", glossary={"phone": "Handy"})
    assert re.fullmatch(r"Sie \w+ d\w+ Handy auf den Tisch.*", translation)


@pytest.mark.filterwarnings("ignore::shiftright.ShiftrightWarning")
def test_240_varied_strings_keep_every_placeholder_and_tag():
    patterns = [
        "Dear @, you have @ new files.",
        "@ liked your photo",
        "Copied @ of @ items to @.",
        "Error: @",
        "@: cannot open [the file @] for reading",
        "Welcome back, @!",
        "See @ for [more details].",
        "Delete @?",
        "Your order @ ships on @ and costs @.",
        "[Click here] to reset the password of @.",
        "Page @ of @",
        "@ days left",
        "[Warning:] the disk @ is almost full (@).",
        "Ask @, @ or @ before [you leave]",
        '"@" was not found. Did you mean "@"?',
        "@'s [shopping cart] is empty",
        "From @ to @, [not] @",
        "Only [@ seats] remain at this price, so book [today].",
        "@@ is [not a valid] name",
        "Sent by @ 🎉",
    ]
    kinds = [
        "{name}",
        "%s",
        "{{count}}",
        "%(n)d",
        "%1$s",
        "${total}",
        "{0}",
        "%d",
        "{user.id}",
        "`rm_-rf`",
        "%.1f",
        "ann@example.org",
        "https://example.org/?lang=en",
        "$HOME",
        "🏆",
        "Łódź",
        "<icon/>",
    ]
    choice = random.Random(0).choice

    def filled(pattern):
        used = [choice(kinds) for _ in range(pattern.count("@"))]
        tag = choice(["b", "em", "a", "0", "strong"])
        text = pattern.replace("[", f"<{tag}>").replace("]", f"</{tag}>")
        return text.replace("@", "{}").format(*used), used

    cases = [filled(pattern) for pattern in patterns * 12]
    assert len({text for text, _ in cases}) >= 200
    outputs = translate([text for text, _ in cases], num_beams=1)
    for (text, used), output in zip(cases, outputs, strict=True):
        assert [output.count(span) for span in used] == [text.count(span) for span in used]
        assert re.findall(r"</?\w+>", output) == re.findall(r"</?\w+>", text)


@pytest.mark.parametrize(("most", "repeats", "limit"), [(8192, 70, 512), (400, 9, 400)])
def test_a_long_article_is_split_between_sentences_into_like_parts(most, repeats, limit):
    loaded, encoder = model(), replace(model().spec.encoder, max_length=most)
    request = Request.of(loaded._resources, Task("summarize: ", {}), {})
    text = " ".join([ARTICLE] * repeats)
    parts = split_article(request, text, encoder)
    sizes = [request.count_tokens(request.task.prefix + part) for part in parts]
    assert " ".join(parts) == text
    assert all(part.endswith(".") for part in parts)
    assert limit >= max(sizes) >= min(sizes) > 0.75 * max(sizes)
    assert "".join(split_article(request, "x7" * 9000, encoder)) == "x7" * 9000


@pytest.mark.filterwarnings("ignore::shiftright.ShiftrightWarning")
def test_the_end_of_a_long_article_reaches_its_summary():
    ending = "A volcano erupted in Chile on Friday. The volcano covered three towns in ash. " * 30
    summary = model().summarize(f"{ARTICLE} " * 62 + ending, num_beams=1, max_new_tokens=32)
    assert "ferry" in summary
    assert "volcano" in summary
