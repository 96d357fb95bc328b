"""Recognises a wording that a unit had before, as when an older file has been copied back."""

from collections.abc import Sequence
from typing import Literal

from shiftright.generation.fingerprint import digest

_MAX_REVISIONS = 8  # earlier wordings of one unit

# Digests of a wording and of its source, and whether the model wrote it.
Revisions = Sequence[tuple[str, str, bool]]


def with_revision(history: Revisions, source: str, wording: str, is_models: bool) -> Revisions:
    return [*history, (short_digest(wording), short_digest(source), is_models)][-_MAX_REVISIONS:]


def earlier_source(
    history: Revisions, source: str, wording: str
) -> Literal["undone", "outdated", "stale", None]:
    """Say what a wording is that was there before.

    It is the model's for this source, the model's for an earlier one, or a person's for that.
    """
    found = {
        (was == short_digest(source), is_models)
        for own, was, is_models in history
        if own == short_digest(wording)
    }
    if (True, True) in found:
        return "undone"
    if (True, False) in found or not found:
        return None
    return "outdated" if (False, True) in found else "stale"


def is_edit_of(earlier: str, current: str, wording: str) -> bool:
    """Whether a wording was made of an earlier one, as in a copy that was sent away.

    Then it has most of what set that apart from the current one, and little of the reverse.
    """
    if not earlier:
        return False
    old, new, own = map(_trigrams, (earlier, current, wording))
    only_old, only_new = old - new, new - old
    return 2 * len(only_old & own) > len(only_old) and 2 * len(only_new & own) <= len(only_new)


def _trigrams(text: str) -> set[str]:
    padded = f"\0\0{text.casefold()}\0\0"
    return {padded[at : at + 3] for at in range(len(text) + 2)}


def short_digest(*values: object) -> str:
    return digest(*values)[:12]
