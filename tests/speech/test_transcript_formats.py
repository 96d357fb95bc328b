"""Cues, and the four formats, read back by independent parsers."""

import html
import json
from itertools import pairwise

import pytest
import srt
import webvtt
from hypothesis import given, settings
from hypothesis import strategies as st

from shiftright import ShiftrightError
from shiftright.documents.formats.document import FormatContext
from shiftright.documents.formats.subtitles import srt as own_srt
from shiftright.documents.formats.subtitles import vtt as own_vtt
from shiftright.inputs.languages import Pair
from shiftright.speech.cues import make_cues
from shiftright.speech.formats import choose_format, render, save
from shiftright.speech.transcript import Segment, Transcript, Word
from shiftright.tokenization.scripts import width

WORDS = [" the", " Mr.", " conference", " ends.", " now,", " 42", " Überraschungen", " ?", " -"]
WORDS += ["你好", "世界。", "，", "ちょっと", "iPhoneと", "「好」", "เรียน", "ภาษาไทย"]
WORDS += [" 안녕하세요", " مرحبا", " हिन्दी", " 🎉", " NOTE", " " + "w" * 50]
WORDS += [" -->", " <i>", " a<b", " R&D", " &amp;", " {\\an8}", "\n\n", "\r", "\u2028", "\0"]


def transcript_of(*segments, duration=None):
    segments = tuple(s if isinstance(s, Segment) else Segment(*s) for s in segments)
    text = " ".join(segment.text for segment in segments)
    return Transcript(text, "en", segments, duration or max([0, *(s.end for s in segments)]))


@st.composite
def transcripts(draw):
    time, segments = draw(st.sampled_from([0, 3599.9996, 40_000])), []
    for _ in range(draw(st.integers(0, 5))):
        time, words = max(time + draw(st.sampled_from([0, 0, 0.3, 9, -0.5])), 0), []
        for text in draw(st.lists(st.sampled_from(WORDS), min_size=1, max_size=60)):
            length = draw(st.sampled_from([0, 0.02, 0.3, 0.3, 0.9]))
            words.append(Word(time, time + length, text, 1.0))
            time += length + draw(st.sampled_from([0, 0, 0, 1.5]))
        text, timed = "".join(word.text for word in words).strip(), draw(st.booleans())
        segments.append(Segment(words[0].start, words[-1].end, text, tuple(words) if timed else ()))
    return transcript_of(*segments)


def letters(text):
    return "".join(text.replace("\0", "").split())


@settings(max_examples=100)
@given(transcripts())
def test_cues_hold_all_text_in_order_and_can_be_read(transcript):
    cues = list(make_cues(transcript))
    assert letters("".join(line for cue in cues for line in cue.lines)) == letters(transcript.text)
    assert all(before.end <= after.start for before, after in pairwise(cues))
    for cue in cues:
        assert 0 <= cue.start <= cue.end - 0.699
        assert cue.end <= transcript.duration + 0.701 * len(cues)
        assert len(cue.lines) in (1, 2)
        assert all(line and line == line.strip() for line in cue.lines)
        assert all(width(line) <= 42 or not has_gap(line) for line in cue.lines)
        assert cue.end - cue.start <= 7.002 or not has_gap(" ".join(cue.lines))


def has_gap(text):
    return " " in text.replace(" ?", "")


@given(transcripts())
def test_other_parsers_and_translate_read_the_same_cues(transcript):
    cues = list(make_cues(transcript))
    subtitles = list(srt.parse(text := render(transcript, "srt")))
    own_srt.parse(text, FormatContext(Pair("en", "de")))
    assert [subtitle.index for subtitle in subtitles] == list(range(1, len(cues) + 1))
    for cue, subtitle in zip(cues, subtitles, strict=True):
        assert (subtitle.start.total_seconds(), subtitle.end.total_seconds()) == cue[:2]
        assert subtitle.content.replace("\u2060", "").replace("→", "-->") == "\n".join(cue.lines)
        assert not any(markup in subtitle.content for markup in ("<i", "<b", "{\\", "-->"))

    captions = webvtt.from_string(text := render(transcript, "vtt")).captions
    own_vtt.parse(text, FormatContext(Pair("en", "de")))
    for cue, caption, subtitle in zip(cues, captions, subtitles, strict=True):
        assert html.unescape(caption.raw_text) == "\n".join(cue.lines)
        assert caption.start == srt.timedelta_to_srt_timestamp(subtitle.start).replace(",", ".")


