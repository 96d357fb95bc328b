"""The kinds of value that options and settings take: how each is described, checked and stored."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

from shiftright.errors import ShiftrightError


def as_python(value: Any) -> Any:
    """Return a NumPy or PyTorch scalar or array as Python's own number or list."""
    return value.tolist() if hasattr(value, "tolist") else value


@dataclass(frozen=True)
class Kind:
    description: str
    accepts: Callable[[Any], bool]
    convert: Callable[[Any], Any] = lambda value: value

    def check(self, name: str, value: Any) -> Any:
        """Return the value in this kind's type, or raise an error that says what `name` takes."""
        if not self.accepts(value := as_python(value)):
            raise ShiftrightError(f"{name} must be {self.description}, not {value!r:.60}.")
        return self.convert(value)


def check_named(kinds: Mapping[str, Kind], name: str, value: Any, noun: str) -> Any:
    """Check a value against the kind for its name. `noun`, such as "option", is for errors."""
    if name not in kinds:
        import difflib

        close = difflib.get_close_matches(name, kinds, n=1)
        hint = f"Did you mean {close[0]}?" if close else f"The {noun}s are {', '.join(kinds)}."
        raise ShiftrightError(f"Unknown {noun} {name}. {hint}")
    return kinds[name].check(name, value)


def one_of(*choices: str) -> Kind:
    return Kind(" or ".join(choices), lambda value: isinstance(value, str) and value in choices)


def whole(low: int, high: int) -> Kind:
    return Kind(
        f"a whole number from {low} to {high:,}",
        lambda x: isinstance(x, Integral) and not isinstance(x, bool) and low <= int(x) <= high,
        int,
    )


def number(description: str, accepts: Callable[[Any], bool]) -> Kind:
    return Kind(
        f"a number {description}",
        lambda x: isinstance(x, Real) and not isinstance(x, bool) and accepts(x),
        float,
    )


def as_tuple(value: Any) -> tuple[Any, ...]:
    return tuple(value) if isinstance(value, list | tuple) else (value,)


TOKEN = whole(0, 2**31 - 1)
TOKENS = Kind(
    "a token id or a list of them",
    lambda value: all(map(TOKEN.accepts, as_tuple(value))),
    lambda value: tuple(map(int, as_tuple(value))),
)
SWITCH = Kind("True or False", lambda value: type(value) is bool)


def text(limit: int) -> Kind:
    return Kind(
        f"a string of up to {limit:,} characters",
        # Lone surrogates are no text, and tokenizers reject them.
        lambda x: (
            isinstance(x, str) and len(x) <= limit and x == x.encode(errors="ignore").decode()
        ),
    )


def texts(limit: int) -> Kind:
    one = text(1000)
    return Kind(
        f"a string or a list of up to {limit:,}, each of 1 to 1,000 characters",
        lambda x: len(as_tuple(x)) <= limit and all(one.accepts(t) and t for t in as_tuple(x)),
        as_tuple,
    )


SEQUENCES = Kind(
    "a list of non-empty lists of token ids",
    lambda x: (
        isinstance(x, list | tuple)
        and all(isinstance(ids, list | tuple) and ids and TOKENS.accepts(ids) for ids in x)
    ),
    lambda x: tuple(map(TOKENS.convert, x)),
)


def _pairs(value: Any) -> tuple[Any, ...]:
    return tuple(value.items() if isinstance(value, Mapping) else value)


def _is_bias(pair: Any) -> bool:
    size = number("", lambda x: -1e9 <= x <= 1e9)
    return (
        isinstance(pair, tuple)
        and len(pair) == 2
        and TOKEN.accepts(pair[0])
        and size.accepts(pair[1])
    )


BIASES = Kind(
    "a mapping from token ids to numbers between -1e9 and 1e9",
    lambda x: isinstance(x, Mapping | tuple) and all(map(_is_bias, _pairs(x))),
    lambda x: tuple((int(token), float(bias)) for token, bias in _pairs(x)),
)


def _schema_text(value: Any) -> str | None:
    try:
        schema = json.loads(value) if isinstance(value, str) else value
        return json.dumps(schema, allow_nan=False) if isinstance(schema, dict) else None
    except (TypeError, ValueError, RecursionError):
        return None


SCHEMA = Kind(
    "a JSON schema, as a dict or as JSON text", lambda x: bool(_schema_text(x)), _schema_text
)
