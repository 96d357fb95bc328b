"""Sends a large answer no faster than its client reads, so that no copy waits in a buffer."""

import asyncio
from contextlib import suppress

from starlette.responses import Response
from starlette.types import Message, Receive, Scope, Send

_PART_BYTES = 64 << 10


def paced(send: Send) -> Send:
    async def send_in_parts(message: Message) -> None:
        body, start = message.get("body", b""), 0
        while len(body) - start > _PART_BYTES:
            await send({**message, "body": body[start : start + _PART_BYTES], "more_body": True})
            start += _PART_BYTES
        await send({**message, "body": body[start:]} if start else message)

    return send_in_parts


class PacedResponse(Response):
    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        with suppress(asyncio.CancelledError):  # the time for draining has run out
            await super().__call__(scope, receive, paced(send))
