"""What search may ask about rows of logits. A back end answers without handing over the rows."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Scores = NDArray[np.float64]
# (score, row within the query, token, the model's own log-probability). A plain tuple, because
# a step makes hundreds.
TokenCandidate = tuple[float, int, int, float]
Answer = list[TokenCandidate]  # empty if no token is allowed, or if the logits are not finite


class RowProcessors(NamedTuple):
    """Changes to one row's scores."""

    banned: Sequence[int] = ()
    penalized: Sequence[int] = ()
    penalty: float = 1.0  # divides a positive score and multiplies a negative one
    biases: Sequence[tuple[int, float]] = ()  # added to tokens' scores, before the penalty
    transform: Callable[[Scores], Scores] | None = None  # after those; see callbacks.py
    banned_ranges: Sequence[tuple[int, int]] = ()  # from the first token to before the second
    # Last: if the tokens from here on are together likelier than any other, only they are allowed.
    pooled_from: int = 0
    # Before the ranges: token i is banned unless bit i, from the lowest, is set.
    allowed: bytes | None = None


class Best(NamedTuple):
    """The best pairs of row and token, by the row's total plus the edited log-probability."""

    limit: int
    totals: Sequence[float]  # one per row
    processors: Sequence[RowProcessors] = ()  # one per row, or none
    renormalize: bool = False  # make the edited log-probabilities a distribution again
    # One search's own list, in which a back end may keep notes on its recent rows. A row that is
    # like one of those may then be answered from their best tokens alone.
    notes: list[object] | None = None


class Draw(NamedTuple):
    """One row's token, from `sampling.probabilities` of its edited logits."""

    temperature: float
    top_k: int
    top_p: float
    uniform: float
    processors: RowProcessors = RowProcessors()
    min_p: float = 0.0
    typical_p: float = 1.0
    epsilon_cutoff: float = 0.0

    @property
    def filters(self) -> tuple[float, int, float, float, float, float]:
        """Return the arguments of `sampling.probabilities`."""
        later = self.min_p, self.typical_p, self.epsilon_cutoff
        return self.temperature, self.top_k, self.top_p, *later


class Given(NamedTuple):
    """The log-probability of one known token per row."""

    tokens: Sequence[int]


class Everything(NamedTuple):
    """All logits, written to `out`. The answer is empty."""

    out: NDArray[np.float32]  # [rows, vocabulary]


class WithLikeliest(NamedTuple):
    """A query whose answer is followed by each row's likeliest tokens, before any edits.

    They come best first, with a score of 0, and with `~row` as their row.
    """

    query: "Query"
    limit: int


Query = Best | Draw | Given | Everything | WithLikeliest
Pick = Callable[[Scores, Draw], int]  # a draw's token, from scores that are already edited


def row_count(query: Query) -> int:
    match query:
        case Best(_, rows) | Given(rows):
            return len(rows)
        case Everything(out):
            return len(out)
        case WithLikeliest(inner):
            return row_count(inner)
    return 1
