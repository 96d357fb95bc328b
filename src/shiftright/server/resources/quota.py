"""A limit on what all requests together may hold. A request beyond it gets 429."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from shiftright.server.errors import Refusal


class Quota:
    """A count with a limit. Only the event loop changes it, so it needs no lock."""

    def __init__(self, limit: int, what: str) -> None:
        self.used = 0
        self._limit, self._what = limit, what

    @contextmanager
    def borrowing(self) -> Iterator[Callable[[int], None]]:
        """Yields a function that takes an amount. All of it is given back after the block."""
        taken = 0

        def take(amount: int) -> None:
            nonlocal taken
            if self.used + amount > self._limit:
                raise Refusal(
                    f"The server is at its limit of {self._limit:,} {self._what}. "
                    "Try again shortly.",
                    status=429,
                    code="rate_limit_exceeded",
                )
            self.used += amount
            taken += amount

        try:
            yield take
        finally:
            self.used -= taken
