"""Plain text that was wrapped to a width is read in whole sentences, and keeps its lines."""

import re
import textwrap

import pytest
from fake_translation import backwards, fake_translator
from hypothesis import given, settings
from hypothesis import strategies as st

from shiftright.documents import translate_text
from shiftright.translation.records import Place

SENTENCES = [
    "Whatever the caretaker may have told you, please do not delete the files before Monday.",
    "Ann and I will look at them when the ferry is back from the island.",
]
WAYS = {
    "text": lambda translator, text: next(translator.translate([(text, "Input")])),
    "lines": lambda translator, text: "".join(
        translator.translate_lines(text.splitlines(keepends=True), Place())
    ),
    "document": translate_text,
}


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize("width", [50, 72, 80])
def test_wrapped_sentences_are_read_whole(way, line_end, width):
    lines = textwrap.wrap(" ".join(SENTENCES), width, initial_indent="- ", subsequent_indent="  ")
    text, translator = line_end.join(["Notes", "", *lines, ""]), fake_translator()
    translation = WAYS[way](translator, text)
    assert translation.split() == text.upper().split()
    assert re.findall(r"\r?\n *", translation) == re.findall(r"\r?\n *", text)
    assert translator.request.submitted == ["Notes", *SENTENCES]


@pytest.mark.parametrize(
    "text",
    [
        "so we went down to the harbour to look at the boats\nand then it began to rain\n",
        "Two dogs are running through the snow in a field\nA man is asleep on a bench.\n",
        "Sales of the new model rose again in the spring\niPhone owners were asked first.\n",
        "Things to buy at the market\nfresh apples and pears from the farm by the river.\n",
    ],
    ids=["transcript", "captions", "name", "short line"],
)
def test_other_lines_stay_apart(text):
    translator = fake_translator()
    translate_text(translator, text)
    assert translator.request.submitted == text.splitlines()


def test_strings_without_line_ends_are_separate_inputs():
    lines, translator = textwrap.wrap(SENTENCES[0], 50), fake_translator()
    list(translator.translate_lines(lines, Place()))
    assert translator.request.submitted == lines


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.lists(st.sampled_from(SENTENCES), min_size=1, max_size=4), st.integers(30, 125))
def test_no_word_or_line_is_lost(sentences, width):
    text = textwrap.fill(" ".join(sentences), width) + "\n"
    translation = WAYS["lines"](fake_translator(backwards), text)
    assert translation.count("\n") == text.count("\n")
    assert sorted(filter(str.isalpha, translation)) == sorted(filter(str.isalpha, text))
