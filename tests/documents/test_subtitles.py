"""Sentences that run over cues, and the lines that their translations are broken into."""

import pytest
import srt
from fake_translation import fake_translator
from hypothesis import given, settings
from hypothesis import strategies as st

from shiftright.documents import translate_text


def subtitles(*texts, pause=0):
    times = (
        f"00:00:{n * (pause + 1):02},000 --> 00:00:{n * (pause + 1):02},900" for n in range(99)
    )
    return "".join(f"{n}\n{next(times)}\n{text}\n\n" for n, text in enumerate(texts, 1))


def translate(*texts, function=str.upper, pause=0):
    translator = fake_translator(function)
    translation = translate_text(translator, subtitles(*texts, pause=pause), "srt")
    return [cue.content for cue in srt.parse(translation)], translator.request.submitted


@pytest.mark.parametrize(
    ("cues", "sentences"),
    [
        (["I did not", "take the money."], ["I did not take the money."]),
        (["Go. I told", "Ann to\nwait.", "Now."], ["Go.", "I told Ann to wait.", "Now."]),
        (["<i>I did</i>\n<i>not</i>", "{\\an8}<i>take it.</i>"], ["I did not take it."]),
        (["- Who?\n- I did not", "take it."], ["Who?", "I did not take it."]),
        (["- Who?\n- I did not", "- take it."], ["Who?", "I did not take it."]),
        (["♪ I will not ♪", "♪ leave you ♪"], ["I will not leave you"]),
        (["I told Mr.", "Smith to go.", "He left."], ["I told Mr. Smith to go.", "He left."]),
        (["I did not", "- Liar!"], ["I did not", "Liar!"]),
        (["Chapter one", "The storm", "The end"], ["Chapter one", "The storm", "The end"]),
        (["I did not\\Ntake it.\\NAsk her."], ["I did not take it.", "Ask her."]),
    ],
)
def test_what_is_one_sentence(cues, sentences):
    assert translate(*cues)[1] == sentences


def test_a_long_pause_ends_a_sentence():
    assert translate("I did not", "take it.", pause=5)[1] == ["I did not take it."]
    assert translate("I did not", "Take it.", pause=5)[1] == ["I did not", "Take it."]
    assert translate("I did not", "take it.", pause=20)[1] == ["I did not", "take it."]


def test_the_timestamps_of_words_stay_in_order():
    cue = "one<00:01.200> two<00:01.400> three"
    (translation,), _ = translate(cue, function=lambda _: "three two one")
    assert translation.index("01.200") < translation.index("01.400")


@pytest.mark.parametrize(
    ("cues", "output", "expected"),
    [
        (
            ["If it rains,", "we stay."],
            "Wenn es regnet, bleiben wir.",
            ["Wenn es regnet,", "bleiben wir."],
        ),
        (
            ["<i>I do not</i>", "<i>know.</i>"],
            "Ich weiß nicht.",
            ["<i>Ich weiß</i>", "<i>nicht.</i>"],
        ),
        (["I do", "not", "know."], "Bilmiyorum.", ["Bilmiyorum."] * 3),
        (
            ["If it rains,", "we stay home."],
            "如果下雨，我们就待在家里。",
            ["如果下雨，", "我们就待在家里。"],
        ),
        (["Ask {\\i1}Ann{\\i0} now."], "Frag jetzt Ann.", ["Frag jetzt {\\i1}Ann{\\i0}."]),
        (["We stay\\Nat home."], "Wir bleiben zu Hause.", ["Wir bleiben\\Nzu Hause."]),
    ],
)
def test_the_translation_is_shared_out_over_the_cues(cues, output, expected):
    assert translate(*cues, function=lambda _: output)[0] == expected


def test_a_pair_that_is_cut_is_closed_and_opened_again():
    cues, _ = translate("a b c <b>one two three</b>", "d", function=lambda _: "one two three")
    assert cues == ["<b>one two</b>", "<b>three</b>"]


def test_each_sentence_keeps_its_line_if_it_fits():
    assert translate("I do not think so.\nYou?")[0] == ["I DO NOT THINK SO.\nYOU?"]


lines = st.lists(st.text("abc", min_size=1, max_size=7), min_size=1, max_size=5).map(" ".join)


@settings(max_examples=100)
@given(st.lists(st.lists(lines, min_size=1, max_size=2).map("\n".join), min_size=1, max_size=6))
def test_lines_keep_the_files_width_and_no_word_is_lost(cues):
    def longer(sentence):
        return " ".join(f"{word}x{n % 10}" for n, word in enumerate(sentence.split()))

    widest = "A" * 20 + " " + "b" * 20 + "."
    translated, _ = translate(*cues, f"- {widest[2:]}", function=longer)
    assert max(len(line) for cue in translated for line in cue.split("\n")) <= 42
    words = [word.partition("x")[0] for cue in translated[:-1] for word in cue.split()]
    assert words == " ".join(cues).split()


RED, BLUE = '<font color="red">{}</font>'.format, '<font color="blue">{}</font>'.format


@pytest.mark.parametrize(
    ("cues", "sentences"),
    [
        ([f"{RED('Who is it')}\n{BLUE('just me')}"], ["Who is it", "just me"]),
        ([RED("Who is it"), BLUE("just me")], ["Who is it", "just me"]),
        (["<c.red>Who is it</c>\n<c.blue>just me</c>"], ["Who is it", "just me"]),
        (["{\\c&HFF&}Who is it\n{\\c&HFF00&}just me"], ["Who is it", "just me"]),
        ([f"{RED('I did not')}\n{RED('take it.')}"], ["I did not take it."]),
        ([f"{RED('I')} did not\n{BLUE('take')} it."], ["I did not take it."]),
    ],
)
def test_another_colour_is_another_speaker(cues, sentences):
    assert translate(*cues)[1] == sentences


def test_one_colour_on_each_line_covers_the_whole_translation():
    cue = f"{RED('I did not')}\n{RED('take it.')}"
    assert translate(cue, function=lambda _: "Ich nahm es nicht.")[0] == [
        RED("Ich nahm\nes nicht.")
    ]
