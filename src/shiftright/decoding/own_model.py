"""shiftright's strategies over any model that can be called from Python."""

import secrets
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from shiftright.decoding.answers import answer
from shiftright.decoding.choice import new_search
from shiftright.decoding.queries import row_count
from shiftright.decoding.space import SearchSpace
from shiftright.decoding.strategy import as_result
from shiftright.errors import ShiftrightError
from shiftright.inputs.kinds import TOKENS
from shiftright.options import resolve
from shiftright.results import Result
from shiftright.sampling import stream_seed

_TEXT_OPTIONS = ("stop", "target_prefix", "force_words", "bad_words", "regex", "json_schema")


def decode(
    next_logits: Callable[[list[int]], ArrayLike], prompt: Sequence[int] = (), **options: Any
) -> Result:
    """Searches for what follows `prompt`. The Result has token ids, and an empty text.

    `next_logits` gets the prompt and the tokens so far, and returns one logit per token id.
    """
    for name in _TEXT_OPTIONS:
        if options.get(name):
            raise ShiftrightError(f"{name} needs a tokenizer. Here, use the options that take ids.")
    if not callable(next_logits):
        raise ShiftrightError("next_logits must be a function from token ids to logits.")
    ids = list(prompt) if isinstance(prompt, Iterable) else None
    if not TOKENS.accepts(ids):
        raise ShiftrightError("The prompt must be a list of token ids.")
    start = TOKENS.convert(ids)
    first = _logits(next_logits, start)
    chosen = resolve({}, options, len(first))
    steps = chosen.max_new_tokens or (chosen.max_length or 0) - len(start)
    if steps < 1:
        raise ShiftrightError("Give max_new_tokens, or a max_length beyond the prompt's length.")
    if max(start, default=0) >= len(first) and (
        chosen.repetition_penalty != 1 or chosen.no_repeat_ngram_size
    ):
        raise ShiftrightError("To avoid repeats, the prompt's ids must be ids that have logits.")

    seed = secrets.randbits(64) if chosen.seed is None else stream_seed(chosen.seed, start)
    search = new_search(SearchSpace(chosen, start, steps), len(first), seed)
    step = next(search)
    rows, logits = [start] * len(step.queries), [first] * len(step.queries)
    while True:
        ends = np.cumsum(list(map(row_count, step.queries)))
        parts = np.split(np.stack(logits), ends[:-1])
        try:
            step = search.send(list(map(answer, step.queries, parts)))
        except StopIteration as end:
            return as_result(end.value, lambda _: "", list(map(str, chosen.force_words_ids)))
        rows = [(*rows[p], token) for p, token in zip(step.parents, step.tokens, strict=True)]
        logits = [_logits(next_logits, row, len(first)) for row in rows]


def _logits(
    next_logits: Callable[[list[int]], ArrayLike], tokens: Sequence[int], size: int | None = None
) -> NDArray[np.float64]:
    returned = next_logits(list(tokens))
    try:
        logits = np.array(returned, np.float64)
    except (TypeError, ValueError):
        raise ShiftrightError(f"next_logits must return numbers, not {returned!r:.60}.") from None
    if logits.ndim != 1 or not logits.size or len(logits) != (size or len(logits)):
        raise ShiftrightError(
            "next_logits must return one logit per token id, equally many each time. "
            f"It returned the shape {logits.shape}."
        )
    return logits
