"""The output layer at one step: the leading tokens, and the rest of the vocabulary in brief."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from shiftright import sampling
from shiftright.decoding.answers import log_softmax, process
from shiftright.decoding.queries import Draw, Scores
from shiftright.explain.labels import Token
from shiftright.explain.watch import Decision, Method

SHOWN_TOKENS = 10
EXACT_TOKENS = 256
# Tokens whose scores lie this close count as equal. Their summed weight is then off by about
# (width / temperature)² / 24 of itself, and at a low temperature they weigh next to nothing.
_GROUP_WIDTH = 1 / 32


@dataclass(frozen=True)
class RankedToken:
    token: Token
    logit: float
    probability: float  # the model's own, before penalties and filters
    score: float | None  # the logit after bans and penalties; None if banned
    rank: int | None  # by score, from 0
    interval: tuple[float, float] | None  # in a draw, the random numbers that would choose it


@dataclass(frozen=True)
class TracedStep:
    token: Token
    logprob: float
    method: Method
    uniform: float | None  # the random number behind a draw
    candidates: list[RankedToken]  # the leading tokens, and the chosen one
    other_probability: float  # of all other tokens together


class ScoreHistogram(NamedTuple):
    """All allowed tokens, best first, in groups of nearly one score. Candidates stand alone."""

    scores: list[float]
    counts: list[int]


def output_step(
    logits: NDArray[np.float32], chosen: Token, decision: Decision, label: Callable[[int], Token]
) -> tuple[TracedStep, ScoreHistogram]:
    logprobs = log_softmax(logits)
    shift = float(logits.max()) - logprobs.max() if decision.on_logprobs else 0.0
    scores = process(logits.astype(np.float64) - shift, decision.processors) + shift
    order = np.argsort(-scores, kind="stable")
    ranks = np.argsort(order)
    allowed = int(np.isfinite(scores).sum())
    # The model's favourite stays in view when a processor has pushed it down.
    shown = {*order[: min(SHOWN_TOKENS, allowed)].tolist(), chosen.id, int(logits.argmax())}
    intervals = _intervals(scores, decision.draw, shown) if decision.draw else {}
    candidates = [
        RankedToken(
            chosen if i == chosen.id else label(i),
            float(logits[i]),
            float(np.exp(logprobs[i])),
            float(scores[i]) if ranks[i] < allowed else None,
            int(ranks[i]) if ranks[i] < allowed else None,
            intervals.get(i),
        )
        for i in sorted(shown, key=lambda i: ranks[i])
    ]
    others = float(np.exp(np.delete(logprobs, list(shown))).sum())
    uniform = decision.draw.uniform if decision.draw else None
    step = TracedStep(
        chosen, float(logprobs[chosen.id]), decision.method, uniform, candidates, others
    )
    alone = [one.rank for one in candidates if one.rank is not None]
    return step, histogram(scores[order[:allowed]], alone)


def _intervals(scores: Scores, draw: Draw, ids: set[int]) -> dict[int, tuple[float, float]]:
    """Return each token's part of [0, 1), along which the sampler lays them in id order."""
    chances = sampling.probabilities(scores, *draw.filters)
    edges = np.concatenate([[0], chances.cumsum()])
    return {i: (float(edges[i]), float(edges[i + 1])) for i in ids if chances[i]}


def histogram(best_first: Scores, alone: list[int]) -> ScoreHistogram:
    bins = np.floor(best_first / _GROUP_WIDTH)
    edges = [np.arange(EXACT_TOKENS + 1), np.flatnonzero(np.diff(bins)) + 1, alone]
    starts = np.unique(np.concatenate([*edges, np.add(alone, 1)]).astype(int))
    starts = starts[starts < len(best_first)]
    counts = np.diff(starts, append=len(best_first))
    means = np.add.reduceat(best_first, starts) / counts
    return ScoreHistogram(means.round(6).tolist(), counts.tolist())
