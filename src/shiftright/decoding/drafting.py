"""Prompt lookup: guesses the next tokens from what followed the same ones earlier in the text."""

from collections.abc import Sequence

_LONGEST_MATCH = 8  # a longer one predicts no better
_PRIOR_WEIGHT = 4  # guesses; the text's own record soon outweighs the prior
_MEMORY = 0.95  # how much of that record outlasts each new guess, since a text may change its ways
_CHARACTERS = 0x110000


class Accuracy:
    """How often guesses of one kind have been right of late."""

    def __init__(self, prior: float) -> None:
        self._prior = prior
        self._right = self._guessed = 0.0

    @property
    def chance(self) -> float:
        return (self._right + self._prior * _PRIOR_WEIGHT) / (self._guessed + _PRIOR_WEIGHT)

    def add(self, is_right: bool) -> None:
        self.forget()
        self._right += is_right
        self._guessed += 1

    def forget(self) -> None:
        self._right *= _MEMORY
        self._guessed *= _MEMORY


class PromptLookup:
    """It learns how often a match of each length is right, also from guesses that nobody used."""

    def __init__(self, prompt: Sequence[int]) -> None:
        self._tokens = list(prompt)
        # One character per token, so that str.rfind does the searching.
        self._text = "".join(chr(token % _CHARACTERS) for token in prompt)
        self._match_length = 0
        self._match_end = 0  # the position of the token that followed the match
        self._by_length = [Accuracy(length / (length + 3)) for length in range(_LONGEST_MATCH + 1)]
        self._find_match()

    def append(self, token: int) -> None:
        length = self._match_length
        is_right = length > 0 and self._tokens[self._match_end] == token
        self._by_length[length].add(is_right)
        self._tokens.append(token)
        self._text += chr(token % _CHARACTERS)
        if is_right:
            self._match_length = min(length + 1, _LONGEST_MATCH)
            self._match_end += 1
        else:
            self._find_match()

    def draft(self, most: int, least_chance: float) -> list[int]:
        """The next tokens, as long as the chance that all of them are right is high enough."""
        draft: list[int] = []
        chance, period = 1.0, len(self._tokens) - self._match_end
        while self._match_length and len(draft) < most:
            chance *= self._by_length[min(self._match_length + len(draft), _LONGEST_MATCH)].chance
            if chance < least_chance:
                break
            draft.append(self._tokens[self._match_end + len(draft) % period])
        return draft

    def _find_match(self) -> None:
        """The latest of the longest earlier runs that end as the text does."""
        self._match_length = 0
        for length in range(1, _LONGEST_MATCH + 1):
            start = self._text.rfind(self._text[-length:], 0, -1)
            if start < 0:
                return
            self._match_length, self._match_end = length, start + length
