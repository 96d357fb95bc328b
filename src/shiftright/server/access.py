"""Who may use the server: which host names, which web pages, and with what key."""

import hmac
import ipaddress
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.requests import Request
from starlette.types import ASGIApp, Receive, Scope, Send

from shiftright.errors import ShiftrightError
from shiftright.server.errors import Refusal
from shiftright.server.transport.error_responses import error_response, speaks_openai


@dataclass(frozen=True)
class Access:
    api_key: str | Sequence[str] | None = field(default=None, repr=False)  # or one per client
    hosts: Sequence[str] = ()  # further names that clients reach the server by; "*" is any
    origins: Sequence[str] = ()  # other sites whose pages may call it; "*" is any
    is_loopback: bool = True
    share_cache: bool = False  # all clients may learn each other's prompts

    def __post_init__(self) -> None:
        are_valid = self._keys and all(re.fullmatch("[!-~]+", key) for key in self._keys)
        if self.api_key is not None and not are_valid:
            raise ShiftrightError("An API key is one or more ASCII characters, without spaces.")
        for origin in self.origins:
            scheme, _, host = origin.partition("://")
            if origin != "*" and not (scheme and host and "/" not in host):
                raise ShiftrightError(
                    f"{origin} is no origin. Write it like https://example.org, with no path."
                )

    @property
    def _keys(self) -> Sequence[str]:
        return [self.api_key] if isinstance(self.api_key, str) else self.api_key or ()

    def check_site(self, headers: Headers) -> None:
        """Refuse a foreign Host or Origin, against DNS rebinding and cross-site requests."""
        host, origin = headers.get("host", ""), headers.get("origin")
        if not self._answers_to(_host_name(host)):
            raise Refusal(
                "This server does not answer to the request's Host. To add the name, start it "
                "with --allow-host.",
                status=403,
            )
        if origin is None:
            is_embedded = headers.get("sec-fetch-mode", "navigate") != "navigate"
            site = headers.get("sec-fetch-site")
            is_foreign = is_embedded and site in ("cross-site", "same-site")
        else:
            is_own = origin in (f"http://{host}", f"https://{host}")
            is_foreign = not (is_own or origin in self.origins or "*" in self.origins)
        if is_foreign:
            raise Refusal(
                "Pages from other sites may not use this server. To let one, start it with "
                "--allow-origin.",
                status=403,
            )

    def check_key(self, request: Request, in_fields: object = None) -> str:
        """Return the client's key, which LibreTranslate's clients send as a field.

        A server without keys takes any.
        """
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        bearer = token.strip() if scheme.lower() == "bearer" else None
        sent = [str(key) for key in (bearer, in_fields) if isinstance(key, str)]
        if self.api_key is None:
            return sent[0] if sent else ""
        for given in filter(str.isascii, sent):
            if any(hmac.compare_digest(given, key) for key in self._keys):
                return given
        raise Refusal(
            "The API key is missing or wrong. Send it as a bearer token, or in LibreTranslate's "
            "api_key field.",
            status=401 if speaks_openai(request.scope["path"]) else 403,
            code="invalid_api_key",
        )

    def _answers_to(self, name: str) -> bool:
        if is_loopback(name) or "*" in self.hosts or name in map(_host_name, self.hosts):
            return bool(name)
        if self.is_loopback:
            return False
        with suppress(ValueError):
            return bool(ipaddress.ip_address(name))  # nobody can point an address elsewhere
        return self.api_key is not None


class SiteCheckMiddleware:
    """Applies `Access.check_site` to every request."""

    def __init__(self, app: ASGIApp, access: Access) -> None:
        self._app, self._access = app, access

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = self._app
        if scope["type"] == "http":
            try:
                self._access.check_site(Headers(scope=scope))
            except Refusal as refusal:
                app = error_response(refusal, scope["path"])
        await app(scope, receive, send)


def is_loopback(name: str) -> bool:
    try:
        return ipaddress.ip_address(name).is_loopback
    except ValueError:
        return name == "localhost"


def _host_name(host: str) -> str:
    try:
        return "" if set(host) & set("@/?#") else urlsplit(f"//{host}").hostname or ""
    except ValueError:
        return ""
