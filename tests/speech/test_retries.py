"""The work on one window, against a script of what the model writes for each decode."""

import numpy as np
import pytest
from test_windows import cut, silence, syllables
from whispers import whisper

from shiftright.decoding.queries import RowProcessors
from shiftright.results import Result
from shiftright.speech.checks import Fault, find_faults
from shiftright.speech.ending import Ending
from shiftright.speech.recognizer import Opening
from shiftright.speech.retries import Attempt, Decoded, decode_and_retry
from shiftright.speech.spans import read_spans

SPEECH = Opening("en", {"en": 0.99}, 0.01)
MUSIC = Opening("en", {"en": 0.4}, 0.6)
A, B, C = (
    " The first thing that was said here.",
    " Then came quite a different remark.",
    " And with this one, all of it ended.",
)


@pytest.fixture(scope="module")
def recognizer():
    return whisper("multilingual").recognizer()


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


def hear(recognizer, window, *script, logprob=-0.2, opening=SPEECH):
    """The passages, and the decodes that were asked for. The script's last line repeats."""
    work = decode_and_retry(recognizer, Attempt(window))
    asked = [next(work)]
    try:
        while True:
            line = script[min(len(asked), len(script)) - 1]
            ids = [*written(recognizer, *line), recognizer.tokens.end]
            result = Result("", ids, [logprob] * len(ids), logprob, "stop")
            asked.append(work.send(Decoded(opening, result)))
    except StopIteration as end:
        return end.value, asked


def texts(passages):
    return [one.span.text for one in passages if one.span]


def test_a_good_window_is_decoded_once_and_its_times_move_to_the_pauses(recognizer):
    passages, asked = hear(recognizer, three_sentences(), (0, A, 2.5, 2.5, B, 6.2, 6.2, C, 9))
    assert (texts(passages), len(asked)) == ([A, B, C], 1)
    times = [time for one in passages for time in one.seconds]
    assert times == pytest.approx([0, 2.4, 3, 5.4, 6, 8.4], abs=0.1)


@pytest.mark.parametrize(
    ("first", "missing", "start"),
    [
        ((0, A, 2.4, 3, B, 5.4), C, 5.5),
        ((0, A, 2.4, 6, C, 8.4), B, 2.5),
        ((3, B, 5.4, 6, C, 8.4), A, 0),
    ],
)
def test_speech_without_text_is_decoded_again_alone(recognizer, first, missing, start):
    passages, asked = hear(recognizer, three_sentences(), first, (0, missing, 3))
    assert (texts(passages), len(asked)) == ([A, B, C], 2)
    assert asked[1].window.seconds(0, 1)[0] == pytest.approx(start, abs=0.15)


def test_a_sentence_that_is_skipped_within_a_text_is_found(recognizer):
    script = (0, A, 2.4, 3, C, 8.4), (0, B, 2.9, 3.5, C, 5.9)
    assert texts(hear(recognizer, three_sentences(), *script)[0]) == [A, B, C]


def test_a_loop_is_decoded_again_without_beams(recognizer):
    script = (0, A, 2.4, 3, " and so on" * 9, 8.4), (0, B, 2.9, 3.5, C, 5.9)
    passages, asked = hear(recognizer, three_sentences(), *script)
    assert texts(passages) == [A, B, C]
    assert [decode.is_greedy for decode in asked] == [False, True]


def test_a_loop_that_stays_is_cut_to_one_round_and_marked(recognizer):
    passages, asked = hear(recognizer, three_sentences(), (0, " and so on" * 9, 9))
    assert {(one.span.text, one.fault) for one in passages} == {(" and so on", Fault.LOOP)}
    assert len(asked) <= 15


def test_no_round_is_kept_of_a_loop_that_has_no_time_to_be_spoken(recognizer):
    (window,) = cut(np.r_[syllables(10), silence(0.6), syllables(1)[:1600]])
    passages, _ = hear(recognizer, window, (0, A, 2.4, 3, " and so on" * 9, 3.1))
    assert texts(passages) == [A]


def test_an_invention_is_no_likelier_for_being_written_twice_in_a_text(recognizer):
    window = three_sentences()
    ids = written(recognizer, 0, " BEEP", 2.4, 3, " BEEP BEEP", 5.4)
    logprobs = [-3.0] * 7 + [-0.1] * (len(ids) - 7)
    spans = read_spans(recognizer, Result("", ids, logprobs, -1.0, "stop"), window)
    assert find_faults(window, MUSIC, spans, 0) == [Fault.INVENTED] * 2


def test_words_on_both_sides_of_a_seam_are_kept_once(recognizer):
    (window,) = cut(syllables(25))
    script = (
        (0, " We will now go on and extend the", 2.5),
        (0, " the conference by an hour or so.", 3.5),
    )
    assert texts(hear(recognizer, window, *script)[0]) == [script[0][1], script[1][1][4:]]


def test_an_unlikely_text_over_music_is_left_out(recognizer):
    script = (0, " Thank you.", 9)
    passages, asked = hear(recognizer, three_sentences(), script, logprob=-1.3, opening=MUSIC)
    assert (texts(passages), len(asked)) == ([], 3)


def test_an_unsure_text_of_speech_is_kept_and_marked(recognizer):
    script = (0, A, 2.4, 3, B, 5.4, 6, C, 8.4)
    passages, _ = hear(recognizer, three_sentences(), script, logprob=-1.3)
    assert [(one.span.text, one.fault) for one in passages] == [
        (t, Fault.UNSURE) for t in (A, B, C)
    ]


def test_the_model_may_end_only_when_no_sentence_is_left_or_must_when_it_loops(recognizer):
    ending, end = Ending.of(recognizer, three_sentences()), recognizer.tokens.end

    def allows(token, *parts):
        row = ending(written(recognizer, *parts), RowProcessors())
        return not any(first <= token < stop for first, stop in row.banned_ranges)

    assert not allows(end, 0, A, 5.4, 5.4)
    assert allows(end, 0, A, 8.2, 8.2)
    looping = 0, " so on" * 10 + " so"
    assert (allows(end, *looping), allows(0, *looping)) == (True, False)
    assert allows(0, 0, (A + B)[:63])
