"""Keeps a job's finished results on disk, so that it resumes after an interruption.

Results are found by a digest of what they came from, so the input may be edited between two runs.
Opening the journal also locks the job's output.
"""

import json
import os
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from shiftright import system
from shiftright.errors import ShiftrightError
from shiftright.files.writing import hidden_beside, is_regular_file

if TYPE_CHECKING:  # else it is imported when needed, to keep the command's start quick
    import sqlite3

JOURNAL_SUFFIX = ".shiftright-resume"

_LOCK_SUFFIX = ".shiftright-lock"
_FORMAT = b"\x03"  # begins every key, so that the rows of another format are never found
_SECONDS_BETWEEN_SAVES = 1.0


class Journal:
    """Finished results in SQLite, by hexadecimal digest. A value is anything that JSON holds."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._database: sqlite3.Connection | None = None
        self._unsaved: list[tuple[str, Any]] = []
        self._saved_at = time.monotonic()
        self.has_saved = path.is_file() and path.stat().st_size > 0

    def get(self, key: str) -> Any:
        """Return the saved value, or None."""
        if not self.has_saved:
            return None
        query = "SELECT value FROM results WHERE key = ?"
        row = self._open().execute(query, [_FORMAT + bytes.fromhex(key)]).fetchone()
        return json.loads(row[0]) if row else None

    def put(self, key: str, value: Any) -> None:
        self._unsaved.append((key, value))
        if time.monotonic() - self._saved_at > _SECONDS_BETWEEN_SAVES:
            self.save()

    def save(self) -> None:
        if self._unsaved:
            rows = [(_FORMAT + bytes.fromhex(k), json.dumps(value)) for k, value in self._unsaved]
            with self._open() as database:
                database.executemany("INSERT OR REPLACE INTO results VALUES (?, ?)", rows)
            self._unsaved, self.has_saved = [], True
        self._saved_at = time.monotonic()

    def close(self) -> None:
        if self._database:
            self._database.close()

    def _open(self) -> "sqlite3.Connection":
        if self._database is None:
            import sqlite3
            from urllib.parse import quote

            with suppress(FileExistsError):
                system.create(self._path, 0o600).close()  # it holds the user's text
            name = quote(os.fsencode(self._path.absolute()), safe="")  # as_uri fails on a share
            # The job's lock covers it, and some network file systems refuse SQLite's own.
            self._database = sqlite3.connect(f"file:{name}?nolock=1", uri=True)
            self._database.execute("PRAGMA cache_size = -256")  # KiB
            self._database.execute(
                "CREATE TABLE IF NOT EXISTS results (key BLOB PRIMARY KEY, value TEXT)"
            )
        return self._database


def journal_beside(output: Path | None) -> AbstractContextManager[Journal | None]:
    """Open an output file's journal. A pipe gets none, since its reader has the finished work."""
    if output is None or not is_regular_file(output):
        return nullcontext()
    return journal_at(hidden_beside(output, JOURNAL_SUFFIX), output)


@contextmanager
def journal_at(path: Path, output: Path) -> Iterator[Journal]:
    """Lock the output and open its journal, which is removed on success."""
    import sqlite3

    with _locking(path.with_name(path.name.replace(JOURNAL_SUFFIX, _LOCK_SUFFIX)), output):
        try:
            with closing(Journal(path)) as journal:
                try:
                    yield journal
                except BaseException:
                    journal.save()
                    raise
            path.unlink(missing_ok=True)
        except sqlite3.Error as error:
            raise ShiftrightError(
                f"Cannot keep the finished work in {path}: {error}. Check that the disk has room, "
                "or delete that file to start afresh."
            ) from None


@contextmanager
def _locking(path: Path, output: Path) -> Iterator[None]:
    from filelock import FileLock, Timeout  # it is slow to import

    if not path.parent.is_dir():  # the lock would make it
        raise ShiftrightError(f"Cannot write {output}: No such file or directory.")
    try:
        lock = FileLock(path, blocking=False).acquire()
    except Timeout:
        raise ShiftrightError(
            f"Another job is writing {output}. Wait for it, or name another output."
        ) from None
    except OSError as error:
        raise ShiftrightError(f"Cannot write {output}: {error.strerror}.") from None
    with lock:
        try:
            yield
        finally:
            with suppress(OSError):
                path.unlink()
