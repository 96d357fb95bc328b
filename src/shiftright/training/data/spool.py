"""A copy of a run's examples, because a pipe can be read only once.

Each line has an example's place, a tab and its JSON. Before format 3, it had only the JSON.
"""

import hashlib
import json
from collections.abc import Iterable, Iterator
from pathlib import Path

from shiftright.training.data.dropped import Dropped
from shiftright.training.data.reading import LocatedExample, without_empty


def write_spool(
    examples: Iterable[LocatedExample], path: Path, dropped: Dropped
) -> tuple[str, int]:
    """Return the examples' digest, which does not depend on their places, and their number."""
    digest, count = hashlib.sha256(), 0
    with path.open("wb") as file:
        for place, example in without_empty(examples, dropped):
            line = json.dumps(example, ensure_ascii=False).encode() + b"\n"
            file.write(place.encode() + b"\t" + line)
            digest.update(line)
            count += 1
    return digest.hexdigest(), count


def read_spool(path: Path) -> Iterator[LocatedExample]:
    with path.open("rb") as file:
        for line in file:
            place, _, written = line.rpartition(b"\t")
            example = json.loads(written)
            yield place.decode(), (example[0], example[1]) if isinstance(example, list) else example
