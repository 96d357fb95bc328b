"""A cache in memory that drops its oldest entries when they expire or it is full."""

import threading
import time
from collections import OrderedDict
from typing import Generic, NamedTuple, TypeVar

T = TypeVar("T")


class Capacity(NamedTuple):
    seconds: float
    size: int  # bytes
    entries: int


class ExpiringCache(Generic[T]):
    def __init__(self, capacity: Capacity) -> None:
        self._capacity = capacity
        self._entries: OrderedDict[str, tuple[T, int, float]] = OrderedDict()  # size and expiry
        self._size = 0
        self._lock = threading.Lock()

    def put(self, key: str, value: T, size: int) -> None:
        """Store a value as the newest entry, even if its key is there already."""
        with self._lock:
            if key in self._entries:
                self._size -= self._entries.pop(key)[1]
            self._entries[key] = value, size, time.monotonic() + self._capacity.seconds
            self._size += size
            self._drop_old()

    def get(self, key: str) -> T | None:
        with self._lock:
            self._drop_old()
            return self._entries[key][0] if key in self._entries else None

    def _drop_old(self) -> None:
        """Drop what has expired or does not fit. The newest entry may be of any size."""
        while count := len(self._entries):
            _, size, expiry = next(iter(self._entries.values()))
            is_crowded = count > self._capacity.entries or self._size > self._capacity.size
            if not (is_crowded and count > 1) and expiry > time.monotonic():
                return
            self._entries.popitem(last=False)
            self._size -= size
