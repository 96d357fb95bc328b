"""What guesses cost on this machine and what they have saved, from a lone sequence's own steps."""

from collections import deque
from itertools import accumulate
from statistics import median_low

_SAMPLES = 5  # of each size of step
_MIN_SAMPLES = 2  # one alone may have been held up by another program
_STEPS_BETWEEN_FITS = 16
_STEPS_KEPT = 256  # then a size is tried again, since the context and the machine's load change
_UNTRIED_ROW_COST = 0.04  # of a plain step; low enough that the next larger size gets its try
_MIN_ROW_COST = 0.02
_EXPLORATION_SHARE = 0.02  # the share of the time that guesses may waste, to find out if they pay
_INITIAL_CREDIT, _MAX_CREDIT = 4.0, 16.0


class GuessLedger:
    """Tracks the cost and gain of guesses. Times are in plain steps, which have no guesses."""

    def __init__(self, max_guesses: int) -> None:
        self.plain_seconds = 0.0
        # The time that 0, 1, 2... guesses add. None is made until a plain step has been timed.
        self.costs = [0.0]
        self.credit = _INITIAL_CREDIT  # the time that guesses have saved, and may now risk
        self._max_rows = 1 + max_guesses
        self._steps = 0
        self._seconds: dict[int, deque[float]] = {}  # by rows
        self._last_step: dict[int, int] = {}

    def begin_text(self) -> None:
        """Forget most of what earlier texts saved, since the next may be harder to guess."""
        self.credit = min(self.credit, _INITIAL_CREDIT)

    def record_step(self, tokens: int, time: float) -> None:
        """Note that so many tokens took this time, by the expected costs."""
        credit = self.credit + tokens * (1 + _EXPLORATION_SHARE) - time
        self.credit = min(max(credit, -_MAX_CREDIT), _MAX_CREDIT)

    def time_step(self, rows: int, seconds: float) -> None:
        self._steps += 1
        self._last_step[rows] = self._steps
        samples = self._seconds.setdefault(rows, deque(maxlen=_SAMPLES))
        samples.append(seconds)
        if 1 < rows <= len(self.costs) and len(samples) <= _MIN_SAMPLES:  # it was untried
            self.record_step(0, min(seconds / self.plain_seconds, rows) - 1 - self.costs[rows - 1])
        if len(samples) < _SAMPLES or self._steps % _STEPS_BETWEEN_FITS == 0:
            self._fit()

    def _fit(self) -> None:
        oldest = self._steps - _STEPS_KEPT
        self._seconds = {n: s for n, s in self._seconds.items() if self._last_step[n] > oldest}
        known = {n: median_low(s) for n, s in self._seconds.items() if len(s) >= _MIN_SAMPLES}
        costs = [0.0]
        if 1 in known:
            plain = min(known.values())  # the first steps are slow, and the next ones have guesses
            self.plain_seconds, untried = plain, 0
            for rows in range(2, self._max_rows + 1):
                # An untried row could take a whole step, so the credit limits how many look cheap.
                untried = 0 if rows in known else untried + 1
                row = _UNTRIED_ROW_COST if untried < self.credit + 1 else 1
                cost = known[rows] / plain - 1 if rows in known else costs[-1] + row
                costs.append(max(cost, (rows - 1) * _MIN_ROW_COST))
        self.costs = list(accumulate(reversed(costs), min))[::-1]  # fewer rows never cost more
