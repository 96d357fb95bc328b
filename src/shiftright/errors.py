"""What users are told when something is wrong."""

import json
from collections.abc import Mapping, Sequence
from importlib.util import find_spec
from pathlib import Path

from shiftright import system


class ShiftrightError(Exception):
    """A problem that the caller can fix. The message names the cause and the way out."""


class Unreadable(ShiftrightError):
    """A file's content cannot be read."""

    def __init__(self, name: str, cause: str, advice: str = "") -> None:
        super().__init__(name, cause, advice)
        self.name, self.cause, self.advice = name, cause, advice

    def __str__(self) -> str:
        return f"Cannot read {self.name}: {self.cause}. {self.advice}".rstrip()


class OtherLanguages(ShiftrightError):
    """A glossary or a memory is for other languages than the translation's."""


class OutOfDate(ShiftrightError):
    """Outputs were kept, and are not what their sources ask for. All other work is done."""

    def __init__(self, reasons: Mapping[Path, str], edited: Sequence[Path] = ()) -> None:
        super().__init__(reasons, edited)
        self.edited = list(edited)  # what a job on a folder would have returned
        self.reasons = dict(reasons)  # a message for each file

    def __str__(self) -> str:
        return "\n".join(self.reasons.values())


class ShiftrightWarning(UserWarning):
    """A result that is worth checking, such as a text that reached its length limit."""


def require_extra(purpose: str, extra: str, *modules: str) -> None:
    if missing := [module for module in modules if find_spec(module) is None]:
        raise ShiftrightError(
            f"{purpose} needs {', '.join(missing)}, from shiftright[{extra}]. "
            f"{_how_to_install(extra)}"
        )


def _how_to_install(extra: str) -> str:
    """Say how to install an extra from this copy's origin, which direct_url.json records."""
    from importlib.metadata import distributions

    records = (found.read_text("direct_url.json") for found in distributions(name="shiftright"))
    origin = json.loads(next(filter(None, records), "{}"))
    if vcs := origin.get("vcs_info"):
        url = f"{vcs['vcs']}+{origin['url']}@{vcs['commit_id']}"
        url = url.replace("file:///", "file://localhost/")  # older pips insist on a host
    elif "archive_info" in origin:
        url = origin["url"]
    else:
        return f"In a clone of shiftright, run: pip install {system.quote(f'.[{extra}]')}"
    return f"Run: pip install {system.quote(f'shiftright[{extra}] @ {url}')}"
