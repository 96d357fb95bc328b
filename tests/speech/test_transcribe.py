"""`transcribe` as a whole: any model's output is well formed, and a real model's is right."""

import warnings
from functools import cache
from itertools import pairwise

import numpy as np
import pytest
from sound_files import WHISPER, speech
from test_windows import hiss, silence, syllables
from whispers import KINDS, whisper, whisper_in_pytorch

import shiftright
from shiftright.errors import ShiftrightError, ShiftrightWarning
from shiftright.speech.checks import Fault
from shiftright.speech.decoding import WINDOWS_IN_FLIGHT

CLIPS = {"0870": "leisure", "0880": "young man", "0890": "selfish", "0920": "respectable"}


def ignore(message):
    pass


@cache
def tiny():
    return shiftright.load(WHISPER, precision="int8", threads=2)


def assert_well_formed(transcript):
    times = [0, *(t for one in transcript.segments for t in (one.start, one.end))]
    assert all(a <= b for a, b in pairwise([*times, transcript.duration]))
    for one in transcript.segments:
        assert "".join(word.text for word in one.words).strip() == one.text
        inner = [one.start, *(t for word in one.words for t in (word.start, word.end)), one.end]
        assert all(a <= b for a, b in pairwise(inner))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("beams", [1, 3])
def test_random_weights_give_a_well_formed_transcript(kind, beams):
    samples = np.concatenate([syllables(9), silence(5), syllables(1), silence(3), syllables(7)])[
        :-99
    ]
    options = {"num_beams": beams, "word_timestamps": True, "warn": ignore}
    transcript = whisper(kind).transcribe(samples, **options)
    assert transcript.duration == len(samples) / 16_000
    assert transcript.segments or transcript.warnings
    assert transcript == whisper(kind).transcribe(samples, **options)
    times = [time for one in transcript.segments for time in (one.start, one.end)]
    assert times == sorted(times)


@pytest.mark.parametrize("samples", [silence(0), silence(0.001), silence(90), hiss(10**6, 0.1)])
def test_silence_never_reaches_the_model(samples):
    model = whisper("multilingual")
    steps, transcript = model.usage.steps, model.transcribe(samples)
    assert (transcript.text, transcript.language, transcript.segments) == ("", None, ())
    assert model.usage.steps == steps


@pytest.mark.parametrize("word_timestamps", [False, True])
def test_pytorch_gives_the_times_that_the_cpu_gives(monkeypatch, word_timestamps):
    # Words are timed to tighten such texts, even if nobody asks for them.
    monkeypatch.setattr("shiftright.speech.checks._fault", lambda *_: Fault.SLOW)

    def times(model):
        transcript = model.transcribe(syllables(9), word_timestamps=word_timestamps, warn=ignore)
        return [(x.start, x.end, x.text) for one in transcript.segments for x in (one, *one.words)]

    assert times(whisper_in_pytorch("multilingual")) == times(whisper("multilingual")) != []


def test_warnings_name_the_time_and_go_to_one_place():
    model, samples, given = whisper("multilingual"), np.r_[silence(61), syllables(20)], []
    with pytest.warns(ShiftrightWarning, match=r"From 1:0\d to 1:0\d in the recording, "):
        model.transcribe(samples)
    with warnings.catch_warnings(action="error"):
        assert model.transcribe(samples, warn=given.append).warnings == tuple(given)


def test_progress_rises_to_the_total_and_few_windows_are_in_flight():
    model, seen, rows = whisper("multilingual"), [], []

    def progress(done, total):
        seen.append(done)
        rows.append(model.usage.running_rows)
        assert total == pytest.approx(28.8)

    model.transcribe(syllables(120), num_beams=1, progress=progress, warn=ignore)
    assert seen == sorted(seen)
    assert seen[-1] == pytest.approx(28.8)
    assert 1 < max(rows) <= WINDOWS_IN_FLIGHT


def test_progress_may_stop_the_work():
    def stop(done, total):
        if done:
            raise KeyboardInterrupt

    model = whisper("multilingual")
    with pytest.raises(KeyboardInterrupt):
        model.transcribe(syllables(120), progress=stop)
    assert model.usage.running_rows == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"language": "xx"}, "does not know the language"),
        ({"word_timestamps": "yes"}, "word_timestamps must be"),
        ({"progress": True}, "progress must be a function"),
        ({"force_words": ["a"]}, "decoded in parts"),
    ],
)
def test_bad_arguments_are_refused(options, message):
    with pytest.raises(ShiftrightError, match=message):
        whisper("multilingual").transcribe(silence(1), **options)


@pytest.mark.slow
@pytest.mark.parametrize("beams", [1, 5])
def test_each_passage_is_found_once_at_its_time(beams):
    """With long silences, a hiss throughout, and one clip 26 dB below the rest."""
    plan = zip([*CLIPS] * 2, [3, 1, 40, 1, 1, 12, 1, 1], [1, 1, 1, 0.05, 1, 1, 1, 1], strict=True)
    samples, starts = silence(0), []
    for number, pause, gain in plan:
        starts.append(len(samples) / 16_000 + pause)
        samples = np.r_[samples, silence(pause), gain * speech(number)]
    samples = np.r_[samples, silence(20)]
    samples += hiss(len(samples), 1e-4)

    transcript = tiny().transcribe(samples, num_beams=beams, word_timestamps=True, warn=ignore)
    assert transcript.language == "en"
    assert [transcript.text.count(words) for words in CLIPS.values()] == [2] * 4
    assert_well_formed(transcript)
    assert all(one.end - one.start < 20 for one in transcript.segments)
    word_starts = np.array([word.start for one in transcript.segments for word in one.words])
    assert all(abs(word_starts - start).min() < 0.6 for start in starts)


@pytest.mark.slow
def test_noises_and_tones_give_no_text():
    time = np.arange(20 * 16_000) / 16_000
    bursts = hiss(len(time), 0.1) * (time % 1.7 < 0.4)
    ringing = 0.2 * np.sin(2 * np.pi * 440 * time) * (time % 3 < 1)
    assert [tiny().transcribe(one, warn=ignore).text for one in (bursts, ringing)] == ["", ""]


@pytest.mark.slow
def test_a_true_repetition_is_no_loop():
    samples = np.tile(np.r_[speech("0880"), silence(0.5)], 7)
    assert tiny().transcribe(samples, warn=ignore).text.count("young man") == 7
