"""Keeps a control token that a text spells out, such as <|im_end|>, from becoming that token."""

from collections.abc import Collection, Mapping
from typing import Any

# A noncharacter. Within a token's spelling, it hides the token. Encoding then leaves it out.
ESCAPE = "\ufdd0"


class EscapedPrompt(str):
    """A prompt as it reads, which also holds the escaped form that is to be encoded."""

    escaped: str

    @classmethod
    def of(cls, escaped: str) -> "EscapedPrompt":
        prompt = cls(escaped.replace(ESCAPE, ""))
        prompt.escaped = escaped
        return prompt


def escape(value: Any, pieces: Collection[str]) -> Any:
    """Hide these tokens in a text, or in all the texts within lists and dicts."""
    if isinstance(value, str):
        for piece in pieces:
            while len(piece) > 1 and piece in value:  # its occurrences may overlap
                value = value.replace(piece, f"{piece[0]}{ESCAPE}{piece[1:]}")
    elif isinstance(value, Mapping):
        return {escape(key, pieces): escape(item, pieces) for key, item in value.items()}
    elif isinstance(value, list):
        return [escape(item, pieces) for item in value]
    return value
