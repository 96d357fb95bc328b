"""What every strategy is: a generator that yields Steps, is sent answers, and returns Outcomes."""

from collections.abc import Callable, Generator, Sequence
from typing import NamedTuple

from shiftright.decoding.queries import Answer, Query
from shiftright.errors import ShiftrightError
from shiftright.results import FinishReason, Result


class Settled(NamedTuple):
    """The token that one of a search's results is certain to have next."""

    number: int  # of the result
    token: int
    logprob: float
    outcome: "Outcome | None" = None  # if the result ends with it, while others go on
    likeliest: Sequence[tuple[int, float]] = ()  # for `top_logprobs`


class Step(NamedTuple):
    """Row i of the next logits follows row parents[i] of the last ones, extended by tokens[i].

    The first step has no parents or tokens: each of its queries reads the prompt's one row.
    """

    parents: Sequence[int]
    tokens: Sequence[int]
    queries: Sequence[Query]
    settled: Sequence[Settled] = ()  # for a stream: those since the last step
    # For a single sequence. Given a guess at its next tokens, the query that would follow each,
    # as far as the length limit allows. It changes nothing in the search.
    lookahead: Callable[[Sequence[int]], list[Query]] | None = None


class Outcome(NamedTuple):
    token_ids: Sequence[int]
    logprobs: Sequence[float]
    score: float
    finish_reason: FinishReason
    top_logprobs: Sequence[list[tuple[int, float]]] = ()
    missing_phrases: Sequence[int] = ()  # indices into the search space's phrases


Search = Generator[Step, Sequence[Answer], list[Outcome]]


def as_result(
    outcomes: Sequence[Outcome], text_of: Callable[[Sequence[int]], str], phrases: Sequence[str]
) -> Result:
    best, *others = (
        Result(
            text_of(outcome.token_ids),
            list(outcome.token_ids),
            list(outcome.logprobs),
            outcome.score,
            outcome.finish_reason,
            top_logprobs=list(outcome.top_logprobs),
            missing_words=[phrases[index] for index in outcome.missing_phrases],
        )
        for outcome in outcomes
    )
    best.alternatives.extend(others)
    return best


def dead_end() -> ShiftrightError:
    return ShiftrightError(
        "No token can come next: either the options ban them all, or the checkpoint is damaged "
        "and its logits are not finite."
    )
