"""The routes under /v1."""

import time

from fastapi import FastAPI, Request, Response
from fastapi.responses import JSONResponse

from shiftright.server.bodies import Fields
from shiftright.server.openai.answers import Answer
from shiftright.server.openai.order import chat_order, completion_order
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
        return JSONResponse(card(service.catalog.name(name)))

    @app.post("/v1/completions")
    async def completions(request: Request) -> Response:
        return await service.answer_json(request, _complete)

    @app.post("/v1/chat/completions")
    async def chat_completions(request: Request) -> Response:
        return await service.answer_json(request, _chat)


def _complete(service: Service, fields: Fields) -> Json | Events:
    order = completion_order(service, fields)
    answer = Answer(order, CompletionShape(order.generator), service.limits)
    return answer.chunks() if order.streams else answer.whole()


def _chat(service: Service, fields: Fields) -> Json | Events:
    order = chat_order(service, fields)
    answer = Answer(order, ChatShape(order.generator), service.limits)
    return answer.chunks() if order.streams else answer.whole()
