"""A folder of prepared weights, which are mapped into memory and so shared among processes.

An entry is one file: its arrays, an index in JSON, the index's length and the index's SHA-256.
"""

import hashlib
import json
import math
import mmap
import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from shiftright.checkpoint.checkpoint import Checkpoint
from shiftright.checkpoint.identity import WeightsIdentity
from shiftright.checkpoint.tensors import Array
from shiftright.errors import ShiftrightError
from shiftright.files.writing import replacing

VERSION = 1  # raise it with any change to the file, or to how weights are rounded or laid out
DEFAULT_GIB = 20
_ALIGNMENT = 1 << 16  # a whole number of pages on any system
_TRAILER_BYTES = 8 + 32
_ABANDONED_SECONDS = 3600


class CachedWeights(NamedTuple):
    precision: str
    arrays: dict[str, Array]


class WeightCache:
    def __init__(self) -> None:
        self.folder = Path(os.environ.get("SHIFTRIGHT_CACHE") or _default_folder())
        self.limit = _limit_in_bytes()

    def path_for(self, checkpoint: Checkpoint, *settings: str) -> Path | None:
        """Return the entry's path, or None if the files have been replaced since they were opened.

        The digest is then that of the new files, which must never lead to the old weights.
        """
        digest, adapters = self._digest(checkpoint), checkpoint.adapter_digests
        if not checkpoint.parameters.tensors.is_on_disk():
            return None
        described = VERSION, digest, checkpoint.config, settings, *adapters
        return self.folder / f"{_short_hash(described)}.weights"

    def read(self, path: Path) -> CachedWeights | None:
        """Return the entry, unless it is missing or damaged."""
        try:
            with path.open("rb") as file:
                mapping = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        except (OSError, ValueError):  # the latter if it is empty
            return None
        if entry := _checked_entry(mapping):
            with suppress(OSError):  # the folder may be read-only
                os.utime(path)  # as recently used
        return entry

    def write(self, path: Path, entry: CachedWeights) -> None:
        """Make room for the entry and write it, or raise OSError."""
        size = sum(array.nbytes + -array.nbytes % _ALIGNMENT for array in entry.arrays.values())
        if size > self.limit:
            raise OSError(0, "They are larger than SHIFTRIGHT_CACHE_GIB allows")
        self._make_folder()
        path.unlink(missing_ok=True)
        self._evict_down_to(self.limit - size)
        with replacing(path, mode=0o600, is_durable=False) as file:  # a crash fails the checks
            places, sums = {}, []
            for name, array in entry.arrays.items():
                places[name] = file.tell(), array.dtype.name, array.shape
                data = np.ascontiguousarray(array).reshape(-1).view(np.uint8)
                file.writelines([data.data, bytes(-len(data) % _ALIGNMENT)])
                sums.append(_checksum(data))
            index = json.dumps({"precision": entry.precision, "places": places, "sums": sums})
            length = len(index).to_bytes(8, "little")
            file.write(index.encode() + length + hashlib.sha256(index.encode()).digest())

    @contextmanager
    def locked(self, path: Path) -> Iterator[None]:
        """Wait for any other process that is making this entry, and keep others waiting."""
        from filelock import FileLock

        with ExitStack() as held:
            with suppress(OSError, NotImplementedError):  # without a lock, only time is lost
                self._make_folder()
                held.enter_context(FileLock(path.with_suffix(".lock")))
            yield

    def _make_folder(self) -> None:
        self.folder.mkdir(0o700, parents=True, exist_ok=True)

    def _digest(self, checkpoint: Checkpoint) -> str:
        """Return the weights' digest, which is noted so that unchanged files are not read again."""
        files = sorted(path for folder in checkpoint.folders for path in folder.iterdir())
        states = [(str(path.resolve()), _state(path)) for path in files if path.is_file()]
        note = self.folder / f"{_short_hash((checkpoint.folders, states))}.digest"
        with suppress(OSError, ValueError):
            if len(digest := note.read_text("ascii")) == 32:
                return digest
        digest = WeightsIdentity(checkpoint.folders).digest
        checkpoint.parameters.tensors.check_unchanged()
        if not checkpoint.parameters.tensors.is_on_disk():
            return digest
        with suppress(OSError):
            self._make_folder()
            with replacing(note, mode=0o600) as file:
                file.write(digest.encode())
        return digest

    def _evict_down_to(self, limit: int) -> None:
        """Remove the least recently used entries. A process that has one mapped keeps it."""
        for path in self.folder.glob(".shiftright-*.tmp"):  # half-written when a process was killed
            with suppress(OSError):
                if time.time() - path.stat().st_mtime > _ABANDONED_SECONDS:
                    path.unlink()
        entries = []
        for path in self.folder.glob("[0-9a-f]" * 32 + ".weights"):
            with suppress(FileNotFoundError):
                entries.append((path.stat().st_mtime_ns, path.stat().st_size, path))
        for _, size, path in sorted(entries, reverse=True):
            if (limit := limit - size) < 0:
                with suppress(OSError):
                    path.unlink()


def _default_folder() -> Path:
    from platformdirs import user_cache_path

    return user_cache_path("shiftright", appauthor=False)


def _limit_in_bytes() -> int:
    given = os.environ.get("SHIFTRIGHT_CACHE_GIB") or DEFAULT_GIB
    with suppress(ValueError):
        if 0 <= float(given) < math.inf:
            return int(float(given) * 2**30)
    raise ShiftrightError(f"SHIFTRIGHT_CACHE_GIB must be a number of 0 or more, not {given!r}.")


def _state(path: Path) -> tuple[int, ...]:
    status = path.stat()
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _short_hash(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:32]


def _checksum(data: Array) -> str:
    """Return a hash of the sums of the bytes' pieces, which is as fast as reading them."""
    whole = len(data) // _ALIGNMENT * _ALIGNMENT
    sums = data[:whole].view(np.uint64).reshape(-1, _ALIGNMENT // 8).sum(axis=1)
    return hashlib.sha256(sums.tobytes() + data[whole:].tobytes()).hexdigest()[:16]


def _checked_entry(mapping: mmap.mmap) -> CachedWeights | None:
    trailer = mapping[-_TRAILER_BYTES:]
    text = mapping[-_TRAILER_BYTES - int.from_bytes(trailer[:4], "little") : -_TRAILER_BYTES]
    if hashlib.sha256(text).digest() != trailer[8:]:
        return None
    _advise(mapping, "MADV_HUGEPAGE", 0, len(mapping))
    index, arrays = json.loads(text), {}
    everything = np.frombuffer(mapping, np.uint8)
    for (name, place), checksum in zip(index["places"].items(), index["sums"], strict=True):
        start, dtype, shape = place[0], _dtype(place[1]), place[2]
        size = math.prod(shape) * dtype.itemsize
        data = everything[start : start + size]
        if len(data) < size or _checksum(data) != checksum:
            return None
        if len(shape) > 1:  # a table, of which few rows are ever read
            _advise(mapping, "MADV_DONTNEED", start, size)
        arrays[name] = data.view(dtype).reshape(shape)
    return CachedWeights(index["precision"], arrays)


def _dtype(name: str) -> np.dtype[np.generic]:
    if name == "bfloat16":
        import ml_dtypes  # noqa: F401  # teaches NumPy the name
    return np.dtype(name)


def _advise(mapping: mmap.mmap, advice: str, start: int, size: int) -> None:
    with suppress(AttributeError, OSError):  # not every system knows it
        mapping.madvise(getattr(mmap, advice), start, size)
