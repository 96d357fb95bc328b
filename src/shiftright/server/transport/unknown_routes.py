"""What a client is told when it asks for a route that is not there."""

from fastapi import FastAPI
from starlette.routing import Route

from shiftright.server.errors import Refusal
from shiftright.server.transport.error_responses import speaks_openai


def unknown_route(app: FastAPI, path: str) -> Refusal:
    """Names the routes of the protocol that was asked, without a page's files and links."""
    offered = [
        f"{'POST' if 'POST' in (route.methods or ()) else 'GET'} {route.path}"
        for route in app.routes
        if isinstance(route, Route)
        and not ("{" in route.path or route.path.startswith("/playground"))
        and (speaks_openai(route.path) or not speaks_openai(path))
    ]
    advice = " It stores no responses." if "/responses/" in path else ""
    return Refusal(
        f"This server has no such route. It offers {', '.join(offered)}.{advice}",
        status=404,
        code="unknown_url",
    )
