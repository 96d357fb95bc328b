"""Keeps the text that an update needs away from the output, which people publish.

A snapshot may hold text that someone has since removed from the translation. So an entry names it
only by its digest, and it lies in the user's own state folder. A team shares its snapshots by
making a folder `.shiftright` somewhere above the output.
"""

import json
import os
import shutil
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from shiftright.documents.update.units import Removed, Snapshot, SourceFile
from shiftright.errors import ShiftrightError
from shiftright.files.manifest import Output, content_digest, state_folder
from shiftright.files.writing import replacing

SHARED_NAME = ".shiftright"
_FORMAT = 2
_SNAPSHOT, _SAVED = ".draft", ".saved"  # formatters would rewrite a .json file
_SECONDS_KEPT = 90 * 24 * 3600  # an output may go back to a backup, or to another branch


class SnapshotStore:
    """Keeps snapshots and removed texts in a folder for each output, named by their digests."""

    def __init__(self, is_read_only: bool = False) -> None:
        self._is_read_only = is_read_only
        self._own_home = state_folder() / "drafts"
        self._shared_above = cache(_shared_above)
        self._index = cache(_index)
        self.folder = cache(self._folder)

    def _folder(self, path: Path) -> Path:
        shared = self._shared_above(path.parent)
        name = path.relative_to(shared.parent).as_posix() if shared else path
        return (shared or self._own_home) / content_digest(os.fsencode(name))[:16]

    def snapshot(self, output: Output, file: SourceFile) -> Snapshot | None:
        """Return the output's snapshot, or None if it is missing or damaged."""
        format, value = self._get(output, output.entry.snapshot if output.entry else "", _SNAPSHOT)
        if format == 1:
            from shiftright.documents.update.snapshot_format_1 import converted

            return converted(value, file)
        return Snapshot.from_json(value) if format else None

    def removed(self, output: Output) -> Iterator[Removed]:
        if output.entry is None:
            return
        for digest in output.entry.removed:
            format, value = self._get(output, digest, _SAVED)
            if format == 1:
                yield from (Removed(source, text, True) for source, text in value.items())
            elif format:
                yield from (Removed(**one) for one in value)

    def put_snapshot(self, output: Output, snapshot: Snapshot, is_durable: bool) -> str:
        return self._put(output, snapshot.to_json(), _SNAPSHOT, is_durable).stem

    def put_removed(self, output: Output, removed: Sequence[Removed]) -> Path:
        return self._put(output, [one._asdict() for one in removed], _SAVED, is_durable=True)

    def has_known(self, output: Output) -> bool:
        """Whether a job has written this output before."""
        return any(self.folder(output.real).glob(f"*{_SNAPSHOT}"))

    def tidy(self, output: Output) -> None:
        """Delete replaced snapshots: at once where version control has them, and else when old.

        People's saved texts stay.
        """
        entry, is_shared = output.entry, self._shared_above(output.real.parent)
        needed = set()
        if entry:
            needed = {entry.snapshot, *entry.removed}
            for digest in entry.removed:
                self._get(output, digest, _SAVED)  # which fetches it, if the output has moved
        with suppress(OSError):
            for path in (folder := self.folder(output.real)).iterdir():
                is_old = is_shared or time.time() - path.stat().st_mtime > _SECONDS_KEPT
                if is_old and path.suffix == _SNAPSHOT and path.stem not in needed:
                    path.unlink()
            if not needed:
                folder.rmdir()

    def discard(self, record: Path) -> None:
        """Delete the shared snapshots of a record in format 2, once all have been converted."""
        if self._shared_above(record.parent):
            shutil.rmtree(self.folder(record), ignore_errors=True)

    def _get(self, output: Output, digest: str, suffix: str) -> tuple[int, Any]:
        """Return a value's format, which is 0 if there is none, and the value."""
        own = self.folder(output.real) / f"{digest}{suffix}"
        homes = filter(None, [self._shared_above(output.real.parent), self._own_home])
        elsewhere = (self._index(home).get(digest) for home in homes)
        try:
            path = digest and (own if own.is_file() else next(filter(None, elsewhere), None))
            content = path.read_bytes().replace(b"\r\n", b"\n").rstrip() if path else b""
        except OSError:
            content = b""
        if content_digest(content) != digest:
            return 0, None
        if path != own and not self._is_read_only:
            with suppress(OSError):
                _save(own, content, is_durable=False)
        saved = json.loads(content)
        if saved["format"] > _FORMAT:
            raise ShiftrightError(f"{path} is from a later shiftright. Upgrade to use it.")
        return saved["format"], saved["value"]

    def _put(self, output: Output, value: Any, suffix: str, is_durable: bool) -> Path:
        indent = 2 if suffix == _SAVED else None  # people read those
        text = json.dumps({"format": _FORMAT, "value": value}, ensure_ascii=False, indent=indent)
        content = text.encode(errors="backslashreplace")  # for surrogates
        path = self.folder(output.real) / f"{content_digest(content)}{suffix}"
        _save(path, content, is_durable)
        return path


def _save(path: Path, content: bytes, is_durable: bool) -> None:
    path.parent.mkdir(0o700, parents=True, exist_ok=True)
    with replacing(path, 0o600, is_durable=is_durable) as file:
        file.write(content + b"\n")


def _shared_above(folder: Path) -> Path | None:
    return next(
        filter(os.path.isdir, (one / SHARED_NAME for one in [folder, *folder.parents])), None
    )


def _index(home: Path) -> dict[str, Path]:
    """Find every stored file by digest, for an output that has been moved or copied."""
    return {path.stem: path for path in home.glob("*/*")}
