"""Errors as HTTP answers, in the shape of the protocol that was asked."""

import json
import logging
import traceback
from typing import Any

from starlette.exceptions import HTTPException
from starlette.responses import Response

from shiftright.errors import ShiftrightError
from shiftright.server.errors import Refusal

log = logging.getLogger(__name__)

_TYPES = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}}


def _as_refusal(error: BaseException) -> Refusal:
    if isinstance(error, Refusal):
        return error
    if isinstance(error, ShiftrightError):
        return Refusal(str(error))
    if isinstance(error, HTTPException):
        return Refusal(error.detail, status=error.status_code)
    # An exception's message may quote a user's text, so only its type and place are logged.
    frames = "".join(traceback.format_tb(error.__traceback__))
    log.error("A request failed with %s:\n%s", type(error).__name__, frames)
    return Refusal("The server failed on this request. Its log says where.", status=500)


def openai_error(error: BaseException) -> dict[str, Any]:
    refusal = _as_refusal(error)
    usual = "invalid_request_error" if refusal.status < 500 else "server_error"
    kind = _TYPES.get(refusal.status, usual)
    return {"message": str(refusal), "type": kind, "param": refusal.param, "code": refusal.code}


def error_response(error: BaseException, path: str) -> Response:
    refusal = _as_refusal(error)
    headers = error.headers if isinstance(error, HTTPException) else _HEADERS.get(refusal.status)
    # json.dumps escapes lone surrogates, which a message may quote from the request.
    body = json.dumps({"error": openai_error(refusal) if speaks_openai(path) else str(refusal)})
    return Response(body, refusal.status, headers, "application/json")


def speaks_openai(path: str) -> bool:
    return "/v1/" in path
