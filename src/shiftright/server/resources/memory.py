"""One budget for the memory that all requests work with. A request that does not fit waits."""

import ctypes
import sys
import threading
from dataclasses import dataclass

from shiftright.engine.callers import Caller, this_thread
from shiftright.translation.cancellation import stop_if_cancelled

_CANCELLATION_SECONDS = 0.1  # how often a waiting request looks for its client


@dataclass(eq=False)
class _Share:
    held: int = 0
    wanted: int = 0  # more than `held` while it waits


class MemoryBudget:
    """First come, first served, with backfilling: a request may pass those that it cannot delay.

    Each leaves room for a smaller one, so that large requests never hold up a small one.
    The oldest never waits. If it asks a second time, it alone may overdraw the budget.
    """

    def __init__(self, size: int) -> None:
        self._size = size
        self._max_left_free = size // 4
        self._shares: dict[Caller, _Share] = {}  # in the order in which they first asked
        self._released = threading.Condition()

    @property
    def reserved(self) -> int:
        with self._released:
            return sum(share.held for share in self._shares.values())

    def reserve(self, size: int) -> None:
        """Adds to the share of this thread's caller, and blocks until there is room."""
        caller = this_thread.caller
        with self._released:
            stop_if_cancelled()  # or nobody would release it
            share = self._shares.setdefault(caller, _Share())
            share.wanted = min(share.held + size, self._size - self._max_left_free)
            while share.wanted > share.held and not self._has_room_for(share):
                self._released.wait(_CANCELLATION_SECONDS)
                stop_if_cancelled()
            share.held = share.wanted

    def release(self, caller: Caller) -> int:
        """Free the caller's share, and return its size."""
        with self._released:
            if share := self._shares.pop(caller, None):
                self._released.notify_all()
            return share.held if share else 0

    def _has_room_for(self, share: _Share) -> bool:
        shares = list(self._shares.values())
        earlier = shares[: shares.index(share)]
        if not earlier:  # so that requests which wait for more cannot block each other for ever
            return True
        added = share.wanted - share.held
        needed = added + min(added, self._max_left_free)
        if needed + sum(other.held for other in shares) > self._size:
            return False
        waiting = [other for other in earlier if other.wanted > other.held]
        if not waiting:
            return True
        passed = sum(other.held for other in shares[shares.index(waiting[0]) :])
        return needed + passed + max(other.wanted for other in waiting) <= self._size


def trim_heap() -> None:
    """Give freed memory back to the system. glibc would keep it for the thread that freed it."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)
