"""A text that arrives piece by piece."""

import weakref
from collections.abc import Callable
from typing import Self

from shiftright.engine.jobs import Generation
from shiftright.errors import ShiftrightError
from shiftright.generator import Generator
from shiftright.results import Result
from shiftright.text.output import Detokenizer


class Stream:
    """Yields strings that join to `result.text`. Closing or dropping it cancels the work."""

    def __init__(
        self, generator: Generator, job: Generation, on_end: Callable[[Result], None] | None = None
    ) -> None:
        if generator.options.num_return_sequences > 1:
            raise ShiftrightError("A stream carries one text. For several, use generate.")
        self.result: Result | None = None  # set once the last piece is out
        self._generator, self._job, self._on_end = generator, job, on_end
        context = generator.context(job)
        self._text = Detokenizer(generator.tokenizer, generator.options.stop, context)
        self._seen = 0  # tokens
        self._cancel = weakref.finalize(self, generator.cancel, job)
        generator.scheduler.submit(job)

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> str:
        try:
            while self._cancel.alive:
                if piece := self._advance():
                    return piece
        except BaseException:
            self.close()
            raise
        raise StopIteration

    def close(self) -> None:
        self._cancel()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _advance(self) -> str:
        job = self._job
        self._generator.scheduler.wait(job, until=lambda: len(job.settled) > self._seen)
        if not job.done:
            settled = job.settled
            if len(settled) <= self._seen:  # the job was restarted, and is catching up
                return ""
            self._seen = len(settled)
            return self._text.push(settled)
        self.close()
        if not job.outcomes:  # closed from another thread
            return ""
        self.result = self._generator.result(job)
        if self._on_end:
            self._on_end(self.result)
        return self.result.text[self._text.characters :]
