"""Keeps a job's finished sentences on disk, so that it resumes after an interruption.

Sentences are found by their content, so the input may be edited between two runs.
"""

import hashlib
import json
import secrets
import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

from shiftright.errors import ShiftrightError
from shiftright.translation.alignment import logprobs
from shiftright.translation.memory import Output
from shiftright.translation.translator import Translator

_SECONDS_BETWEEN_SAVES = 1.0


@contextmanager
def resuming(translator: Translator, path: Path) -> Iterator[Translator]:
    """A translator that uses and extends the journal at `path`, which success removes."""
    journal = _Journal(translator, path)
    try:
        try:
            yield translator.storing_in(journal)
        except BaseException:
            journal.save()
            raise
        finally:
            journal.close()
    except sqlite3.Error as error:
        raise ShiftrightError(
            f"Cannot keep the finished work in {path}: {error}. Check that the disk has room, or "
            "delete that file to start afresh."
        ) from None
    path.unlink(missing_ok=True)


class _Journal:
    def __init__(self, translator: Translator, path: Path) -> None:
        self._generator = translator.generator
        self._recent = translator.store
        self._path = path
        self._database: sqlite3.Connection | None = None
        self._unsaved: list[tuple[str, Output]] = []
        self._saved_at = time.monotonic()
        self._has_saved = path.exists()

    def get(self, sentence: str) -> Output | None:
        if (output := self._recent.get(sentence)) or not self._has_saved:
            return output
        query = "SELECT output FROM sentences WHERE key = ?"
        row = self._opened().execute(query, [self._key(sentence)]).fetchone()
        return Output(*json.loads(row[0])) if row else None

    def put(self, sentence: str, output: Output) -> None:
        self._recent.put(sentence, output)
        self._unsaved.append((sentence, output))
        if time.monotonic() - self._saved_at > _SECONDS_BETWEEN_SAVES:
            self.save()

    def save(self) -> None:
        if self._unsaved:
            rows = [(self._key(sentence), json.dumps(out)) for sentence, out in self._unsaved]
            with self._opened() as database:
                database.executemany("INSERT OR REPLACE INTO sentences VALUES (?, ?)", rows)
            self._unsaved, self._has_saved = [], True
        self._saved_at = time.monotonic()

    def close(self) -> None:
        if self._database:
            self._database.close()

    def _opened(self) -> sqlite3.Connection:
        if self._database is None:
            self._path.touch(0o600)  # it holds the user's text
            self._database = sqlite3.connect(self._path)
            self._database.execute("PRAGMA cache_size = -256")  # KiB
            self._database.execute(
                "CREATE TABLE IF NOT EXISTS sentences (key BLOB PRIMARY KEY, output TEXT)"
            )
        return self._database

    def _key(self, sentence: str) -> bytes:
        return hashlib.sha256(f"{self._fingerprint}\0{sentence}".encode()).digest()[:16]

    @cached_property
    def _fingerprint(self) -> str:
        """Differs with the options, the task's prompt, the weights and the precision."""
        (scores,) = logprobs(self._generator, ["1, 2, 3."], range(5, 13))
        options = self._generator.options
        # Nothing tells whether a callback is the same as in the last run.
        unique = secrets.token_hex() if options.logits_callback else ""
        return repr((options, self._generator.task, scores, unique))
