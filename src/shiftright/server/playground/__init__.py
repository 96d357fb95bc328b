"""The page at /, and the routes that only it needs."""

from shiftright.server.playground.routes import add_routes

__all__ = ["add_routes"]
