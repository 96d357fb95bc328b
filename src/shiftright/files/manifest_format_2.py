"""Reads the records of version 0.2.0: JSON lines, in one file for a folder or for one output."""

import hashlib
import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

from shiftright.files.writing import hidden_beside

NAME = ".shiftright-record.jsonl"
Contents = Literal["translations", "transcripts"]  # of a job's folder
FOLDER_RECORDS: dict[str, Contents] = {
    NAME: "translations",
    ".shiftright-transcripts.jsonl": "transcripts",
}
_OWN_RECORDS = (NAME, ".shiftright-transcript.jsonl")  # after a file's name

Version = tuple[dict[str, Any], str | None]  # an entry's fields, and what it was about to replace


def records_of(output: Path) -> list[Path]:
    """Return the places where a record of this file may lie, the nearest first."""
    own = [hidden_beside(output, suffix) for suffix in _OWN_RECORDS]
    return [*own, *(folder / name for folder in output.parents for name in FOLDER_RECORDS)]


def read(record: Path) -> dict[Path, list[Version]]:
    """Return each output's versions. A line that is damaged counts for nothing."""
    outputs: dict[Path, list[Version]] = {}
    with suppress(OSError):
        for line in record.read_bytes().splitlines():
            with suppress(ValueError, LookupError, TypeError, AttributeError):
                fields = json.loads(line)
                own_name = record.name[1:].removesuffix(_OWN_RECORDS[1])
                path = record.parent / (fields["file"] or own_name)
                if ".." in path.parts or record.parent not in path.parents:
                    continue
                if "confirmed" in fields:
                    same = [one for one, _ in outputs[path] if one["output"] == fields["confirmed"]]
                    outputs[path] = [(same[-1], None)]
                else:
                    outputs.setdefault(path, []).append((_fields(fields), fields["replaces"]))
    return outputs


def _fields(old: dict[str, Any]) -> dict[str, Any]:
    """Convert an entry's fields. Its settings depended on the processor, so they stay unknown."""
    source, _, recording = str(old["source"]).partition(" ")
    return {
        **{name: str(old[name]) for name in ("output", "memory", "format", "draft")},
        "source": source,
        "origin": recording and hashlib.sha256(os.fsencode(Path(recording).name)).hexdigest()[:32],
        "languages": list(old["languages"]),
        "has_peoples_text": bool(old["has_matches"] or not old["is_pure"]),
        "removed": [str(old["corrections"])] if old["corrections"] else [],
        "keys": dict(old["keys"]),
    }
