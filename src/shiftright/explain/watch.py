"""Listens in on a running search. It sees only Steps and answers, so any strategy will do."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np

from shiftright.engine.jobs import Generation
from shiftright.explain import limits
from shiftright.queries import Answer, Best, Draw, Edits, Given, Query, Scores
from shiftright.search.answers import best_candidates, log_softmax
from shiftright.search.strategy import Search, Step

# "custom": the strategy took all logits and chose by itself.
Method = Literal["greedy", "draw", "beam", "forced", "custom"]


class Rule(NamedTuple):
    """What the search asked about one row of logits."""

    method: Method
    edits: Edits = Edits()
    uniform: float | None = None


@dataclass
class Round:
    """One step of the search. Rows are its running sequences."""

    sequences: list[tuple[int, ...]]
    totals: list[float]  # per row, the score that it is ranked by
    rules: list[Rule]
    scores: dict[tuple[int, int], float] = field(default_factory=dict)  # by row and token
    leading: set[tuple[int, int]] = field(default_factory=set)  # the best of those, one per beam
    kept: list[tuple[int, int]] = field(default_factory=list)  # the next round's rows


def watch(job: Generation, check_length: Callable[[int], None]) -> list[Round]:
    """The list that the job fills as it runs. `check_length` may refuse a number of steps."""
    rounds: list[Round] = []
    new_search = job._new_search
    job._new_search = lambda: _watched(new_search(), rounds, job.width, check_length)
    return rounds


def _watched(
    search: Search, rounds: list[Round], width: int, check_length: Callable[[int], None]
) -> Search:
    rounds.clear()  # an interrupted job begins again
    step = next(search)
    rules = _rules(step)
    now, rows = Round([()] * len(rules), [0.0] * len(rules), rules), 0
    while True:
        rounds.append(now)
        answers = yield step
        whole_rows = _note_answers(now, step.queries, answers, width)
        try:
            step = search.send(answers)
        except StopIteration as end:
            return list(end.value)
        now.kept = list(zip(step.parents, step.tokens, strict=True))
        for row, token in now.kept:
            if (row, token) not in now.scores:
                logprob = whole_rows[row][token] if row in whole_rows else 0.0
                now.scores[row, token] = now.totals[row] + float(logprob)
        sequences = [(*now.sequences[row], token) for row, token in now.kept]
        now = Round(sequences, [now.scores[pair] for pair in now.kept], _rules(step))
        rows += len(sequences)
        limits.check_search(len(rounds) + 1, rows)
        check_length(len(rounds) + 1)


def _rules(step: Step) -> list[Rule]:
    return [rule for query in step.queries for rule in _rules_of(query)]


def _rules_of(query: Query) -> Iterator[Rule]:
    if isinstance(query, Draw):
        drawn = query.temperature > 0
        yield Rule("draw", query.edits, query.uniform) if drawn else Rule("greedy", query.edits)
    elif isinstance(query, Best):
        yield from (Rule("beam", one) for one in query.edits or [Edits()] * len(query.totals))
    elif isinstance(query, Given):
        yield from [Rule("forced")] * len(query.tokens)
    else:
        yield from [Rule("custom")] * len(query.out)


def _note_answers(
    now: Round, queries: Sequence[Query], answers: Sequence[Answer], width: int
) -> dict[int, Scores]:
    """Notes the candidates, and returns the log-probabilities of rows that were read whole."""
    whole_rows: dict[int, Scores] = {}
    first = 0
    for query, answer in zip(queries, answers, strict=True):
        count = len(list(_rules_of(query)))
        totals = now.totals[first : first + count]
        if isinstance(query, Best):
            now.leading |= {(first + row, token) for _, row, token, _ in answer[:width]}
        elif isinstance(query, Draw):
            answer = [(totals[0] + logprob, 0, token, logprob) for *_, token, logprob in answer]
        elif isinstance(query, Given):  # a forced token adds nothing to a total
            answer = [(totals[row], row, token, logprob) for _, row, token, logprob in answer]
        elif np.isfinite(query.out.max(axis=1)).all():
            logprobs = log_softmax(query.out)
            whole_rows |= dict(enumerate(logprobs, first))
            answer = best_candidates(logprobs + np.array(totals)[:, None], logprobs, 2 * width)
        now.scores |= {(first + row, token): score for score, row, token, _ in answer}
        first += count
    return whole_rows
