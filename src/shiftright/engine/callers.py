"""Whose jobs are whose, so that the scheduler can share itself out and drop one caller's work."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager


class Caller:
    """A thread, an iterator over a data set, or one request to a server."""

    def __init__(self) -> None:
        self.thread = threading.get_ident()
        self.has_left = False

    @contextmanager
    def acting(self) -> Iterator[None]:
        """Make this caller the owner of the jobs that this thread creates in the block."""
        before, this_thread.caller = this_thread.caller, self
        try:
            yield
        finally:
            this_thread.caller = before

    def leave(self) -> None:
        """Cancel all its jobs, from any thread. Waiting for one then raises an error."""
        self.has_left = True


class _Thread(threading.local):
    def __init__(self) -> None:
        self.caller = Caller()


this_thread = _Thread()
