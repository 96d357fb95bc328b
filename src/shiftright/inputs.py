"""Checks on the texts that callers give."""

from collections.abc import Iterable, Mapping
from typing import Any

from shiftright.errors import ShiftrightError

MAX_CHARACTERS = 2_000_000  # of one input; checked before tokenising
MAX_TRANSLATED_CHARACTERS = 20_000_000  # of a text or line, which is translated in pieces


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


def labelled(texts: Any, limit: int = MAX_CHARACTERS) -> list[tuple[str, str]]:
    """Each checked text with the name that messages give it."""
    if isinstance(texts, str):
        return [(check_text(texts, "The input", limit), "The input")]
    if isinstance(texts, bytes | Mapping) or not isinstance(texts, Iterable):
        raise ShiftrightError(f"Give a string or a list of strings, not {type(texts).__name__}.")
    texts = list(texts)
    labels = [f"Input {number} of {len(texts)}" for number in range(1, len(texts) + 1)]
    return [(check_text(t, label, limit), label) for t, label in zip(texts, labels, strict=True)]
