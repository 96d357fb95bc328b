"""Timed words, and the trace of a window."""

from dataclasses import replace
from functools import partial
from itertools import pairwise

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch_devices import DEVICES
from transformers.models.whisper.generation_whisper import _dynamic_time_warping
from whispers import noise, reference, whisper, whisper_folder, whisper_in_pytorch

from shiftright import ShiftrightError
from shiftright.speech.fallback import Decoded
from shiftright.speech.recognizer import WindowInfo
from shiftright.speech.spans import TimedText
from shiftright.speech.windows import Window
from shiftright.speech.words import first_columns, spoken_spans, time_words


def words_of(text, length=50, kind="multilingual"):
    recognizer = whisper(kind).recognizer()
    ids = recognizer.request.tokenizer.encode(text, special_tokens=False)
    window = Window(noise(0).reshape(50, -1), np.arange(50), np.ones(50, bool))[:length]
    decoded = Decoded(window, recognizer.frames(window.samples), WindowInfo("en", {}, 0), [])
    span = TimedText(0, length, ids, [-1] * len(ids), text)
    return recognizer.run(time_words(recognizer, decoded, [span]))[0]


@given(st.integers(1, 12), st.integers(1, 40), st.integers(0, 999))
def test_the_path_is_that_of_transformers(rows, columns, seed):
    scores = np.random.default_rng(seed).normal(size=(rows, columns))
    path_rows, path_columns = _dynamic_time_warping(-scores)
    assert first_columns(scores) == [path_columns[path_rows == row][0] for row in range(rows)]


@pytest.mark.parametrize(
    "words",
    [
        [" Hello,", ' "big"', " world."],
        [" Ça", " va ?", " Oui"],
        ["你", "好，", "GPU", "很", "快。"],
        [" - Да", " 5.5%"],
        ["น้", "ำ"],
        [" ..."],
    ],
)
def test_words_keep_their_punctuation_and_whole_characters(words):
    assert [word.text for word in words_of("".join(words))] == words


@given(
    st.text(min_size=1, max_size=8),
    st.integers(1, 50),
    st.sampled_from(["distilled", "english-only"]),
)
@settings(max_examples=25)
def test_words_spell_the_text_in_order_within_the_window(text, count, kind):
    words = words_of(text, count, kind)
    assert "".join(word.text for word in words) == text
    times = [0, *(time for word in words for time in (word.start, word.end)), count]
    assert all(earlier <= later for earlier, later in pairwise(times))


@pytest.mark.parametrize("edge", [18, 20, 35, 50, 53])
def test_an_edge_near_a_pause_moves_into_it(edge):
    power = np.repeat(np.float32([0, 1, 0, 0.2, 0, 0.3, 0]), [5, 15, 30, 10, 4, 10, 26])
    first, second = spoken_spans(power, [0, edge, 100])
    assert (first, second) == ((5, 20), (50, 74))


@pytest.mark.parametrize(
    ("load", "tolerance"),
    [
        (whisper, 1e-4),
        (partial(whisper, precision="int8"), 0.01),
        *(pytest.param(partial(whisper_in_pytorch, device=one), 1e-4, id=one) for one in DEVICES),
    ],
)
def test_each_back_end_aligns_as_transformers_does(load, tolerance):
    recognizer, theirs = load("distilled").recognizer(), reference(whisper_folder("distilled"))
    prompt = [recognizer.tokens.start, *recognizer.instructions("de", timestamps=False)]
    tokens, heads, first = [40, 41, 42, 40], [(0, 1), (1, 2), (1, 0)], len(prompt) - 1
    recognizer = replace(recognizer, tokens=replace(recognizer.tokens, alignment_heads=heads))
    job = recognizer.alignment_job(recognizer.frames(noise(3)), "de", tokens)
    recognizer.request.run([job])
    with torch.no_grad():
        ids, features = torch.tensor([prompt + tokens]), theirs.features(noise(3))
        output = theirs.model(features, decoder_input_ids=ids, output_attentions=True)
    expected = np.stack([output.cross_attentions[at][0, head, first:] for at, head in heads])
    assert np.abs(job.attention - expected).max() < tolerance < expected.max() / 5


def test_a_trace_has_transformers_cross_attention_over_time():
    samples, theirs = noise(2, 24_000), reference(whisper_folder("multilingual"))
    trace = whisper("multilingual").explain(samples, "de", start=1, max_new_tokens=6)
    assert [one.text for one in trace.source] == ["1.0s", "1.1s", "1.2s", "1.3s", "1.4s", "padding"]
    ids = torch.tensor([[*(token.id for token in trace.prompt), *trace.token_ids[:-1]]])
    with torch.no_grad():
        features = theirs.features(samples[16_000:])
        output = theirs.model(features, decoder_input_ids=ids, output_attentions=True)
    for layer, weights in zip(trace.layers, output.cross_attentions, strict=True):
        expected = np.add.reduceat(weights[0].numpy(), [0, 5, 10, 15, 20, 25], axis=2)
        np.testing.assert_allclose(layer.cross_attention, expected, atol=1e-4)
    assert "1.4s" in trace.html()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"start": 5}, "no sound from 5 s"),
        ({"target": "de"}, "to English"),
        ({"compare": True}, "no"),
    ],
)
def test_a_trace_that_cannot_be_made_is_refused(options, message):
    with pytest.raises(ShiftrightError, match=message):
        whisper("multilingual").explain(noise(0), **options)
