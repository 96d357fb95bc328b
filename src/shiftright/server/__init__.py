"""An HTTP server for OpenAI and LibreTranslate clients. `create_app` gives it as an ASGI app."""

from shiftright.server.access import Access
from shiftright.server.app import create_app
from shiftright.server.limits import Limits

__all__ = ["Access", "Limits", "create_app"]
