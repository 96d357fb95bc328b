"""Where the words of a text begin among its tokens."""

from collections.abc import Sequence
from itertools import pairwise

import regex

from shiftright.tokenization.scripts import UNSPACED

_STARTS_WORD = regex.compile(rf"\s|(?!\p{{M}})[{UNSPACED}]")
_UNSPACED_BOUNDARY = regex.compile(rf"[{UNSPACED}，、；：。！？][{UNSPACED}]")
_STARTS_WITH_MARK = regex.compile(r"[.,;:!?…，。、！？]+(?!\S)|[，。、！？]")
_ENDS_UNSPACED = regex.compile(rf"[{UNSPACED}]\W*$")


def space_between(before: str, after: str) -> str:
    """Return what parts two texts: a space, unless the script has none or punctuation follows."""
    is_unspaced = _UNSPACED_BOUNDARY.fullmatch(before[-1:] + after[:1])
    return "" if not before or is_unspaced or _STARTS_WITH_MARK.match(after) else " "


def word_bounds(token_bytes: Sequence[bytes], token_ids: Sequence[int]) -> list[int]:
    """Return where each word's tokens start, and the last one's end. Punctuation is no word."""
    spellings = [token_bytes[token] for token in token_ids]

    def text(first: int, stop: int) -> str:
        return b"".join(spellings[first:stop]).decode(errors="ignore")

    # A token that begins within a character goes with the one before it.
    whole = [at for at, one in enumerate(spellings) if at and one and one[0] & 0xC0 != 0x80]
    starts = [0]
    for at, stop in pairwise([*whole, len(spellings)]):
        piece, before = text(at, stop), text(starts[-1], at)
        if _STARTS_WORD.match(piece) or (piece[:1].isalnum() and _ENDS_UNSPACED.search(before)):
            starts.append(at)
    spoken = [
        a for a, b in pairwise([*starts, len(spellings)]) if any(map(str.isalnum, text(a, b)))
    ]
    return [0, *spoken[1:], len(spellings)]
