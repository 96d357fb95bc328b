"""Sentence splitting and reassembly, over a stand-in for the model."""

from itertools import count, islice

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shiftright import Result, ShiftrightWarning
from shiftright.translation.sentences import split_sentences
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


class Shouter:
    """Translates to capitals, and hits its length limit past `most` words."""

    def __init__(self, most=1000):
        self.most = most
        self.submitted, self.cancelled = [], []

    def count_tokens(self, sentence):
        return len(sentence.split())

    def submit(self, sentence, label):
        self.submitted.append(sentence)
        return sentence

    def result(self, job):
        words = job.upper().split()
        reason = "length" if len(words) > self.most else "stop"
        return Result(" ".join(words[: self.most]), [], [], 0, reason)

    def cancel(self, job):
        self.cancelled.append(job)


def translate(text, model, retry=True):
    (translation,) = Translator(model, "en", retry).translate([(text, "Line 7")])
    return translation


@pytest.mark.parametrize(
    "sentences",
    [
        ["Hi Mara. ", "Dr. Lee is late. ", "Bring 3.5 kg of rice. ", "Thanks!"],
        ['She said: "We lost. ', "It hurts. ", 'We will be back."'],
        ['"Why?" he asked.'],
        ["He left (it was late. ", "Nobody minded)."],
        ["One line", "\r\n", "Another"],
    ],
)
def test_sentences(sentences):
    assert split_sentences("".join(sentences), "en") == sentences


@settings(max_examples=300)
@given(texts)
def test_nothing_is_lost(text):
    assert "".join(split_sentences(text, "en")) == text
    translation = translate(text, Shouter())
    assert "".join(translation.upper().split()) == "".join(text.upper().split())
    assert translation.count("\n") == text.count("\n")


def test_space_is_kept_and_wordless_text_never_reaches_the_model():
    model = Shouter()
    assert translate("  Go.  Now!\r\n\r\n***\r\n\t42 ", model) == "  GO.  NOW!\r\n\r\n***\r\n\t42 "
    assert model.submitted == ["Go.", "Now!"]


def test_a_very_long_sentence_is_cut_between_clauses():
    model, text = Shouter(), ", ".join(["and so it goes on"] * 100)
    assert translate(text, model) == text.upper()
    assert all(piece.startswith("and") and len(piece.split()) <= 160 for piece in model.submitted)


def test_a_translation_that_hits_the_limit_is_redone_in_halves():
    text = "one two three, four five six seven eight"
    assert translate(text, Shouter(most=3)) == text.upper()


def test_what_cannot_be_translated_is_kept_and_reported():
    with pytest.warns(ShiftrightWarning, match="Line 7.*unchanged"):
        assert translate("word", Shouter(most=0)) == "word"


def test_the_callers_own_limit_holds_and_is_reported():
    with pytest.warns(ShiftrightWarning, match="Line 7.*cut"):
        assert translate("one two three", Shouter(most=2), retry=False) == "ONE TWO"


@pytest.mark.parametrize("line", ["Hello.", ""])
def test_an_endless_stream_is_read_a_bounded_way_ahead(line):
    model, numbers = Shouter(), count()
    stream = Translator(model, "en", True).translate((line, str(n)) for n in numbers)
    assert list(islice(stream, 2000)) == [line.upper()] * 2000
    stream.close()
    assert next(numbers) < 2600
    assert len(model.submitted) - len(model.cancelled) == (2000 if line else 0)
