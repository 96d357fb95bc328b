"""One request inside the engine: which tokens it feeds next, and which slots it holds."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from shiftright.engine.batching import BatchBuilder
from shiftright.engine.callers import current_caller
from shiftright.engine.pages import Pages
from shiftright.engine.past import Past
from shiftright.ops import NO_SLOT
from shiftright.queries import Answer, Everything, Given, Query
from shiftright.search.strategy import Outcome, Search, dead_end


class Job(ABC):
    """Feeds a prompt to the decoder, after the encoder has read the source if there is one."""

    def __init__(self, source: Sequence[int], prompt: Sequence[int], width: int = 1) -> None:
        self.source = source
        self.prompt = prompt
        self.width = width  # the most rows that it adds to a decoding step
        self.kept: Past | None = None  # a conversation's cache, to start from and to add to
        self.caller = current_caller.get()
        self.done = False
        self.error: Exception | None = None

    @property
    def is_over(self) -> bool:
        return self.done or self.caller.has_left

    @property
    def cache_bytes(self) -> int:
        """While it runs."""
        past = len(self._past_pages) * self._past.page_bytes
        return past + len(self._memory_pages) * self._memory.page_bytes

    def fail(self, error: Exception) -> None:
        self.error = error
        self.done = True

    def start(self, encoder_batch: BatchBuilder, past: Pages, memory: Pages) -> None:
        """Begins from the first token, also if an earlier start was interrupted."""
        self._past, self._memory = past, memory
        self._memory_pages: list[int] = []
        # The prompt's last token is always read, because its logits are needed.
        self._prompt_slots, self._past_pages = (
            self.kept.take(past, self.prompt[:-1]) if self.kept else ([], [])
        )
        self.reused_tokens = self._position = len(self._prompt_slots)
        self._prompt_slots += past.take_slots(len(self.prompt) - self._position, self._past_pages)
        self._continuation: list[tuple[int, int]] = []  # token and slot, if they are to be kept
        self._memory_slot = NO_SLOT
        if self.source:
            slots = memory.take_slots(len(self.source), self._memory_pages)
            encoder_batch.add_run(self.source, 0, slots, NO_SLOT, NO_SLOT)
            self._memory_slot = slots[-1]

    def release(self) -> None:
        if self.kept:
            read = [*zip(self.prompt, self._prompt_slots, strict=True), *self._continuation]
            tokens, slots = ([pair[i] for pair in read[: self._position]] for i in (0, 1))
            self.kept.keep(self._past, tokens, slots, self._past_pages)
        else:
            self._past.give_back(self._past_pages)
        self._memory.give_back(self._memory_pages)

    @abstractmethod
    def feed(self, batch: BatchBuilder, room: int) -> Sequence[Query]:
        """Adds its next tokens, at most `room` of them from the prompt, and says what it asks."""

    @abstractmethod
    def advance(self, answers: Sequence[Answer]) -> None:
        """Takes the answers to what `feed` asked, if it asked anything."""

    def _feed_prompt(self, batch: BatchBuilder, room: int) -> None:
        start, end = self._position, min(self._position + room, len(self.prompt))
        if end > start:
            previous = self._prompt_slots[start - 1] if start else NO_SLOT
            slots = self._prompt_slots[start:end]
            batch.add_run(self.prompt[start:end], start, slots, previous, self._memory_slot)
            self._position = end


class Generation(Job):
    """Continues the prompt as a search strategy directs."""

    def __init__(
        self, source: Sequence[int], prompt: Sequence[int], width: int, search: Callable[[], Search]
    ) -> None:
        super().__init__(source, prompt, width)
        self._new_search = search
        self.outcomes: list[Outcome] = []
        self.settled: Sequence[int] = ()

    def start(self, encoder_batch: BatchBuilder, past: Pages, memory: Pages) -> None:
        super().start(encoder_batch, past, memory)
        self._search = self._new_search()
        self._step = next(self._search)

    def feed(self, batch: BatchBuilder, room: int) -> Sequence[Query]:
        parents, tokens, queries, _ = self._step
        generated = self._position - len(self.prompt)
        if generated < 0:
            self._feed_prompt(batch, room)
            if self._position < len(self.prompt):
                return ()
            batch.output_rows += [len(batch.token_ids) - 1] * len(queries)
            self._row_slots = [self._prompt_slots[-1]] * len(queries)
            return queries

        # Each row fills a page of its own. The best beam mostly descends from the best beam,
        # so the keys that it reads lie together.
        index = generated % self._past.page_slots
        if index == 0:
            self._row_pages: list[int] = []
        while len(self._row_pages) < len(tokens):
            self._row_pages.append(self._past.take())
            self._past_pages.append(self._row_pages[-1])
        previous = [self._row_slots[parent] for parent in parents]
        self._row_slots = [page + index for page in self._row_pages[: len(tokens)]]
        batch.add_rows(tokens, self._position, self._row_slots, previous, self._memory_slot)
        if self.kept and self.width == 1:
            self._continuation.append((tokens[0], self._row_slots[0]))
        self._position += 1
        return queries

    def advance(self, answers: Sequence[Answer]) -> None:
        try:
            self._step = self._search.send(answers)
            self.settled = self._step.settled
        except StopIteration as end:
            self.outcomes = end.value
            self.done = True


class TeacherForcing(Job):
    """Reads a whole known sequence, and asks about the tokens from position `first` on."""

    def __init__(self, source: Sequence[int], prompt: Sequence[int], first: int) -> None:
        super().__init__(source, prompt)
        self._first = first

    def feed(self, batch: BatchBuilder, room: int) -> Sequence[Query]:
        start = max(self._position, self._first)
        self._feed_prompt(batch, room)
        if self._position <= start:
            return ()
        end_row = len(batch.token_ids)
        batch.output_rows += range(end_row - (self._position - start), end_row)
        self._asked = slice(start - self._first, self._position - self._first)
        return [self._query(self._asked)]

    def advance(self, answers: Sequence[Answer]) -> None:
        self.done = self._position == len(self.prompt)

    @abstractmethod
    def _query(self, rows: slice) -> Query: ...


class Scoring(TeacherForcing):
    """The log-probability of each label. The last label follows the prompt's last token."""

    def __init__(self, source: Sequence[int], prompt: Sequence[int], labels: list[int]) -> None:
        super().__init__(source, prompt, len(prompt) - len(labels))
        self.labels = labels
        self.logprobs = [0.0] * len(labels)

    def _query(self, rows: slice) -> Query:
        return Given(self.labels[rows])

    def advance(self, answers: Sequence[Answer]) -> None:
        if not answers[0]:
            raise dead_end()
        self.logprobs[self._asked] = [logprob for *_, logprob in answers[0]]
        super().advance(answers)


class AllLogits(TeacherForcing):
    def __init__(self, source: Sequence[int], prompt: Sequence[int], vocabulary: int) -> None:
        super().__init__(source, prompt, 0)
        self.logits: NDArray[np.float32] = np.empty((len(prompt), vocabulary), np.float32)

    def _query(self, rows: slice) -> Query:
        return Everything(self.logits[rows])
