"""A text that arrives piece by piece."""

import weakref
from collections.abc import Callable, Sequence
from typing import Self

from shiftright.engine.jobs import Generation
from shiftright.errors import ShiftrightError
from shiftright.generation.request import Request
from shiftright.results import Result
from shiftright.tokenization.detokenizer import Detokenizer


class Stream:
    """Yields strings that join to `result.text`. Closing or dropping it cancels the work."""

    def __init__(
        self, request: Request, job: Generation, on_end: Callable[[Result], None] | None = None
    ) -> None:
        if request.options.num_return_sequences > 1:
            raise ShiftrightError("A stream carries one text. For several, use generate.")
        self.result: Result | None = None  # set once the last piece is out
        self._request, self._job, self._on_end = request, job, on_end
        context = request.context(job)
        self._text = Detokenizer(request.tokenizer, request.options.stop, context)
        self._seen = 0  # tokens
        self._decoded = ""  # with tools: all text so far, of which some may be a call
        self._sent = 0  # characters
        self._cancel = weakref.finalize(self, request.cancel, job)
        request.submit(job)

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

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> str:
        import asyncio  # which is slow to import, and here already loaded

        try:
            piece = await asyncio.to_thread(next, self, None)
        except BaseException:  # such as the task's cancellation
            self.close()
            raise
        if piece is None:
            raise StopAsyncIteration
        return piece

    def close(self) -> None:
        self._cancel()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        self.close()

    def _advance(self) -> str:
        job = self._job
        self._request.wait(job, until=lambda: len(job.settled) > self._seen)
        if not job.done:
            settled = job.settled
            if len(settled) <= self._seen:  # the job was restarted, and is catching up
                return ""
            self._seen = len(settled)
            piece = self._new_text(settled)
            self._sent += len(piece)
            return piece
        self.close()
        if not job.outcomes:  # closed from another thread
            return ""
        self.result = self._request.result(job)
        if self._on_end:
            self._on_end(self.result)
        return self.result.text[self._sent :]

    def _new_text(self, tokens: Sequence[int]) -> str:
        """From where a tool call may begin, the text waits until the whole answer is known."""
        if (calls := self._request.tool_calls) is None:
            return self._text.push(tokens)
        self._decoded += self._text.push(calls.before_markers(tokens))
        return calls.parser.certain_text(self._decoded)[self._sent :]
