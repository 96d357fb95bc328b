"""translate under the options that steer or cut its output, and through a chat template."""

import re
import subprocess
import sys

import pytest
from published import ARTICLE, SMOL, T5, published

from shiftright import ShiftrightError, ShiftrightWarning, documents

pytestmark = pytest.mark.slow

PHONE = "She put the phone on the table."
KEEPER = "When the ferry had left the harbour, the old keeper walked along the wall and went home."
STEERING = [{"target_prefix": "Ein"}, {"force_words": ["Hund"]}, {"regex": ".*"}]


def translator(**options):
    return published(T5, precision="int8").translator("en", "de", **options)


def translate(text, **options):
    return published(T5, precision="int8").translate(text, "en", "de", **options)


def test_a_prefix_may_hold_the_sentences_placeholders_and_tags():
    prefix = "- Hallo {user}, du hast <b>%d</b>"
    text = "- Dear {user}, you have <b>%d</b> new files.\n"
    assert translate(text, target_prefix=prefix) == f"{prefix} neue Dateien.\n"


def test_a_regex_holds_though_the_output_looks_too_short():
    with pytest.warns(ShiftrightWarning, match="is too short"):
        assert re.fullmatch(r"Der \w+\.", translate(KEEPER, regex=r"Der [A-Za-z]{3,9}\."))
    with pytest.raises(ShiftrightError, match="loses a protected span"):
        translate("Dear {user}, hello.", regex="[a-z ]{1,12}", num_beams=1)


@pytest.mark.parametrize("options", STEERING)
@pytest.mark.parametrize("text", ["One dog. Two cats.", ["One dog.", "", "Two cats."]])
def test_options_for_one_output_refuse_a_second_sentence(text, options):
    with pytest.raises(ShiftrightError, match=r"one sentence, but 'Two cats\.' starts a second"):
        translate(text, **options)


@pytest.mark.posix
def test_they_refuse_it_in_a_folder_and_after_a_pause_in_a_pipe(tmp_path):
    with pytest.raises(ShiftrightError, match="one sentence"):
        documents.translate_folder(translator(target_prefix="Ein"), tmp_path, tmp_path / "de")
    script = '(echo "One dog."; sleep 2; echo "Two cats.") | "$0" -m shiftright translate "$@"'
    flags = ["-m", T5, "--to", "de", "--target-prefix", "Ein"]
    done = subprocess.run(["sh", "-c", script, sys.executable, *flags], capture_output=True)
    assert (done.returncode, done.stdout) == (1, b"")
    assert b"starts a second (Line 2)" in done.stderr


def test_a_summary_takes_them_only_in_one_part():
    model = published(T5, precision="int8")
    with pytest.raises(ShiftrightError, match="summarised in parts, and target_prefix"):
        model.summarize(f"{ARTICLE} " * 70, target_prefix="the ferry")
    with pytest.warns(ShiftrightWarning) as caught:
        model.summarize(PHONE, force_words=["京都"], num_beams=2, max_new_tokens=4)
    assert "lacks '京都'" in str(caught[-1].message)


def test_a_stop_string_cuts_once_and_is_reported():
    with pytest.warns(ShiftrightWarning, match="cut at a stop string") as caught:
        assert translate(KEEPER, stop=[","]).endswith("Hafen verlassen hatte")
    assert len(caught) == 1


@pytest.mark.filterwarnings("error::shiftright.ShiftrightWarning")
def test_bad_words_and_a_minimum_length_hold_for_each_sentence():
    translation = translate("The house is big. The house is old.", bad_words=["Haus"])
    assert not re.search(r"\bHaus\b", translation)
    assert translation.count(".") == 2
    options = {"min_new_tokens": 40, "max_new_tokens": 99, "source": "en", "target": "de"}
    model = published(T5, precision="int8")
    assert model.translate("Go home.", **options) == model.generate("Go home.", **options).text


@pytest.mark.filterwarnings("ignore::shiftright.ShiftrightWarning")
def test_a_chat_model_keeps_spans_and_leaves_out_its_commentary():
    model = published(SMOL, precision="int8")
    assert model.translate("Good morning.\n\n", "en", "fr") == "Bonjour.\n\n"
    text = "See https://example.org/?lang=en for <b>details</b> <|endoftext|>"
    translation = model.translate(text, "en", "de", num_beams=1, max_new_tokens=30)
    for span in "https://example.org/?lang=en", "<b>", "</b>", "<|endoftext|>":
        assert translation.count(span) == 1
