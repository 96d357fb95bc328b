"""A copy of a run's records, because a pipe can be read only once.

Each line has a record's place, a tab and its JSON. Before format 3, it had only the JSON.
"""

import hashlib
import json
from collections.abc import Iterable, Iterator
from pathlib import Path

from shiftright.training.dropped import Dropped
from shiftright.training.records import Located, without_empty


def write_spool(records: Iterable[Located], path: Path, dropped: Dropped) -> tuple[str, int]:
    """Return the records' digest, which does not depend on their places, and their number."""
    digest, count = hashlib.sha256(), 0
    with path.open("wb") as file:
        for place, record in without_empty(records, dropped):
            line = json.dumps(record, ensure_ascii=False).encode() + b"\n"
            file.write(place.encode() + b"\t" + line)
            digest.update(line)
            count += 1
    return digest.hexdigest(), count


def read_spool(path: Path) -> Iterator[Located]:
    with path.open("rb") as file:
        for line in file:
            place, _, written = line.rpartition(b"\t")
            record = json.loads(written)
            yield place.decode(), (record[0], record[1]) if isinstance(record, list) else record
