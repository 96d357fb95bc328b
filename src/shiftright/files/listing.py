"""Names many files in one message."""

from pathlib import Path

_MOST_NAMED = 20


def listed(paths: list[Path], kind: str = "") -> str:
    more = f" and {len(paths) - _MOST_NAMED:,} more{kind}" if paths[_MOST_NAMED:] else ""
    return ", ".join(map(str, paths[:_MOST_NAMED])) + more
