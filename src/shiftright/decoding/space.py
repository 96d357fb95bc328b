"""What one search may produce: its forced tokens, where a sequence ends, and how it is scored."""

from collections.abc import Sequence

from shiftright.decoding.answers import pick_in_numpy
from shiftright.decoding.constraints import Constraints
from shiftright.decoding.hypothesis import Hypothesis
from shiftright.decoding.processors import LogitsProcessors
from shiftright.decoding.queries import Pick
from shiftright.decoding.strategy import Outcome
from shiftright.errors import ShiftrightError
from shiftright.options import Options
from shiftright.results import FinishReason


class SearchSpace:
    """The rules of one search. A step counts the tokens generated after the decoder's `prompt`."""

    def __init__(
        self,
        options: Options,
        prompt: Sequence[int],
        max_steps: int,
        constraints: Constraints | None = None,
        streams: bool = False,
    ) -> None:
        self.options = options
        self.max_steps = max_steps
        self.constraints = constraints = constraints or Constraints()
        self.streams = streams
        # Two ways to spare arithmetic, at a little of the search's exactness.
        self.merges_beams = bool(options.merge_beams)
        self.shares_head = False
        self.pick: Pick = pick_in_numpy  # draws from a callback's scores
        self.end_tokens = frozenset(options.eos_token_id + constraints.end_tokens)
        self.phrases = [*constraints.phrases, *options.force_words_ids]

        forced_prefix = list(constraints.prefix)
        if options.forced_bos_token_id is not None and len(prompt) <= 1:
            forced_prefix.insert(0, options.forced_bos_token_id)
        self.first_free_step = len(forced_prefix)
        self.forced = dict(enumerate(forced_prefix))  # by step
        if options.forced_eos_token_id:
            self.forced[max_steps - 1] = min(options.forced_eos_token_id)
        if (
            constraints.prefix
            and len(forced_prefix) + bool(options.forced_eos_token_id) > max_steps
        ):
            raise ShiftrightError(
                "target_prefix is longer than the output may be. Raise max_new_tokens."
            )

        first_text_step = len(forced_prefix) - len(constraints.prefix)
        self.processors = LogitsProcessors(
            options, tuple(prompt), constraints, self.end_tokens, first_text_step
        )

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
