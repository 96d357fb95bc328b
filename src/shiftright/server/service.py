"""What the routes share."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import IO, Any

from prometheus_client import Counter
from starlette.requests import Request
from starlette.responses import Response

from shiftright.model import Model
from shiftright.server.access import Access
from shiftright.server.bodies import Fields, any_fields, json_fields, read_audio_form, read_body
from shiftright.server.catalog import Catalog
from shiftright.server.detection import Detector
from shiftright.server.downloads import Downloads
from shiftright.server.limits import Limits
from shiftright.server.workers import Deferred, Workers

Handler = Callable[["Service", Fields], Any]  # blocking; returns what workers.Work does
AudioHandler = Callable[["Service", Fields, IO[bytes]], Any]


class Service:
    def __init__(self, models: Mapping[str, Model], access: Access, limits: Limits) -> None:
        self.access = access
        self.limits = limits
        self.catalog = Catalog(models)
        self.detector = Detector(self.catalog.targets)
        self.downloads = Downloads()
        self.workers = Workers(limits.requests)
        self.audio_seconds = Counter(
            "shiftright_audio_seconds", "Of the recordings transcribed.", ["model"], registry=None
        )

    async def answer_json(self, request: Request, handler: Handler) -> Response:
        self.access.check_key(request)
        fields = json_fields(await read_body(request, self.limits.body_bytes))
        return Deferred(self.workers, partial(handler, self, fields))

    async def answer_form(self, request: Request, handler: Handler) -> Response:
        """For fields that may come as JSON, a form or a query, with the key among them."""
        fields = await any_fields(request, await read_body(request, self.limits.body_bytes))
        self.access.check_key(request, fields.pop("api_key", None))
        return Deferred(self.workers, partial(handler, self, fields))

    async def answer_audio(self, request: Request, handler: AudioHandler) -> Response:
        """What needs no body is refused before the upload."""
        self.access.check_key(request)
        self.catalog.check_hears()
        self.workers.check_room()
        fields, file = await read_audio_form(request, self.limits.audio_bytes)
        return Deferred(self.workers, partial(handler, self, fields, file))
