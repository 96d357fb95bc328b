"""Other libraries' names are answered with ours, and are never accepted."""

import inspect
import re
from pathlib import Path

import pytest
from checkpoints import tiny, tiny_folder

import shiftright
from shiftright import ShiftrightError, options
from shiftright.inputs.other_names import DECODING, LOADING, METHODS, SECTIONS, SPEECH


def names(rows):
    return [(name, row.advice) for row in rows for name in set(" ".join(row[1:]).split())]


def test_each_keyword_gets_its_advice_from_every_call():
    calls = [
        lambda **given: shiftright.load(tiny_folder("gpt2"), **given),
        lambda **given: tiny("gpt2").generate("w5", **given),
        lambda **given: tiny("gpt2").score("w5", "w6", **given),
        lambda **given: tiny("bart").summarize("w5", **given),
    ]
    for name, advice in names([*LOADING, *DECODING, *SPEECH]):
        for call in calls:
            with pytest.raises(ShiftrightError, match=re.escape(advice.replace("`", ""))):
                call(**{name: 1})


def test_each_method_gets_its_advice_and_other_attributes_fail_as_usual():
    for name, advice in names(METHODS):
        with pytest.raises(AttributeError, match=re.escape(advice.replace("`", ""))):
            getattr(tiny("gpt2"), name)
    with pytest.raises(AttributeError, match="no attribute 'colour'"):
        _ = tiny("gpt2").colour


def test_a_slip_in_loads_keywords():
    with pytest.raises(ShiftrightError, match="Did you mean threads"):
        shiftright.load(tiny_folder("gpt2"), thread=1)


def test_the_advice_names_only_what_exists():
    methods = inspect.getmembers(shiftright.Model, inspect.isfunction)
    keywords = [inspect.signature(f).parameters for _, f in [*methods, ("", shiftright.load)]]
    known = {*options.NAMES, *options.CHAT_OPTIONS, *dict(methods), *shiftright.__all__}
    known = known.union(*keywords, shiftright.Result.__annotations__, ["int8"])
    for rows in SECTIONS.values():
        assert {word for row in rows for word in re.findall(r"`([a-z_\d]+)`", row.advice)} <= known


def test_the_page_has_the_same_rows():
    lines = (Path(__file__).parents[1] / "docs" / "switching.md").read_text("utf-8").splitlines()
    rows = [line.split("|")[1:-1] for line in lines if line.startswith("|") and "`" in line]
    found = [
        (advice.strip(), *(" ".join(re.findall(r"\w+", cell)) for cell in cells))
        for *cells, advice in rows
    ]
    assert found == [row for rows in SECTIONS.values() for row in rows]
