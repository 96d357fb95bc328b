"""Keeps a job's finished sentences on disk, so that it resumes after an interruption.

Sentences are found by their content, so the input may be edited between two runs. The journal is
also the job's lock on its output.
"""

import fcntl
import json
import os
import sqlite3
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from pathlib import Path

from shiftright.documents.fingerprint import digest, fingerprint
from shiftright.errors import ShiftrightError
from shiftright.translation.memory import Candidate
from shiftright.translation.translator import Translator

_FORMAT = 2  # part of every key, so that the rows of another format are never found
_SECONDS_BETWEEN_SAVES = 1.0

Resume = Callable[[Translator], Translator]


@contextmanager
def journal_at(path: Path, output: Path) -> Iterator[Resume]:
    """Yields what makes a translator use and extend the journal. Success removes the journal."""
    with _locked(path, output):
        try:
            with ExitStack() as journals:

                def resume(translator: Translator) -> Translator:
                    journal = _Journal(translator, path)
                    journals.push(lambda failure, *_: journal.close(saves=failure is not None))
                    return translator.storing_in(journal)

                yield resume
            path.unlink(missing_ok=True)
        except sqlite3.Error as error:
            raise ShiftrightError(
                f"Cannot keep the finished work in {path}: {error}. Check that the disk has room, "
                "or delete that file to start afresh."
            ) from None


@contextmanager
def _locked(path: Path, output: Path) -> Iterator[None]:
    while True:
        try:
            descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)  # it holds the user's text
        except OSError as error:
            raise ShiftrightError(f"Cannot write {output}: {error.strerror}.") from None
        with open(descriptor, "rb") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise ShiftrightError(
                    f"Another job is writing {output}. Wait for it, or name another output."
                ) from None
            except OSError:  # some network file systems have no locks
                pass
            if not os.fstat(descriptor).st_nlink:  # a job that has just ended removed it
                continue
            try:
                yield
                return
            finally:
                with suppress(OSError):
                    if (status := os.fstat(descriptor)).st_nlink and not status.st_size:
                        path.unlink()


class _Journal:
    def __init__(self, translator: Translator, path: Path) -> None:
        self._generator = translator.generator
        self._recent = translator.pipeline.store
        self._path = path
        self._database: sqlite3.Connection | None = None
        self._unsaved: list[tuple[str, Sequence[Candidate]]] = []
        self._saved_at = time.monotonic()
        self._has_saved = path.stat().st_size > 0

    def get(self, text: str) -> Sequence[Candidate] | None:
        if (candidates := self._recent.get(text)) or not self._has_saved:
            return candidates
        query = "SELECT output FROM sentences WHERE key = ?"
        row = self._opened().execute(query, [self._key(text)]).fetchone()
        return [Candidate(*fields) for fields in json.loads(row[0])] if row else None

    def put(self, text: str, candidates: Sequence[Candidate]) -> None:
        self._recent.put(text, candidates)
        self._unsaved.append((text, candidates))
        if time.monotonic() - self._saved_at > _SECONDS_BETWEEN_SAVES:
            self._save()

    def close(self, saves: bool) -> None:
        try:
            if saves:
                self._save()
        finally:
            if self._database:
                self._database.close()

    def _save(self) -> None:
        if self._unsaved:
            rows = [(self._key(text), json.dumps(found)) for text, found in self._unsaved]
            with self._opened() as database:
                database.executemany("INSERT OR REPLACE INTO sentences VALUES (?, ?)", rows)
            self._unsaved, self._has_saved = [], True
        self._saved_at = time.monotonic()

    def _opened(self) -> sqlite3.Connection:
        if self._database is None:
            # The job's lock covers it, and on some systems SQLite's own would collide with that.
            self._database = sqlite3.connect(f"{self._path.absolute().as_uri()}?nolock=1", uri=True)
            self._database.execute("PRAGMA cache_size = -256")  # KiB
            self._database.execute(
                "CREATE TABLE IF NOT EXISTS sentences (key BLOB PRIMARY KEY, output TEXT)"
            )
        return self._database

    def _key(self, text: str) -> bytes:
        return bytes.fromhex(digest(_FORMAT, self._fingerprint, text))

    @cached_property
    def _fingerprint(self) -> str:
        return fingerprint(self._generator)
