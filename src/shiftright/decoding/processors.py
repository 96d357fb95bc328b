"""Logits processors: the bans, penalties and biases that a request puts on each row of scores."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from shiftright.decoding.constraints import Constraints, Tokens
from shiftright.decoding.hypothesis import Hypothesis
from shiftright.decoding.queries import RowProcessors, Scores
from shiftright.errors import ShiftrightError
from shiftright.options import Options


class LogitsProcessors:
    """Describes each row's bans and penalties, for a back end to apply to its own logits."""

    def __init__(
        self,
        options: Options,
        prompt: Tokens,
        constraints: Constraints,
        end_tokens: frozenset[int],
        first_text_step: int,
    ) -> None:
        """`first_text_step` is the first after a forced language or start token."""
        self._options = options
        self._prompt = prompt
        self._constraints = constraints
        self._first_text_step = first_text_step
        self._end_tokens = end_tokens
        self._min_steps = options.min_length - len(prompt)
        if options.min_new_tokens is not None:
            self._min_steps = options.min_new_tokens
        self._bad_sequences = [ids for ids in options.bad_words_ids if len(ids) > 1]
        bad_tokens = {ids[0] for ids in options.bad_words_ids if len(ids) == 1} - self._end_tokens
        banned = (*options.suppress_tokens, *bad_tokens)
        self._at_every_step = RowProcessors(banned, biases=options.logit_bias)
        self._grammar = constraints.grammar() if constraints.grammar else None
        self._need_history = bool(
            options.repetition_penalty != 1
            or options.presence_penalty
            or options.frequency_penalty
            or options.no_repeat_ngram_size
            or self._bad_sequences
            or constraints.banned
            or self._grammar
            or options.logits_callback
        )

    def __call__(self, step: int, rows: Sequence[Hypothesis]) -> list[RowProcessors]:
        common = self._at_every_step
        if step < self._min_steps:
            common = common._replace(banned=(*common.banned, *self._end_tokens))
        if step == self._first_text_step:
            common = common._replace(banned=(*common.banned, *self._options.begin_suppress_tokens))
        each = [common] * len(rows)
        if self._need_history:
            each = [self._for_row(row.tokens, common) for row in rows]
        if (restrict := self._constraints.restrict) and step >= self._constraints.restrict_from:
            each = [restrict(row.tokens, own) for row, own in zip(rows, each, strict=True)]
        if timestamps := self._constraints.timestamps:
            return [timestamps.restrict(r.tokens, own) for r, own in zip(rows, each, strict=True)]
        return each

    def _for_row(self, generated: Tokens, common: RowProcessors) -> RowProcessors:
        options, sequence = self._options, self._prompt + generated
        banned = [*common.banned, *repeating_tokens(sequence, options.no_repeat_ngram_size)]
        banned += [ids[-1] for ids in self._bad_sequences if sequence[1 - len(ids) :] == ids[:-1]]
        if self._constraints.banned:
            banned += self._constraints.banned(sequence)
        biases = list(common.biases)
        if options.presence_penalty or options.frequency_penalty:
            for token, count in Counter(generated).items():
                biases.append(
                    (token, -options.presence_penalty - count * options.frequency_penalty)
                )
        penalized = list(set(sequence)) if options.repetition_penalty != 1 else ()
        callback = options.logits_callback
        transform = partial(_run_callback, callback, sequence) if callback else None
        allowed = self._grammar(generated[self._first_text_step :]) if self._grammar else None
        penalty = options.repetition_penalty
        return RowProcessors(banned, penalized, penalty, biases, transform, allowed=allowed)


def _run_callback(
    callback: Callable[[list[int], Scores], Any], sequence: Tokens, scores: Scores
) -> Scores:
    returned = callback(list(sequence), scores)
    if np.shape(returned) != scores.shape or not np.max(returned) < np.inf:
        raise ShiftrightError(
            f"logits_callback must return {len(scores)} scores, with no NaN or +inf."
        )
    return np.array(returned, np.float64)


def repeating_tokens(sequence: tuple[int, ...], size: int) -> list[int]:
    """Return the tokens that would complete an n-gram that the sequence already holds."""
    if size <= 1 or not sequence:
        return list(set(sequence)) if size else []
    last, tail = sequence[-1], sequence[1 - size :]
    return [
        sequence[end]
        for end in range(size - 1, len(sequence))
        if sequence[end - 1] == last and sequence[end - size + 1 : end] == tail
    ]
