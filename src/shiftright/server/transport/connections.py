"""uvicorn's HTTP connection, with limits for a client that stalls outside a request's body."""

import asyncio
import math
from typing import Any

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

HEADER_SECONDS = 30
READING_SECONDS = 60  # for a client to take some of its answer
# Longer than a balancer keeps an idle connection, or it would send into one that is closing.
KEEP_ALIVE_SECONDS = 75
SPARE_CONNECTIONS = 1024  # beyond one for each of --max-requests
_MAX_HEADER_BYTES = 128 << 10


class Connection(HttpToolsProtocol):
    """A connection with timeouts. Past `limit` connections, the longest idle one is closed."""

    def __init__(self, limit: int, **arguments: Any) -> None:
        super().__init__(**arguments)
        self._limit = limit
        self._idle_since = math.inf  # while it has a request
        self._header_bytes: int | None = None  # while headers arrive
        self._idle_timer: asyncio.TimerHandle | None = None
        self._reading_timer: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._expect_request_within(HEADER_SECONDS)
        if len(self.connections) > self._limit:
            ours = (one for one in self.connections if isinstance(one, Connection))
            min(ours, key=lambda one: one._idle_since)._abort()

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        _cancel(self._idle_timer)
        _cancel(self._reading_timer)

    def data_received(self, data: bytes) -> None:
        if self._header_bytes is not None:
            self._header_bytes += len(data)
        super().data_received(data)
        if (self._header_bytes or 0) > _MAX_HEADER_BYTES and not self.transport.is_closing():
            self.send_400_response("The request's headers are too long.")

    def on_message_begin(self) -> None:
        super().on_message_begin()
        self._header_bytes = 0
        self._expect_request_within(HEADER_SECONDS)

    def on_headers_complete(self) -> None:
        super().on_headers_complete()
        self._header_bytes, self._idle_since = None, math.inf
        _cancel(self._idle_timer)

    def on_response_complete(self) -> None:
        super().on_response_complete()
        # uvicorn's own timer ends with any byte, such as one more of a body that was refused.
        self._expect_request_within(KEEP_ALIVE_SECONDS + 1)

    def pause_writing(self) -> None:
        super().pause_writing()
        self._reading_timer = self.loop.call_later(READING_SECONDS, self._abort)

    def resume_writing(self) -> None:
        super().resume_writing()
        _cancel(self._reading_timer)

    def _expect_request_within(self, seconds: float) -> None:
        if self.cycle is None or self.cycle.response_complete:
            _cancel(self._idle_timer)
            self._idle_since = self.loop.time()
            self._idle_timer = self.loop.call_later(seconds, self._abort)

    def _abort(self) -> None:
        self.connections.discard(self)
        self.transport.abort()


def _cancel(timer: asyncio.TimerHandle | None) -> None:
    if timer:
        timer.cancel()
