"""Which of the waiting threads runs the next step. The others sleep until they have news."""

import os
import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext

from shiftright.errors import ShiftrightError

_LONGEST_SLEEP = 0.5  # seconds; matters only if Ctrl-C interrupts a handover


class Turns:
    def __init__(self, after_fork: Callable[[], None]) -> None:
        """`after_fork` is a method to call in a forked child, between two steps."""
        _ALL[id(self)] = self
        self._after_fork = weakref.WeakMethod(after_fork)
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
    def forking(self) -> Iterator[None]:
        """A child has only the thread that forks, so no other may be in the middle of a step."""
        parent = os.getpid()
        with nullcontext() if self._holder == threading.get_ident() else self.paused():
            yield
            if os.getpid() != parent:
                self._sleepers.clear()
                self._pausing &= {threading.get_ident()}
                if after_fork := self._after_fork():
                    after_fork()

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


_ALL: weakref.WeakValueDictionary[int, Turns] = weakref.WeakValueDictionary()
_forking_thread = threading.local()


def _pause_for_fork() -> None:
    _forking_thread.pauses = ExitStack()
    for reference in _ALL.valuerefs():
        if turns := reference():
            _forking_thread.pauses.enter_context(turns.forking())


def _resume_after_fork() -> None:
    _forking_thread.pauses.close()


os.register_at_fork(
    before=_pause_for_fork, after_in_parent=_resume_after_fork, after_in_child=_resume_after_fork
)
