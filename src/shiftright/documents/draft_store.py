"""Keeps the text that an update needs away from the output, which people publish.

A draft holds a source's sentences, also those that someone has since removed from the translation.
So the record names it only by its digest, and it lies in the user's own state folder. A team shares
its drafts by making a folder `.shiftright` somewhere above the output.
"""

import hashlib
import json
import os
import time
from collections.abc import Set
from contextlib import suppress
from pathlib import Path
from typing import Any

from shiftright.files.writing import replacing

SHARED_NAME = ".shiftright"
_FORMAT = 1
_SUFFIX = ".draft"  # formatters would rewrite a .json file
_SECONDS_KEPT = 90 * 24 * 3600  # an output may go back to a backup, or to another branch


class DraftStore:
    """For the record at one path. Values are anything that JSON holds."""

    def __init__(self, record: Path, is_read_only: bool = False) -> None:
        record, self._is_read_only = record.resolve(), is_read_only
        above = (folder / SHARED_NAME for folder in record.parent.parents)
        self._shared = next(filter(os.path.isdir, above), None)
        self._homes = [*filter(None, [self._shared]), state_folder() / "drafts"]
        name = record.relative_to(self._shared.parent) if self._shared else record
        self.folder = self._homes[0] / content_digest(os.fsencode(name))[:16]
        self.error: OSError | None = None  # why a value could not be saved
        self._others: dict[str, Path] | None = None

    def put(self, value: Any) -> str:
        """Returns its digest. A job goes on without drafts where it has no place for them."""
        text = json.dumps({"format": _FORMAT, "value": value}, ensure_ascii=False)
        return self._save(text.encode(errors="backslashreplace"))  # for surrogates

    def get(self, digest: str) -> Any:
        """None if it is missing or damaged."""
        with suppress(OSError, KeyError):
            path = self.folder / f"{digest}{_SUFFIX}"
            is_own = path.is_file()
            content = (path if is_own else self._elsewhere()[digest]).read_bytes()
            content = content.rstrip()  # a commit hook may have added a line end
            if content_digest(content) == digest:
                if not (is_own or self._is_read_only):
                    self._save(content)
                fields = json.loads(content)
                return fields["value"] if fields["format"] == _FORMAT else None
        return None

    def keep_only(self, digests: Set[str]) -> None:
        """Version control holds a shared folder's earlier drafts, so those go at once."""
        with suppress(OSError):
            for path in (p for p in self.folder.glob(f"*{_SUFFIX}") if p.stem not in digests):
                if self._shared or time.time() - path.stat().st_mtime > _SECONDS_KEPT:
                    path.unlink()

    def _save(self, content: bytes) -> str:
        digest = content_digest(content)
        try:
            self.folder.mkdir(0o700, parents=True, exist_ok=True)
            with replacing(self.folder / f"{digest}{_SUFFIX}", 0o600) as file:
                file.write(content)
        except OSError as error:
            self.error = error
        return digest

    def _elsewhere(self) -> dict[str, Path]:
        """The output may have been moved or copied, or its drafts shared only later."""
        if self._others is None:
            paths = (path for home in self._homes for path in home.glob(f"*/*{_SUFFIX}"))
            self._others = {path.stem: path for path in paths}
        return self._others


def state_folder() -> Path:
    home = os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")
    return Path(home, "shiftright")


def content_digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]
