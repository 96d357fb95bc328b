"""A part that the model drops is found by asking the model, and is translated by itself."""

import re

import pytest
from fake_translation import TO_GERMAN, FakeRequest, shifted
from hypothesis import given
from hypothesis import strategies as st

from shiftright.translation.translator import Translator

CLAUSES = [
    "when the ferry came",
    "nobody stood on land",
    "gulls were flying low",
    "it began to rain",
    "my aunt went home",
]


def words(text):
    return re.findall(r"\w+", text.lower())


def scorer(source, output):
    """A word is unlikely unless the source has its original."""
    known = {*words(shifted(source.lower())), *words(shifted(source)), *words(source)}
    return -5 * sum(word not in known for word in words(output)) / len(output)


def translate(text, function):
    model, warnings = FakeRequest(function, scorer=scorer), []
    translator = Translator.of(model, TO_GERMAN).reporting_to(warnings.append)
    (translation,) = translator.translate([(text, "Input")])
    return translation, warnings, model.submitted


def dropping(part):
    """A model that translates the part only when it stands alone."""

    def function(source):
        is_alone = words(source) == words(part)
        return shifted(source if is_alone else re.sub(rf"{part}\W*", "", source))

    return function


@given(st.permutations(CLAUSES), st.integers(2, 4), st.sampled_from([", ", "; ", " - "]), st.data())
def test_any_dropped_clause_comes_back(clauses, count, separator, data):
    text = separator.join(clauses[:count]) + "."
    dropped = data.draw(st.sampled_from(clauses[:count]))
    translation, warnings, _ = translate(text, dropping(dropped))
    assert (translation, warnings) == (shifted(text), [])


@pytest.mark.parametrize("dropped", ["We sell pears etc", "Go"])
def test_a_sentence_beside_what_looks_like_an_abbreviation_comes_back(dropped):
    text = "We sell pears etc. Go away." if dropped != "Go" else "We sell ripe red pears etc. Go."
    function = dropping(dropped)
    assert translate(text, lambda s: function(s).lower())[0].lower() == shifted(text).lower()


@pytest.mark.parametrize(
    ("text", "dropped"),
    [("We sell ripe red pears etc. Buy now!", "Buy now"), ("Art. Come in.", "Come in")],
)
def test_a_last_sentence_comes_back_whatever_its_stop_and_the_firsts_length(text, dropped):
    assert len(words(translate(text, dropping(dropped))[0])) == len(words(text))


def test_a_copied_name_after_an_abbreviation_is_no_sentence():
    text = "He works at the U.S. Department of Health."
    assert translate(text, lambda s: shifted(s[:16]) + s[16:])[2] == [text]


def test_a_real_abbreviation_keeps_its_sentence_whole():
    text = "We asked Prof. Meier about pears."
    assert translate(text, shifted) == (shifted(text), [], [text])


def test_a_second_sentence_that_is_only_copied_is_translated():
    text = "We sell ripe red pears etc. Come in now."
    translation, *_ = translate(text, lambda s: shifted(s[:28]) + s[28:])
    assert translation == shifted(text)


def test_words_that_nothing_brings_back_are_named_in_a_warning():
    text = "she reads from a book to her class"
    translation, (warning,), _ = translate(text, lambda _: shifted("she reads from a book"))
    assert translation == shifted("she reads from a book")
    assert warning.endswith("seems to lose 'to her class'.")


def test_a_part_that_the_model_cannot_translate_stays_in_the_text():
    def function(source):
        return source if "ferry" not in source else shifted("when the ferry came,")

    translation, (warning,), _ = translate("when the ferry came, my aunt went home", function)
    assert translation == f"{shifted('when the ferry came')}, my aunt went home"
    assert "partly unchanged" in warning
