"""Scores of given texts: a target after its source, or a text by itself, in windows."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import chain
from typing import Any

from shiftright.engine.teacher_forcing import Scoring
from shiftright.errors import ShiftrightError
from shiftright.generation.datasets import Pending, in_order
from shiftright.generation.request import Request
from shiftright.inputs import kinds
from shiftright.inputs.texts import Prompt, check_prompt, check_text, is_one_prompt, label_prompts
from shiftright.results import Score

Scored = tuple[Prompt, Prompt | None]  # a source and its target


def pair_up(source: Any, target: Any) -> list[tuple[Scored, str]]:
    """Each may be one prompt or many. One source goes with every target."""
    sources = label_prompts(source)
    if target is None:
        return [((text, None), label) for text, label in sources]
    targets = label_prompts(target)
    if is_one_prompt(source):
        sources *= len(targets)
    elif is_one_prompt(target) or len(sources) != len(targets):
        raise ShiftrightError(
            f"Give one source, or as many as there are targets, not {len(sources)} sources and "
            f"{len(targets)} targets."
        )
    return [((s, t), label) for (s, _), (t, label) in zip(sources, targets, strict=True)]


def check_pair(pair: Any, label: str, check: Callable[[Any, str], Prompt] = check_prompt) -> Scored:
    if not isinstance(pair, list | tuple) or len(pair) != 2:
        raise ShiftrightError(f"{label} must be a pair of a source and a target, or None for it.")
    target = None if pair[1] is None else check(pair[1], f"{label}'s target")
    return check(pair[0], label), target


def score(
    request: Request, pairs: list[tuple[Scored, str]], window: int | None, stride: int | None
) -> list[Score]:
    """All are checked before any work starts."""
    pending = [prepare(request, *pair, label, window, stride) for pair, label in pairs]
    return list(in_order(request, pending))


def prepare(
    request: Request,
    source: Prompt,
    target: Prompt | None,
    label: str,
    window: int | None = None,
    stride: int | None = None,
) -> Pending[Score]:
    """The score of the target, or without one, of the source."""
    if target is None:
        jobs = _in_windows(request, source, label, window, stride)
    elif (window, stride) == (None, None):
        jobs = [request.scoring(source, target, label)]
    else:
        raise ShiftrightError("window and stride are for a text that has no target.")
    return Pending(jobs, partial(_join, jobs))


def _in_windows(
    request: Request, source: Prompt, label: str, window: int | None, stride: int | None
) -> list[Scoring]:
    if request.spec.encoder:
        raise ShiftrightError("This model has an encoder, so it scores a target. Give one.")
    if not isinstance(source, list):
        source = request.tokenizer.encode_input(check_text(source, label), request.task)
    limit = request.spec.decoder.max_length
    window = limit if window is None else kinds.whole(2, limit).check("window", window)
    stride = window // 2 if stride is None else kinds.whole(1, window - 1).check("stride", stride)
    return [
        request.self_scoring(source[start:end], label, first - start)
        for start, first, end in _windows(len(source), window, stride)
    ]


def _join(jobs: Sequence[Scoring]) -> Score:
    logprobs = list(chain.from_iterable(job.logprobs for job in jobs))
    return Score(
        list(chain.from_iterable(job.labels for job in jobs)), logprobs, sum(logprobs, 0.0)
    )


def _windows(length: int, window: int, stride: int) -> Iterator[tuple[int, int, int]]:
    """Each window's start, its first token that no earlier one scored, and its end."""
    start, first = 0, 1
    while first < length:
        end = min(start + window, length)
        yield start, first, end
        start, first = start + stride, end
