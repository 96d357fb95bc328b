"""Which of the waiting threads runs the next step. The others sleep until their wait is over."""

import threading
import time
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from shiftright.errors import ShiftrightError

_MAX_SLEEP = 0.5  # seconds; matters only if Ctrl-C interrupts a handover
_POLL_SECONDS = 0.005


class StepLock:
    def __init__(self, after_fork: Callable[[], None]) -> None:
        """`after_fork` is a method to call in a forked child, between two steps."""
        self._after_fork = weakref.WeakMethod(after_fork)
        self._lock = threading.Lock()
        self._holder: int | None = None
        self._pausing: set[int] = set()  # locks are not fair, so steps stand back for these threads
        self._waiters: set[int] = set()  # the threads that need steps, asleep or not
        self._sleepers: dict[threading.Event, Callable[[], bool]] = {}

    def step_until(self, is_ready: Callable[[], bool], step: Callable[[], None]) -> None:
        try:
            self._waiters.add(threading.get_ident())
            while not is_ready():
                if self._is_taken():
                    self._sleep(is_ready)
                    continue
                with self._lock:  # no helper here, since Ctrl-C could leave one half way out
                    try:
                        self._holder = threading.get_ident()
                        if not is_ready():
                            step()
                    finally:
                        self._holder = None
                for wake_up, is_sleeper_ready in self._sleepers.copy().items():
                    if is_sleeper_ready():
                        wake_up.set()
        finally:
            self._waiters.discard(threading.get_ident())
            self._hand_over()

    @contextmanager
    def paused(self) -> Iterator[None]:
        try:
            self._pausing.add(threading.get_ident())
            with self._lock:
                began = time.monotonic()
                yield
                ended = time.monotonic()
        finally:
            self._stop_pausing()
        # So that a run of pauses leaves the steps half of the time, if anyone needs them.
        while self._waiters and time.monotonic() - ended < ended - began:
            time.sleep(min(ended - began, _POLL_SECONDS))

    def try_to_pause(self, seconds: float) -> bool:
        """Hold off all steps until `resume`. Return False if that took longer than `seconds`."""
        self._pausing.add(threading.get_ident())
        if not (is_paused := self._lock.acquire(timeout=seconds)):
            self._stop_pausing()
        return is_paused

    def resume(self, is_forked_child: bool) -> None:
        if is_forked_child:  # it has no other threads
            self._waiters.clear()
            self._sleepers.clear()
            self._pausing.clear()
            if after_fork := self._after_fork():
                after_fork()
        self._lock.release()
        self._stop_pausing()

    @property
    def is_stepping_here(self) -> bool:
        return self._holder == threading.get_ident()

    def _stop_pausing(self) -> None:
        self._pausing.discard(threading.get_ident())
        self._hand_over()

    def _is_taken(self) -> bool:
        return self._lock.locked() or bool(self._pausing)

    def _sleep(self, is_ready: Callable[[], bool]) -> None:
        if self.is_stepping_here:
            raise ShiftrightError("A logits_callback cannot call the model that runs it.")
        wake_up = threading.Event()
        try:
            self._sleepers[wake_up] = is_ready
            # Either may have changed before the wake_up was in place.
            if self._is_taken() and not is_ready():
                wake_up.wait(_MAX_SLEEP)
        finally:
            self._sleepers.pop(wake_up, None)

    def _hand_over(self) -> None:
        """Wake a thread that still needs steps. Those whose wait is over are awake already."""
        if not self._is_taken():
            for wake_up in self._sleepers.copy():
                if not wake_up.is_set():
                    wake_up.set()
                    return
