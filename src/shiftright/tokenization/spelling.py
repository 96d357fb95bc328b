"""The bytes that each token adds to a text, for rules about words rather than tokens."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from functools import cached_property
from itertools import accumulate

import numpy as np
from numpy.typing import NDArray

from shiftright.tokenization.pipelines import BYTE_PIECE
from shiftright.tokenization.scripts import is_word_character
from shiftright.tokenization.tokenizer import Tokenizer

# Byte-level tokenizers show the printable bytes as themselves and number the rest from 256 on.
_PRINTABLE = [*range(33, 127), *range(161, 173), *range(174, 256)]
BYTE_OF = {chr(byte): byte for byte in _PRINTABLE} | {
    chr(code): byte for code, byte in enumerate(sorted(set(range(256)) - set(_PRINTABLE)), 256)
}


class Spelling:
    def __init__(self, tokenizer: Tokenizer, vocabulary: int) -> None:
        self.tokenizer = tokenizer
        self.vocabulary = vocabulary

    @cached_property
    def byte_level(self) -> bool:
        """Whether Ġ stands for a space. In other vocabularies it is a letter of Maltese."""
        token = self.tokenizer.vocabulary.id_of("Ġ", target=True)
        return token is not None and self.tokenizer.vocabulary.decode([token]) != "Ġ"

    @cached_property
    def tokens(self) -> list[bytes]:
        """Each token's bytes, by id. A special token has none."""
        special = self.tokenizer.vocabulary.special_pieces()
        pieces = map(self.tokenizer.piece, range(self.vocabulary))
        return [b"" if piece in special else self._spell(piece) for piece in pieces]

    @cached_property
    def starts_no_word_part(self) -> NDArray[np.bool_]:
        """[vocabulary]: whether a word that comes before the token stays whole."""
        return np.array([not is_word_character(t.decode(errors="ignore")[:1]) for t in self.tokens])

    def occurrences(self, part: bytes) -> Iterator[tuple[int, int]]:
        """Yield each token that holds `part`, with the offset."""
        joined, starts = self._joined
        at = -1
        while (at := joined.find(part, at + 1)) >= 0:
            token = bisect_right(starts, at) - 1
            yield token, at - starts[token]

    def beginning_with(self, part: bytes) -> list[int]:
        ordered, spell = self._alphabetical, self.tokens.__getitem__
        first = bisect_left(ordered, part, key=spell)
        return ordered[first : bisect_right(ordered, part, key=lambda t: spell(t)[: len(part)])]

    @cached_property
    def _alphabetical(self) -> list[int]:
        return sorted(range(self.vocabulary), key=self.tokens.__getitem__)

    @cached_property
    def _joined(self) -> tuple[bytes, list[int]]:
        starts = accumulate((len(token) + 1 for token in self.tokens), initial=0)
        return b"\xff".join(self.tokens), list(starts)  # 0xff is in no UTF-8 text

    def _spell(self, piece: str) -> bytes:
        if self.byte_level and all(character in BYTE_OF for character in piece):
            return bytes(BYTE_OF[character] for character in piece)
        if BYTE_PIECE.fullmatch(piece):
            return bytes.fromhex(piece[3:5])
        return piece.replace("▁", " ").encode()
