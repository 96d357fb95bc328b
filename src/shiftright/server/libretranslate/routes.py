"""LibreTranslate's routes. As there, the lists of languages and settings need no key."""

from functools import partial
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.responses import JSONResponse

from shiftright.inputs.languages import english_name
from shiftright.server.libretranslate import translating
from shiftright.server.service import Service


def add_routes(app: FastAPI, service: Service) -> None:
    targets = service.registry.targets

    @app.post("/translate")
    async def translate(request: Request) -> Response:
        return await service.answer_form(request, translating.translate)

    @app.post("/detect")
    async def detect(request: Request) -> Response:
        return await service.answer_form(request, translating.detect)

    @app.post("/translate_file")
    async def translate_file(request: Request) -> Response:
        handler = partial(
            translating.translate_file, download_url=f"{request.base_url}download_file/"
        )
        return await service.answer_form(request, handler)

    @app.get("/download_file/{token}")
    async def download_file(token: str) -> Response:
        return service.downloads.response(token)

    listed = [
        _language(code) | {"targets": sorted(targets.get(code, ()))}
        for code in sorted(set(targets).union(*targets.values()))
    ]

    @app.api_route("/languages", methods=["GET", "POST"])
    async def languages() -> Response:
        return JSONResponse(listed)

    @app.get("/frontend/settings")
    async def settings() -> Response:
        source = min(targets, default="en")
        target = min(targets.get(source, ()), default="en")
        has_key = service.access.api_key is not None
        return JSONResponse(
            {
                "apiKeys": has_key,
                "keyRequired": has_key,
                "charLimit": -1,
                "frontendTimeout": 500,
                "suggestions": False,
                "filesTranslation": True,
                "supportedFilesFormat": translating.SUFFIXES,
                "language": {"source": _language(source), "target": _language(target)},
            }
        )


def _language(code: str) -> dict[str, Any]:
    return {"code": code, "name": english_name(code) or code}
