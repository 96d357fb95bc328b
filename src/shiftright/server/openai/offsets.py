"""Cuts a text into the parts that its tokens wrote."""

from collections.abc import Sequence
from itertools import pairwise

# A tokenizer may have changed some characters, so a token's text is sought this far ahead.
_MAX_SKIPPED = 16


def cut_into_tokens(text: str, spellings: Sequence[str]) -> list[str]:
    """Split the text into one part per token. A token that is not in it gets "".

    The text may lack the space before a word, or end early, as it does at a stop string.
    """
    starts, at = [], 0
    for spelled in spellings:
        start, at = _locate(text, spelled, at)
        starts.append(start)
    bounds = [0, *starts[1:], len(text)] if starts else []
    return [text[start:end] for start, end in pairwise(bounds)]


def _locate(text: str, spelled: str, at: int) -> tuple[int, int]:
    for form in spelled, spelled.removeprefix(" "):
        if text.startswith(form, at):
            return at, at + len(form)
        if len(text) - at < len(form) and form.startswith(text[at:]):
            return at, len(text)
    start = text.find(spelled, at, at + len(spelled) + _MAX_SKIPPED)
    return (at, at) if start < 0 else (start, start + len(spelled))
