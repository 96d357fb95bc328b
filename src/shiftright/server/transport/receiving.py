"""A request's body as it arrives, within the limits on its size and its time."""

import asyncio
from collections.abc import AsyncGenerator, Callable

from starlette.requests import ClientDisconnect, Request

from shiftright.server.errors import CLIENT_LEFT, Refusal

BODY_SECONDS = 30  # also the longest pause in a recording's upload
UPLOAD_SECONDS = 300  # for a recording


async def read_body(request: Request, limit: int) -> bytes:
    parts = _arriving(request, limit, "--max-body-bytes", BODY_SECONDS)
    return b"".join([part async for part in parts])


async def upload_parts(
    request: Request, limit: int, count: Callable[[int], None]
) -> AsyncGenerator[bytes, None]:
    async for part in _arriving(request, limit, "--max-audio-bytes", UPLOAD_SECONDS):
        count(len(part))
        yield part


async def _arriving(
    request: Request, limit: int, flag: str, seconds: float
) -> AsyncGenerator[bytes, None]:
    message = f"The request is larger than this server's limit of {limit:,} bytes"
    too_large = f"{message} ({flag}). Split it up."
    if int(request.headers.get("content-length", 0)) > limit:
        raise Refusal(too_large, status=413)
    now = asyncio.get_running_loop().time
    parts, size, deadline = request.stream(), 0, now() + seconds
    while True:
        left = deadline - now()
        try:
            async with asyncio.timeout(min(left, BODY_SECONDS)):
                part = await anext(parts, None)
        except TimeoutError:
            is_late = left <= BODY_SECONDS
            fault = f"did not arrive within {seconds}" if is_late else f"stalled for {BODY_SECONDS}"
            raise Refusal(f"The body {fault} s.", status=408) from None
        except ClientDisconnect:
            raise Refusal("The client has left.", status=CLIENT_LEFT) from None
        if part is None:
            return
        if (size := size + len(part)) > limit:
            raise Refusal(too_large, status=413)
        yield part
