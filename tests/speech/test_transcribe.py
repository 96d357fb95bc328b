"""`transcribe` as a whole: any model's output is well formed, and a real model's is right."""

import threading
import time
import warnings
from functools import cache
from itertools import islice, pairwise

import numpy as np
import pytest
from sound_files import WHISPER, speech
from test_windows import hiss, silence, syllables
from torch_devices import each_device
from whispers import KINDS, whisper, whisper_in_pytorch

import shiftright
from shiftright.errors import ShiftrightError, ShiftrightWarning
from shiftright.speech.audio import open_raw_samples
from shiftright.speech.decoding import WINDOWS_IN_FLIGHT
from shiftright.speech.fallback import TEMPERATURES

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
@pytest.mark.usefixtures("loud_is_voice")
def test_random_weights_give_a_well_formed_transcript(kind, beams):
    samples = np.r_[syllables(15), silence(5), syllables(1), silence(3), syllables(7)][:-99]
    options = {"num_beams": beams, "word_timestamps": True, "warn": ignore}
    transcript = whisper(kind).transcribe(samples, **options)
    assert transcript.duration == len(samples) / 16_000
    assert transcript.segments or kind != "multilingual"  # others may write only punctuation
    assert transcript == whisper(kind).transcribe(samples, **options)
    times = [time for one in transcript.segments for time in (one.start, one.end)]
    assert times == sorted(times)


@pytest.mark.parametrize("samples", [silence(0), silence(0.001), silence(90), hiss(10**6, 0.1)])
def test_silence_never_reaches_the_model(samples):
    model = whisper("multilingual")
    steps, transcript = model.usage.steps, model.transcribe(samples)
    assert (transcript.text, transcript.language, transcript.segments) == ("", None, ())
    assert model.usage.steps == steps


@pytest.mark.usefixtures("loud_is_voice")
@each_device
def test_pytorch_gives_the_times_that_the_cpu_gives(device):
    def times(model):
        transcript = model.transcribe(syllables(9), word_timestamps=True, warn=ignore)
        return [(x.start, x.end, x.text) for one in transcript.segments for x in (one, *one.words)]

    assert times(whisper_in_pytorch("multilingual", device)) == times(whisper("multilingual")) != []


@pytest.mark.usefixtures("loud_is_voice")
def test_warnings_name_the_time_and_go_to_one_place():
    model, samples, given = whisper("multilingual"), np.r_[silence(61), syllables(20)], []
    with pytest.warns(ShiftrightWarning, match=r"From 1:0\d to 1:0\d in the recording, "):
        model.transcribe(samples)
    with warnings.catch_warnings(action="error"):
        assert model.transcribe(samples, warn=given.append).warnings == tuple(given)


@pytest.mark.usefixtures("loud_is_voice")
def test_progress_rises_to_the_total_and_few_windows_are_in_flight():
    model, seen, rows = whisper("multilingual"), [], []

    def progress(done, total):
        seen.append(done)
        rows.append(model.usage.running_rows)
        assert total == pytest.approx(28.8)

    model.transcribe(syllables(120), num_beams=1, progress=progress, warn=ignore)
    assert seen == sorted(seen)
    assert seen[-1] == pytest.approx(28.8)
    assert 1 < max(rows) <= WINDOWS_IN_FLIGHT * len(TEMPERATURES) * 2  # two languages each


@pytest.mark.usefixtures("loud_is_voice")
def test_progress_begins_before_the_encoder_has_run():
    model, steps = whisper("multilingual"), []

    def progress(done, total):
        if done:
            steps.append(model.usage.steps)

    before = model.usage.steps
    model.transcribe(syllables(20), num_beams=1, progress=progress, warn=ignore)
    assert steps[0] == before


@pytest.mark.usefixtures("loud_is_voice")
def test_progress_may_stop_the_work():
    def stop(done, total):
        if model.usage.running_rows:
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
        ({"channels": True, "live": True}, "one channel"),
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
    transcripts = [tiny().transcribe(one) for one in (bursts, ringing)]
    assert [(one.text, one.warnings) for one in transcripts] == [("", ())] * 2


@pytest.mark.slow
def test_a_true_repetition_is_no_loop():
    samples = np.tile(np.r_[speech("0880"), silence(0.5)], 7)
    assert tiny().transcribe(samples, warn=ignore).text.count("young man") == 7


@pytest.mark.slow
def test_segments_come_while_the_chunks_wait_and_are_those_of_the_whole():
    samples = np.tile(speech(*CLIPS), 2)
    has_text = threading.Event()

    def chunks():
        yield from np.array_split(samples[:-16_000], 99)
        assert has_text.wait(300)
        yield samples[-16_000:]

    segments = [has_text.set() or one for one in tiny().transcribe_iter(chunks(), warn=ignore)]
    assert tuple(segments) == tiny().transcribe(samples, warn=ignore).segments


@pytest.mark.usefixtures("loud_is_voice")
def test_closing_stops_the_reading_and_the_jobs():
    def endless():
        while True:
            yield syllables(9)

    model, threads = whisper("multilingual"), threading.active_count()
    segments = model.transcribe_iter(endless(), warn=ignore)
    next(segments)
    segments.close()
    assert model.usage.running_rows == 0
    assert threading.active_count() <= threads


