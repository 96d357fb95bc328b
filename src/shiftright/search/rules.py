"""What a request's options allow at each step: lengths, forced tokens, bans and penalties."""

from collections import Counter
from collections.abc import Sequence
from functools import partial

import numpy as np

from shiftright.errors import ShiftrightError
from shiftright.options import Options
from shiftright.queries import Edits, Scores
from shiftright.results import FinishReason
from shiftright.search.constraints import Constraints, Tokens
from shiftright.search.hypothesis import Hypothesis
from shiftright.search.strategy import Outcome


class Rules:
    """`step` counts the tokens generated so far. `prompt` is the decoder's, or its start token."""

    def __init__(
        self,
        options: Options,
        prompt: Sequence[int],
        max_steps: int,
        constraints: Constraints | None = None,
        streams: bool = False,
    ) -> None:
        self.options = options
        self.prompt = tuple(prompt)
        self.max_steps = max_steps
        self.constraints = constraints = constraints or Constraints()
        self.streams = streams
        self.end_tokens = frozenset(options.eos_token_id + constraints.end_tokens)
        self.terms = [*constraints.terms, *options.force_words_ids]

        opening = list(constraints.prefix)
        if options.forced_bos_token_id is not None and len(prompt) <= 1:
            opening.insert(0, options.forced_bos_token_id)
        self.first_free_step = len(opening)
        self._first_text_step = len(opening) - len(constraints.prefix)
        self.forced = dict(enumerate(opening))  # by step
        if options.forced_eos_token_id:
            self.forced[max_steps - 1] = min(options.forced_eos_token_id)
        if constraints.prefix and len(opening) + bool(options.forced_eos_token_id) > max_steps:
            raise ShiftrightError(
                "target_prefix is longer than the output may be. Raise max_new_tokens."
            )

        self._min_steps = options.min_length - len(prompt)
        if options.min_new_tokens is not None:
            self._min_steps = options.min_new_tokens
        self._bad_sequences = [ids for ids in options.bad_words_ids if len(ids) > 1]
        bad_tokens = {ids[0] for ids in options.bad_words_ids if len(ids) == 1} - self.end_tokens
        self._standing = Edits((*options.suppress_tokens, *bad_tokens), biases=options.logit_bias)
        self._grammar = constraints.grammar() if constraints.grammar else None
        self._transforms = bool(self._grammar or options.logits_callback)
        self._reads_history = bool(
            options.repetition_penalty != 1
            or options.presence_penalty
            or options.frequency_penalty
            or options.no_repeat_ngram_size
            or self._bad_sequences
            or constraints.banned
            or self._transforms
        )
        self.needs_python = bool(self._transforms or options.typical_p < 1 or options.top_logprobs)

    def edits(self, step: int, rows: Sequence[Hypothesis]) -> list[Edits]:
        common = self._standing
        if step < self._min_steps:
            common = common._replace(banned=(*common.banned, *self.end_tokens))
        if step == self._first_text_step:
            common = common._replace(banned=(*common.banned, *self.options.begin_suppress_tokens))
        if not self._reads_history:
            return [common] * len(rows)
        return [self._edits_after(row.tokens, common) for row in rows]

    def ends(self, hypothesis: Hypothesis) -> bool:
        """Whether its last token is an end token or completes a stop string."""
        stops = self.constraints.stops
        return hypothesis.token in self.end_tokens or bool(stops and stops(hypothesis.tokens))

    def outcome(self, hypothesis: Hypothesis) -> Outcome:
        tokens = hypothesis.tokens
        # An end token that the length limit forced is no natural stop.
        forced = len(tokens) == self.max_steps and self.options.forced_eos_token_id
        reason: FinishReason = "stop" if self.ends(hypothesis) and not forced else "length"
        return Outcome(
            tokens, hypothesis.logprobs, self.score(hypothesis.total, len(tokens)), reason
        )

    def score(self, total: float, length: int) -> float:
        return float(total / length**self.options.length_penalty)

    def _edits_after(self, generated: Tokens, common: Edits) -> Edits:
        options, sequence = self.options, self.prompt + generated
        banned = [*common.banned, *repeating_tokens(sequence, options.no_repeat_ngram_size)]
        banned += [ids[-1] for ids in self._bad_sequences if sequence[1 - len(ids) :] == ids[:-1]]
        if self.constraints.banned:
            banned += self.constraints.banned(sequence)
        biases = list(common.biases)
        if options.presence_penalty or options.frequency_penalty:
            for token, count in Counter(generated).items():
                biases.append(
                    (token, -options.presence_penalty - count * options.frequency_penalty)
                )
        penalized = list(set(sequence)) if options.repetition_penalty != 1 else ()
        transform = partial(self._transform, generated) if self._transforms else None
        return Edits(banned, penalized, options.repetition_penalty, biases, transform)

    def _transform(self, generated: Tokens, scores: Scores) -> Scores:
        if callback := self.options.logits_callback:
            returned = callback([*self.prompt, *generated], scores)
            if np.shape(returned) != scores.shape or not np.max(returned) < np.inf:
                raise ShiftrightError(
                    f"logits_callback must return {len(scores)} scores, with no NaN or +inf."
                )
            scores = np.asarray(returned, np.float64)
        if self._grammar:
            scores = np.where(self._grammar(generated[self._first_text_step :]), scores, -np.inf)
        return scores


def repeating_tokens(sequence: tuple[int, ...], size: int) -> list[int]:
    """The tokens that would complete an n-gram that the sequence already holds."""
    if size <= 1 or not sequence:
        return list(set(sequence)) if size else []
    last, tail = sequence[-1], sequence[1 - size :]
    return [
        sequence[end]
        for end in range(size - 1, len(sequence))
        if sequence[end - 1] == last and sequence[end - size + 1 : end] == tail
    ]
