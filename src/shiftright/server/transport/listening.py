"""Runs the app in uvicorn until a signal comes, and then lets its requests finish."""

import logging
import os
import signal
import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import uvicorn
from fastapi import FastAPI

from shiftright import system
from shiftright.errors import ShiftrightError
from shiftright.server.transport import connections

log = logging.getLogger(__name__)

# A request gives up the GIL at each step, and waits this long for it while a document is parsed.
_SWITCH_SECONDS = 0.0005


def bind(host: str, port: int) -> socket.socket:
    """Takes the address, so that a fault shows before the models load. It does not listen yet."""
    with _explaining_errors(host, port):
        found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
        family, kind, protocol, _, address = min(found)  # IPv4 first, as for localhost
        bound = socket.socket(family, kind, protocol)
        bound.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, os.name == "posix")
        bound.bind(address)
    return bound


@contextmanager
def _explaining_errors(host: str, port: int) -> Iterator[None]:
    try:
        yield
    except (OSError, UnicodeError) as error:
        raise ShiftrightError(
            f"Cannot listen on {host}, port {port}: {getattr(error, 'strerror', error)}. "
            "Choose another --host or --port."
        ) from None


def new_server(app: FastAPI, drain_seconds: int) -> uvicorn.Server:
    connection: Any = partial(connections.Connection, _max_connections(app))
    # uvicorn's access log would hold the query, where a text or a key may be.
    return uvicorn.Server(
        uvicorn.Config(
            app,
            http=connection,
            access_log=False,
            log_config=None,
            ws="none",
            lifespan="off",
            server_header=False,
            timeout_keep_alive=connections.KEEP_ALIVE_SECONDS,
            timeout_graceful_shutdown=drain_seconds,
        )
    )


def serve(app: FastAPI, bound: socket.socket, drain_seconds: int) -> None:
    logging.basicConfig(format="%(asctime)s %(message)s", level=logging.WARNING)
    logging.getLogger("python_multipart").setLevel(logging.CRITICAL)  # it quotes bodies
    logging.getLogger("shiftright.server").setLevel(logging.INFO)
    sys.setswitchinterval(_SWITCH_SECONDS)
    # Under the usual limit of 1,024, idle connections could shut all others out.
    system.allow_descriptors(2 * _max_connections(app))  # an upload takes a file too
    server = new_server(app, drain_seconds)
    # uvicorn raises the signal again after draining. With its own handler, that ends normally.
    for number in signal.SIGINT, *system.TERMINATION_SIGNALS:
        signal.signal(number, server.handle_exit)
    host, port = bound.getsockname()[:2]
    with _explaining_errors(host, port):  # another server may have started in the meantime
        bound.listen()
    log.info("Serving on http://%s:%d", f"[{host}]" if ":" in host else host, port)
    server.run([bound])
    log.info("Stopped.")
    if app.state.service.workers.was_cut_short:
        os._exit(0)  # Python would wait for their threads, which may be in a long native call


def _max_connections(app: FastAPI) -> int:
    return int(app.state.service.limits.requests) + connections.SPARE_CONNECTIONS
