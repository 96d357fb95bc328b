"""A forked child has only the thread that forks, so no other may be in the middle of a step."""

import threading
import weakref
from functools import partial

from shiftright import system
from shiftright.engine.lanes import wait_for_all_lanes
from shiftright.engine.step_lock import StepLock

_PAUSE_TIMEOUT = 0.2  # seconds

_all: weakref.WeakValueDictionary[int, StepLock] = weakref.WeakValueDictionary()
_forking_thread = threading.local()


def pause_at_forks(lock: StepLock) -> None:
    _all[id(lock)] = lock


def _pause_all() -> None:
    """Pause every scheduler. One may be waiting for another, so on a timeout start over."""
    alive = filter(None, (reference() for reference in _all.valuerefs()))
    wanted = [lock for lock in alive if not lock.is_stepping_here]
    paused: list[StepLock] = []
    _forking_thread.paused = paused
    while len(paused) < len(wanted):
        lock = wanted[len(paused)]
        if lock.try_to_pause(_PAUSE_TIMEOUT):
            paused.append(lock)
        else:
            wanted.insert(0, wanted.pop(len(paused)))
            _resume_all(is_forked_child=False)
    wait_for_all_lanes()


def _resume_all(is_forked_child: bool) -> None:
    while _forking_thread.paused:
        _forking_thread.paused.pop().resume(is_forked_child)


system.at_fork(
    before=_pause_all,
    after_in_parent=partial(_resume_all, is_forked_child=False),
    after_in_child=partial(_resume_all, is_forked_child=True),
)
