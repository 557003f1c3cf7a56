"""Runs a site on uvicorn, with nothing about a visitor in the log."""

import asyncio
import errno
import logging
import math
import os
import signal
import socket
import time
from collections.abc import Callable
from contextlib import suppress
from ipaddress import ip_address
from types import FrameType
from typing import Any

import uvicorn
from starlette.types import ASGIApp

from bafis.core.errors import BafisError, InputError
from bafis.core.operations import Operations

SHUTDOWN_SECONDS = 5
KEEP_ALIVE_SECONDS = 75  # Longer than a look at a battle, and than most proxies keep a connection.

log = logging.getLogger(__name__)


def serve(
    app: ASGIApp,
    host: str,
    port: int,
    on_ready: Callable[[str], None],
    operations: Operations | None = None,
    drain_seconds: float = 0,
) -> None:
    """Serve until interrupted. `on_ready` gets the URL once requests are answered."""
    operations = operations or Operations("arena", None)
    logging.getLogger("python_multipart").setLevel(logging.CRITICAL)  # It quotes requests.
    config = uvicorn.Config(
        app,
        log_config=None,
        log_level="error",  # Anyone can fill a log with warnings of malformed requests.
        access_log=False,
        server_header=False,
        proxy_headers=False,  # The guards decide which proxies to believe.
        ws="none",
        timeout_keep_alive=KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=SHUTDOWN_SECONDS,
    )
    with _bound(host, port) as listener, operations, suppress(KeyboardInterrupt):
        try:
            server = _Server(config, lambda: on_ready(_url(listener)), operations, drain_seconds)
            server.run([listener])
        except SystemExit as error:
            raise BafisError("The server could not start.", "The cause is logged above.") from error


class _Server(uvicorn.Server):
    def __init__(
        self,
        config: uvicorn.Config,
        on_ready: Callable[[], None],
        operations: Operations,
        drain_seconds: float,
    ) -> None:
        super().__init__(config)
        self._on_ready = on_ready
        self._operations = operations
        self._drain_seconds = drain_seconds
        self._closing_time = math.inf

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        """uvicorn would stop listening at once, and in the end die of the SIGTERM."""
        self._operations.drain()
        if sig != signal.SIGTERM:
            super().handle_exit(sig, frame)
        elif self._closing_time == math.inf:
            self._closing_time = time.monotonic() + self._drain_seconds

    async def on_tick(self, counter: int) -> bool:
        if time.monotonic() >= self._closing_time:
            log.info("Finishing the open requests, then stopping.")
            return True
        return await super().on_tick(counter)

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        asyncio.get_running_loop().set_exception_handler(_log_without_peer)
        await super().startup(sockets)
        if self.started:
            self._on_ready()


def _log_without_peer(_loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
    """asyncio's own handler prints the socket, with the address at its other end."""
    log.error("The server met a fault outside a request.", exc_info=context.get("exception"))


def _bound(host: str, port: int) -> socket.socket:
    if not 0 <= port <= 65535:
        raise InputError(f"{port} is not a port.", "Give --port a number up to 65535.")
    try:
        found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
        family, kind, _, _, address = min(found, key=lambda entry: entry[0] != socket.AF_INET)
        # asyncio turns off Nagle's delay, 40 ms a response, only if the protocol is named.
        listener = socket.socket(family, kind, socket.IPPROTO_TCP)
    except (OSError, UnicodeError) as error:
        raise InputError(
            f"{host!r} is not an address that the server can listen on.",
            "Give --host 127.0.0.1, or 0.0.0.0 to let other machines in.",
        ) from error
    try:
        if os.name == "posix":  # On Windows this would let two servers share the port.
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind(address)
        listener.listen()
    except OSError as error:
        listener.close()
        if error.errno == errno.EADDRINUSE:
            raise InputError(
                f"Port {port} is in use.", "Choose another with --port; 0 takes any free one."
            ) from error
        raise InputError(
            f"The server can't listen on {host}, port {port}: {error.strerror}.",
            "Choose another --host or --port.",
        ) from error
    return listener


def _url(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    address = ip_address(host)
    if address.is_unspecified:  # "Every interface" is nothing that a browser can open.
        host = "127.0.0.1" if address.version == 4 else "::1"
    return f"http://{host}:{port}" if address.version == 4 else f"http://[{host}]:{port}"
