"""The checks that every request passes, cheapest first: host, origin, rate and size."""

import hashlib
import math
import secrets
import time
from collections import OrderedDict
from collections.abc import Callable
from functools import lru_cache
from ipaddress import IPv4Address, IPv6Address, ip_address
from typing import Any, cast
from urllib.parse import urlsplit

from starlette.applications import Starlette
from starlette.requests import ClientDisconnect, Request
from starlette.responses import PlainTextResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from uvicorn.middleware.proxy_headers import ProxyHeadersMiddleware

from bafis_arena.cookie import VoterCookie
from bafis_arena.monitoring import count_refusal, is_vote
from bafis_arena.settings import ArenaSettings

Refuse = Callable[[Request, int, str, bytes], Response]
READING_METHODS = ("GET", "HEAD")
IMAGE_COST = 0.25  # A battle page loads up to 16.
FOREIGN_HOST = (
    "This arena does not answer to that host name. "
    "If you run it behind a proxy or a tunnel, set public_url in its settings.\n"
)

HEADERS = {
    b"content-security-policy": (
        b"default-src 'self'; img-src 'self' data:; object-src 'none'; base-uri 'none'; "
        b"form-action 'self'; frame-ancestors 'none'"
    ),
    b"x-content-type-options": b"nosniff",
    b"x-frame-options": b"DENY",
    # Under no-referrer, browsers would post the arena's own forms with "Origin: null".
    b"referrer-policy": b"same-origin",
    b"cross-origin-resource-policy": b"same-origin",
    b"cache-control": b"no-store",
}
STATIC_HEADERS = HEADERS | {b"cache-control": b"no-cache"}

VOTERS_PER_ADDRESS = 20  # An address may send what this many voters at their limit would.
MOST_BUCKETS = 50_000
IPV6_NETWORK_BYTES = 8  # One household has a whole /64.

MAX_BODY_BYTES = 16_384


def install_guards(app: Starlette, settings: ArenaSettings, secret: bytes, refuse: Refuse) -> None:
    app.add_middleware(Guards, settings, VoterCookie(secret, settings), refuse)
    if settings.public_url is not None:
        # uvicorn spells the ASGI types in its own way.
        proxies = cast(Any, ProxyHeadersMiddleware)
        app.add_middleware(proxies, trusted_hosts=settings.trusted_proxies)


class Guards:
    def __init__(
        self, app: ASGIApp, settings: ArenaSettings, cookie: VoterCookie, refuse: Refuse
    ) -> None:
        self._app = app
        self._public_url = settings.public_url
        self._cookie = cookie
        self._refuse = refuse
        per_minute = settings.requests_per_minute
        self._limit = RateLimit(per_minute) if per_minute else None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        request = Request(scope, receive)
        static = scope["path"].startswith("/static/")
        send = with_headers(send, STATIC_HEADERS if static else HEADERS)
        try:
            checked = await self._check(request, counted=not static and scope["path"] != "/healthz")
        except ClientDisconnect:
            return
        if isinstance(checked, bytes):
            await self._app(scope, replay(request, checked), send)
        else:
            await checked(scope, receive, send)

    async def _check(self, request: Request, *, counted: bool) -> Response | bytes:
        """A refusal, or the body of a request that may pass."""
        if is_foreign_host(request, self._public_url):
            count_refusal(request, "foreign_host")
            return PlainTextResponse(FOREIGN_HOST, 403)
        if request.method not in READING_METHODS and is_cross_site(request, self._public_url):
            return self._refuse(request, 403, "cross_site", b"")
        if counted and (wait := self._wait(request)):
            form = await bounded_body(request) if is_vote(request) else None
            response = self._refuse(request, 429, "too_fast", form or b"")
            response.headers["Retry-After"] = str(math.ceil(wait))
            return response
        body = await bounded_body(request)
        return self._refuse(request, 413, "too_large", b"") if body is None else body

    def _wait(self, request: Request) -> float:
        if self._limit is None:
            return 0
        cost = IMAGE_COST if request.scope["path"].startswith("/images/") else 1
        address = request.client.host if request.client else ""
        return self._limit.wait(self._cookie.id_in(request), address, cost)


