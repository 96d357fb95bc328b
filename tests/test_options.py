import math

import numpy as np
import pytest
import torch
from checkpoints import tiny

from shiftright import ShiftrightError, ShiftrightWarning
from shiftright.options import resolve


def test_the_caller_overrides_the_checkpoint():
    defaults = {"num_beams": 4, "max_new_tokens": 9, "forced_bos_token_id": 0, "min_length": 3}
    given = {
        "num_beams": np.int64(2),
        "max_length": 30,
        "forced_bos_token_id": None,
        "min_length": None,
    }
    options = resolve(defaults, given, 10)
    assert (options.num_beams, options.max_length, options.min_length) == (2, 30, 3)
    assert options.max_new_tokens is options.forced_bos_token_id is None


@pytest.mark.parametrize("given", [{"temperature": 0.5}, {"top_k": 3}, {"top_p": 0.9}])
def test_a_filter_turns_on_sampling_with_one_beam(given):
    options = resolve({"num_beams": 4}, given, 10)
    assert (options.do_sample, options.num_beams) == (True, 1)
    assert resolve({}, given | {"num_beams": 3}, 10).num_beams == 3


@pytest.mark.parametrize("filters", [{"temperature": 1.0}, {"temperature": 0.7, "top_k": 5}])
def test_do_sample_false_wins_over_the_filters(filters):
    options = resolve({"num_beams": 4, "do_sample": True}, {"do_sample": False, **filters}, 10)
    assert (options.do_sample, options.num_beams) == (False, 4)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("wrap", [np.float32, np.float16, np.array, torch.tensor])
def test_numpys_and_pytorchs_values_are_taken_as_pythons(wrap):
    given = {"temperature": wrap(0.5), "do_sample": np.True_, "eos_token_id": np.array([1, 2])}
    plain = {"temperature": 0.5, "do_sample": True, "eos_token_id": [1, 2]}
    assert repr(resolve({}, given, 10)) == repr(resolve({}, plain, 10))


def test_there_is_no_hidden_top_k_and_no_hidden_length_limit():
    assert resolve({}, {"do_sample": True}, 10).top_k == 0
    result = tiny("gpt2").generate("w5", suppress_tokens=[1])
    assert (len(result.token_ids), result.finish_reason) == (699, "length")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"num_beam": 2}, "Did you mean num_beams"),
        ({"colour": None}, "Unknown option colour"),
        ({"num_beams": 1_000_000}, "from 1 to 256"),
        ({"num_beams": 2.0}, "whole number"),
        ({"num_beams": True}, "whole number"),
        ({"temperature": -1}, "0 or more"),
        ({"temperature": math.nan}, "0 or more"),
        ({"temperature": 10**400}, "0 or more"),
        ({"top_p": 0}, "above 0"),
        ({"early_stopping": "sometimes"}, "never"),
        ({"tools": []}, "is for messages"),
        ({"num_return_sequences": 2}, "Raise num_beams"),
        ({"min_new_tokens": 9, "max_new_tokens": 3}, "is above"),
        ({"eos_token_id": [1, 53]}, "end at 52"),
        ({"max_length": 2}, "max_new_tokens instead"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(ShiftrightError, match=message):
        tiny("gpt2").generate("w5 w6", **options)


@pytest.mark.parametrize(
    ("name", "call", "message"),
    [
        ("gpt2", lambda m: m.generate(None), "string"),
        ("gpt2", lambda m: m.generate(b"w5"), "not bytes"),
        ("gpt2", lambda m: m.generate(["w5", 7]), "Input 2 of 2 must be a string"),
        ("gpt2", lambda m: m.generate("\udcff"), "not valid Unicode"),
        ("gpt2", lambda m: m.generate("w5 " * 700), "no room"),
        ("gpt2", lambda m: m.generate("w5 " * 1_000_000), "characters"),
        ("gpt2", lambda m: m.score("w5", ""), "empty"),
        ("gpt2", lambda m: m.score(["w5"], ["w5", "w6"]), "as many as there are targets"),
        ("gpt2", lambda m: m.score("w5 " * 400, "w5 " * 400), "limit is 700"),
        ("gpt2", lambda m: m.logits([53]), "0 to 52"),
        ("gpt2", lambda m: m.logits([-1]), "0 to 52"),
        ("gpt2", lambda m: m.logits([[1]]), "flat list"),
        ("gpt2", lambda m: m.logits([]), "empty"),
        ("gpt2", lambda m: m.logits([1], [1]), "no encoder"),
        ("gpt2", lambda m: m.summarize("w5"), "no summarisation"),
        ("bart", lambda m: m.logits([1]), "needs source_ids"),
        ("bart", lambda m: m.translate("w5", "en", "de"), "no translation task"),
        ("bart", lambda m: m.summarize("w5", num_return_sequences=2), "use generate"),
    ],
)
def test_bad_input_is_refused(name, call, message):
    with pytest.raises(ShiftrightError, match=message):
        call(tiny(name))


def test_empty_input():
    assert tiny("gpt2").generate([]) == []
    assert tiny("bart").summarize(["", " \n"]) == ["", ""]
    start = tiny("gpt2").generate("<s>", max_new_tokens=3)
    assert tiny("gpt2").generate("", max_new_tokens=3) == start


def test_a_cut_summary_is_reported():
    with pytest.warns(ShiftrightWarning, match="cut at the length limit"):
        tiny("bart").summarize("w5 w6", min_new_tokens=4, max_new_tokens=4)
