"""The page's files, what the server offers it, and the paths of its work."""

from importlib.resources import files
from pathlib import PurePath
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.responses import JSONResponse

from shiftright.documents.formats import ARCHIVES, FORMATS
from shiftright.inputs.languages import english_name
from shiftright.server.libretranslate.translating import SUFFIXES
from shiftright.server.playground import explaining, transcribing, translating
from shiftright.server.service import Service

_MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
_PAGE_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data:; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}


def add_routes(app: FastAPI, service: Service) -> None:
    for file in (files("shiftright.server") / "page").iterdir():
        if media_type := _MEDIA_TYPES.get(PurePath(file.name).suffix):
            path = "/" if file.name == "index.html" else f"/playground/{file.name}"
            _add_file(app, path, file.read_bytes(), media_type)

    @app.get("/playground/models")
    async def models(request: Request) -> Response:
        service.access.check_key(request)
        return JSONResponse(_abilities(service))

    @app.post("/playground/translate")
    async def translate(request: Request) -> Response:
        return await service.answer_form(request, translating.translate_text)

    @app.post("/playground/translate_file")
    async def translate_file(request: Request) -> Response:
        return await service.answer_form(request, translating.translate_file)

    @app.post("/playground/transcribe")
    async def transcribe(request: Request) -> Response:
        return await service.answer_audio(request, transcribing.transcribe)

    @app.post("/explain")
    async def explain(request: Request) -> Response:
        return await service.answer_json(request, explaining.explain)

    @app.get("/explain/{token}")
    async def trace(token: str) -> Response:
        return service.downloads.response(token)


def _add_file(app: FastAPI, path: str, content: bytes, media_type: str) -> None:
    @app.get(path)
    async def file() -> Response:
        return Response(content, headers=_PAGE_HEADERS, media_type=media_type)


def _abilities(service: Service) -> dict[str, Any]:
    registry, limits = service.registry, service.limits
    codes = {c for pairs in registry.pairs.values() for s in pairs for c in (s, *pairs[s])}
    return {
        "models": [
            {
                "id": name,
                "audio": model.spec.takes_audio,
                "chat": not model.spec.takes_audio and bool(model.tokenizer.chat.source),
                "reasons": not model.spec.takes_audio and model.tokenizer.reasoning is not None,
                "encoder": model.spec.encoder is not None,
                "pairs": registry.pairs[name],
            }
            for name, model in registry.models.items()
        ],
        "languages": {code: english_name(code) or code for code in codes},
        "textFormats": [format for format in FORMATS if format not in ARCHIVES],
        "suffixes": SUFFIXES,
        "maxTokens": limits.output_tokens,
        "maxBeams": limits.beams,
        "maxBodyBytes": limits.body_bytes,
        "maxAudioBytes": limits.audio_bytes,
    }
