"""With languages, a trace holds what `translate` decodes, and has its text."""

import json
import warnings
from functools import partial

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from layouts import with_layout

from shiftright import documents
from shiftright.explain import limits

pytestmark = pytest.mark.filterwarnings("ignore::shiftright.ShiftrightWarning")

SEVERAL = "The ferry left at noon.  We waited.\n\nWe waited. It never came back!"
MARKED = "Click <b>Save</b> to send {name} to https://example.org/a."
RETRIED = "Open source software."
UNTRANSLATABLE = "Lorem ipsum dolor sit amet, consectetur adipiscing elit."
PIECES = ["the ferry left.", "DIE FÄHRE FUHR!", "<b>the</b> {n} ferry.", "\n", "17", "猫。", ""]


def assert_matches_translate(model, text, **options):
    records = []
    translator = model.translator("en", "de", **options).recording_to(records.append)
    (expected,) = translator.translate([(text, "The input")])
    with warnings.catch_warnings():
        warnings.simplefilter("error")  # they are in the trace
        trace = model.explain(text, "en", "de", layers=[0], **options)
    assert trace.text == expected == trace.to_dict()["text"]
    assert [
        (one.source, one.translation, one.confidence, one.warnings) for one in trace.sentences
    ] == [(one.source, one.translation, one.confidence, one.warnings) for one in records]
    for attempt in (attempt for sentence in trace.sentences for attempt in sentence.attempts):
        assert attempt.trace or not attempt.is_kept
        if shown := attempt.trace:
            assert shown.input == attempt.input
            assert attempt.output in " ".join(shown.result.text.split())
            assert [step.token.id for step in shown.steps] == shown.result.token_ids
            logprobs = [step.logprob for step in shown.steps]
            assert logprobs == pytest.approx(shown.result.logprobs, abs=1e-3)
            path = [node.token.id for node in shown.tree if node.winner]
            assert path == (shown.result.token_ids if shown.tree else [])
    for link in trace.alignments:
        assert text[slice(*link.source_span)] == link.source
        assert trace.text[slice(*link.target_span)] == link.target
    assert json.dumps(trace.to_dict(), allow_nan=False)
    assert trace.html()
    assert str(trace)
    return trace


@settings(max_examples=20)
@given(
    st.sampled_from(["marian", "nllb", "qwen2"]),
    st.lists(st.sampled_from(PIECES), max_size=4).map(" ".join),
    st.sampled_from([{"num_beams": 1}, {"num_beams": 3}, {"num_beams": 1, "top_k": 5, "seed": 7}]),
)
def test_a_random_model_is_traced_through_all_its_failures(layout, text, options):
    assert_matches_translate(with_layout(layout), text, max_new_tokens=6, **options)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("text", "options"),
    [
        (SEVERAL, {}),
        (SEVERAL, {"num_beams": 1, "temperature": 1.2, "seed": 4}),
        (f"{MARKED} {RETRIED}", {"num_beams": 2, "do_sample": True, "seed": 4}),
        ("The house is red.", {"glossary": {"house": "Villa"}}),
        ("The house is red.", {"target_prefix": "Dieses"}),
        ("{n, plural, one {# file is left} other {# files are left}}", {"num_beams": 1}),
        ("The ferry left at noon.", {"max_new_tokens": 3}),
        (" \n", {}),
    ],
)
def test_the_text_is_that_of_translate(t5, text, options):
    assert_matches_translate(t5, text, **options)


@pytest.mark.slow
def test_a_chat_model_is_traced_as_it_translates(load):
    model = load("HuggingFaceTB/SmolLM2-135M-Instruct")
    assert_matches_translate(
        model, "Good morning. The door is open.", num_beams=1, max_new_tokens=16
    )


@pytest.mark.slow
def test_the_model_reads_placeholders_and_ordinary_case(t5):
    marked, loud = assert_matches_translate(t5, f"{MARKED} DO NOT OPEN THE DOOR!").sentences
    (attempt,) = marked.attempts
    read = "".join(token.text for token in attempt.trace.source)
    assert not any(mark in read for mark in ("<b>", "name", "example"))
    assert all(mark in marked.translation for mark in ("<b>", "{name}", "example.org"))
    assert loud.attempts[0].input == "Do not open the door!"
    assert loud.translation == loud.attempts[0].output.upper()


@pytest.mark.slow
def test_a_retry_shows_the_attempt_that_was_kept_and_a_failure_its_first(t5):
    trace = assert_matches_translate(t5, f"{RETRIED} {UNTRANSLATABLE}\n猫坐在垫子上。")
    retried, failed, unread = trace.sentences
    *rejected, kept = retried.attempts
    assert rejected
    assert all(one.fault and not (one.is_kept or one.trace) for one in rejected)
    assert (kept.is_kept, kept.fault, kept.trace.steps) == (True, None, trace.steps)
    assert failed.translation == UNTRANSLATABLE
    assert not any(one.is_kept for one in failed.attempts)
    assert failed.attempts[0].trace
    assert unread.attempts == []
    assert "rejected: it is still in the source language" in str(trace)


@pytest.mark.slow
def test_a_document_is_traced_in_its_format(t5):
    text = "# The *old* house\n\n    print('Good night.')\n\nIt is\nred.\n"
    translate = partial(documents.translate_text, format="markdown")
    trace = t5.explain(text, "en", "de", translate=translate, layers=[])
    assert trace.text == translate(t5.translator("en", "de"), text)
    assert [one.attempts[0].input for one in trace.sentences] == ["The old house", "It is red."]


@pytest.mark.slow
def test_sentences_past_the_limit_are_translated_without_their_steps(t5, monkeypatch):
    monkeypatch.setattr(limits, "MAX_TRANSLATION_STEPS", 8)
    text = "The house is wonderful. The garden is small."
    trace = t5.explain(text, "en", "de", layers=[])
    assert trace.text == t5.translate(text, "en", "de")
    assert [bool(one.attempts[0].trace) for one in trace.sentences] == [True, False]


def test_a_chat_models_whole_answer_is_traced_when_one_line_is_its_translation():
    model, text = with_layout("qwen2"), "the ferry left"
    answer = model.tokenizer.encode(
        "Here is the translation:\ndie Fähre fuhr\nI hope that this helps you."
    )

    def dictate(ids, scores):
        written = max(n for n in range(len(answer)) if ids[len(ids) - n :] == answer[:n])
        scores[answer[written]] += 100
        return scores

    options = {"num_beams": 1, "logits_callback": dictate, "max_new_tokens": len(answer)}
    attempts = assert_matches_translate(model, text, **options).sentences[0].attempts
    attempt = next(one for one in attempts if one.trace)
    assert (attempt.output, attempt.trace.result.token_ids) == ("die Fähre fuhr", answer)


def test_an_unseeded_draw_states_the_seed_that_repeats_it():
    model, options = with_layout("marian"), {"num_beams": 1, "top_k": 9, "max_new_tokens": 6}
    trace = model.explain("the ferry left. The ferry.", "en", "de", **options)
    again = model.translate(
        "the ferry left. The ferry.", "en", "de", seed=trace.options.seed, **options
    )
    assert trace.text == again


def test_a_callback_runs_as_often_as_in_translate():
    def count_calls(method):
        calls = []

        def callback(ids, scores):
            calls.append(ids)
            return scores

        method("the ferry left. Die Fähre.", "en", "de", max_new_tokens=4, logits_callback=callback)
        return sorted(calls)

    assert count_calls(with_layout("marian").explain) == count_calls(
        with_layout("marian").translate
    )
