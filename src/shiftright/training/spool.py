"""A copy of a run's records as JSON lines, because a pipe can be read only once."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

from shiftright.training.records import Record, is_empty


def write_spool(records: Iterable[Record], path: Path, dropped: Counter[str]) -> tuple[str, int]:
    """Returns their digest and their number."""
    digest, count = hashlib.sha256(), 0
    with path.open("wb") as file:
        for record in records:
            if is_empty(record):
                dropped["without text" if isinstance(record, str) else "with an empty side"] += 1
                continue
            line = json.dumps(record, ensure_ascii=False).encode() + b"\n"
            file.write(line)
            digest.update(line)
            count += 1
    return digest.hexdigest(), count


def read_spool(path: Path) -> Iterator[Record]:
    with path.open("rb") as file:
        for record in map(json.loads, file):
            yield (record[0], record[1]) if isinstance(record, list) else record
