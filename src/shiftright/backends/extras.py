"""The libraries that come only with the `train` extra."""

from importlib.util import find_spec

from shiftright.errors import ShiftrightError


def require(purpose: str, *modules: str) -> None:
    if missing := [module for module in modules if find_spec(module) is None]:
        raise ShiftrightError(
            f"{purpose} needs {' and '.join(missing)}. Run: pip install 'shiftright[train]'"
        )
