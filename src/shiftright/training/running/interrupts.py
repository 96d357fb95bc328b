"""Holds back Ctrl-C and SIGTERM until the step is finished and saved."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType

from shiftright import system


@contextmanager
def deferred_signals(ignores_repeats: bool) -> Iterator[Callable[[], int]]:
    """Defer the signals, and yield a function that gives the one received, or 0.

    A second Ctrl-C acts at once, unless `ignores_repeats`, which is for torchrun: it repeats
    the signals that it gets.
    """
    received = 0

    def note(number: int, _: FrameType | None) -> None:
        nonlocal received
        if received == number == signal.SIGINT and not ignores_repeats:
            raise KeyboardInterrupt
        received = number

    is_main = threading.current_thread() is threading.main_thread()
    numbers = [signal.SIGINT, *system.TERMINATION_SIGNALS] if is_main else []
    handlers = {number: signal.signal(number, note) for number in numbers}
    try:
        yield lambda: received
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
