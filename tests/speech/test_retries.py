"""The work on one window, against a script of what the model writes for each decode."""

from types import SimpleNamespace

import numpy as np
import pytest
from test_windows import cut, silence, syllables
from whispers import whisper

from shiftright.decoding.queries import RowProcessors
from shiftright.results import Result
from shiftright.speech.checks import Fault
from shiftright.speech.fallback import TEMPERATURES, Ending
from shiftright.speech.recognizer import Recognizer, WindowInfo
from shiftright.speech.retries import WindowWork

pytestmark = pytest.mark.usefixtures("loud_is_voice")

A, B, C = (
    " The first thing that was said here.",
    " Then came quite a different remark.",
    " And with this one, all of it ended.",
)
ALL = 0, A, 2.4, 3, B, 5.4, 6, C, 8.4
LOOPING = 0, A, 2.4, 3, " and so on" * 9, 8.4


def three_sentences():
    """They start at 0, 3 and 6 s, and last 2.4 s."""
    (window,) = cut(np.concatenate([syllables(10), silence(0.6)] * 3))
    return window


def written(recognizer, *parts):
    """Numbers are timestamps."""
    first, encode = recognizer.tokens.first_timestamp, recognizer.request.tokenizer.encode
    return [
        token
        for part in parts
        for token in (
            encode(part, special_tokens=False)
            if isinstance(part, str)
            else [first + round(50 * part)]
        )
    ]


def says(*parts, logprob=-0.1, no_speech=0.01, languages=None):
    languages = {"en": 0.0, "de": 0.0} | (languages or {"en": 0.99})
    return SimpleNamespace(parts=parts, logprob=logprob, no_speech=no_speech, languages=languages)


@pytest.fixture
def hear(monkeypatch):
    """Return the stretches, and the decodes that were asked for. The script's last line repeats."""

    def hear(window, *script, probes=(), language="en"):
        asked, answers = [], iter(probes)

        def job(recognizer, source, language, *_, **__):
            line = script[min(len(asked), len(script) - 1)]
            line = says(*line) if isinstance(line, tuple) else line
            language = language(line.languages) if callable(language) else language
            language = language or max(line.languages, key=line.languages.get)
            ids = [*written(recognizer, *line.parts), recognizer.tokens.end]
            result = Result("", ids, [line.logprob] * len(ids), line.logprob, "stop")
            info = WindowInfo(language, line.languages, line.no_speech)
            asked.append(SimpleNamespace(options=recognizer.request.options, info=info))
            return SimpleNamespace(info=info, result=result)

        monkeypatch.setattr(Recognizer, "job", job)
        monkeypatch.setattr(Recognizer, "result", lambda _, job: job.result)
        monkeypatch.setattr(Recognizer, "frames", lambda *_: None)
        monkeypatch.setattr(Recognizer, "language_job", lambda *_: SimpleNamespace(logits=[0]))
        monkeypatch.setattr(Recognizer, "language_probabilities", lambda *_: next(answers))
        work = WindowWork(whisper("multilingual").recognizer(), False, language is None)
        steps = work.run(window, None, language)
        try:
            while True:
                next(steps)
        except StopIteration as end:
            return end.value[1], asked

    return hear


def texts(stretches):
    return [f" {segment.text}" for one in stretches for segment in one.segments]


def test_a_good_window_is_decoded_once_and_its_times_move_to_the_pauses(hear):
    stretches, asked = hear(three_sentences(), (0, A, 2.5, 2.5, B, 6.2, 6.2, C, 9))
    assert (texts(stretches), len(asked)) == ([A, B, C], 1)
    times = [time for one in stretches for time in one[:2]]
    assert times == pytest.approx([0, 2.4, 3, 5.4, 6, 8.4], abs=0.1)


@pytest.mark.parametrize(
    ("first", "missing"), [(ALL[:6], C), ((0, A, 2.4, 6, C, 8.4), B), (ALL[3:], A)]
)
def test_speech_without_text_is_decoded_again_alone(hear, first, missing):
    stretches, asked = hear(three_sentences(), first, (0, missing, 3))
    assert (texts(stretches), len(asked)) == ([A, B, C], 2)


def test_speech_that_never_gets_a_text_is_marked(hear):
    stretches, _ = hear(three_sentences(), ALL[:3], ())
    assert [one.fault for one in stretches] == [None, Fault.NO_TEXT]


def test_a_sentence_that_is_skipped_within_a_text_is_found(hear):
    script = (0, A, 2.4, 3, " It all ended.", 10.3), (0, B, 2.9), (0, C, 2.9)
    (window,) = cut(
        np.concatenate([syllables(n) if n else silence(0.6) for n in (10, 0, 14, 0, 14)])
    )
    assert texts(hear(window, *script)[0]) == [A, B, C]


def test_a_text_that_runs_into_untold_speech_is_decoded_again_with_it(hear):
    (window,) = cut(np.r_[syllables(10), silence(0.6), syllables(22)])
    script = (0, A, 2.4, 3, B, 5.4), (0, B + C, 5.8)
    assert texts(hear(window, *script)[0]) == [A, B + C]


