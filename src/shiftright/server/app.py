"""Puts the routes and the middleware together."""

from collections.abc import Mapping

from fastapi import FastAPI, Request, Response
from fastapi.middleware.cors import CORSMiddleware
from fastapi.responses import JSONResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.exceptions import HTTPException

from shiftright.errors import ShiftrightError
from shiftright.model import Model
from shiftright.server import playground
from shiftright.server.access import Access, SiteCheckMiddleware
from shiftright.server.libretranslate import routes as libretranslate
from shiftright.server.metrics import MetricsMiddleware, new_registry
from shiftright.server.openai import routes as openai
from shiftright.server.resources.limits import Limits
from shiftright.server.service import Service
from shiftright.server.transport.error_responses import error_response
from shiftright.server.transport.unknown_routes import unknown_route


def create_app(
    models: Mapping[str, Model], access: Access | None = None, limits: Limits | None = None
) -> FastAPI:
    """Return an app that serves `models` by their ids.

    By default it answers only loopback names.
    """
    service = Service(models, access or Access(), limits or Limits())
    registry = new_registry(service)
    # FastAPI's own documentation pages load scripts from the internet.
    app = FastAPI(title="shiftright", openapi_url=None)
    app.state.service = service
    for protocol in libretranslate, openai, playground:
        protocol.add_routes(app, service)

    @app.api_route("/health", methods=["GET", "HEAD"])
    async def health() -> Response:
        return JSONResponse({"status": "ok"})

    @app.get("/metrics")
    async def metrics(request: Request) -> Response:
        service.access.check_key(request)
        return Response(generate_latest(registry), media_type=CONTENT_TYPE_LATEST)

    @app.exception_handler(ShiftrightError)
    @app.exception_handler(HTTPException)
    async def refuse(request: Request, error: Exception) -> Response:
        return error_response(error, request.scope["path"])

    @app.exception_handler(404)
    async def refuse_route(request: Request, _: Exception) -> Response:
        path = request.scope["path"]
        return error_response(unknown_route(app, path), path)

    if service.access.origins:
        app.add_middleware(
            CORSMiddleware,
            allow_origins=service.access.origins,
            allow_methods=["GET", "POST"],
            allow_headers=["*"],
        )
    app.add_middleware(SiteCheckMiddleware, access=service.access)
    app.add_middleware(MetricsMiddleware, registry=registry)  # the last is the outermost
    return app
