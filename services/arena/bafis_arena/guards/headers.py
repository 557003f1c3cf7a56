"""The headers that every response carries."""

from starlette.types import Message, Send

DEFAULTS = {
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
STATIC_DEFAULTS = DEFAULTS | {b"cache-control": b"no-cache"}


def with_headers(send: Send, defaults: dict[bytes, bytes]) -> Send:
    """Adds those that the route has not set itself."""

    async def sending(message: Message) -> None:
        if message["type"] == "http.response.start":
            own = list(message.get("headers", ()))
            names = {name for name, _ in own}
            message["headers"] = own + [item for item in defaults.items() if item[0] not in names]
        await send(message)

    return sending
