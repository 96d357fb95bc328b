"""What every strategy is: a generator that yields Steps, is sent answers, and returns Outcomes."""

from collections.abc import Generator, Sequence
from typing import NamedTuple

from shiftright.errors import ShiftrightError
from shiftright.queries import Answer, Query
from shiftright.results import FinishReason


class Step(NamedTuple):
    """Row i of the next logits follows row parents[i] of the last ones, extended by tokens[i].

    The first step has no parents or tokens: each of its queries reads the prompt's one row.
    """

    parents: Sequence[int]
    tokens: Sequence[int]
    queries: Sequence[Query]


class Outcome(NamedTuple):
    token_ids: Sequence[int]
    logprobs: Sequence[float]
    score: float
    finish_reason: FinishReason


Search = Generator[Step, Sequence[Answer], list[Outcome]]


def dead_end() -> ShiftrightError:
    return ShiftrightError(
        "No token can come next: either the options ban them all, or the checkpoint is damaged "
        "and its logits are not finite."
    )
