"""A text that arrives piece by piece."""

import weakref
from collections import deque
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import suppress
from typing import Self

from shiftright.engine.jobs import Generation
from shiftright.errors import ShiftrightError
from shiftright.generation.deltas import DeltaCutter
from shiftright.generation.request import Request
from shiftright.results import Part, Result


class Stream:
    """Yields strings that join to `result.text`. Closing or dropping it cancels the work."""

    def __init__(
        self, request: Request, job: Generation, on_end: Callable[[Result], None] | None = None
    ) -> None:
        if request.options.num_return_sequences > 1:
            raise ShiftrightError("A stream carries one text. For several, use generate.")
        self.result: Result | None = None  # set once the last piece is out
        self._request, self._job, self._on_end = request, job, on_end
        self._cutter = DeltaCutter(request.reader(job))
        self._seen = 0  # tokens
        self._ready: deque[Part] = deque()
        self._cancel = weakref.finalize(self, request.cancel, job)
        request.submit(job)

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> str:
        return next(part.text for part in self.parts() if part.kind == "text")

    def parts(self) -> Iterator[Part]:
        """Yield the reasoning too. Its pieces come first, and join to `result.reasoning`."""
        return iter(self._next_part, None)

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> str:
        while part := await self._await_part():
            if part.kind == "text":
                return part.text
        raise StopAsyncIteration

    async def async_parts(self) -> AsyncIterator[Part]:
        while part := await self._await_part():
            yield part

    def close(self) -> None:
        self._cancel()
        self._ready.clear()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        self.close()

    def _next_part(self) -> Part | None:
        try:
            while self._cancel.alive and not self._ready:
                self._advance()
        except BaseException:
            self.close()
            raise
        with suppress(IndexError):  # it has ended, or another thread has closed it
            return self._ready.popleft()
        return None

    async def _await_part(self) -> Part | None:
        import asyncio  # which is slow to import, and here already loaded

        try:
            return await asyncio.to_thread(self._next_part)
        except BaseException:  # such as the task's cancellation
            self.close()
            raise

    def _advance(self) -> None:
        job, deltas = self._job, []
        self._request.wait(job, until=lambda: len(job.settled) > self._seen)
        if job.done:
            self._cancel()
            if job.outcomes:  # or it was closed from another thread
                self.result = self._request.result(job)
                if self._on_end:
                    self._on_end(self.result)
                deltas = self._cutter.finish(self.result)
        elif settled := job.settled[self._seen :]:  # or the job was restarted, and is catching up
            self._seen += len(settled)
            deltas = self._cutter.push(settled)
        self._ready.extend(delta.part for delta in deltas if delta.part.text)
