"""Streams, stops, terms and grammars on published checkpoints."""

import json
import re
from itertools import product

import jsonschema
import pytest
from checkpoints import reference
from published import GPT2, SMOL, T5, TO_GERMAN, published

from shiftright import ShiftrightError, ShiftrightWarning

pytestmark = pytest.mark.slow

PHONE = "She put the phone on the table and left."
CITY = {
    "type": "object",
    "properties": {
        "city": {"type": "string", "maxLength": 20},
        "size": {"enum": ["small", "große"]},
        "districts": {
            "type": "array",
            "items": {"type": "integer", "maximum": 99, "minimum": 1},
            "maxItems": 2,
        },
    },
    "required": ["city", "size", "districts"],
    "additionalProperties": False,
}


def fast(name):
    return published(name, precision="int8")


def all_of(result):
    return [result, *result.alternatives]


def test_each_beam_ends_at_its_own_stop():
    model, options = published(GPT2), {"num_beams": 3, "num_return_sequences": 3}
    options["max_new_tokens"] = 12
    results = all_of(model.generate("Monday, Tuesday,", stop=" Friday", **options))
    expected = reference(GPT2)
    sequences, _ = expected.generate(
        "Monday, Tuesday,", stop_strings=" Friday", tokenizer=expected.tokenizer, **options
    )
    assert [one.token_ids for one in results] == sequences
    assert len({len(one.token_ids) for one in results}) > 1
    for one in results:
        assert model.tokenizer.decode(one.token_ids) == f"{one.text} Friday"
        assert one.finish_reason == "stop"


@pytest.mark.parametrize("prompt", ["🦊🦊🦊🦊🦊", "ありがとうありがとう"])
@pytest.mark.parametrize("beams", [1, 2])
def test_streams_hold_whole_characters(prompt, beams):
    # Drafted tokens come several at a time, so only the last model's pieces are counted.
    models = fast(GPT2), published(GPT2, precision="int8", draft=False)
    for model, limit in product(models, range(1, 9)):
        options = {"max_new_tokens": limit, "num_beams": beams}
        pieces = list(model.stream(prompt, **options))
        assert "".join(pieces) == fast(GPT2).generate(prompt, **options).text
        assert "\ufffd" not in "".join(pieces)
    assert len(pieces) >= (2 if beams == 1 else 1)
    assert prompt.startswith("".join(pieces))


def test_a_stop_is_held_back_until_it_is_decided():
    model = published(GPT2, precision="int8", draft=False)
    assert list(model.stream("1, 2, 3,", stop="6, 7")) == [" 4", ",", " 5", ",", " "]
    pieces = list(model.stream("1, 2, 3,", stop="6, x", max_new_tokens=8))
    assert pieces == [" 4", ",", " 5", ",", " ", "6, 7", ","]


@pytest.mark.parametrize(
    ("terms", "place"),
    [
        (["Handy"], "das Handy auf den Tisch"),
        (["ihr neues Handy"], "legte ihr neues Handy auf den Tisch"),
        (["ging", "Handy"], "das Handy auf den Tisch und ging"),
    ],
)
def test_a_required_phrase_lands_in_its_natural_place(terms, place):
    text = published(T5).translate(PHONE, "en", "de", force_words=terms)
    assert place in text
    assert [text.count(term) for term in terms] == [1] * len(terms)
    assert "Telefon" not in text


def test_a_phrase_gets_the_opening_that_suits_it():
    model, source = published(T5), "They opened the window because it was hot."
    expected, terms = "Sie öffneten das große Fenster, weil es heiß war.", ["das große Fenster"]
    assert model.generate(source, source="en", target="de", force_words=terms).text == expected
    assert model.translate(source, "en", "de", force_words=terms) == expected


def test_a_term_that_the_model_cannot_spell_is_reported():
    terms = ["Öl", "Handy"]
    assert fast(T5).generate(TO_GERMAN + PHONE, force_words=terms).missing_words == ["Öl"]
    with pytest.warns(ShiftrightWarning, match="without the term 'Öl'"):
        assert "Handy" in fast(T5).translate(PHONE, "en", "de", force_words=terms)


