"""The routes under /v1."""

import time
from functools import partial

from fastapi import FastAPI, Request, Response
from fastapi.responses import JSONResponse

from shiftright.server.bodies import Fields
from shiftright.server.memory_costs import answer_bytes
from shiftright.server.openai.audio import transcribe
from shiftright.server.openai.completion import Completion
from shiftright.server.openai.parameters import CompletionParameters, read_chat, read_completion
from shiftright.server.openai.shapes import ChatShape, CompletionShape, Json
from shiftright.server.service import Service
from shiftright.server.workers import Events


def add_routes(app: FastAPI, service: Service) -> None:
    started = int(time.time())

    def card(name: str) -> Json:
        return {"id": name, "object": "model", "created": started, "owned_by": "shiftright"}

    @app.get("/v1/models")
    async def models(request: Request) -> Response:
        service.access.check_key(request)
        return JSONResponse({"object": "list", "data": list(map(card, service.catalog.models))})

    @app.get("/v1/models/{name:path}")
    async def model(request: Request, name: str) -> Response:
        service.access.check_key(request)
        return JSONResponse(card(service.catalog.served(name)))

    @app.post("/v1/completions")
    async def completions(request: Request) -> Response:
        return await service.answer_json(request, _complete)

    @app.post("/v1/chat/completions")
    async def chat_completions(request: Request) -> Response:
        return await service.answer_json(request, _chat)

    @app.post("/v1/audio/transcriptions")
    async def transcriptions(request: Request) -> Response:
        return await service.answer_audio(request, partial(transcribe, task="transcribe"))

    @app.post("/v1/audio/translations")
    async def translations(request: Request) -> Response:
        return await service.answer_audio(request, partial(transcribe, task="translate"))


def _complete(service: Service, fields: Fields) -> Json | Events:
    return _answer(service, read_completion(service, fields), CompletionShape)


def _chat(service: Service, fields: Fields) -> Json | Events:
    return _answer(service, read_chat(service, fields), ChatShape)


def _answer(
    service: Service, parameters: CompletionParameters, shape: type[CompletionShape]
) -> Json | Events:
    request = parameters.request
    service.memory.reserve(answer_bytes(request, len(parameters.prompts), parameters.logprobs))
    completion = Completion(parameters, shape(request), service)
    return completion.chunks() if parameters.streams else completion.whole()
