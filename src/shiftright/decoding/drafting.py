"""Guesses at the next tokens: how many are worth checking, and prompt lookup, which makes some."""

from collections.abc import Sequence
from typing import NamedTuple

_MAX_MATCH = 8  # a longer one predicts no better
_PRIOR_WEIGHT = 4  # guesses; the text's own history soon outweighs the prior
_DECAY = 0.95  # of that history per guess, since one part of a text differs from the next
_CODE_POINTS = 0x110000
_MIN_CHANCE = 0.05


class Guess(NamedTuple):
    depth: int  # how many guesses come before it
    token: int
    chance: float  # that it and those are right


def worth_checking(
    guesses: Sequence[Guess], costs: Sequence[float], rate: float
) -> tuple[list[Guess], float]:
    """Return the guesses that gain most, and the gain: their tokens, less `rate` times the cost."""
    ranked = sorted(guesses, key=lambda guess: -guess.chance)[: len(costs) - 1]
    expected, best_gain, best_count = 0.0, 0.0, 0
    for count, guess in enumerate(ranked, 1):
        expected += guess.chance
        if (gain := expected - rate * (costs[count] - costs[0])) > best_gain:
            best_gain, best_count = gain, count
    return ranked[:best_count], best_gain


class Accuracy:
    """How often guesses of one kind have been right of late."""

    def __init__(self, prior: float) -> None:
        self._prior = prior
        self._right = self._guessed = 0.0

    @property
    def chance(self) -> float:
        return (self._right + self._prior * _PRIOR_WEIGHT) / (self._guessed + _PRIOR_WEIGHT)

    def add(self, is_right: bool, weight: float = 1) -> None:
        self.forget()
        self._right += is_right
        self._guessed += weight

    def forget(self) -> None:
        self._right *= _DECAY
        self._guessed *= _DECAY


class PromptLookup:
    """Guesses what followed the same tokens earlier in the text.

    It learns how often a match of each length is right, also from guesses that nobody used.
    """

    def __init__(self, prompt: Sequence[int]) -> None:
        self._tokens = list(prompt)
        # One character per token, so that str.rfind does the searching.
        self._text = "".join(chr(token % _CODE_POINTS) for token in prompt)
        self._match_length = 0
        self._match_end = 0  # the position of the token that followed the match
        self._by_length = [Accuracy(length / (length + 3)) for length in range(_MAX_MATCH + 1)]
        self._find_match()

    def append(self, token: int) -> None:
        length = self._match_length
        is_right = length > 0 and self._tokens[self._match_end] == token
        self._by_length[length].add(is_right)
        self._tokens.append(token)
        self._text += chr(token % _CODE_POINTS)
        if is_right:
            self._match_length = min(length + 1, _MAX_MATCH)
            self._match_end += 1
        else:
            self._find_match()

    def guesses(self, most: int) -> list[Guess]:
        found: list[Guess] = []
        chance, period = 1.0, len(self._tokens) - self._match_end
        while self._match_length and len(found) < most:
            chance *= self._by_length[min(self._match_length + len(found), _MAX_MATCH)].chance
            if chance < _MIN_CHANCE:
                break
            token = self._tokens[self._match_end + len(found) % period]
            found.append(Guess(len(found), token, chance))
        return found

    def _find_match(self) -> None:
        """Find the longest earlier run that ends as the text does, and of those the latest."""
        self._match_length = 0
        for length in range(1, _MAX_MATCH + 1):
            start = self._text.rfind(self._text[-length:], 0, -1)
            if start < 0:
                return
            self._match_length, self._match_end = length, start + length
