"""Names many files in one message."""

from pathlib import Path

_MAX_NAMED = 20


def listed(paths: list[Path], kind: str = "") -> str:
    more = f" and {len(paths) - _MAX_NAMED:,} more{kind}" if paths[_MAX_NAMED:] else ""
    return ", ".join(map(str, paths[:_MAX_NAMED])) + more
