"""What users are told when something is wrong."""

from importlib.util import find_spec


class ShiftrightError(Exception):
    """A problem that the caller can fix. The message names the cause and the way out."""


class ShiftrightWarning(UserWarning):
    """A result that is worth checking, such as a text that reached its length limit."""


def require_extra(purpose: str, extra: str, *modules: str) -> None:
    if missing := [module for module in modules if find_spec(module) is None]:
        raise ShiftrightError(
            f"{purpose} needs {', '.join(missing)}, from shiftright[{extra}]. "
            f"In a clone of shiftright, run: pip install '.[{extra}]'"
        )
