"""Listens in on a running search, and notes what it weighed at each step."""

import zlib
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, Literal, NamedTuple

import numpy as np

from shiftright.explain import limits
from shiftright.options import Options
from shiftright.queries import Answer, Draw, Edits, Scores
from shiftright.search.beam import Beams
from shiftright.search.hypothesis import Hypothesis
from shiftright.search.rules import Rules
from shiftright.search.strategy import Search

Method = Literal["greedy", "draw", "beam", "beam_draw", "group", "terms", "alternative", "forced"]


class Rule(NamedTuple):
    """What chose one token of the result."""

    method: Method
    edits: Edits = Edits()
    uniform: float | None = None
    on_logprobs: bool = False  # beams edit log-probabilities, and the others logits


class Move(NamedTuple):
    """One step of one group of beams."""

    group: int
    width: int
    end_tokens: frozenset[int]
    before: list[Hypothesis]
    weighed: Answer  # best first; its rows index `before`
    kept: list[Hypothesis]
    finished: list[tuple[float, Hypothesis]]  # the group's pool after this step


class Watcher:
    def __init__(self, options: Options, check_length: Callable[[int], None]) -> None:
        """Decode with `self.options`. `check_length` may refuse a number of steps."""
        self._callback = options.logits_callback and _RecordedCallback(options.logits_callback)
        self.options = replace(options, logits_callback=self._callback)
        self._check_length = check_length

    def watched(self, search: Search, rules: Rules, groups: Sequence[Beams]) -> Search:
        self._rules = rules
        self.moves: list[list[Move]] = []  # per step
        self._uniforms: list[float | None] = []  # per step, of the first sample
        step, rows = next(search), 0
        while True:
            first = step.queries[0]
            self._uniforms.append(first.uniform if isinstance(first, Draw) else None)
            active = [(n, group, group.running) for n, group in enumerate(groups) if group.running]
            answers = yield step
            try:
                step = search.send(answers)
            except StopIteration as end:
                return list(end.value)
            finally:
                self.moves.append(
                    [
                        Move(n, g.width, rules.end_tokens, old, g.weighed, g.running, g.finished)
                        for n, g, old in active
                    ]
                )
            rows += len(step.tokens)
            limits.check_search(len(self.moves) + 1, rows)
            self._check_length(len(self.moves) + 1)

    def rules_along(self, token_ids: Sequence[int]) -> list[Rule]:
        """For each token of the first result."""
        rules, hypothesis, found = self._rules, Hypothesis(), []
        if self._callback:
            self._callback.replays = True
        for step, token in enumerate(token_ids):
            if step in rules.forced:
                found.append(Rule("forced"))
            else:
                method, (edits,) = self._method(step), rules.edits(step, [hypothesis])
                uniform = self._uniforms[step] if method == "draw" else None
                found.append(Rule(method, edits, uniform, bool(self.moves[0])))
            hypothesis = Hypothesis(hypothesis, token)
        return found

    def _method(self, step: int) -> Method:
        options = self.options
        if options.return_alternatives and step == self._rules.first_free_step:
            return "alternative"
        if options.num_beams == 1:
            return "draw" if options.do_sample else "greedy"
        if self._rules.terms:
            return "terms"
        return (
            "beam_draw" if options.do_sample else "group" if options.num_beam_groups > 1 else "beam"
        )


class _RecordedCallback:
    """A user's callback may count or draw, so the trace must not call it a second time."""

    def __init__(self, callback: Callable[[list[int], Any], Any]) -> None:
        self.replays = False
        self._callback = callback
        self._changes: dict[tuple[int, ...], bytes] = {}  # NaN where a score stayed

    def __call__(self, token_ids: list[int], scores: Scores) -> Any:
        key, given = tuple(token_ids), scores.copy()
        if self.replays:
            changes = np.frombuffer(zlib.decompress(self._changes[key]), np.float32)
            return np.where(np.isnan(changes), scores, changes)
        returned = self._callback(token_ids, scores)
        if np.shape(returned) == given.shape and key not in self._changes:
            with np.errstate(over="ignore"):
                changes = np.where(returned == given, np.nan, returned).astype(np.float32)
            self._changes[key] = zlib.compress(changes.tobytes(), 1)
        return returned
