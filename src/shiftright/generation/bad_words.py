"""Bans words however the model would spell them in tokens."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cache
from itertools import chain

from shiftright.tokenization.scripts import is_word_character
from shiftright.tokenization.spelling import Spelling


class BadWords:
    """Finds tokens that complete a bad word, which must start and end at word boundaries."""

    def __init__(self, words: Sequence[str], spelling: Spelling) -> None:
        self._spelling = spelling
        self._longest = max(len(word.encode()) for word in words)
        self._always: set[int] = set()
        # By the part already written, and whether that must start at a word boundary.
        self._completing: dict[tuple[bytes, bool], list[set[int]]] = defaultdict(list)
        finishing = cache(self._finishing)  # words share their endings
        for word in words:
            self._add(word, finishing)

    def __call__(self, sequence: Sequence[int]) -> list[int]:
        """Return the tokens that would complete a word after this sequence."""
        tokens = self._spelling.tokens
        tail = b"".join(tokens[token] for token in sequence[-self._longest - 4 :])
        banned = list(self._always)
        for start in range(max(len(tail) - self._longest, 0), len(tail) + 1):
            for bounded in (False,) if _ends_in_word(tail[:start]) else (False, True):
                banned += chain(*self._completing.get((tail[start:], bounded), ()))
        return banned

    def _add(self, word: str, finishing: Callable[[bytes, bool], set[int]]) -> None:
        spelled, tokens = word.encode(), self._spelling.tokens
        bounded_left, bounded_right = is_word_character(word[0]), is_word_character(word[-1])
        for cut in range(len(spelled)):
            if completing := finishing(spelled[cut:], bounded_right):
                self._completing[spelled[:cut], bounded_left].append(completing)
        for token, at in self._spelling.occurrences(spelled):
            before, after = tokens[token][:at], tokens[token][at + len(spelled) :]
            is_part = (bounded_left and _ends_in_word(before)) or (
                bounded_right and _starts_in_word(after)
            )
            if before and not is_part:
                self._always.add(token)

    def _finishing(self, rest: bytes, bounded: bool) -> set[int]:
        """Return the tokens that begin with the rest of a word, and make no longer word of it."""
        tokens = self._spelling.tokens
        return {
            token
            for token in self._spelling.beginning_with(rest)
            if not (bounded and _starts_in_word(tokens[token][len(rest) :]))
        }


def _starts_in_word(text: bytes) -> bool:
    return is_word_character(text.decode(errors="ignore")[:1])


def _ends_in_word(text: bytes) -> bool:
    return is_word_character(text[-4:].decode(errors="ignore")[-1:])