def with_headers(send: Send, defaults: dict[bytes, bytes]) -> Send:
    """Adds the headers that the route has not set itself."""

    async def sending(message: Message) -> None:
        if message["type"] == "http.response.start":
            own = list(message.get("headers", ()))
            names = {name for name, _ in own}
            message["headers"] = own + [item for item in defaults.items() if item[0] not in names]
        await send(message)

    return sending


def is_cross_site(request: Request, public_url: str | None) -> bool:
    """A client that sends neither header is no browser, so it holds nobody else's cookie."""
    if site := request.headers.get("sec-fetch-site"):
        return site not in ("same-origin", "none")
    # Browsers send no Sec-Fetch-Site over plain http, except to loopback.
    origin = request.headers.get("origin")
    if origin is None:
        return False
    host = request.headers.get("host", "").lower()
    return origin.lower() not in (f"{request.scope['scheme']}://{host}", public_url)


def is_foreign_host(request: Request, public_url: str | None) -> bool:
    """Any site can point its own name at loopback, and would then count as the same origin."""
    server = request.scope.get("server")
    local = parse_address(server[0]) if server else None
    if local is None or not local.is_loopback:
        return False
    return not _is_own_name(request.headers.get("host", "localhost"), public_url)


def parse_address(text: str) -> IPv4Address | IPv6Address | None:
    try:
        address = ip_address(text)
    except ValueError:
        return None
    return (address.ipv4_mapped or address) if isinstance(address, IPv6Address) else address


@lru_cache(maxsize=32)
def _is_own_name(host: str, public_url: str | None) -> bool:
    try:
        name = urlsplit(f"//{host}").hostname or ""
    except ValueError:
        return False
    if name.rpartition(".")[2] == "localhost" or parse_address(name) is not None:
        return True
    return public_url is not None and name == urlsplit(public_url).hostname


class Buckets:
    """Token buckets that hold a minute's allowance; the longest unused are dropped first."""

    def __init__(self, per_minute: int, clock: Callable[[], float] = time.monotonic) -> None:
        self._size = per_minute
        self._per_second = per_minute / 60
        self._clock = clock
        self._levels: OrderedDict[str, tuple[float, float]] = OrderedDict()

    def take(self, key: str, cost: float) -> float:
        """0 if the cost was taken, else the seconds until it can be."""
        now = self._clock()
        level, then = self._levels.pop(key, (self._size, now))
        level = min(self._size, level + (now - then) * self._per_second)
        wait = max(0, (cost - level) / self._per_second)
        self._levels[key] = (level if wait else level - cost, now)
        if len(self._levels) > MOST_BUCKETS:
            self._levels.popitem(last=False)
        return wait


class RateLimit:
    """By voter and by address, in memory only."""

    def __init__(self, per_minute: int) -> None:
        self._voters = Buckets(per_minute)
        self._addresses = Buckets(per_minute * VOTERS_PER_ADDRESS)
        self._salt = secrets.token_bytes(16)

    def wait(self, voter: str | None, address: str, cost: float) -> float:
        """0 if the request may pass, else seconds. Visitors with no cookie count by address."""
        network_key = self._hashed(address)
        # The voter first: what is refused to one must not use up their neighbours' allowance.
        return self._voters.take(voter or network_key, cost) or self._addresses.take(
            network_key, cost
        )

    def _hashed(self, address: str) -> str:
        parsed = parse_address(address)
        network = parsed.packed[:IPV6_NETWORK_BYTES] if parsed else b""
        return hashlib.blake2b(network, key=self._salt, digest_size=12).hexdigest()


async def bounded_body(request: Request) -> bytes | None:
    """None if the body is too large."""
    declared = request.headers.get("content-length", "")
    if declared.isdecimal() and int(declared) > MAX_BODY_BYTES:
        return None
    body = bytearray()
    async for chunk in request.stream():  # A chunked body declares no length.
        body += chunk
        if len(body) > MAX_BODY_BYTES:
            return None
    return bytes(body)


def replay(request: Request, body: bytes) -> Receive:
    """A channel that gives the body again."""
    unread: list[Message] = [{"type": "http.request", "body": body, "more_body": False}]

    async def receive() -> Message:
        return unread.pop() if unread else await request.receive()

    return receive
