"""Checks on the texts and token ids that callers give. A label names each in messages."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from numbers import Integral
from typing import Any, TypeVar

from shiftright.errors import ShiftrightError
from shiftright.inputs.kinds import as_python

MAX_CHARACTERS = 2_000_000  # of one input; checked before tokenising
MAX_TRANSLATED_CHARACTERS = 20_000_000  # of a text or line, which is translated in pieces

Prompt = str | list[int]  # a text, or its token ids
T = TypeVar("T")


def check_text(text: Any, label: str, limit: int = MAX_CHARACTERS) -> str:
    if not isinstance(text, str):
        raise ShiftrightError(f"{label} must be a string, not {type(text).__name__}.")
    if len(text) > limit:
        raise ShiftrightError(
            f"{label} has {len(text):,} characters, and the limit is {limit:,}. Split it up."
        )
    try:
        text.encode()
    except UnicodeEncodeError as error:
        raise ShiftrightError(
            f"{label} is not valid Unicode at character {error.start + 1}. Check its encoding."
        ) from None
    return text


def check_token_ids(ids: Any, label: str) -> list[int]:
    ids = as_python(ids)
    if not isinstance(ids, Sequence) or isinstance(ids, str | bytes) or not all(map(_is_id, ids)):
        raise ShiftrightError(f"{label} must be a flat list of whole numbers.")
    return list(map(int, ids))


def check_prompt(given: Any, label: str) -> Prompt:
    if isinstance(given, list | tuple) or getattr(given, "ndim", 0) > 0:
        if any(isinstance(one, str) for one in given):
            raise ShiftrightError(f"{label} must be one text or one list of token ids.")
        return check_token_ids(given, label)
    return check_text(given, label)


def is_one_prompt(given: Any) -> bool:
    """Check whether the input is one string or one list of token ids, and not many."""
    if getattr(given, "ndim", None) == 1 and hasattr(given, "tolist"):
        given = given.tolist()
    are_ids = isinstance(given, list | tuple) and len(given) > 0 and _is_id(given[0])
    return isinstance(given, str) or are_ids


def label_texts(texts: Any, limit: int = MAX_CHARACTERS) -> list[tuple[str, str]]:
    """Check one string or many, and pair each with its label."""
    return label_all(texts, isinstance(texts, str), partial(check_text, limit=limit))


def label_prompts(prompts: Any) -> list[tuple[Prompt, str]]:
    """Check one prompt or many, and pair each with its label."""
    return label_all(prompts, is_one_prompt(prompts), check_prompt)


def label_all(given: Any, is_one: bool, check: Callable[[Any, str], T]) -> list[tuple[T, str]]:
    if is_one:
        return [(check(given, "The input"), "The input")]
    if isinstance(given, bytes | Mapping) or not isinstance(given, Iterable):
        raise ShiftrightError(f"Give a string or a list of strings, not {type(given).__name__}.")
    inputs = list(given)
    labels = [f"Input {number} of {len(inputs)}" for number in range(1, len(inputs) + 1)]
    return [(check(one, label), label) for one, label in zip(inputs, labels, strict=True)]


def label_lazily(inputs: Any, check: Callable[[Any, str], T]) -> Iterator[tuple[T, str]]:
    """Check each input of an iterable as it is read, and pair it with its label."""
    if isinstance(inputs, str | bytes | Mapping) or not isinstance(inputs, Iterable):
        raise ShiftrightError(f"Give an iterable of many inputs, not {type(inputs).__name__}.")
    return ((check(one, f"Input {n}"), f"Input {n}") for n, one in enumerate(inputs, 1))


def _is_id(value: Any) -> bool:
    return type(value) is int or (isinstance(value, Integral) and not isinstance(value, bool))
