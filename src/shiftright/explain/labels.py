"""Tokens as people read them: spaces made visible, and parts of characters shown as bytes."""

import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from shiftright.tokenization.detokenizer import BROKEN
from shiftright.tokenization.pipelines import BYTE_PIECE
from shiftright.tokenization.spelling import BYTE_OF
from shiftright.tokenization.tokenizer import Tokenizer

_LONGEST_RUN = 12  # a token may end one character and begin the next
_VISIBLE = {" ": "·", "\n": "↵", "\t": "⇥"}


@dataclass(frozen=True)
class Token:
    id: int
    text: str  # for display
    part: str = ""  # such as "猫 1/3", for the first of three tokens that spell one character


def token(tokenizer: Tokenizer, token_id: int, target: bool = True) -> Token:
    """Label a token of the decoder's vocabulary, or without `target`, of the encoder's."""
    return Token(token_id, visible(_own_text(tokenizer, token_id, target)))


def tokens(tokenizer: Tokenizer, ids: Sequence[int], target: bool = True) -> list[Token]:
    found = []
    for run, text in spelled(tokenizer, ids, target):
        for number, index in enumerate(run, 1):
            part = f"{visible(text)} {number}/{len(run)}" if len(run) > 1 else ""
            found.append(replace(token(tokenizer, ids[index], target), part=part))
    return found


def following(tokenizer: Tokenizer, before: Sequence[int], token_id: int) -> Token:
    """Label a possible next token, with the character that it would complete, if any."""
    alone = token(tokenizer, token_id)
    if "\\x" not in alone.text:
        return alone
    return tokens(tokenizer, [*before[-_LONGEST_RUN:], token_id])[-1]


def spelled(tokenizer: Tokenizer, ids: Sequence[int], target: bool) -> Iterator[tuple[range, str]]:
    """Yield the shortest runs of tokens that spell whole characters, each with its text."""
    start = 0
    while start < len(ids):
        if target or tokenizer.piece(ids[start], target) == tokenizer.piece(ids[start]):
            end, text = _whole_characters(tokenizer, ids, start)
        else:  # `decode` knows only the decoder's vocabulary
            end, text = start + 1, _own_text(tokenizer, ids[start], target)
        yield range(start, end), text
        start = end


def visible(text: str) -> str:
    """Make spaces visible, and escape controls so that none can steer a terminal."""
    return "".join(
        _VISIBLE.get(c) or (ascii(c)[1:-1] if unicodedata.category(c)[0] in "CZ" else c)
        for c in text
    )


def _whole_characters(tokenizer: Tokenizer, ids: Sequence[int], start: int) -> tuple[int, str]:
    for end in range(start + 1, min(start + _LONGEST_RUN, len(ids)) + 1):
        text = tokenizer.decode(ids[start:end], ids[:start])
        if not text.endswith(BROKEN):
            return (end, text) if BROKEN not in text else (start + 1, BROKEN)
    return start + 1, BROKEN


def _own_text(tokenizer: Tokenizer, token_id: int, target: bool) -> str:
    piece = tokenizer.piece(token_id, target)
    if "▁" in piece or piece != tokenizer.piece(token_id):
        return piece.replace("▁", " ")
    text = tokenizer.decode([token_id])
    if BYTE_PIECE.fullmatch(piece):
        return bytes.fromhex(piece[3:5]).decode(errors="backslashreplace")
    if BROKEN in text and all(c in BYTE_OF for c in piece):
        return bytes(BYTE_OF[c] for c in piece).decode(errors="backslashreplace")
    return text or piece or f"<id:{token_id}>"
