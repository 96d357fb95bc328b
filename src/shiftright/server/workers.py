"""Runs each request's blocking work on a thread of its own, for as long as its client stays."""

import asyncio
import json
from collections.abc import Callable, Generator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import Any

from starlette.responses import JSONResponse, Response
from starlette.types import Receive, Scope, Send

from shiftright.engine.callers import Caller
from shiftright.server.error_responses import error_response
from shiftright.server.errors import Refusal

Events = Generator[dict[str, Any], None, None]
Work = Callable[[], dict[str, Any] | list[Any] | Events | Response]

CLIENT_LEFT = 499  # nginx's status for it, which only the log and the metrics see
_STREAM_HEADERS = [
    (b"content-type", b"text/event-stream; charset=utf-8"),
    (b"cache-control", b"no-store"),
    (b"x-accel-buffering", b"no"),  # or nginx would hold the pieces back
]


class Workers:
    """Only the event loop counts, so the count needs no lock."""

    def __init__(self, limit: int) -> None:
        self.busy = 0
        self._limit = limit
        self._threads = ThreadPoolExecutor(limit, "shiftright-request")

    def check_room(self) -> None:
        if self.busy >= self._limit:
            raise Refusal(
                f"The server is at its limit of {self._limit} requests (--max-requests). "
                "Try again shortly.",
                status=429,
                code="rate_limit_exceeded",
            )

    def start(self, run: Callable[[], Response | bytes], deliver: Callable[[Any], None]) -> None:
        self.check_room()

        def finish(future: asyncio.Future[Response | bytes]) -> None:
            self.busy -= 1  # first, so that the client's next request finds the place free
            deliver(future.result())

        loop = asyncio.get_running_loop()
        loop.run_in_executor(self._threads, run).add_done_callback(finish)
        self.busy += 1


class Deferred(Response):
    """The answer that `work` will give: its own, JSON, or server-sent events for a generator."""

    def __init__(self, workers: Workers, work: Work) -> None:
        super().__init__()
        self._workers, self._work = workers, work
        self._caller = Caller()
        # Unbounded, so that a slow reader holds no rows. The output limit bounds it.
        self._parts: asyncio.Queue[Response | bytes] = asyncio.Queue()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        loop, path = asyncio.get_running_loop(), scope["path"]
        self._workers.start(lambda: self._run(loop, path), self._parts.put_nowait)
        watcher = asyncio.create_task(self._watch(receive))
        is_streaming = False
        try:
            while isinstance(part := await self._next(path), bytes):
                if not is_streaming:
                    is_streaming = True
                    start = {"status": 200, "headers": list(_STREAM_HEADERS)}
                    await send({"type": "http.response.start", **start})
                await send({"type": "http.response.body", "body": part, "more_body": bool(part)})
                if not part:
                    return
            if is_streaming:  # an error, and too late for a status
                event = b"data: " + bytes(part.body) + b"\n\n"
                await send({"type": "http.response.body", "body": event})
            else:
                await part(scope, receive, send)
        finally:
            self._caller.leave()
            watcher.cancel()

    async def _next(self, path: str) -> Response | bytes:
        try:
            return await self._parts.get()
        except asyncio.CancelledError:  # the time for draining has run out
            return error_response(Refusal("The server is shutting down.", status=503), path)

    async def _watch(self, receive: Receive) -> None:
        while (await receive())["type"] != "http.disconnect":
            pass
        self._caller.leave()
        self._parts.put_nowait(Response(status_code=CLIENT_LEFT))

    def _run(self, loop: asyncio.AbstractEventLoop, path: str) -> Response | bytes:
        """On the worker's thread. Returns the last part, which is empty for a complete stream."""

        def emit(data: str) -> None:
            loop.call_soon_threadsafe(self._parts.put_nowait, f"data: {data}\n\n".encode())

        try:
            with self._caller.acting():
                answer = self._work()
                if isinstance(answer, Response):
                    return answer
                if not isinstance(answer, Generator):
                    return JSONResponse(answer)
                with closing(answer):
                    for event in answer:
                        emit(json.dumps(event, allow_nan=False))
            emit("[DONE]")
            return b""
        except BaseException as error:  # a panic in a Rust library is no Exception
            return error_response(error, path)
