"""Decides who may ask, before a request's body is read, and tells browsers what the pages may do."""

import hashlib
import hmac
import ipaddress
import re

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from fgkg.web.errors import error_response

COOKIE = "fgkg_session"
_PUBLIC_PATHS = re.compile(r"/|/docs|/openapi\.json|/api/health|/(static|swagger)/[\w.-]+")
"""These need no token, since they hold nothing from the graph."""
_HOST = re.compile(r"(?:\[(?P<address>[0-9a-f:]+)\]|(?P<name>[\w.-]+))(?::\d+)?")
_POLICY = (
    "default-src 'self'; img-src 'self' blob: data:; object-src 'none'; base-uri 'none'; "
    "form-action 'self'; frame-ancestors 'none'"
)
_HEADERS = {
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
}


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def session_for(token: str) -> str:
    """What a browser keeps in the token's place, since an <img> cannot send a header."""
    return hmac.new(token.encode(), b"fgkg session", hashlib.sha256).hexdigest()


class Guard:
    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self.app = app
        self.token = token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        path = scope["path"]

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(_HEADERS)
                headers.setdefault("Cache-Control", "no-store" if path.startswith("/api/") else "no-cache")
                # Swagger UI starts from an inline script.
                inline = "; script-src 'self' 'unsafe-inline'; style-src 'self' 'unsafe-inline'"
                headers["Content-Security-Policy"] = _POLICY + (inline if path == "/docs" else "")
            await send(message)

        return await (self._refusal(HTTPConnection(scope)) or self.app)(scope, receive, send_with_headers)

    def _refusal(self, request: HTTPConnection) -> ASGIApp | None:
        host = request.headers.get("host", "").lower()
        named = _HOST.fullmatch(host)
        # Another site can point its own name at 127.0.0.1. It cannot know the token.
        if not named or not (self.token or is_loopback(named["address"] or named["name"])):
            return error_response(403, "open this server as localhost; other names need a token")
        if _is_from_another_site(request, host):
            return error_response(403, "requests from other sites are refused")
        is_public = _PUBLIC_PATHS.fullmatch(request.scope["path"])
        if not self.token or is_public or _has_token(request, self.token):
            return None
        challenge = {"WWW-Authenticate": "Bearer"}
        return error_response(401, "send the token as `Authorization: Bearer ...`", challenge)


def _is_from_another_site(request: HTTPConnection, host: str) -> bool:
    """Another port of this machine is another site too."""
    origin = request.headers.get("origin")
    if origin is not None and origin.lower() not in (f"http://{host}", f"https://{host}"):
        return True
    follows_a_link = request.scope["method"] == "GET" and request.scope["path"] in ("/", "/docs")
    return request.headers.get("sec-fetch-site", "none") not in ("same-origin", "none") and not follows_a_link


def _has_token(request: HTTPConnection, token: str) -> bool:
    scheme, _, given = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        return hmac.compare_digest(given.strip().encode(), token.encode())
    return hmac.compare_digest(request.cookies.get(COOKIE, "").encode(), session_for(token).encode())
