"""A small model that guesses a larger one's next tokens, where prompt lookup has no guess."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from shiftright.decoding.drafting import Accuracy
from shiftright.decoding.queries import Best
from shiftright.engine.batching import BatchBuilder
from shiftright.engine.kv_cache import PagePool
from shiftright.engine.page_table import PageTable
from shiftright.transformer.ops import NO_SLOT, Backend

_PREFILL_TOKENS = 576  # in one pass
_PREFILL_SPEEDUP = 32  # so many of its tokens take about as long as one of the large model's output
_CONFIDENCE_LEVELS = 5


class DraftModel(NamedTuple):
    backend: Backend
    max_length: int
    cost: float  # the time of one of its passes, as a share of one of the large model's


class ModelDrafter:
    """Follows one sequence. It computes nothing until a draft is likely to be worth its time."""

    def __init__(self, model: DraftModel, pool: PagePool, tokens: Sequence[int]) -> None:
        self._model = model
        self._table = PageTable(pool, None)
        self._tokens = list(tokens)
        self._overall = Accuracy(0.7)
        self._by_confidence = [
            Accuracy((level + 1) / _CONFIDENCE_LEVELS) for level in range(_CONFIDENCE_LEVELS)
        ]
        self._guesses: list[tuple[int, Accuracy]] = []  # that the sequence has yet to reach
        self._appended = 0

    def append(self, token: int) -> None:
        self._tokens.append(token)
        self._appended += 1
        if not self._guesses:
            self._overall.forget()  # or a bad patch would end the drafts for good
            return
        guess, accuracy = self._guesses.pop(0)
        for record in accuracy, self._overall:
            record.add(guess == token)
        if guess != token:
            self._guesses.clear()

    def draft(self, most: int, least_chance: float) -> list[int]:
        self._guesses = []
        # A prefill of its own pays off only once the output has proved not to be short.
        if self._appended * _PREFILL_SPEEDUP < len(self._tokens) - self._table.length:
            return []
        most = min(most, self._model.max_length - len(self._tokens))
        draft: list[int] = []
        chance = 1.0
        while (
            len(draft) < most
            and chance * self._overall.chance > self._model.cost + least_chance / 2
        ):
            token, probability = self._guess_after(draft)
            accuracy = self._by_confidence[
                min(int(probability * _CONFIDENCE_LEVELS), _CONFIDENCE_LEVELS - 1)
            ]
            self._guesses.append((token, accuracy))
            chance *= accuracy.chance
            if chance < least_chance:
                break
            draft.append(token)
        return draft

    def release(self) -> None:
        self._table.release()

    def _guess_after(self, draft: list[int]) -> tuple[int, float]:
        table = self._table
        if draft:
            *earlier, slot = table.slots_ahead(len(draft))
            previous = earlier[-1] if earlier else table.last_slot
            return self._run(draft[-1:], table.length + len(earlier), [slot], previous)
        while True:
            start, previous = table.length, table.last_slot
            tokens = self._tokens[start : start + _PREFILL_TOKENS]
            guess = self._run(tokens, start, table.extend(tokens), previous)
            if table.length == len(self._tokens):
                return guess

    def _run(
        self, tokens: list[int], position: int, slots: list[int], previous: int
    ) -> tuple[int, float]:
        """The likeliest token after these, and its probability."""
        batch = BatchBuilder()
        batch.add_run(tokens, position, slots, previous, NO_SLOT)
        batch.output_rows.append(len(tokens) - 1)
        (answer,) = self._model.backend.decode(batch.build(), [Best(1, [0.0])])
        if not answer:  # its logits are not finite
            return 0, 0.0
        _, _, token, logprob = answer[0]
        return token, math.exp(logprob)
