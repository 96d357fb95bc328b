"""Pauses Python's cycle collector while a document is read."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def pausing_collection() -> Iterator[None]:
    """A reader keeps what it makes, and the collector would go through all that again and again.

    For a large file, that doubles the time. Of several threads, the first ends the pause.
    """
    was_enabled = gc.isenabled()
    if was_enabled:
        gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
