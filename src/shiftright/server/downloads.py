"""Results that a client fetches in a second request. They stay in memory, for a short while."""

import secrets
import threading
import time
from typing import NamedTuple

from starlette.responses import Response

from shiftright.server.errors import Refusal
from shiftright.server.sending import PacedResponse

KEPT_SECONDS = 600
KEPT_BYTES = 64 << 20
KEPT_COUNT = 1024


class _Entry(NamedTuple):
    content: bytes
    headers: dict[str, str]
    expiry: float


class Downloads:
    """A token cannot be guessed, so its holder needs no API key."""

    def __init__(self) -> None:
        self._entries: dict[str, _Entry] = {}
        self._lock = threading.Lock()

    def add(self, content: str | bytes, headers: dict[str, str]) -> str:
        token = secrets.token_urlsafe(24)
        headers = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff", **headers}
        data = content.encode() if isinstance(content, str) else content
        with self._lock:
            self._entries[token] = _Entry(data, headers, time.monotonic() + KEPT_SECONDS)
            self._drop_old()
        return token

    def response(self, token: str) -> Response:
        with self._lock:
            self._drop_old()
            entry = self._entries.get(token)
        if entry is None:
            raise Refusal("This link is wrong or has expired. Send the request again.", status=404)
        return PacedResponse(entry.content, headers=entry.headers)

    def _drop_old(self) -> None:
        size = sum(len(entry.content) for entry in self._entries.values())
        for token, entry in list(self._entries.items()):
            count = len(self._entries)
            is_crowded = count > KEPT_COUNT or (size > KEPT_BYTES and count > 1)
            if not is_crowded and entry.expiry > time.monotonic():
                return
            size -= len(self._entries.pop(token).content)
