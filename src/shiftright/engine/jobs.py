"""One input inside the engine: which tokens it feeds next, and what it asks about their logits."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import cast

from shiftright.decoding.queries import Answer, Everything, Query
from shiftright.decoding.strategy import Outcome, Search, Settled
from shiftright.engine.batching import BatchBuilder
from shiftright.engine.callers import this_thread
from shiftright.engine.guessing import Draft, Drafting, Guesser, Lookahead
from shiftright.engine.kv_cache import KVCache, PageGroup, digest
from shiftright.engine.page_table import LONG_SEQUENCE, PageTable, longest_prefix, prefix_digests
from shiftright.transformer.ops import NO_SLOT, Frames, Source, source_fingerprint


class Job(ABC):
    """Prefills a prompt in the decoder, after the encoder has run on the source if there is one."""

    def __init__(
        self, source: Source, prompt: Sequence[int], outputs: int, width: int, salt: str
    ) -> None:
        """Take a prompt whose last `outputs` tokens need logits, and so are never skipped.

        Only jobs with the same `salt` share cached tokens.
        """
        self.source = source
        self.prompt = prompt
        self.width = width  # the most rows that it adds to a decoding step
        self.caller = this_thread.caller
        self.cached_tokens = 0  # of the source or prompt, that it did not have to compute
        self.steps = 0  # whose answers it has taken
        self.done = False
        self.error: Exception | None = None
        self._first_output = len(prompt) - outputs
        self._root = hashlib.sha256(salt.encode()).digest()
        self._digests: dict[bytes, list[bytes]] = {}  # of the prompt's pages, by their root

    @property
    def is_over(self) -> bool:
        return self.done or self.caller.has_left

    @property
    def tokens_to_prefill(self) -> int:
        """The prompt tokens that a started job has not fed yet."""
        return max(len(self.prompt) - self._table.length, 0)

    @property
    def tokens_to_encode(self) -> int:
        """The source tokens that a started job still has to encode."""
        is_missing = self.needs_source and not self._cache.sources.find(self._source_digest)
        return len(self.source) if is_missing else 0

    @property
    def tokens_to_compute(self) -> int:
        """The input tokens of a started job that are neither computed nor in the cache."""
        if self.source:
            return self.tokens_to_encode + self.tokens_to_prefill
        left = self.tokens_to_prefill
        return left and min(left, self.uncached_tokens(self._cache))

    @property
    def cache_bytes(self) -> int:
        """The cache memory that a started job holds."""
        source_pages = len(self._encoded.pages) if self._encoded else 0
        decoder_bytes = self._table.page_count * self._cache.decoder.page_bytes
        return decoder_bytes + source_pages * self._cache.sources.page_bytes

    def uncached_tokens(self, cache: KVCache) -> int:
        """Return how many input tokens it would have to compute if it started now."""
        if not self.source:
            return len(self.prompt) - longest_prefix(cache.decoder, self._prefixes(cache))[0]
        is_encoded = cache.sources.find(self._source_digest)
        return len(self.prompt if is_encoded else self.source)

    def fail(self, error: Exception) -> None:
        self.error = error
        self.done = True

    def start(self, cache: KVCache) -> None:
        """Begins from the first token, also if an earlier start was interrupted."""
        self._cache = cache
        self.cached_tokens = 0
        # After a source, the decoder's keys and values depend on it, and its prompt is short.
        self._table = PageTable(cache.decoder, None if self.source else self._prefix_root(cache))
        self._encoded: PageGroup | None = None
        self._memory_slot = NO_SLOT
        self.needs_source = bool(self.source)

    def encode(self, sources: BatchBuilder) -> None:
        """Add the source to the encoder's batch, unless it is cached. This comes before `feed`."""
        self._encoded = self._source_pages(sources)
        last_index = (len(self.source) - 1) % self._cache.sources.page_slots
        self._memory_slot = self._encoded.pages[-1] + last_index
        self.needs_source = False

    def release(self) -> None:
        self._table.release()
        if self._encoded:
            self._cache.sources.release(self._encoded)

    @abstractmethod
    def feed(self, batch: BatchBuilder, room: int, drafting: Drafting | None) -> Sequence[Query]:
        """Adds its next tokens, about `room` at most from the prompt, and says what it asks."""

    @abstractmethod
    def advance(self, answers: Sequence[Answer]) -> None:
        """Takes the answers to what `feed` asked, if it asked anything."""

    @cached_property
    def _source_digest(self) -> bytes:
        return digest(self._root, source_fingerprint(self.source))

    def _prefixes(self, cache: KVCache) -> list[bytes]:
        if (root := self._prefix_root(cache)) not in self._digests:
            reusable = () if self.source else self.prompt[: self._first_output]
            self._digests[root] = prefix_digests(root, reusable, cache.decoder.page_slots)
        return self._digests[root]

    def _source_pages(self, sources: BatchBuilder) -> PageGroup:
        pool, name = self._cache.sources, self._source_digest
        if group := pool.find(name):
            pool.acquire(group)
            # A window of speech is used again by its retries, and then never.
            if len(self.source) >= LONG_SEQUENCE and not isinstance(self.source, Frames):
                group.end_probation()
            self.cached_tokens = len(self.source)
            return group
        pages = [pool.take() for _ in range(0, len(self.source), pool.page_slots)]
        slots = [page + index for page in pages for index in range(pool.page_slots)]
        sources.add_source(self.source, slots[: len(self.source)])
        return pool.share(name, pages)

    def _prefill(self, batch: BatchBuilder, room: int) -> range:
        """Adds the rest of the prompt, or some whole pages of it. Returns their positions."""
        table, page_slots = self._table, self._cache.decoder.page_slots
        # Each time, because another job with the same prefix may be further along by now.
        self.cached_tokens += table.skip_cached(self._prefixes(self._cache))
        start, end = table.length, len(self.prompt)
        if end - start > room:
            end = min(start + max(room // page_slots, 1) * page_slots, end)
        tokens, previous = self.prompt[start:end], table.last_slot
        batch.add_run(tokens, start, table.extend(tokens), previous, self._memory_slot)
        if self._is_long(self._cache):
            batch.note_prompt_length(self._cache.long_after + 1)
        return range(start, end)

    def _is_long(self, cache: KVCache) -> bool:
        """Return whether its keys are those of a long sequence. See long_rope.py."""
        return 0 < cache.long_after < len(self.prompt)

    def _prefix_root(self, cache: KVCache) -> bytes:
        return digest(self._root, []) if self._is_long(cache) else self._root


class Generation(Job):
    """Continues the prompt as a search strategy directs."""

    def __init__(
        self,
        source: Source,
        prompt: Sequence[int],
        width: int,
        search: Callable[[], Search],
        salt: str = "",
    ) -> None:
        super().__init__(source, prompt, 1, width, salt)
        self._new_search = search
        self.outcomes: list[Outcome] = []
        self.settled: list[Settled] = []  # a restart begins it anew, and it then grows as before

    @property
    def cache_bytes(self) -> int:
        return super().cache_bytes + (self._guesser.cache_bytes if self._guesser else 0)

    def start(self, cache: KVCache) -> None:
        super().start(cache)
        self._search = self._new_search()
        self._step = next(self._search)
        self.settled = []
        self._output: list[int] = []  # of a single sequence, as far as it has been fed
        self._guesser: Guesser | None = None
        self._draft: Draft | None = None
        self._unfed: list[int] = []  # a second choice that was right, whose keys were not kept

    def feed(self, batch: BatchBuilder, room: int, drafting: Drafting | None) -> Sequence[Query]:
        parents, tokens, queries, _, lookahead = self._step
        table = self._table
        if table.length < len(self.prompt):
            if self._prefill(batch, room).stop < len(self.prompt):
                return ()
            batch.output_rows += [len(batch.token_ids) - 1] * len(queries)
            self._row_slots = [table.last_slot] * len(queries)
            return queries

        position, previous = table.length, [self._row_slots[parent] for parent in parents]
        if self.width > 1 or self.source:
            self._row_slots = table.branch(len(tokens))
            batch.add_rows(tokens, position, self._row_slots, previous, self._memory_slot)
            return queries

        fed, self._unfed = [*self._unfed, tokens[0]], []
        slots = self._append(fed)
        if drafting and lookahead:
            costs = drafting.costs[len(fed) - 1 :] or drafting.costs[-1:]
            self._draft = self._guess(drafting._replace(costs=costs), lookahead)
        elif self._guesser:
            self._guesser.release()
        return self._add_checked(batch, fed, slots, previous[0])

    def advance(self, answers: Sequence[Answer]) -> None:
        """Send the search one answer after another, for as long as it picks the drafted tokens.

        So it sees just what it would without a draft, and makes the same choices.
        """
        if self._draft is None:
            self._send(answers)
            return
        (run, others), self._draft = self._draft, None
        checked = run + others
        rows = {(guess.depth, guess.token): row for row, (guess, _) in enumerate(checked)}
        self._send(answers[:1])
        for depth in range(len(run)):
            if self.done or self._unfed:
                return
            if (row := rows.get((depth, token := self._step.tokens[0]))) is None:
                return
            if row < len(run):
                self._append([token])
            else:
                self._unfed = [token]
            if isinstance(query := checked[row][1], Everything):  # whose answer is in its logits
                cast(Everything, self._step.queries[0]).out[:] = query.out
            self._send([answers[1 + row]])

    def release(self) -> None:
        super().release()
        if self._guesser:
            self._guesser.release()

    def _guess(self, drafting: Drafting, lookahead: Lookahead) -> Draft | None:
        self._guesser = self._guesser or Guesser([*self.prompt, *self._output], self._cache.draft)
        return self._guesser.guess(drafting, self._step.queries[0], lookahead)

    def _add_checked(
        self, batch: BatchBuilder, fed: list[int], slots: list[int], previous: int
    ) -> Sequence[Query]:
        """Add a single sequence's new tokens and its guesses, and return their queries."""
        table, (run, others) = self._table, self._draft or ([], [])
        position, first_row = table.length - len(fed), len(batch.token_ids) + len(fed) - 1
        if run:
            slots = slots + table.slots_ahead(len(run))
        batch.add_run(fed + [guess.token for guess, _ in run], position, slots, previous, NO_SLOT)
        for (guess, _), slot in zip(others, table.spare_slots(len(others)), strict=True):
            at = len(fed) + guess.depth
            batch.add_run([guess.token], position + at, [slot], slots[at - 1], NO_SLOT)
        batch.output_rows += range(first_row, len(batch.token_ids))
        return [*self._step.queries, *(query for _, query in run + others)]

    def _append(self, tokens: list[int]) -> list[int]:
        """Return slots for a single sequence's new tokens, which a chat's next turn may reuse."""
        slots = self._table.extend(tokens)
        self._row_slots = slots[-1:]
        for token in tokens:
            self._note_output(token)
        return slots

    def _note_output(self, token: int) -> None:
        self._output.append(token)
        if self._guesser:
            self._guesser.append(token)

    def _send(self, answers: Sequence[Answer]) -> None:
        try:
            self._step = self._search.send(answers)
            self.settled += self._step.settled
        except StopIteration as end:
            self.outcomes = end.value
            self.done = True
