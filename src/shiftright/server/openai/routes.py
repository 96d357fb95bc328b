"""The routes under /v1."""

import time
from functools import partial

from fastapi import FastAPI, Request, Response
from fastapi.responses import JSONResponse

from shiftright.server.openai.audio import transcribe
from shiftright.server.openai.completion import Completion
from shiftright.server.openai.parameters import CompletionParameters, read_chat, read_completion
from shiftright.server.openai.responses.history import History
from shiftright.server.openai.responses.output import ResponseWriter
from shiftright.server.openai.responses.request import as_chat_fields
from shiftright.server.openai.shapes import ChatShape, CompletionShape, Json
from shiftright.server.parsing.bodies import Fields
from shiftright.server.resources.memory_costs import answer_bytes
from shiftright.server.service import Service
from shiftright.server.transport.workers import Events, NamedEvents


def add_routes(app: FastAPI, service: Service) -> None:
    started = int(time.time())

    def card(name: str) -> Json:
        return {"id": name, "object": "model", "created": started, "owned_by": "shiftright"}

    @app.get("/v1/models")
    async def models(request: Request) -> Response:
        service.access.check_key(request)
        return JSONResponse({"object": "list", "data": list(map(card, service.registry.models))})

    @app.get("/v1/models/{name:path}")
    async def model(request: Request, name: str) -> Response:
        service.access.check_key(request)
        return JSONResponse(card(service.registry.served(name)))

    @app.post("/v1/completions")
    async def completions(request: Request) -> Response:
        return await service.answer_json(request, _complete)

    @app.post("/v1/chat/completions")
    async def chat_completions(request: Request) -> Response:
        return await service.answer_json(request, _chat)

    @app.post("/v1/responses")
    async def responses(request: Request) -> Response:
        key = service.access.check_key(request)
        history = History(service.response_items, key, service.limits.body_bytes)
        return await service.answer_json(request, partial(_respond, history=history))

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


def _respond(service: Service, fields: Fields, history: History) -> Json | NamedEvents:
    parameters = read_chat(service, as_chat_fields(fields, history))
    writer = ResponseWriter(_admit(service, parameters, ChatShape), fields, history)
    return NamedEvents(writer.events()) if parameters.streams else writer.whole()


def _answer(
    service: Service, parameters: CompletionParameters, shape: type[CompletionShape]
) -> Json | Events:
    completion = _admit(service, parameters, shape)
    return completion.chunks() if parameters.streams else completion.whole()


def _admit(
    service: Service, parameters: CompletionParameters, shape: type[CompletionShape]
) -> Completion:
    request = parameters.request
    service.memory.reserve(answer_bytes(request, len(parameters.prompts), parameters.logprobs))
    return Completion(parameters, shape(request), service)
