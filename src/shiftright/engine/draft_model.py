"""A small model that guesses a larger one's next tokens, and its context for one sequence."""

import math
from collections import deque
from collections.abc import Sequence
from statistics import median_low
from time import perf_counter

from shiftright.decoding.hypothesis import shared_length
from shiftright.decoding.queries import Best, RowProcessors
from shiftright.engine.batching import BatchBuilder
from shiftright.engine.kv_cache import PagePool
from shiftright.engine.page_table import PageTable
from shiftright.transformer.ops import NO_SLOT, Backend
from shiftright.transformer.spec import StackSpec

_MAX_SLOWDOWN = 4  # a pass that took more than so many times its cost was interrupted
_DECAY = 0.97  # of the recent rate, per step
_IDLE_STEPS = 256  # after so many without a pass, its time is measured anew

# The draft reads the text's first tokens, which are attention sinks, and its latest. So a long
# prompt costs it little time and memory. Prompt lookup still sees all of it.
_SINK_TOKENS = 4
_MIN_WINDOW, _WINDOW, _MAX_CONTEXT = 32, 256, 1024
_TOKENS_PER_PASS = 8  # reading so many takes about as long as one guess
_CHOICES = 3

Likeliest = list[tuple[int, float]]  # tokens with their probabilities, best first


class DraftModel:
    """Runs the small model and times it. Times are in the large model's steps without guesses."""

    def __init__(self, backend: Backend, small: StackSpec, large: StackSpec, cost: float) -> None:
        """`cost` estimates the time of a guess, until that is measured."""
        self.backend = backend
        self.max_length = min(small.long_after or small.max_length, _MAX_CONTEXT)
        self.vocabulary = min(small.vocabulary, large.vocabulary)  # heads may be padded
        self.has_same_head = small.vocabulary == large.vocabulary
        self.cost = self._estimated_cost = cost
        self._tokens = self._time = 4.0  # of the recent steps
        self._pass_seconds: deque[float] = deque(maxlen=9)
        self._unreported_seconds = self._unreported_passes = 0.0
        self._idle_steps = 0

    @property
    def rate(self) -> float:
        """The tokens that a plain step's time has lately given. A guess must yield more."""
        return max(self._tokens / self._time, 1.0)

    def run(self, batch: BatchBuilder, processors: RowProcessors | None) -> Likeliest:
        """Return the likeliest tokens after the batch's last."""
        start = perf_counter()
        batch.output_rows.append(len(batch.token_ids) - 1)
        query = Best(_CHOICES, [0.0], [processors], True) if processors else Best(_CHOICES, [0.0])
        (answer,) = self.backend.decode(batch.build(), [query])
        seconds = perf_counter() - start
        self._unreported_seconds += seconds
        self._unreported_passes += 1 + len(batch.token_ids) / _TOKENS_PER_PASS
        if len(batch.token_ids) == 1:
            self._pass_seconds.append(seconds)
        return [(token, math.exp(lp)) for lp, _, token, _ in answer if token < self.vocabulary]

    def pop_elapsed(self, plain_seconds: float) -> float:
        """Return the time of its passes since the last call."""
        seconds, passes = self._unreported_seconds, self._unreported_passes
        self._unreported_seconds = self._unreported_passes = 0.0
        self._idle_steps = 0 if passes else self._idle_steps + 1
        if self._idle_steps == _IDLE_STEPS:
            self._pass_seconds.clear()
        measured = median_low(self._pass_seconds) if len(self._pass_seconds) > 2 else 0
        self.cost = measured / plain_seconds or self._estimated_cost
        return min(seconds / plain_seconds, _MAX_SLOWDOWN * passes * self.cost)

    def note_step(self, tokens: int, time: float) -> None:
        self._tokens, self._time = self._tokens * _DECAY + tokens, self._time * _DECAY + time


class DraftContext:
    """The draft model's keys and values for one sequence."""

    def __init__(self, model: DraftModel, pool: PagePool) -> None:
        self._model, self._pool = model, pool
        self._table = PageTable(pool, None)
        self._read = 0  # the sequence's tokens that it has computed or passed over
        self._ahead: list[int] = []  # guesses that it has computed after those

    @property
    def cache_bytes(self) -> int:
        return self._table.page_count * self._pool.page_bytes

    def unread(self, tokens: Sequence[int], room: int, credit: float) -> list[int]:
        """Return what to read before `room` guesses, or nothing if the credit is too low."""
        model = self._model
        kept = shared_length(self._ahead, tokens[self._read : -1])
        if kept:
            self._table.extend(self._ahead[:kept])
        self._read, self._ahead = self._read + kept, []
        affordable = int(credit / model.cost * _TOKENS_PER_PASS * 0.75)
        window, lag = min(affordable, _WINDOW, model.max_length // 2), len(tokens) - self._read
        if lag <= window and self._table.length + lag + room <= model.max_length:
            return list(tokens[self._read :])
        if window < _MIN_WINDOW:
            return []
        self.release()
        first = max(len(tokens) - window, _SINK_TOKENS)
        return [*tokens[:_SINK_TOKENS], *tokens[first:]]

    def read(self, unread: list[int], length: int, processors: RowProcessors | None) -> Likeliest:
        """Compute the last tokens of a sequence of this length, and guess the next."""
        table, batch = self._table, BatchBuilder()
        known = [min(token, self._model.vocabulary - 1) for token in unread]
        position, previous = table.length, table.last_slot
        batch.add_run(known, position, table.extend(known), previous, NO_SLOT)
        self._read = length
        return self._model.run(batch, processors)

    def follow(self, guess: int, processors: RowProcessors | None) -> Likeliest:
        """Compute its own last guess, and make another."""
        table, batch = self._table, BatchBuilder()
        self._ahead.append(guess)
        *_, previous, slot = table.last_slot, *table.slots_ahead(len(self._ahead))
        batch.add_run([guess], table.length + len(self._ahead) - 1, [slot], previous, NO_SLOT)
        return self._model.run(batch, processors)

    def release(self) -> None:
        self._table.release()
        self._table, self._read, self._ahead = PageTable(self._pool, None), 0, []