@pytest.mark.parametrize("bad", [LOOPING, (0, A + B + C + A.upper(), 2.4, *ALL[3:])])
def test_a_runaway_text_is_sampled_at_the_lowest_temperature_that_cures_it(hear, bad):
    stretches, asked = hear(three_sentences(), bad, bad, ALL, (0, B, 8.4))
    assert texts(stretches) == [A, B, C]
    samples = [one.options for one in asked[1:]]
    assert [(one.temperature, one.num_beams) for one in samples] == [(t, 1) for t in TEMPERATURES]
    assert all(one.seed is not None for one in samples)


@pytest.mark.parametrize(
    "loop", [" and so on" * 9, "".join(" and so on" + "," * (n % 3 == 0) * n for n in range(14))]
)
def test_a_loop_that_stays_is_never_written(hear, loop):
    stretches, asked = hear(three_sentences(), (0, loop, 9))
    assert [one.fault for one in stretches] == [Fault.LOOP]
    assert 1 <= "".join(texts(stretches)).count("so on") <= 2
    assert len(asked) <= 7 * 6


def test_a_later_text_of_nothing_but_a_loops_words_is_left_out(hear):
    script = [(0, " and so on" * 9, 2.4, 3, " so and so and on", 8.4)] * 6
    assert "so and" not in "".join(texts(hear(three_sentences(), *script, ())[0]))


def test_rounds_that_each_end_at_a_pause_are_spoken(hear):
    (window,) = cut(np.concatenate([syllables(10), silence(0.6)] * 4))
    stretches, asked = hear(window, (0, A, 2.4, 3, A, 5.4, 6, A, 8.4, 9, A, 11.4))
    assert (texts(stretches), len(asked)) == ([A] * 4, 1)


def test_a_text_where_no_voice_is_heard_is_left_out(hear):
    stretches, _ = hear(three_sentences(), (*ALL, 8.5, " Bye.", 8.8))
    assert texts(stretches) == [A, B, C]


@pytest.mark.parametrize(
    ("syllable_count", "logprob", "no_speech"), [(4, -0.2, 0.7), (11, -1.3, 0.3)]
)
def test_an_invention_is_left_out(hear, syllable_count, logprob, no_speech):
    (window,) = cut(syllables(syllable_count))
    assert hear(window, says(0, " Thank you.", 1, logprob=logprob, no_speech=no_speech))[0] == []


def test_an_unsure_text_of_speech_is_kept_and_marked(hear):
    stretches, _ = hear(three_sentences(), says(*ALL, logprob=-1.3))
    assert (texts(stretches), {one.fault for one in stretches}) == ([A, B, C], {Fault.UNSURE})


def test_an_accent_that_passes_for_a_language_is_decoded_in_the_next_likeliest(hear):
    mistaken = says(*LOOPING, logprob=-0.01, languages={"de": 0.6, "en": 0.4})
    stretches, asked = hear(three_sentences(), mistaken, ALL, language=None)
    assert len(asked) == 2
    assert [(one.segments[0].language, one.fault) for one in stretches] == [("en", None)] * 3


def test_a_short_piece_keeps_its_windows_language(hear):
    (window,) = cut(np.r_[syllables(10), silence(0.6), syllables(6)])
    piece = says(0, " So if you are back.", 2, languages={"de": 0.95, "en": 0.04})
    stretches, _ = hear(window, ALL[:3], piece, language=None)
    assert [one.segments[0].language for one in stretches] == ["en", "en"]


def test_turns_in_another_language_are_decoded_apart(hear):
    (window,) = cut(np.concatenate([syllables(14), silence(0.6)] * 3))
    english, german = {"en": 0.99, "de": 0.0}, {"en": 0.01, "de": 0.9}
    turns = [
        says(0, text, 3.6, languages=p) for text, p in [(A, english), (B, german), (C, english)]
    ]
    mixed = says(0, A, 3.4, 4, " Falsely English words.", 7.4, 8, C, 11.3, logprob=-0.5)
    stretches, _ = hear(
        window, mixed, *turns, probes=[german, english, german, english], language=None
    )
    assert texts(stretches) == [A, B, C]
    assert [one.segments[0].language for one in stretches] == ["en", "de", "en"]


def test_the_model_may_end_only_when_no_sentence_is_left_or_must_when_it_loops():
    recognizer = whisper("multilingual").recognizer()
    ending, end = Ending(recognizer, three_sentences()), recognizer.tokens.end

    def allows(token, *parts):
        row = ending(written(recognizer, *parts), RowProcessors())
        return not any(first <= token < stop for first, stop in row.banned_ranges)

    assert not allows(end, 0, A, 5.4, 5.4)
    assert allows(end, 0, A, 8.2, 8.2)
    looping = 0, " so on" * 10 + " so"
    assert (allows(end, *looping), allows(0, *looping)) == (True, False)
    assert allows(0, 0, (A + B)[:63])
