"""Finds where the model repeats itself. Tokens are read as characters, for the regex engine."""

import re
from collections.abc import Iterable

_LOOP = re.compile(r"(.+?)\1{3,}", re.DOTALL)  # the same tokens four times running
_SHORTEST = 12  # tokens; people do say "no, no, no, no"


def find_loops(token_ids: Iterable[int]) -> list[tuple[int, int, int]]:
    """Where each starts, where its first round ends, and where it ends."""
    found = _LOOP.finditer("".join(map(chr, token_ids)))
    return [(m.start(), m.end(1), m.end()) for m in found if len(m[0]) >= _SHORTEST]


def ends_in_loop(token_ids: Iterable[int], tokens: int) -> bool:
    """One of at least that many tokens."""
    found = _LOOP.match("".join(map(chr, token_ids))[::-1])
    return found is not None and len(found[0]) >= tokens
