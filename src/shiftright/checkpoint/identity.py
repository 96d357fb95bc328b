"""Identifies a model by its weights, whatever its name, processor or precision."""

import hashlib
import re
import secrets
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from shiftright.checkpoint.folder import ADAPTER_CONFIG_FILE, adapter_file, weight_files

_BLOB_NAME = re.compile("[0-9a-f]{64}")  # the hub's cache names a large file by its SHA-256


class WeightsIdentity:
    """A digest of the weights in the first folder and the adapters in the later ones."""

    def __init__(self, folders: Sequence[Path]) -> None:
        base, *adapters = folders
        paths = [base / name for name in weight_files(base)]
        for folder in adapters:
            paths += [folder / ADAPTER_CONFIG_FILE, folder / str(adapter_file(folder))]
        self._versions = [(path.resolve(), _version(path)) for path in paths]

    @cached_property
    def digest(self) -> str:
        """Hash the files. If they have changed since loading, return a random value."""
        if any(version is None or _version(path) != version for path, version in self._versions):
            return secrets.token_hex(16)
        digests = "".join(_sha256(path) for path, _ in self._versions)
        return hashlib.sha256(digests.encode()).hexdigest()[:32]


def _version(path: Path) -> tuple[int, int] | None:
    return (path.stat().st_size, path.stat().st_mtime_ns) if path.is_file() else None


def _sha256(path: Path) -> str:
    if path.parent.name == "blobs" and _BLOB_NAME.fullmatch(path.name):
        return path.name
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
