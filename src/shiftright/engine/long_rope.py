"""Generation under long-RoPE, whose frequencies change once a sequence passes a length.

All of the sequence's keys change with them. So at that length, `long_after`, the prompt and each
row's output are prefilled again.
"""

from collections.abc import Sequence

from shiftright.decoding.hypothesis import Hypothesis
from shiftright.decoding.queries import Answer, Query
from shiftright.engine.batching import BatchBuilder
from shiftright.engine.guessing import Draft, Drafting, Lookahead
from shiftright.engine.jobs import Generation
from shiftright.engine.kv_cache import KVCache
from shiftright.engine.page_table import PageTable
from shiftright.transformer.ops import NO_SLOT


class LongRopeGeneration(Generation):
    _has_grown_long = False

    @property
    def tokens_to_compute(self) -> int:
        if self._has_grown_long:  # so its output is prefilled again too
            return max(self._cache.long_after - self._table.length, 0)
        return super().tokens_to_compute

    def start(self, cache: KVCache) -> None:
        self._has_grown_long = False
        super().start(cache)
        # Each row's output, with the token that it feeds next.
        self._rows = [Hypothesis()] * len(self._step.queries)

    def feed(self, batch: BatchBuilder, room: int, drafting: Drafting | None) -> Sequence[Query]:
        long_after = self._cache.long_after
        if self._table.length == long_after and not self._is_long(self._cache):
            self._grow_long()
        if self._has_grown_long and self._table.length <= long_after:
            return self._prefill_again(batch, room)
        return super().feed(batch, room, drafting)

    def _is_long(self, cache: KVCache) -> bool:
        return self._has_grown_long or super()._is_long(cache)

    def _grow_long(self) -> None:
        """Drop all keys, which change with the next token."""
        self._has_grown_long = True
        self._table.release()
        self._table = PageTable(self._cache.decoder, self._prefix_root(self._cache))
        if self.width == 1:
            self._note_output(self._step.tokens[0])

    def _prefill_again(self, batch: BatchBuilder, room: int) -> Sequence[Query]:
        """Add the next chunk of the prompt or of the outputs. The last chunk has the queries."""
        table, outputs = self._table, [row.tokens for row in self._rows]
        if table.length < len(self.prompt):
            cached_tokens = self.cached_tokens
            self._prefill(batch, room)
            self.cached_tokens = cached_tokens  # or the prompt would count twice
            self._row_slots = [table.last_slot] * len(outputs)
            return ()
        position, first = table.length, table.length - len(self.prompt)
        count = max(max(room, self._cache.decoder.page_slots) // len(outputs), 1)
        runs = [tokens[first : first + count] for tokens in outputs]
        is_last = first + count >= len(outputs[0])
        if self.width == 1:
            slots = [table.extend(runs[0])]
        else:
            by_position = [table.branch(len(runs)) for _ in runs[0]]
            slots = [list(own) for own in zip(*by_position, strict=True)]
        for run, own, previous in zip(runs, slots, self._row_slots, strict=True):
            batch.add_run(run, position, own, previous, NO_SLOT)
            batch.note_prompt_length(self._cache.long_after + 1)
            if is_last:
                batch.output_rows.append(len(batch.token_ids) - 1)
        self._row_slots = [own[-1] for own in slots]
        return self._step.queries if is_last else ()

    def _guess(self, drafting: Drafting, lookahead: Lookahead) -> Draft | None:
        """Guess no further than `long_after`, and no second choices, which are fed a step late."""
        if (room := self._cache.long_after - self._table.length) >= 0:
            drafting = drafting._replace(costs=drafting.costs[: room + 1])
        draft = super()._guess(drafting, lookahead)
        return draft._replace(others=[]) if draft else None

    def _send(self, answers: Sequence[Answer]) -> None:
        super()._send(answers)
        if not self.done:
            steps = zip(self._step.parents, self._step.tokens, strict=True)
            self._rows = [Hypothesis(self._rows[parent], token) for parent, token in steps]
