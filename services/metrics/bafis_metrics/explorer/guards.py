"""Keeps other sites from reading the study or excluding its images."""

import socket

from starlette.requests import ClientDisconnect, Request
from starlette.responses import PlainTextResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from bafis.core.web.guards import (
    HEADERS,
    READING_METHODS,
    STATIC_HEADERS,
    bounded_body,
    is_cross_site,
    is_own_name,
    replay,
    with_headers,
)

FOREIGN_HOST = (
    "The explorer does not answer to that host name. Open it by its IP address or as localhost, "
    "or give the name to --host.\n"
)
CROSS_SITE = "That request came from another site. Nothing was changed.\n"
TOO_LARGE = "That form is too large. Nothing was changed.\n"


class Guards:
    """It has no login, so unlike the arena it checks the host name on every interface."""

    def __init__(self, app: ASGIApp, host: str) -> None:
        self._app = app
        self._own = [f"//{name}" for name in (host, socket.gethostname()) if ":" not in name]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        request = Request(scope, receive)
        send = with_headers(
            send, STATIC_HEADERS if scope["path"].startswith("/static/") else HEADERS
        )
        try:
            checked = await self._check(request)
        except ClientDisconnect:
            return
        if isinstance(checked, bytes):
            await self._app(scope, replay(request, checked), send)
        else:
            await checked(scope, receive, send)

    async def _check(self, request: Request) -> Response | bytes:
        """A refusal, or the body of a request that may pass."""
        host = request.headers.get("host", "localhost")
        if not any(is_own_name(host, own) for own in (None, *self._own)):
            return PlainTextResponse(FOREIGN_HOST, 403)
        # Another site may link here, but not embed a page or a picture, even to time it.
        opened = request.headers.get("sec-fetch-dest", "document") == "document"
        if not (request.method in READING_METHODS and opened) and is_cross_site(request, None):
            return PlainTextResponse(CROSS_SITE, 403)
        body = await bounded_body(request)
        return PlainTextResponse(TOO_LARGE, 413) if body is None else body
