"""Lets long work outside the engine, such as parsing a document, end when its caller has left."""

from shiftright.engine.callers import this_thread
from shiftright.errors import ShiftrightError


def stop_if_cancelled() -> None:
    """Raise if the caller has left. It is cheap enough to call for each line or token."""
    if this_thread.caller.has_left:
        raise ShiftrightError("The request was cancelled.")
