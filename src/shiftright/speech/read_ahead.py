"""Reads a recording on a thread of its own, since a pipe may keep its reader waiting."""

import atexit
import threading
from collections.abc import Iterable
from contextlib import suppress
from queue import Empty, Queue
from typing import Generic, TypeVar

T = TypeVar("T")

_PATIENCE_SECONDS = 1.0  # for the thread to end; one that waits for a pipe is left behind


class ReadAhead(Generic[T]):
    """Computes an iterator's next few items. It skips None, which only lets it stop sooner."""

    def __init__(self, items: Iterable[T | None]) -> None:
        self.is_at_end = self._is_closed = False
        self._queue = Queue[T | BaseException](maxsize=2)
        self._thread = threading.Thread(target=self._read, args=[items], daemon=True)
        self._thread.start()
        atexit.register(self.close)  # Python's exit would abort a thread that runs C++

    @property
    def is_ready(self) -> bool:
        return not self._queue.empty()

    def take(self, seconds: float) -> T | None:
        """Return the next item, or None if none comes in that time. Raise the iterator's error."""
        with suppress(Empty):
            item = self._queue.get(timeout=seconds)
            if not isinstance(item, BaseException):
                return item
            self.is_at_end = True
            if not isinstance(item, StopIteration):
                raise item
        return None

    def close(self) -> None:
        atexit.unregister(self.close)
        self._is_closed = True
        while self.is_ready:
            self._queue.get()
        self._thread.join(_PATIENCE_SECONDS)

    def _read(self, items: Iterable[T | None]) -> None:
        try:
            for item in items:
                if self._is_closed:
                    return
                if item is not None:
                    self._queue.put(item)
            self._queue.put(StopIteration())
        except BaseException as error:
            self._queue.put(error)
