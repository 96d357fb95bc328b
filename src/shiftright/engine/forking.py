"""A forked child has only the thread that forks, so no other may be in the middle of a step."""

import threading
import weakref
from functools import partial

from shiftright import system
from shiftright.engine.lanes import wait_for_all_lanes
from shiftright.engine.turns import Turns

_PATIENCE = 0.2  # seconds

_all: weakref.WeakValueDictionary[int, Turns] = weakref.WeakValueDictionary()
_forking_thread = threading.local()


def pause_at_forks(turns: Turns) -> None:
    _all[id(turns)] = turns


def _pause_all() -> None:
    """One model's step may be waiting for another model, so on a delay all are let go again."""
    alive = filter(None, (reference() for reference in _all.valuerefs()))
    wanted = [turns for turns in alive if not turns.is_stepping_here]
    paused: list[Turns] = []
    _forking_thread.paused = paused
    while len(paused) < len(wanted):
        turns = wanted[len(paused)]
        if turns.try_to_pause(_PATIENCE):
            paused.append(turns)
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
