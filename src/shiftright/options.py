"""A decoding request's options: their names, ranges and defaults."""

import difflib
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, Literal

from shiftright.errors import ShiftrightError

MAX_BEAMS = 256
MAX_LENGTH = 10_000_000


@dataclass(frozen=True)
class Options:
    """Names and meanings are transformers'. Lengths without "new" count the prompt too."""

    num_beams: int = 1
    num_return_sequences: int = 1
    length_penalty: float = 1.0
    early_stopping: bool | Literal["never"] = False
    do_sample: bool = False
    temperature: float = 1.0
    top_k: int = 0
    top_p: float = 1.0
    seed: int | None = None
    max_new_tokens: int | None = None
    min_new_tokens: int | None = None
    max_length: int | None = None
    min_length: int = 0
    repetition_penalty: float = 1.0
    no_repeat_ngram_size: int = 0
    suppress_tokens: tuple[int, ...] = ()
    begin_suppress_tokens: tuple[int, ...] = ()
    eos_token_id: tuple[int, ...] = ()
    forced_eos_token_id: tuple[int, ...] = ()
    forced_bos_token_id: int | None = None
    decoder_start_token_id: int | None = None


@dataclass(frozen=True)
class _Kind:
    description: str
    accepts: Callable[[Any], bool]
    convert: Callable[[Any], Any] = lambda value: value


def _whole(low: int, high: int) -> _Kind:
    return _Kind(
        f"a whole number from {low} to {high:,}",
        lambda x: isinstance(x, Integral) and not isinstance(x, bool) and low <= int(x) <= high,
        int,
    )


def _number(description: str, accepts: Callable[[Any], bool]) -> _Kind:
    return _Kind(
        f"a number {description}",
        lambda x: isinstance(x, Real) and not isinstance(x, bool) and accepts(x),
        float,
    )


def _as_tuple(value: Any) -> tuple[Any, ...]:
    return tuple(value) if isinstance(value, list | tuple) else (value,)


_TOKEN = _whole(0, 2**31 - 1)
_TOKENS = _Kind(
    "a token id or a list of them",
    lambda value: all(map(_TOKEN.accepts, _as_tuple(value))),
    lambda value: tuple(map(int, _as_tuple(value))),
)
_KINDS = {
    "num_beams": _whole(1, MAX_BEAMS),
    "num_return_sequences": _whole(1, MAX_BEAMS),
    "length_penalty": _number("from -20 to 20", lambda x: -20 <= x <= 20),
    "early_stopping": _Kind('True, False or "never"', lambda x: type(x) is bool or x == "never"),
    "do_sample": _Kind("True or False", lambda x: type(x) is bool),
    "temperature": _number("of 0 or more", lambda x: 0 <= x < math.inf),
    "top_k": _whole(0, 2**31 - 1),
    "top_p": _number("above 0 and at most 1", lambda x: 0 < x <= 1),
    "seed": _whole(0, 2**64 - 1),
    "max_new_tokens": _whole(1, MAX_LENGTH),
    "min_new_tokens": _whole(0, MAX_LENGTH),
    "max_length": _whole(1, MAX_LENGTH),
    "min_length": _whole(0, MAX_LENGTH),
    "repetition_penalty": _number("from 0.001 to 1000", lambda x: 1e-3 <= x <= 1e3),
    "no_repeat_ngram_size": _whole(0, MAX_LENGTH),
    "suppress_tokens": _TOKENS,
    "begin_suppress_tokens": _TOKENS,
    "eos_token_id": _TOKENS,
    "forced_eos_token_id": _TOKENS,
    "forced_bos_token_id": _TOKEN,
    "decoder_start_token_id": _TOKEN,
}
NAMES = frozenset(_KINDS)
_SAMPLING = ("temperature", "top_k", "top_p")
# None switches these off, as in transformers. For any other option it means "not given".
_CLEARED_BY_NONE = ("forced_bos_token_id", "forced_eos_token_id", "eos_token_id")


def checked(name: str, value: Any) -> Any:
    """The value in its option's own type, or an error that says what the option takes."""
    if name not in _KINDS:
        close = difflib.get_close_matches(name, _KINDS, n=1)
        hint = f"Did you mean {close[0]}?" if close else f"The options are {', '.join(_KINDS)}."
        raise ShiftrightError(f"Unknown option {name}. {hint}")
    kind = _KINDS[name]
    if not kind.accepts(value):
        raise ShiftrightError(f"{name} must be {kind.description}, not {value!r}.")
    return kind.convert(value)


def resolve(defaults: Mapping[str, Any], given: Mapping[str, Any], vocabulary: int) -> Options:
    """Lays the caller's options over the checkpoint's, and refuses a senseless combination."""
    asked = {k: checked(k, v) for k, v in given.items() if v is not None or k not in NAMES}
    overridden = {name for name in given if name in asked or name in _CLEARED_BY_NONE}
    overridden |= {f"{end}_new_tokens" for end in ("min", "max") if f"{end}_length" in asked}
    values = {k: checked(k, v) for k, v in defaults.items() if k not in overridden} | asked

    filters = [name for name in _SAMPLING if name in asked]
    if values.get("temperature") == 0:
        values["do_sample"] = False
    elif filters and asked.get("do_sample") is False:
        raise ShiftrightError(f"{filters[0]} applies to sampling, but do_sample is False.")
    elif filters:
        values["do_sample"] = True
    if filters and "num_beams" not in asked:
        values["num_beams"] = 1

    options = Options(**values)
    _check_combination(options, asked)
    _check_token_ids(options, vocabulary)
    return options


def _check_combination(options: Options, asked: Mapping[str, Any]) -> None:
    independent_samples = options.do_sample and options.num_beams == 1
    if options.num_return_sequences > options.num_beams and not independent_samples:
        raise ShiftrightError(
            f"num_return_sequences is {options.num_return_sequences}, but num_beams is "
            f"{options.num_beams}. Raise num_beams, or sample with one beam."
        )
    for low, high in ("min_new_tokens", "max_new_tokens"), ("min_length", "max_length"):
        if asked.get(low, 0) > asked.get(high, MAX_LENGTH):
            raise ShiftrightError(f"{low} ({asked[low]}) is above {high} ({asked[high]}).")


def _check_token_ids(options: Options, vocabulary: int) -> None:
    for name, kind in _KINDS.items():
        if kind is _TOKEN or kind is _TOKENS:
            for token in _as_tuple(getattr(options, name)):
                if token is not None and token >= vocabulary:
                    raise ShiftrightError(
                        f"{name} holds {token}, but the model's token ids end at {vocabulary - 1}."
                    )
