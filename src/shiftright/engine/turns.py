"""Which of the waiting threads runs the next step. The others sleep until they have news."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from shiftright.errors import ShiftrightError

_LONGEST_SLEEP = 0.5  # seconds; matters only if Ctrl-C interrupts a handover


class Turns:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._holder: int | None = None
        self._pausing: set[int] = set()  # locks are not fair, so steps stand back for these threads
        self._sleepers: dict[threading.Event, Callable[[], bool]] = {}

    def step_until(self, is_ready: Callable[[], bool], step: Callable[[], None]) -> None:
        try:
            while not is_ready():
                if self._is_taken():
                    self._sleep(is_ready)
                    continue
                with self._holding():
                    if not is_ready():
                        step()
                for alarm, has_news in self._sleepers.copy().items():
                    if has_news():
                        alarm.set()
        finally:
            self._hand_over()

    @contextmanager
    def paused(self) -> Iterator[None]:
        try:
            self._pausing.add(threading.get_ident())
            with self._holding():
                yield
        finally:
            self._pausing.discard(threading.get_ident())
            self._hand_over()

    @contextmanager
    def _holding(self) -> Iterator[None]:
        with self._lock:
            try:
                self._holder = threading.get_ident()
                yield
            finally:
                self._holder = None

    def _is_taken(self) -> bool:
        return self._lock.locked() or bool(self._pausing)

    def _sleep(self, is_ready: Callable[[], bool]) -> None:
        if self._holder == threading.get_ident():
            raise ShiftrightError("A logits_callback cannot call the model that runs it.")
        alarm = threading.Event()
        try:
            self._sleepers[alarm] = is_ready
            # Either may have changed before the alarm was in place.
            if self._is_taken() and not is_ready():
                alarm.wait(_LONGEST_SLEEP)
        finally:
            self._sleepers.pop(alarm, None)

    def _hand_over(self) -> None:
        """Wakes a thread that still needs steps. Those with news are awake already."""
        if not self._is_taken():
            for alarm in self._sleepers.copy():
                if not alarm.is_set():
                    alarm.set()
                    return
