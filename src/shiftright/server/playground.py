"""The page at /, and the routes that only it needs."""

import threading
from importlib.resources import files
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.responses import JSONResponse

from shiftright.explain.limits import MAX_STEPS
from shiftright.inputs.languages import english_name
from shiftright.model import Model
from shiftright.server.bodies import Fields
from shiftright.server.errors import Refusal
from shiftright.server.fields import engine_options, take
from shiftright.server.openai.parameters import chat_prompt
from shiftright.server.service import Service

MAX_TRACES_AT_ONCE = 2  # each holds all logits of all its steps

_FILES = {
    "/": ("index.html", "text/html"),
    "/playground/style.css": ("style.css", "text/css"),
    "/playground/api.js": ("api.js", "text/javascript"),
    "/playground/main.js": ("main.js", "text/javascript"),
}
_PAGE_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data:; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}
_TRACE_HEADERS = {
    "Content-Type": "text/html; charset=utf-8",
    "Content-Security-Policy": "frame-ancestors 'none'",  # the page carries the rest itself
}


def add_routes(app: FastAPI, service: Service) -> None:
    for path, (name, media_type) in _FILES.items():
        _add_file(app, path, name, media_type)
    traces = threading.Semaphore(MAX_TRACES_AT_ONCE)

    def explain_in_turn(service: Service, fields: Fields) -> dict[str, str]:
        if not traces.acquire(blocking=False):
            raise Refusal("Other traces are being recorded. Try again shortly.", status=429)
        try:
            return _explain(service, fields)
        finally:
            traces.release()

    @app.get("/playground/models")
    async def models(request: Request) -> Response:
        service.access.check_key(request)
        return JSONResponse(_abilities(service))

    @app.post("/explain")
    async def explain(request: Request) -> Response:
        return await service.answer_json(request, explain_in_turn)

    @app.get("/explain/{token}")
    async def trace(token: str) -> Response:
        return service.downloads.response(token)


def _add_file(app: FastAPI, path: str, name: str, media_type: str) -> None:
    content = (files("shiftright.server") / "page" / name).read_bytes()

    @app.get(path)
    async def file() -> Response:
        return Response(content, headers=_PAGE_HEADERS, media_type=media_type)


def _abilities(service: Service) -> dict[str, Any]:
    catalog = service.catalog
    codes = {c for pairs in catalog.pairs.values() for s in pairs for c in (s, *pairs[s])}
    return {
        "models": [
            {
                "id": name,
                "audio": model.spec.takes_audio,
                "chat": not model.spec.takes_audio and bool(model.tokenizer.chat.source),
                "encoder": model.spec.encoder is not None,
                "pairs": catalog.pairs[name],
            }
            for name, model in catalog.models.items()
        ],
        "languages": {code: english_name(code) or code for code in codes},
        "maxTokens": service.limits.output_tokens,
        "maxBeams": service.limits.beams,
    }


def _explain(service: Service, fields: Fields) -> dict[str, str]:
    catalog, limits = service.catalog, service.limits
    model = catalog.models[catalog.name(take(fields, "model", str, ""))]
    if "messages" in fields:
        text = _without_start_token(model, chat_prompt(model, fields))
    else:
        text = take(fields, "prompt", str)
    source, target = (take(fields, name, str, "") or None for name in ("source", "target"))
    narrowed = {name: take(fields, name, list) for name in ("layers", "heads") if name in fields}
    options = engine_options(fields, limits)
    if limits.output_tokens <= MAX_STEPS and "max_length" not in options:
        options.setdefault("max_new_tokens", limits.output_tokens)
    if source or target:
        request = model.translator(source, target, **options).request
    else:
        request = model.request(options)
    limits.generation(limits.bound(request), text, "The text")
    trace = model.explain(text, source, target, **narrowed, **options)
    token = service.downloads.add(trace.html(), _TRACE_HEADERS)
    return {"url": f"explain/{token}", "text": trace.text}


def _without_start_token(model: Model, prompt: str) -> str:
    """A chat template spells it out, and `explain` would add a second."""
    added = model.tokenizer.encode("")
    return prompt.removeprefix(model.tokenizer.piece(added[0])) if added else prompt
