"""The libraries that come only with an extra."""

from importlib.util import find_spec

from shiftright.errors import ShiftrightError


def require(purpose: str, extra: str, *modules: str) -> None:
    if missing := [module for module in modules if find_spec(module) is None]:
        raise ShiftrightError(
            f"{purpose} needs {', '.join(missing)}, from shiftright[{extra}]. "
            f"In a clone of shiftright, run: pip install '.[{extra}]'"
        )
