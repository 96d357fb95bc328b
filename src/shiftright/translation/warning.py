"""Issues a warning in the name of the user's own line, however deep the work has gone."""

import inspect
import warnings

from shiftright.errors import ShiftrightWarning


def warn(message: str) -> None:
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").startswith("shiftright."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, ShiftrightWarning, stacklevel=level)