@pytest.mark.parametrize("options", [{"force_words": "Handy"}, {"target_prefix": "Sie hat"}])
def test_what_describes_one_sentence_is_not_applied_to_each(options):
    with pytest.raises(ShiftrightError, match="applies to one sentence"):
        fast(T5).translate(f"{PHONE} It rained.", "en", "de", **options)


def test_a_prefix_and_the_alternatives_after_it():
    assert fast(T5).translate(PHONE, "en", "de", target_prefix="Sie hat").startswith("Sie hat das")
    options = {"target_prefix": "Sie", "return_alternatives": True, "num_return_sequences": 4}
    words = [one.text.split() for one in all_of(fast(T5).generate(PHONE, target="de", **options))]
    assert {first for first, *_ in words} == {"Sie"}
    assert len({second for _, second, *_ in words}) == 4


def test_a_banned_word_is_replaced():
    words = fast(T5).translate(PHONE, "en", "de", bad_words=["Telefon", "legte"]).split()
    assert "Tisch" in words
    assert not {"Telefon", "legte"} & set(words)


@pytest.mark.parametrize("name", [SMOL, GPT2])
@pytest.mark.parametrize("options", [{"num_beams": 2}, {"temperature": 1.5, "seed": 1}])
def test_json_fits_its_schema(name, options):
    options = options | {"json_schema": CITY, "num_return_sequences": 2, "max_new_tokens": 70}
    for one in all_of(fast(name).generate("Paris, as JSON:\n", **options)):
        jsonschema.validate(json.loads(one.text), CITY)
        assert one.finish_reason == "stop"


@pytest.mark.parametrize(
    ("name", "pattern"),
    [
        (SMOL, r"[ぁ-ん]{3}🦊"),
        (SMOL, r"<\d>\n\d\d/\d\d"),
        (GPT2, r"^ (yes|no), \$\d$"),
        (GPT2, r'"[a-z]{2}\\"\$'),
        (T5, r"Sie [a-z]+ das (Handy|Smartphone) \."),
    ],
)
def test_text_matches_its_regex_also_when_streamed(name, pattern):
    prompt = TO_GERMAN * (name == T5) + PHONE
    text = fast(name).generate(prompt, regex=pattern, max_new_tokens=30).text
    assert re.fullmatch(pattern, text)
    assert "".join(fast(name).stream(prompt, regex=pattern, max_new_tokens=30)) == text


def test_t5_writes_the_json_that_it_can_spell():
    assert (
        fast(T5).generate(f"{TO_GERMAN}No", json_schema={"enum": ["Ja", "Nein"]}).text == '"Nein"'
    )
    with pytest.raises(ShiftrightError, match="vocabulary can spell"):
        fast(T5).generate(PHONE, json_schema=CITY)  # it has no braces


def test_a_grammar_goes_on_from_a_prefix():
    options = {"json_schema": CITY, "target_prefix": '{"city": "Ly', "max_new_tokens": 60}
    assert json.loads(fast(SMOL).chat("Name a French city.", **options).text)["city"][:2] == "Ly"


def test_chat_gives_transformers_answer_turn_after_turn():
    expected, chat = reference(SMOL), published(SMOL).conversation(max_new_tokens=10)
    for text in "My name is Mara.", "What is my name?":
        inputs = expected.tokenizer.apply_chat_template(
            [*chat.messages, {"role": "user", "content": text}],
            add_generation_prompt=True,
            return_tensors="pt",
        )
        tokens = expected.model.generate(**inputs, max_new_tokens=10)
        assert chat.say(text).token_ids == tokens[0, inputs.input_ids.shape[1] :].tolist()


def test_a_chat_model_translates_without_its_comments():
    assert fast(SMOL).translate("Good morning.", "en", "fr") == "Bonjour."
    assert "Translation" not in fast(SMOL).translate("I like my dog.", "en", "fr")