def test_an_error_of_the_chunks_reaches_the_caller():
    with pytest.raises(ShiftrightError, match="NaN"):
        whisper("multilingual").transcribe(iter([silence(1), [np.nan]]))


@pytest.mark.slow
def test_word_times_need_no_second_pass_of_the_encoder():
    before = tiny().usage.computed_tokens
    transcript = tiny().transcribe(speech("0920"), "en", word_timestamps=True, cache_salt="words")
    assert len(transcript.segments[0].words) > 3
    assert 1500 < tiny().usage.computed_tokens - before < 3000


@pytest.mark.slow
def test_live_words_come_soon_and_once():
    samples, heard = np.r_[speech(*CLIPS), silence(1), speech("0870", "0880")], [0]

    def chunks():
        for heard[0] in range(1600, len(samples) + 1600, 1600):
            yield samples[heard[0] - 1600 : heard[0]]

    delays, texts = [], []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("shiftright.speech.live.monotonic", lambda: 0)  # as on a fast machine
        for one in tiny().transcribe_iter(chunks(), live=True, word_timestamps=True, warn=ignore):
            delays += [heard[0] / 16_000 - word.end for word in one.words]
            texts.append(one.text)
    assert [" ".join(texts).count(words) for words in CLIPS.values()] == [2, 2, 1, 1]
    assert 0 <= min(delays) <= np.median(delays) < 3


@pytest.mark.slow
def test_live_speech_in_another_language_gets_no_context(monkeypatch):
    asked = []

    def is_ruled_out(recognizer, language, turn):
        asked.append((language, turn.seconds()[0]))
        yield []
        return True

    monkeypatch.setattr("shiftright.speech.live.is_ruled_out", is_ruled_out)
    first, second = speech("0880"), speech("0870")
    text = tiny().transcribe(np.r_[first, silence(1), second], live=True, warn=ignore).text
    assert [text.count(CLIPS[number]) for number in ("0880", "0870")] == [1, 1]
    assert asked[0] == ("en", pytest.approx(len(first) / 16_000, abs=1))


def in_16_bits(samples):
    return (samples * 32767).astype("<i2")


class RawPipe:
    def __init__(self, chunks):
        self.chunks, self.unread = map(bytes, chunks), b""

    def read(self, size):
        self.unread = self.unread or (size and next(self.chunks, b"")) or b""
        data, self.unread = self.unread[:size], self.unread[size:]
        return data


@pytest.mark.usefixtures("loud_is_voice")
def test_live_words_do_not_wait_for_a_source_that_has_stalled(monkeypatch):
    monkeypatch.setattr("shiftright.speech.stalls._PATIENCE", 0.1)
    model, samples, resumed = (
        whisper("multilingual"),
        in_16_bits(syllables(4)[:12_800]),
        threading.Event(),
    )
    options = {"live": True, "warn": ignore}
    expected, was_resumed = model.transcribe(samples, **options).segments, []

    def chunks():
        yield samples
        was_resumed.append(resumed.wait(20))

    with open_raw_samples(RawPipe(chunks())) as recording:
        heard = model.transcribe_iter(recording, **options)
        assert tuple(islice(heard, len(expected))) == expected != ()
        resumed.set()
        assert (list(heard), was_resumed) == ([], [True])


@pytest.mark.usefixtures("loud_is_voice")
def test_live_sound_that_comes_in_bursts_is_not_cut_between_them(monkeypatch):
    monkeypatch.setattr("shiftright.speech.stalls._PATIENCE", 0.1)
    model, samples = whisper("multilingual"), in_16_bits(syllables(8)[:23_040])

    def chunks():
        yield samples[:20_480]
        time.sleep(0.4)  # a third of what has come
        yield samples[20_480:]

    options = {"live": True, "warn": ignore}
    with open_raw_samples(RawPipe(chunks())) as recording:
        assert model.transcribe(recording, **options) == model.transcribe(samples, **options)


@pytest.mark.usefixtures("loud_is_voice")
def test_a_callers_live_chunks_are_read_on_its_own_thread():
    """Another thread would hold a buffered file's lock, and Ctrl-C could then not close it."""
    readers = set()

    def chunks():
        readers.add(threading.current_thread())
        yield syllables(2)

    whisper("multilingual").transcribe(chunks(), live=True, warn=ignore)
    assert readers == {threading.current_thread()}


@pytest.mark.usefixtures("loud_is_voice")
def test_live_speech_without_a_pause_stays_well_formed():
    options = {"live": True, "word_timestamps": True, "warn": ignore}
    transcript = whisper("multilingual").transcribe(syllables(40), **options)
    assert transcript.segments[-1].end > 8
    assert_well_formed(transcript)


@pytest.mark.parametrize("kind", ["english-only", "large-v3"])
@pytest.mark.usefixtures("loud_is_voice")
def test_live_speech_may_fill_the_decoder_and_end_anywhere(kind):
    random = np.random.default_rng(0)
    for _ in range(6):
        turns = [np.r_[syllables(n), silence(0.7)] for n in random.integers(1, 14, 3)]
        samples = np.concatenate(turns)[: -random.integers(1, 30_000)]
        options = {"word_timestamps": True, "num_beams": 1, "max_new_tokens": 10**4}
        assert_well_formed(whisper(kind).transcribe(samples, live=True, warn=ignore, **options))
