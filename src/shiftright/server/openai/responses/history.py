"""The items of recent responses, for clients that send an item's id in place of its text.

Vercel's AI SDK does so unless it is told not to. A stream announces an id before the text is
known, so the id cannot hold the text itself.
"""

import json
from typing import Any

from shiftright.server.errors import Refusal
from shiftright.server.openai.shapes import Json
from shiftright.server.resources.expiring_cache import ExpiringCache

REASONING_PREFIX = "rs_"


class History:
    """One request's view of the items. An id cannot be guessed, and works only with its API key."""

    def __init__(self, items: ExpiringCache[bytes], api_key: str, max_bytes: int) -> None:
        self._items, self._api_key, self._bytes_left = items, api_key, max_bytes

    def keep(self, item: Json) -> None:
        self._put(item["id"], json.dumps(item, ensure_ascii=False).encode())

    def find(self, item_id: str, param: str) -> Any:
        """Return None for reasoning that is gone, since a chat can go on without it."""
        if (kept := self._items.get(self._key(item_id))) is None:
            if item_id.startswith(REASONING_PREFIX):
                return None
            raise Refusal(
                f"{param} refers to an item that this server does not have. Send the item itself. "
                "Most clients do so if you set store to false.",
                param,
                404,
            )
        self._bytes_left -= len(kept)
        if self._bytes_left < 0:
            message = "The items that input refers to are larger than a request may be"
            raise Refusal(f"{message} (--max-body-bytes).", "input", 413)
        self._put(item_id, kept)  # so that a chat that goes on keeps its start
        return json.loads(kept)

    def _put(self, item_id: str, written: bytes) -> None:
        key = self._key(item_id)
        self._items.put(key, written, len(key) + len(written))

    def _key(self, item_id: str) -> str:
        return json.dumps([self._api_key, item_id])
