"""Tokens as people read them: spaces made visible, and parts of characters shown as bytes."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from shiftright.text.tokenizer import Tokenizer

_BROKEN = "\N{REPLACEMENT CHARACTER}"
_MAX_CHARACTER_BYTES = 4
# Byte-level vocabularies spell a printable byte as itself, and the others from U+0100 on.
_PRINTABLE = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
_BYTE_OF = {chr(byte): byte for byte in _PRINTABLE} | {
    chr(0x100 + place): byte for place, byte in enumerate(sorted({*range(256)} - {*_PRINTABLE}))
}
_VISIBLE = {" ": "·", "\n": "↵", "\t": "⇥"}


@dataclass(frozen=True)
class Token:
    id: int
    text: str  # for display
    part_of: str = ""  # the text that it spells with its neighbours, if it is part of a character


def token(tokenizer: Tokenizer, token_id: int) -> Token:
    return Token(token_id, visible(_own_text(tokenizer, token_id)))


def tokens(tokenizer: Tokenizer, ids: Sequence[int]) -> list[Token]:
    return [
        Token(ids[i], token(tokenizer, ids[i]).text, visible(text.strip()) * (len(run) > 1))
        for run, text in spelled(tokenizer, ids)
        for i in run
    ]


def spelled(tokenizer: Tokenizer, ids: Sequence[int]) -> Iterator[tuple[range, str]]:
    """The shortest runs of tokens that spell whole characters, each with its text."""
    start = 0
    while start < len(ids):
        for end in range(start + 1, min(start + 2 * _MAX_CHARACTER_BYTES, len(ids)) + 1):
            text = tokenizer.decode(ids[start:end], ids[:start])
            if not text.endswith(_BROKEN):
                break
        else:
            end, text = start + 1, _BROKEN
        yield range(start, end), text
        start = end


def visible(text: str) -> str:
    """Controls are escaped, so that none can steer a terminal or reorder a line."""
    return "".join(
        _VISIBLE.get(c) or (ascii(c)[1:-1] if unicodedata.category(c)[0] in "CZ" else c)
        for c in text
    )


def _own_text(tokenizer: Tokenizer, token_id: int) -> str:
    piece = tokenizer.piece(token_id)
    if "▁" in piece:
        return piece.replace("▁", " ")
    text = tokenizer.decode([token_id])
    if match := re.fullmatch("<0x([0-9A-F]{2})>", piece):
        return bytes.fromhex(match[1]).decode(errors="backslashreplace")
    if _BROKEN in text and all(c in _BYTE_OF for c in piece):
        return bytes(_BYTE_OF[c] for c in piece).decode(errors="backslashreplace")
    return text or piece or f"<id {token_id}>"
