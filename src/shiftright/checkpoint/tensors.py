"""A folder's tensors, as read-only arrays over its mapped files."""

import hashlib
import json
import math
import mmap
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray
from safetensors import safe_open

from shiftright import system
from shiftright.checkpoint.folder import damaged, weight_files
from shiftright.checkpoint.pickled import Location, locate_pickled
from shiftright.errors import ShiftrightError

Array = NDArray[Any]

_DIGESTED_BYTES = 1 << 24  # at a time


class TensorSource(Protocol):
    def __contains__(self, name: str) -> bool: ...
    def __getitem__(self, name: str) -> Array: ...
    def release(self) -> None: ...
    def check_unchanged(self) -> None: ...
    def is_on_disk(self) -> bool: ...


class _MappedFile:
    def __init__(self, path: Path) -> None:
        self._path = path.absolute()
        self._version = _version(path.stat())
        self._mapping: mmap.mmap | None = None

    def mapping(self) -> mmap.mmap:
        if (mapping := self._mapping) is None:
            with self._path.open("rb") as file:
                mapping = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
            if _version(self._path.stat()) != self._version:
                raise self._changed()
            self._mapping = mapping
        return mapping

    def release(self) -> None:
        if (mapping := self._mapping) is not None:
            self._mapping = system.drop_pages(mapping)

    def check_unchanged(self) -> None:
        with suppress(OSError):  # the mapping outlives a file that is removed or renamed over
            if (now := _version(self._path.stat()))[0] == self._version[0] and now != self._version:
                raise self._changed()

    def is_on_disk(self) -> bool:
        with suppress(OSError):
            return _version(self._path.stat()) == self._version
        return False

    def _changed(self) -> ShiftrightError:
        return ShiftrightError(f"{self._path} changed while it was loading. Load it again.")


class Tensors:
    """Implements TensorSource."""

    def __init__(
        self, folder: Path, rename: Callable[[str], str] = str, files: Sequence[str] = ()
    ) -> None:
        self._files: list[_MappedFile] = []
        self._entries: dict[str, tuple[_MappedFile, Location]] = {}
        for name in files or weight_files(folder):
            self._map(folder / name, rename)

    def __contains__(self, name: str) -> bool:
        return name in self._entries

    def __getitem__(self, name: str) -> Array:
        file, (stored_as, start, shape, strides) = self._entries[name]
        mapping, dtype = file.mapping(), np.dtype(_dtype(name, stored_as))
        if strides is None:
            return np.frombuffer(mapping, dtype, math.prod(shape), start).reshape(shape)
        byte_strides = [stride * dtype.itemsize for stride in strides]
        return np.ascontiguousarray(np.ndarray(shape, dtype, mapping, start, byte_strides))

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)

    def remove(self, name: str) -> None:
        del self._entries[name]

    def are_equal(self, one: str, other: str) -> bool:
        """Compare two tensors, without reading them if they share their storage."""
        is_equal = self._entries[one] == self._entries[other] or np.array_equal(
            self[one], self[other]
        )
        self.release()
        return is_equal

    def digest(self, settings: bytes) -> str:
        """Return a digest of the files' contents, and of the settings that go with them."""
        digest = hashlib.sha256(settings)
        for mapping in map(_MappedFile.mapping, self._files):
            for start in range(0, len(mapping), _DIGESTED_BYTES):
                digest.update(mapping[start : start + _DIGESTED_BYTES])
                self.release()
        return digest.hexdigest()

    def release(self) -> None:
        """Drops the pages read so far from this process's memory. The arrays stay valid."""
        for file in self._files:
            file.release()

    def check_unchanged(self) -> None:
        """Refuse files that changed while they were read, since the weights would be a mix."""
        for file in self._files:
            file.check_unchanged()
            file.release()

    def is_on_disk(self) -> bool:
        """Return whether the paths still lead to the files that are mapped."""
        return all(file.is_on_disk() for file in self._files)

    def _map(self, path: Path, rename: Callable[[str], str]) -> None:
        if not path.exists():
            raise ShiftrightError(
                f"{path.parent} has no {path.name}. Copy the model's weights there."
            )
        try:
            file = _MappedFile(path)
            locate = locate_pickled if path.suffix == ".bin" else _locate_safetensors
            locations = locate(path, file.mapping())
        except ShiftrightError:
            raise
        except Exception as error:  # a broken pickle can raise nearly anything
            raise damaged(path, f"it is cut short or holds no weights ({error})") from None
        self._files.append(file)
        for name, location in locations.items():
            self._entries[rename(name)] = file, location


def _version(status: os.stat_result) -> tuple[int, int, int]:
    return status.st_ino, status.st_size, status.st_mtime_ns


def _locate_safetensors(path: Path, mapping: mmap.mmap) -> dict[str, Location]:
    # The library checks the header against the file. It can only copy tensors, though, so the
    # offsets for mapping them are read here.
    with safe_open(path, "numpy"):
        data_start = 8 + int.from_bytes(mapping[:8], "little")
    return {
        name: Location(entry["dtype"], data_start + entry["data_offsets"][0], entry["shape"], None)
        for name, entry in json.loads(mapping[8:data_start]).items()
        if name != "__metadata__"
    }


def _dtype(name: str, stored_as: str) -> Any:
    match stored_as:
        case "F32":
            return np.float32
        case "F16":
            return np.float16
        case "BF16":
            from ml_dtypes import bfloat16

            return bfloat16
    raise ShiftrightError(
        f"The tensor {name} is stored as {stored_as}. "
        "Use a checkpoint in float32, float16 or bfloat16."
    )