@given(transcripts())
def test_text_and_json_hold_everything(transcript):
    assert letters(render(transcript)) == letters(transcript.text)
    fields = json.loads(render(transcript, "json"))
    assert (fields["version"], fields["text"]) == (1, transcript.text)
    for found, segment in zip(fields["segments"], transcript.segments, strict=True):
        assert tuple(Word(**word) for word in found["words"]) == segment.words


def test_cues_and_lines_end_where_a_reader_pauses():
    text = (
        "That agent is already logged on to the system. Please enter your agent number, "
        "followed by the pound key."
    )
    assert [cue.lines for cue in make_cues(transcript_of((0, 6, text)))] == [
        ("That agent is already", "logged on to the system."),
        ("Please enter your agent number,", "followed by the pound key."),
    ]


def test_a_cue_does_not_end_just_after_a_sentence_has_begun():
    sentences = [
        "Your call cannot be completed as dialed.",
        "Please check the number and dial again.",
        "Please press 1 to mute or unmute yourself.",
    ]
    first, rest = " ".join(sentences).split(" and ")
    cues = make_cues(transcript_of((0, 6, first), (6, 12, f"and {rest}")))
    assert [" ".join(cue.lines) for cue in cues] == sentences


def test_chinese_is_cut_at_its_punctuation():
    text = "今天我们要讨论的是语音识别的问题，它在过去十年里进步很大。"
    text += "下面请大家先看第一张图，然后再回答问题。"
    lines = [line for cue in make_cues(transcript_of((0, 12, text))) for line in cue.lines]
    assert "".join(lines) == text
    assert all(line[-1] in "，。" and width(line) <= 42 for line in lines)


def test_timed_words_place_a_cue_after_a_pause():
    words = Word(1, 1.4, "Wait", 1), Word(1.4, 2.5, " here.", 1), Word(11, 11.2, " Go.", 1)
    cues = make_cues(transcript_of(Segment(0, 12, "Wait here. Go.", words), duration=20))
    assert list(cues) == [(1, 2.5, ("Wait here.",)), (11, 12, ("Go.",))]


def test_a_cue_stays_long_enough_to_read():
    hurried = (1, 1.02, "Yeah."), (1.02, 3, "I mean, it was clear."), (9, 9.5, "W" + " word" * 7)
    cues = list(make_cues(transcript_of(*hurried, duration=20)))
    assert [(cue.start, cue.end) for cue in cues] == [(1, 3), (9, pytest.approx(11.1, abs=0.05))]


def test_channels_are_labelled_and_their_cues_may_overlap():
    turns = (0, 4, "So as I said,", 1), (1, 2, "Yes?", 2), (6, 7, "it works.", 1)
    transcript = transcript_of(*(Segment(*turn, channel=channel) for *turn, channel in turns))
    assert render(transcript) == "[1] So as I said,\n[2] Yes?\n[1] it works.\n"
    assert list(make_cues(transcript))[:2] == [
        (0, 4, ("[1] So as I said,",)),
        (1, 2, ("[2] Yes?",)),
    ]


def test_punctuation_that_comes_late_joins_its_word():
    transcript = transcript_of((0, 1, "Go for it"), (1, 2, ", then"), (2, 3, ".NET"))
    assert render(transcript) == "Go for it, then .NET\n"


def test_a_line_of_text_holds_whole_sentences():
    segments = (0, 2, "It goes"), (2, 3, "on."), (3, 4, "你好，"), (4, 5, "世界"), (9, 10, "Later")
    assert render(transcript_of(*segments)) == "It goes on.\n你好，世界\nLater\n"


def test_the_extension_chooses_the_format(tmp_path):
    save(transcript_of((3661.5, 3663, "Hello.")), tmp_path / "a.SRT")
    assert (tmp_path / "a.SRT").read_text() == "1\n01:01:01,500 --> 01:01:03,000\nHello.\n\n"
    assert choose_format("txt", tmp_path / "a.srt") == "text"
    with pytest.raises(ShiftrightError, match=r"not written as \.mp3"):
        save(transcript_of(), tmp_path / "a.mp3")
    with pytest.raises(ShiftrightError, match="no format 'ass'"):
        render(transcript_of(), "ass")
