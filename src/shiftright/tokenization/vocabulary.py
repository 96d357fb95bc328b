"""What a tokenizer's files must provide, whichever library reads them."""

from collections.abc import Mapping, Sequence
from typing import Protocol


class Vocabulary(Protocol):
    cleans_up: bool  # whether clean_up_tokenization_spaces applies

    def encode(self, text: str, special_tokens: bool, target: bool) -> list[int]: ...

    def encode_escaped(self, text: str) -> list[int]:
        """Encode a prompt without its ESCAPE characters. No token that one hides is found."""

    def decode(self, token_ids: Sequence[int]) -> str:
        """Decode the decoder's tokens, leaving special ones out."""

    def id_of(self, piece: str, target: bool) -> int | None: ...

    def piece(self, token_id: int, target: bool) -> str: ...

    def special_pieces(self) -> set[str]: ...

    def ids(self) -> Mapping[str, int]:
        """Return the id of every piece of the source side."""
