"""Which languages a checkpoint translates, and what it needs to be told."""

import re
from collections.abc import Mapping

from shiftright.checkpoint.settings import Task
from shiftright.errors import ShiftrightError


def translation_task(
    tasks: Mapping[str, Task], source: str | None, target: str | None
) -> tuple[str, Task]:
    """The source language and the task for a pair. A language may be left out if it is plain."""
    pairs = {
        (match[1], match[2]): task
        for name, task in tasks.items()
        if (match := re.fullmatch(r"translation_(\w+?)_to_(\w+)", name))
    }
    if not pairs:
        raise ShiftrightError(
            "This model declares no translation task. Choose one that does, such as "
            "google-t5/t5-small, or use generate with a prompt of your own."
        )
    fitting = [pair for pair in pairs if _fits(source, pair[0]) and _fits(target, pair[1])]
    if len(fitting) != 1:
        asked = " ".join(
            f"{word} {code}" for word, code in [("from", source), ("to", target)] if code
        )
        problem = "Name the languages." if fitting else f"This model does not translate {asked}."
        offered = ", ".join(f"{pair[0]} to {pair[1]}" for pair in pairs)
        raise ShiftrightError(f"{problem} It translates {offered}.")
    return fitting[0][0], pairs[fitting[0]]


def _fits(given: str | None, code: str) -> bool:
    """`de` also stands for `DE` and `de-AT`."""
    return given is None or re.split("[-_]", str(given).lower())[0] == code
