"""What a request's options allow at each step: lengths, forced tokens, bans and penalties."""

from collections.abc import Sequence

from shiftright.options import Options
from shiftright.queries import Edits
from shiftright.results import FinishReason


class Rules:
    """`step` counts the tokens generated so far. `prompt` is the decoder's, or its start token."""

    def __init__(self, options: Options, prompt: Sequence[int], max_steps: int) -> None:
        self.options = options
        self.prompt = tuple(prompt)
        self.max_steps = max_steps
        self.end_tokens = frozenset(options.eos_token_id)
        self._min_steps = options.min_length - len(prompt)
        if options.min_new_tokens is not None:
            self._min_steps = options.min_new_tokens
        self._reads_history = options.repetition_penalty != 1 or options.no_repeat_ngram_size > 0
        self._standing_edits = Edits(options.suppress_tokens)

        self.forced: dict[int, int] = {}  # by step
        if options.forced_bos_token_id is not None and len(prompt) == 1:
            self.forced[0] = options.forced_bos_token_id
        self._first_free_step = len(self.forced)
        if options.forced_eos_token_id:
            self.forced[max_steps - 1] = min(options.forced_eos_token_id)

    def edits(self, step: int, rows: Sequence[Sequence[int]]) -> list[Edits]:
        """The edits for each row of generated tokens."""
        options, common = self.options, self._standing_edits
        if step < self._min_steps:
            common = Edits((*common.banned, *self.end_tokens))
        if step == self._first_free_step:
            common = Edits((*common.banned, *options.begin_suppress_tokens))
        if not self._reads_history:
            return [common] * len(rows)
        return [
            Edits(
                (*common.banned, *repeating_tokens(sequence, options.no_repeat_ngram_size)),
                list(set(sequence)) if options.repetition_penalty != 1 else (),
                options.repetition_penalty,
            )
            for sequence in (self.prompt + tuple(tokens) for tokens in rows)
        ]

    def finish_reason(self, tokens: Sequence[int]) -> FinishReason:
        """An end token that the length limit forced is no natural stop."""
        forced_by_limit = len(tokens) == self.max_steps and self.options.forced_eos_token_id
        return "stop" if tokens[-1] in self.end_tokens and not forced_by_limit else "length"


def repeating_tokens(sequence: tuple[int, ...], size: int) -> list[int]:
    """The tokens that would complete an n-gram that the sequence already holds."""
    if size <= 1:
        return list(set(sequence)) if size else []
    last, tail = sequence[-1], sequence[1 - size :]
    return [
        sequence[end]
        for end in range(size - 1, len(sequence))
        if sequence[end - 1] == last and sequence[end - size + 1 : end] == tail
    ]
