"""ICU messages, judged by what they print for given arguments."""

import re

import pytest
from fake_translation import fake_translator, shifted
from hypothesis import given, settings
from hypothesis import strategies as st

from shiftright.documents import translate_file, translate_text
from shiftright.inputs.languages import Pair
from shiftright.translation.records import Place

ARGUMENTS = [{"g": g, "n": n, "m": m} for g in ("female", "x") for n in (0, 1, 5) for m in (1, 2)]


def printed(message, arguments, number=None):
    """A small formatter of its own."""
    text = ""
    while message:
        if choice := re.match(r"\{(\w+),\s*(select|plural),\s*", message):
            value, branches, message = arguments[choice[1]], {}, message[choice.end() :]
            while not message.lstrip().startswith("}"):
                selector, _, message = message.partition("{")
                depth, end = 1, 0
                while depth:
                    depth += {"{": 1, "}": -1}.get(message[end], 0)
                    end += 1
                branches[selector.strip()], message = message[: end - 1], message[end:]
            names = [f"={value}", "one" if value == 1 else value, "other"]
            branch = next(branches[name] for name in names if name in branches)
            text += printed(branch, arguments, value if choice[2] == "plural" else None)
            message = message.lstrip()[1:]
        elif variable := re.match(r"\{(\w+)(, number)?\}", message):
            text, message = text + str(arguments[variable[1]]), message[variable.end() :]
        else:
            text += str(number) if message[0] == "#" and number is not None else message[0]
            message = message[1:]
    return text


def translate(text, function=str.upper):
    translator = fake_translator(function)
    (translation,) = translator.translate([(text, "The input")])
    return translation, translator.request.submitted


def phrases(inner):
    return st.lists(inner, min_size=1, max_size=3).map(" ".join)


def choices(inner):
    one, other = phrases(inner), phrases(inner | st.just("#"))
    return st.builds("{{g, select, female {{{}}} other {{{}}}}}".format, one, one) | st.builds(
        "{{{}, plural, =0 {{{}}} one {{{}}} other {{{}}}}}".format,
        st.sampled_from("nm"),
        one,
        other,
        other,
    )


words = st.sampled_from(["she", "has", "files.", "Then", "{n}"])


@settings(max_examples=150)
@given(phrases(st.recursive(words, choices, max_leaves=8)))
def test_a_message_prints_its_translation_for_all_arguments(message):
    translation, _ = translate(message)
    for arguments in ARGUMENTS:
        assert printed(translation, arguments) == printed(message, arguments).upper()
    assert translate(message, str)[0] == message


def test_each_branch_is_read_as_a_whole_sentence_with_a_fitting_number():
    translation, read = translate("Hi. You have {n, plural, one {# file} other {# files}} left.")
    assert read == ["Hi.", "You have 1 file left.", "You have 17 files left."]
    assert translation == (
        "HI. {n, plural, one {YOU HAVE # FILE LEFT.} other {YOU HAVE # FILES LEFT.}}"
    )


def test_many_choices_in_one_sentence_stay_where_they_are():
    message = "a {g, select, female {b} other {c}} " * 2000
    assert translate(message)[0] == "A {g, select, female {B} other {C}} " * 2000


def test_apostrophes_are_read_and_written_as_icu_has_them():
    message = "{g, select, female {It''s '{'here'}'} other {Ask {name}}}"
    outputs = {"It's here": "C'est ici", "Ask QZX": "Demande à l'QZX"}
    assert translate(message, outputs.get)[0] == (
        "{g, select, female {C''est '{'ici'}'} other {Demande à l''{name}}}"
    )


LINES = "Hi\n{g, select,\n  female {She left.}\n  other {\n    They left.\n  }\n}\nBye\n"
SHOUTED = "HI\n{g, select,\n  female {SHE LEFT.}\n  other {\n    THEY LEFT.\n  }\n}\nBYE\n"


