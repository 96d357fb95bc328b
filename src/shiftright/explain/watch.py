"""Listens in on a running search, and notes what it weighed at each step."""

import zlib
from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from shiftright.decoding.beam import Beams
from shiftright.decoding.hypothesis import Hypothesis
from shiftright.decoding.queries import Answer, Draw, RowProcessors, Scores
from shiftright.decoding.space import SearchSpace
from shiftright.decoding.strategy import Search
from shiftright.explain import limits
from shiftright.generation.request import Request

Method = Literal["greedy", "draw", "beam", "beam_draw", "group", "phrases", "alternative", "forced"]


class Decision(NamedTuple):
    """What chose one token of the result."""

    method: Method
    processors: RowProcessors = RowProcessors()
    draw: Draw | None = None  # the random number and the filters of a sample
    on_logprobs: bool = False  # beams process log-probabilities, and the others logits


class BeamStep(NamedTuple):
    """One step of one group of beams."""

    group: int
    width: int
    space: SearchSpace
    before: list[Hypothesis]
    weighed: Answer  # best first; its rows index `before`
    kept: list[Hypothesis]
    leaders: list[Hypothesis]  # whom each of those follows, or else itself
    finished: list[tuple[float, Hypothesis]]  # the group's pool after this step

    @classmethod
    def of(cls, group: int, beams: Beams, before: list[Hypothesis]) -> "BeamStep":
        after = beams.running, beams.leaders, beams.finished
        return cls(group, beams.width, beams.space, before, beams.weighed or [], *after)


class Watcher:
    """Records the search of one job, which `self.request` must make with `self.watch`."""

    def __init__(self, request: Request) -> None:
        callback = request.options.logits_callback
        self._callback = _RecordedCallback(callback) if callback else None
        self.request = request.with_options(logits_callback=self._callback)

    def watch(self, search: Search, space: SearchSpace, groups: Sequence[Beams]) -> Search:
        """Run the search, and record its steps for as long as a trace has room."""
        self._space = space
        self.beam_steps: list[list[BeamStep]] = []  # per step
        self._draws: list[Draw | None] = []  # per step, of the first sample
        for group in groups:
            group.weighed = []
        step, rows = next(search), 0
        while True:
            first = step.queries[0]
            has_room = len(self.beam_steps) < limits.MAX_STEPS and rows <= limits.MAX_ROWS
            if self._callback:
                self._callback.records = has_room
            active = [(n, group, group.running) for n, group in enumerate(groups) if group.running]
            answers = yield step
            try:
                step = search.send(answers)
            except StopIteration as end:
                return list(end.value)
            finally:
                if has_room:
                    self._draws.append(first if isinstance(first, Draw) else None)
                    self.beam_steps.append([BeamStep.of(*one) for one in active])
            rows += len(step.tokens)

    def decisions_along(self, token_ids: Sequence[int]) -> list[Decision]:
        """Return what chose each token of a beam, or of the first sample."""
        space, hypothesis, found = self._space, Hypothesis(), []
        if self._callback:
            self._callback.replays = True
        for step, token in enumerate(token_ids):
            if step in space.forced:
                found.append(Decision("forced"))
            else:
                method, (processors,) = self._method(step), space.processors(step, [hypothesis])
                draw = self._draws[step] if method == "draw" else None
                found.append(Decision(method, processors, draw, bool(self.beam_steps[0])))
            hypothesis = Hypothesis(hypothesis, token)
        return found

    def _method(self, step: int) -> Method:
        options = self.request.options
        if options.return_alternatives and step == self._space.first_free_step:
            return "alternative"
        if options.num_beams == 1:
            return "draw" if options.do_sample else "greedy"
        if self._space.phrases:
            return "phrases"
        return (
            "beam_draw" if options.do_sample else "group" if options.num_beam_groups > 1 else "beam"
        )


class _RecordedCallback:
    """Replays what a user's callback did. It may count or draw, so it must not run twice."""

    def __init__(self, callback: Callable[[list[int], Any], Any]) -> None:
        self.records, self.replays = True, False
        self._callback = callback
        self._changes: dict[tuple[int, ...], bytes] = {}  # NaN where a score stayed

    def __call__(self, token_ids: list[int], scores: Scores) -> Any:
        key, given = tuple(token_ids), scores.copy()
        if self.replays:
            changes = np.frombuffer(zlib.decompress(self._changes[key]), np.float32)
            return np.where(np.isnan(changes), scores, changes)
        returned = self._callback(token_ids, scores)
        if self.records and np.shape(returned) == given.shape and key not in self._changes:
            with np.errstate(over="ignore"):
                changes = np.where(returned == given, np.nan, returned).astype(np.float32)
            self._changes[key] = zlib.compress(changes.tobytes(), 1)
        return returned
