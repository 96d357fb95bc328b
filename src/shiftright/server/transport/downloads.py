"""Results that a client fetches in a second request. They stay in memory, for a short while."""

import secrets

from starlette.responses import Response

from shiftright.server.errors import Refusal
from shiftright.server.resources.expiring_cache import Capacity, ExpiringCache
from shiftright.server.transport.sending import PacedResponse

_CAPACITY = Capacity(seconds=600, size=64 << 20, entries=1024)


class Downloads:
    """Files by token. A token cannot be guessed, so its holder needs no API key."""

    def __init__(self) -> None:
        self._entries = ExpiringCache[tuple[bytes, dict[str, str]]](_CAPACITY)

    def add(self, content: str | bytes, headers: dict[str, str]) -> str:
        token = secrets.token_urlsafe(24)
        headers = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff", **headers}
        data = content.encode() if isinstance(content, str) else content
        self._entries.put(token, (data, headers), len(data))
        return token

    def response(self, token: str) -> Response:
        if (entry := self._entries.get(token)) is None:
            raise Refusal("This link is wrong or has expired. Send the request again.", status=404)
        content, headers = entry
        return PacedResponse(content, headers=headers)
