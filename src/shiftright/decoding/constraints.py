"""The options that speak of text, restated in tokens so that search needs no tokenizer."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from shiftright.decoding.queries import RowProcessors
from shiftright.decoding.timestamps import Timestamps

Tokens = tuple[int, ...]


@dataclass(frozen=True)
class Constraints:
    prefix: Tokens = ()  # the output begins with these
    phrases: Sequence[Tokens] = ()  # and contains each of these
    may_follow_phrase: NDArray[Any] | None = None  # [vocabulary]: False if it would extend a word
    open_phrases: frozenset[int] = frozenset()  # phrases that anything may follow
    end_tokens: Tokens = ()
    stops: Callable[[Tokens], bool] | None = None  # given the generated tokens
    banned: Callable[[Tokens], Sequence[int]] | None = None  # given the whole sequence
    timestamps: Timestamps | None = None
    # Changes a row's processors after all the others, given the generated tokens.
    restrict: Callable[[Tokens, RowProcessors], RowProcessors] | None = None
    restrict_from: int = 0  # the first step at which it does
    # Makes one request's function from its generated tokens to `RowProcessors.allowed`.
    grammar: Callable[[], Callable[[Tokens], bytes | None]] | None = None
