"""Jobs that feed a known sequence, and ask for its log-probabilities, logits or attention."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from shiftright.decoding.queries import Answer, Best, Everything, Given, Query
from shiftright.decoding.strategy import dead_end
from shiftright.engine.batching import BatchBuilder
from shiftright.engine.guessing import Drafting
from shiftright.engine.jobs import Job
from shiftright.transformer.ops import Source


class _TeacherForcing(Job):
    """Prefills a known sequence, and asks about the logits of its last `outputs` tokens."""

    def _prefill_outputs(self, batch: BatchBuilder, room: int) -> range:
        """Adds the next tokens. Returns the batch's rows for those that are asked about."""
        positions = self._prefill(batch, room)
        first = max(positions.start, self._first_output)
        count = max(positions.stop - first, 0)
        self._asked = slice(first - self._first_output, first - self._first_output + count)
        return range(len(batch.token_ids) - count, len(batch.token_ids))

    def advance(self, answers: Sequence[Answer]) -> None:
        self.done = not self.tokens_to_prefill


class Scoring(_TeacherForcing):
    """The log-probability of each label. The last label follows the prompt's last token."""

    def __init__(
        self,
        source: Source,
        prompt: Sequence[int],
        labels: list[int],
        salt: str = "",
        top_count: int = 0,
    ) -> None:
        """Score the labels, and find the `top_count` likeliest tokens at each."""
        super().__init__(source, prompt, len(labels), 1, salt)
        self.labels = labels
        self.logprobs = [0.0] * len(labels)
        self.top_logprobs: list[list[tuple[int, float]]] = [[]] * len(labels) if top_count else []
        self._top_count = top_count

    def feed(self, batch: BatchBuilder, room: int, drafting: Drafting | None) -> Sequence[Query]:
        if not (rows := self._prefill_outputs(batch, room)):
            return ()
        batch.output_rows += rows
        queries: list[Query] = [Given(self.labels[self._asked])]
        if self._top_count:
            batch.output_rows += rows
            queries += [Best(self._top_count, [0.0])] * len(rows)
        return queries

    def advance(self, answers: Sequence[Answer]) -> None:
        given, *tops = answers
        if not given:
            raise dead_end()
        self.logprobs[self._asked] = [logprob for *_, logprob in given]
        if tops:
            self.top_logprobs[self._asked] = [[(t, p) for *_, t, p in top] for top in tops]
        super().advance(answers)


class AllLogits(_TeacherForcing):
    """Whole rows of logits, for the prompt's last `outputs` tokens."""

    def __init__(
        self,
        source: Source,
        prompt: Sequence[int],
        outputs: int,
        vocabulary: int,
        salt: str = "",
    ) -> None:
        super().__init__(source, prompt, outputs, 1, salt)
        self.logits: NDArray[np.float32] = np.empty((outputs, vocabulary), np.float32)

    def feed(self, batch: BatchBuilder, room: int, drafting: Drafting | None) -> Sequence[Query]:
        if not (rows := self._prefill_outputs(batch, room)):
            return ()
        batch.output_rows += rows
        return [Everything(self.logits[self._asked])]


class AlignmentJob(_TeacherForcing):
    """Holds a source in the cache, encoded anew if need be, while `align` attends to it."""

    def __init__(
        self,
        source: Source,
        prompt: Sequence[int],
        align: Callable[[int], NDArray[np.float32]],
        salt: str = "",
    ) -> None:
        super().__init__(source, prompt, 1, 1, salt)
        self._align = align

    def feed(self, batch: BatchBuilder, room: int, drafting: Drafting | None) -> Sequence[Query]:
        batch.output_rows += self._prefill_outputs(batch, room)
        return [Given(self.prompt[-1:])]  # only a job that asks something is advanced

    def advance(self, answers: Sequence[Answer]) -> None:
        self.attention = self._align(self._memory_slot)
        self.done = True