@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_a_message_may_run_over_the_lines_of_plain_text(tmp_path, end):
    text, expected = LINES.replace("\n", end), SHOUTED.replace("\n", end)
    (tmp_path / "in.txt").write_bytes(text.encode())
    translate_file(fake_translator(), tmp_path / "in.txt", tmp_path / "out")
    assert (tmp_path / "out").read_bytes().decode() == expected
    assert translate_text(fake_translator(), text) == translate(text)[0] == expected
    lines = fake_translator().translate_lines(text.splitlines(), Place(line=1))
    assert list(lines) == expected.splitlines()


@pytest.mark.parametrize("end", ["\n", "\r\n"])
@pytest.mark.parametrize("target", ["ru", "ja", "ar"])
def test_a_plural_keeps_its_number_of_lines_in_plain_text(tmp_path, target, end):
    lines = ["{n, plural,", "  one {# file}", "  other {# files}", "}", "Bye", ""]
    translator, text = fake_translator(languages=Pair("en", target)), end.join(lines)
    (tmp_path / "in.txt").write_bytes(text.encode())
    translate_file(translator, tmp_path / "in.txt", tmp_path / "out")
    output = (tmp_path / "out").read_bytes().decode()
    assert output == translate_text(translator, text)
    assert output.split(end)[4:] == ["BYE", ""]
    assert output.split() == "".join(translator.translate([(text, "")])).split()


def test_an_ordinal_gets_the_targets_ending():
    message = "You are {n, selectordinal, one {#st} two {#nd} few {#rd} other {#th}}."
    outputs = {"You are 1st.": "Vous êtes 1er.", "You are 17th.": "Vous êtes 17e."}
    translator = fake_translator(outputs.get, Pair("en", "fr"))
    expected = "{n, selectordinal, one {Vous êtes #er.} other {Vous êtes #e.}}"
    assert translate_text(translator, message) == expected
    outputs["You are 17th."], warnings = "Vous êtes le 17th.", []
    translator = fake_translator(outputs.get, Pair("en", "fr")).reporting_to(warnings.append)
    translate_text(translator, message)
    assert ["English ending" in warning for warning in warnings] == [True]


@pytest.mark.parametrize("format", ["html", "markdown"])
def test_a_branch_may_hold_a_documents_tags(format):
    message = "{g, select, female {<b>she</b> left} other {they left}}"
    expected = "{g, select, female {<b>SHE</b> LEFT} other {THEY LEFT}}"
    assert translate_text(fake_translator(), message, format) == expected


FILES = "{n, plural, =0 {No files} one {One file} other {# files}}"


@pytest.mark.parametrize(
    ("target", "message", "selectors", "read"),
    [
        ("de", FILES, "=0 one other", "No files|One file|17 files"),
        ("ru", FILES, "=0 one few many other", "No files|21 files|2 files|17 files"),
        ("pl", FILES, "=0 one few many other", "No files|One file|2 files|17 files"),
        ("ja", FILES, "=0 other", "No files|17 files"),
        (
            "ar",
            FILES,
            "=0 one two few many other",
            "No files|One file|2 files|3 files|17 files|100 files",
        ),
        ("de", "{n, plural, =1 {a cat} other {{n} cats}}", "=1 other", "a cat|17 cats"),
        ("fr", "{n, plural, one {a cat} other {# cats}}", "one many other", "1 cat|17 cats"),
        (
            "fr",
            "{n, plural, =1 {a cat} other {# cats}}",
            "=1 one many other",
            "a cat|1 cat|17 cats",
        ),
        ("de", "{n} {n, plural, one {cat} other {cats}}", "one other", "1 cat|17 cats"),
        ("de", "{n, selectordinal, one {top #} two {in #} other {at #}}", "other", "at 17"),
    ],
)
def test_a_plural_gets_the_targets_branches(target, message, selectors, read):
    translator = fake_translator(shifted, Pair("en", target))
    (translation,) = translator.translate([(message, "The input")])
    assert re.findall(r"[,}] ([=\w]+) \{", translation) == selectors.split()
    assert translator.request.submitted == read.split("|")


def test_nested_plurals_do_not_multiply_without_bound():
    message = "{n, plural, other {" * 9 + "go" + "}}" * 9
    (translation,) = fake_translator(shifted, Pair("en", "ar")).translate([(message, "The input")])
    assert 6 <= translation.count("hp") <= 6**3
