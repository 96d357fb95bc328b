"""Bans words however the model would spell them in tokens."""

from collections import defaultdict
from collections.abc import Sequence

from shiftright.text.spelling import Spelling, is_word_character


class BadWords:
    """A word counts where it starts at a word boundary and its last token ends at one."""

    def __init__(self, words: Sequence[str], spelling: Spelling) -> None:
        self._spelling = spelling
        self._longest = max(len(word.encode()) for word in words)
        self._always: set[int] = set()
        self._completing: dict[bytes, set[int]] = defaultdict(set)  # by the part already written
        self._needs_boundary: set[bytes] = set()
        for word in words:
            self._add(word)

    def __call__(self, sequence: Sequence[int]) -> list[int]:
        """The tokens that would complete a word after this sequence."""
        tokens = self._spelling.tokens
        tail = b"".join(tokens[token] for token in sequence[-self._longest - 4 :])
        banned = list(self._always)
        for start in range(max(len(tail) - self._longest, 0), len(tail) + 1):
            written = tail[start:]
            if written in self._completing and not (
                written in self._needs_boundary and _ends_in_word(tail[:start])
            ):
                banned += self._completing[written]
        return banned

    def _add(self, word: str) -> None:
        spelled, tokens = word.encode(), self._spelling.tokens
        bounded_left, bounded_right = is_word_character(word[0]), is_word_character(word[-1])
        for cut in range(len(spelled)):
            rest = spelled[cut:]
            for token, at in self._spelling.occurrences(rest, at_start=cut > 0):
                following = tokens[token][at + len(rest) :].decode(errors="ignore")[:1]
                if bounded_right and is_word_character(following):
                    continue
                if not cut and not bounded_left:
                    self._always.add(token)
                elif at == 0:
                    self._completing[spelled[:cut]].add(token)
                    if bounded_left:
                        self._needs_boundary.add(spelled[:cut])
                elif not _ends_in_word(tokens[token][:at]):
                    self._always.add(token)


def _ends_in_word(text: bytes) -> bool:
    return is_word_character(text[-4:].decode(errors="ignore")[-1:])
