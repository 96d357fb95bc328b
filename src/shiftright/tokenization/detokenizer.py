"""Generated tokens as text: whole at the end, or piece by piece while they come."""

from collections.abc import Sequence

from shiftright.tokenization.tokenizer import Tokenizer

BROKEN = "\ufffd"


def whole_characters(tokenizer: Tokenizer, tokens: Sequence[int], after: Sequence[int]) -> str:
    """Decode the tokens, less a last character whose bytes are still to come."""
    return tokenizer.decode(tokens, after).rstrip(BROKEN)


def before_stop(text: str, stops: Sequence[str]) -> str:
    return text[: min((text.find(stop) for stop in stops if stop in text), default=len(text))]


def ends_at_stop(
    tokenizer: Tokenizer, stops: Sequence[str], tokens: Sequence[int], after: Sequence[int]
) -> bool:
    """Return whether the last few tokens hold a stop string.

    An earlier one would have ended the text.
    """
    first = max(len(tokens) - max(len(stop.encode()) for stop in stops) - 2, 0)
    text = tokenizer.decode(tokens[first:], tokens[:first] or after)
    return any(stop in text for stop in stops)


def overlap(text: str, strings: Sequence[str]) -> int:
    """Return the length of the text's longest ending that begins one of the strings."""
    lengths = (
        n
        for string in strings
        for n in range(1, min(len(string), len(text) + 1))
        if text.endswith(string[:n])
    )
    return max(lengths, default=0)


class Detokenizer:
    """Gives out text once nothing that follows can change it."""

    def __init__(self, tokenizer: Tokenizer, after: Sequence[int]) -> None:
        self._tokenizer = tokenizer
        self._after = tuple(after)
        self.closed = 0  # tokens whose text has all gone out
        self._sent = 0  # characters of the others' text that have gone out

    def push(self, tokens: Sequence[int]) -> str:
        """Take all tokens so far, and return the text that has become final."""
        context, open_tokens = (*self._after, *tokens[: self.closed]), tokens[self.closed :]
        text = whole_characters(self._tokenizer, open_tokens, context)
        end = len(text) - overlap(text, self._tokenizer.clean_ups)
        piece = text[self._sent : end]
        self._sent += len(piece)
        if piece and text[:end] == self._tokenizer.decode(open_tokens, context):
            self.closed, self._sent = len(tokens), 0
        return piece
