"""One input under the four usual ways to decode."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from shiftright.errors import ShiftrightError
from shiftright.explain import labels
from shiftright.explain.labels import Token
from shiftright.generation.request import Request
from shiftright.options import Options
from shiftright.results import Result

# These pick or tune one way to decode, so the four ways do not inherit them.
_OF_ONE_METHOD = {
    *("num_beams", "num_beam_groups", "diversity_penalty", "num_return_sequences"),
    "return_alternatives",
    *("do_sample", "temperature", "top_k", "top_p", "min_p", "typical_p", "epsilon_cutoff"),
}


@dataclass(frozen=True)
class Comparison:
    name: str
    options: dict[str, Any]  # what this way adds to the shared options
    result: Result | None
    tokens: list[Token]
    refusal: str = ""  # why there is no result: the shared options rule this way out


def comparisons(
    new_request: Callable[[Mapping[str, Any]], Request],
    text: str,
    given: Mapping[str, Any],
    traced: Options,
) -> list[Comparison]:
    """Decode the text greedily, with beams, with top-k and with top-p.

    Each method takes its setting from the traced call, if that has one.
    """
    shared = {name: value for name, value in given.items() if name not in _OF_ONE_METHOD}
    sampling = {"num_beams": 1, "temperature": traced.temperature or 1.0, "seed": traced.seed}
    top_p = traced.top_p if traced.top_p < 1 else 0.9
    beams = traced.num_beams if traced.num_beams > 1 else 4
    methods: dict[str, dict[str, Any]] = {
        "greedy": {"num_beams": 1, "do_sample": False},
        "beam": {"num_beams": beams, "do_sample": False},
        "top-k": {**sampling, "top_k": traced.top_k or 50, "top_p": 1.0},
        "top-p": {**sampling, "top_k": 0, "top_p": top_p},
    }
    found = []
    for name, own in methods.items():
        try:
            request = new_request(shared | own | {"num_return_sequences": 1})
            (result,) = request.generate([(text, "The input")])
        except ShiftrightError as error:
            found.append(Comparison(name, own, None, [], str(error)))
        else:
            tokens = labels.tokens(request.tokenizer, result.token_ids)
            found.append(Comparison(name, own, result, tokens))
    return found
