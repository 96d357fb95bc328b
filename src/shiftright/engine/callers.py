"""Whose jobs are whose, so that the scheduler can share itself out and drop one caller's work."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar


class Caller:
    """Such as one request to a server. Jobs made outside any `acting` block share one caller."""

    def __init__(self) -> None:
        self.has_left = False

    @contextmanager
    def acting(self) -> Iterator[None]:
        """The jobs that this thread makes in the block belong to this caller."""
        token = current_caller.set(self)
        try:
            yield
        finally:
            current_caller.reset(token)

    def leave(self) -> None:
        """From any thread. The next step drops its jobs, and waiting for one raises an error."""
        self.has_left = True


_EVERYONE = Caller()
current_caller = ContextVar("current_caller", default=_EVERYONE)
