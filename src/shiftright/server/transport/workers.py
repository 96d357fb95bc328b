"""Takes a request from its first byte to its last: blocking work runs on a thread of its own."""

import asyncio
import json
from collections.abc import Callable, Generator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractAsyncContextManager, closing, suppress
from dataclasses import dataclass
from typing import Any

from starlette.responses import JSONResponse, Response
from starlette.types import Message, Receive, Scope, Send

from shiftright.engine.callers import Caller
from shiftright.server.errors import CLIENT_LEFT, Refusal
from shiftright.server.resources.memory import MemoryBudget, trim_heap
from shiftright.server.resources.quota import Quota
from shiftright.server.transport.error_responses import error_response
from shiftright.server.transport.sending import paced

Events = Generator[dict[str, Any], None, None]
Reporting = Callable[[Callable[[dict[str, Any]], None]], None]  # is given a way to send events


@dataclass(frozen=True)
class NamedEvents:
    """A stream whose events are named by their `type`, and whose last one says that it is done."""

    events: Events


Responder = Callable[[], dict[str, Any] | list[Any] | Events | NamedEvents | Reporting | Response]

_WORTH_TRIMMING_BYTES = 32 << 20
_STREAM_HEADERS = [
    (b"content-type", b"text/event-stream; charset=utf-8"),
    (b"cache-control", b"no-store"),
    (b"x-accel-buffering", b"no"),  # or nginx would hold the pieces back
]


class Workers:
    """The threads, and the places. A request holds a place from its arrival until it is sent."""

    def __init__(self, limit: int, memory: MemoryBudget) -> None:
        self.places = Quota(limit, "requests (--max-requests)")
        self.threads = ThreadPoolExecutor(limit, "shiftright-request")
        self.memory = memory
        self.was_cut_short = False  # some work outlasted the draining, and may still run


class DeferredResponse(Response):
    """The answer that the work will give: its own, JSON, or server-sent events.

    Entering `receiving` reads the request's body, and gives the work.
    """

    def __init__(self, workers: Workers, receiving: AbstractAsyncContextManager[Responder]) -> None:
        super().__init__()
        self._workers, self._receiving = workers, receiving
        self._caller = Caller()
        # Unbounded, so that a slow reader holds no rows. The request has reserved memory for it.
        self._parts: asyncio.Queue[Response | bytes] = asyncio.Queue()
        self._has_begun = self._is_streaming = False

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        send_paced = paced(send)

        async def send_noting(message: Message) -> None:
            await send_paced(message)
            self._has_begun = True

        try:
            with self._workers.places.borrowing() as take:
                take(1)
                async with self._receiving as work:
                    await self._answer(work, scope, receive, send_noting)
        except asyncio.CancelledError:  # the time for draining has run out
            self._workers.was_cut_short = True
            refusal = Refusal("The server is shutting down.", status=503)
            if self._is_streaming or not self._has_begun:
                with suppress(asyncio.CancelledError):
                    await self._end(error_response(refusal, scope["path"]), scope, receive, send)
        finally:
            if self._workers.memory.release(self._caller) >= _WORTH_TRIMMING_BYTES:
                self._workers.threads.submit(trim_heap)

    async def _answer(self, work: Responder, scope: Scope, receive: Receive, send: Send) -> None:
        """Run the work, and send its output. Return only once the work has stopped."""
        loop = asyncio.get_running_loop()
        running = loop.run_in_executor(self._workers.threads, self._run, work, loop, scope["path"])
        running.add_done_callback(self._deliver)
        watcher = asyncio.create_task(self._watch(receive))
        try:
            while isinstance(part := await self._parts.get(), bytes):
                if not self._is_streaming:
                    start = {"status": 200, "headers": list(_STREAM_HEADERS)}
                    await send({"type": "http.response.start", **start})
                self._is_streaming = bool(part)
                await send({"type": "http.response.body", "body": part, "more_body": bool(part)})
                if not part:
                    return
            await self._end(part, scope, receive, send)
        finally:
            self._caller.leave()
            watcher.cancel()

    async def _end(self, response: Response, scope: Scope, receive: Receive, send: Send) -> None:
        if self._is_streaming:  # an error, and too late for a status
            event = b"data: " + bytes(response.body) + b"\n\n"
            await send({"type": "http.response.body", "body": event})
        else:
            await response(scope, receive, send)

    def _deliver(self, running: asyncio.Future[Response | bytes]) -> None:
        self._parts.put_nowait(running.result())

    async def _watch(self, receive: Receive) -> None:
        while (await receive())["type"] != "http.disconnect":
            pass
        self._caller.leave()

    def _run(self, work: Responder, loop: asyncio.AbstractEventLoop, path: str) -> Response | bytes:
        """Run the work on this thread. Return the last part, which is empty after a stream."""

        def emit(data: str, head: str = "") -> None:
            loop.call_soon_threadsafe(self._parts.put_nowait, f"{head}data: {data}\n\n".encode())

        def emit_event(event: dict[str, Any], head: str = "") -> None:
            emit(json.dumps(event, allow_nan=False), head)

        try:
            with self._caller.acting():
                answer = work()
                if isinstance(answer, Response):
                    return answer
                if isinstance(answer, dict | list):
                    return JSONResponse(answer)
                if isinstance(answer, NamedEvents):
                    with closing(answer.events):
                        for event in answer.events:
                            emit_event(event, f"event: {event['type']}\n")
                    return b""
                if callable(answer):
                    answer(emit_event)
                else:
                    with closing(answer):
                        for event in answer:
                            emit_event(event)
            emit("[DONE]")
            return b""
        except BaseException as error:  # a panic in a Rust library is no Exception
            if self._caller.has_left:
                return Response(status_code=CLIENT_LEFT)
            return error_response(error, path)
