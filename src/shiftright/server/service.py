"""What the routes share."""

import hashlib
import json
import secrets
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager
from functools import partial
from typing import IO, Any

from prometheus_client import Counter
from starlette.requests import Request
from starlette.responses import Response

from shiftright.model import Model
from shiftright.server.access import Access
from shiftright.server.models.detection import Detector
from shiftright.server.models.registry import ModelRegistry
from shiftright.server.parsing import bodies
from shiftright.server.parsing.bodies import Fields, Upload
from shiftright.server.parsing.fields import engine_options, take
from shiftright.server.resources.expiring_cache import Capacity, ExpiringCache
from shiftright.server.resources.limits import Limits
from shiftright.server.resources.memory import MemoryBudget
from shiftright.server.resources.memory_costs import archive_bytes, document_bytes, json_bytes
from shiftright.server.resources.quota import Quota
from shiftright.server.transport.downloads import Downloads
from shiftright.server.transport.receiving import read_body, upload_parts
from shiftright.server.transport.workers import DeferredResponse, Responder, Workers

Handler = Callable[["Service", Fields], Any]  # blocking; returns what a Responder does
AudioHandler = Callable[["Service", Fields, IO[bytes]], Any]

_USER_FIELDS = ("user", "safety_identifier", "prompt_cache_key")
_RESPONSE_ITEMS = Capacity(seconds=24 * 60 * 60, size=64 << 20, entries=100_000)


class Service:
    """The models, limits and workers that all routes use.

    A body is parsed only once there is memory for it, since that makes it many times larger.
    """

    def __init__(self, models: Mapping[str, Model], access: Access, limits: Limits) -> None:
        self.access = access
        self.limits = limits
        self.registry = ModelRegistry(models)
        self.detector = Detector(self.registry.targets)
        self.downloads = Downloads()
        self.response_items = ExpiringCache[bytes](_RESPONSE_ITEMS)
        self.memory = MemoryBudget(limits.working_mib << 20)
        self.workers = Workers(limits.requests, self.memory)
        self.audio_seconds = Counter(
            "shiftright_audio_seconds", "Of the recordings transcribed.", ["model"], registry=None
        )
        self._uploads = Quota(limits.all_audio_bytes, "bytes of recordings")

    async def answer_json(self, request: Request, handler: Handler) -> Response:
        key = self.access.check_key(request)

        def work(body: bytes) -> Any:
            self.memory.reserve(json_bytes(len(body)))
            return handler(self, self._salted(bodies.json_fields(body), request, key))

        @asynccontextmanager
        async def receiving() -> AsyncIterator[Responder]:
            yield partial(work, await read_body(request, self.limits.body_bytes))

        return DeferredResponse(self.workers, receiving())

    async def answer_form(self, request: Request, handler: Handler) -> Response:
        """Answer a request whose fields and key may come as JSON, a form or a query."""

        def work(body: bytes, form: Fields | None) -> Any:
            uploads = [value for value in (form or {}).values() if isinstance(value, Upload)]
            limit = self.limits.unpacked_bytes
            unpacked = sum(archive_bytes(upload.content, limit) for upload in uploads)
            size = len(body) + len(request.scope["query_string"])
            self.memory.reserve(max(document_bytes(size), unpacked))
            fields = bodies.query_fields(request)
            fields |= bodies.text_fields(request, body) if form is None else form
            key = self.access.check_key(request, fields.pop("api_key", None))
            return handler(self, self._salted(fields, request, key))

        @asynccontextmanager
        async def receiving() -> AsyncIterator[Responder]:
            body = await read_body(request, self.limits.body_bytes)
            yield partial(work, body, await bodies.multipart_fields(request, body))

        return DeferredResponse(self.workers, receiving())

    async def answer_audio(self, request: Request, handler: AudioHandler) -> Response:
        """Answer an upload of a recording. The key and the models are checked before it is read."""
        key = self.access.check_key(request)
        self.registry.check_takes_audio()

        @asynccontextmanager
        async def receiving() -> AsyncIterator[Responder]:
            with self._uploads.borrowing() as take:
                parts = upload_parts(request, self.limits.audio_bytes, take)
                fields, file = await bodies.audio_form(request, parts)
                with file:
                    yield partial(handler, self, self._salted(fields, request, key), file)

        return DeferredResponse(self.workers, receiving())

    def _salted(self, fields: Fields, request: Request, key: str) -> Fields:
        """Replace the fields that name a user with a cache_salt that only this client has."""
        users = [fields.pop(name, None) for name in _USER_FIELDS]
        if not take(fields, "cache_prompt", bool, True):  # llama.cpp's name
            return fields | {"cache_salt": secrets.token_hex(16)}
        if self.access.share_cache:
            return fields
        own = engine_options({"cache_salt": fields.get("cache_salt", "")}, self.limits)
        address = request.client and request.client.host
        client = json.dumps([key, address, users, own], default=repr)
        return fields | {"cache_salt": hashlib.sha256(client.encode()).hexdigest()}
