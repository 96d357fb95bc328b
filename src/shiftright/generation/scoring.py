"""Scores of given texts: a target after its source, or a text by itself, in windows."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import chain
from typing import Any, cast

from shiftright.engine.teacher_forcing import Scoring
from shiftright.errors import ShiftrightError
from shiftright.families.prompting import NO_TASK
from shiftright.generation.chat_scoring import SCORED_CHAT_OPTIONS, chat_pair
from shiftright.generation.datasets import Pending
from shiftright.generation.request import Request
from shiftright.inputs import kinds
from shiftright.inputs.messages import Message, is_messages
from shiftright.inputs.other_names import refuse_unknown
from shiftright.inputs.padding import Padding
from shiftright.inputs.texts import (
    Prompt,
    check_prompt,
    check_text,
    is_one_prompt,
    label_all,
    label_prompts,
)
from shiftright.results import Score

Scored = tuple[Prompt | Sequence[Message], Prompt | None]  # a source and its target

_KEYWORDS = ("window", "stride", "cache_salt", *SCORED_CHAT_OPTIONS)


def pair_up(source: Any, target: Any) -> list[tuple[Scored, str]]:
    """Return labelled pairs, from one prompt or many each. One source goes with every target."""
    is_one = is_messages(source) or is_one_prompt(source)
    sources = label_all(source, is_one, _check_source)
    if target is None:
        return [((text, None), label) for text, label in sources]
    targets = label_prompts(target)
    if is_one:
        sources *= len(targets)
    elif is_one_prompt(target) or len(sources) != len(targets):
        raise ShiftrightError(
            f"Give one source, or as many as there are targets, not {len(sources)} sources and "
            f"{len(targets)} targets."
        )
    return [((s, t), label) for (s, _), (t, label) in zip(sources, targets, strict=True)]


def check_pair(pair: Any, label: str, padding: Padding) -> Scored:
    if not isinstance(pair, list | tuple) or len(pair) != 2:
        raise ShiftrightError(f"{label} must be a pair of a source and a target, or None for it.")
    source, target = pair
    return (
        source if is_messages(source) else padding.check_prompt(source, label),
        None if target is None else padding.check_prompt(target, f"{label}'s target"),
    )


def _check_source(given: Any, label: str) -> Any:
    return given if is_messages(given) else check_prompt(given, label)


class Scorer:
    def __init__(self, request: Request, given: Mapping[str, Any]) -> None:
        refuse_unknown(given, _KEYWORDS, "score", "datasets")
        self.request = request
        self._window, self._stride = given.get("window"), given.get("stride")
        self._chat_options = {name: given[name] for name in SCORED_CHAT_OPTIONS if given.get(name)}

    def prepare(self, pair: Scored, label: str) -> Pending[Score]:
        """Make the jobs that score the target, or without one, the source."""
        (source, target), request = cast(tuple[Prompt, Prompt | None], pair), self.request
        if is_messages(source):
            if request.task != NO_TASK:
                raise ShiftrightError(f"{label} is messages, so leave out the languages.")
            ends, options = request.options.eos_token_id, self._chat_options
            source, target = chat_pair(request.tokenizer, ends, options, source, target, label)
        elif self._chat_options:
            raise ShiftrightError(
                f"{min(self._chat_options)} is for messages, and {label} is none."
            )
        if target is None:
            jobs = _in_windows(request, source, label, self._window, self._stride)
        elif (self._window, self._stride) == (None, None):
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
    """Yield each window's start, its first token that no earlier one scored, and its end."""
    start, first = 0, 1
    while first < length:
        end = min(start + window, length)
        yield start, first, end
        start, first = start + stride, end
