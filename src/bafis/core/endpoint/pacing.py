"""Spaces requests out, and repeats those that fail for a passing reason."""

import random
import threading
import time
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from bafis.core.endpoint.replies import RESUME, TransientError
from bafis.core.endpoint.server import Server
from bafis.core.errors import BafisError, UnavailableError

if TYPE_CHECKING:
    import openai

Result = TypeVar("Result")

CONCURRENCY = 4
TIMEOUT = 300
CONNECT_TIMEOUT = 10
RETRIES = 5
# By name, because the SDK's HTTP library differs between its versions.
NOT_CONNECTED = ("ConnectError", "ConnectTimeout", "ProxyError")

FIRST_BACK_OFF = 0.5
LONGEST_BACK_OFF = 60.0


class NoConnection(TransientError):
    """The request never left, so it says nothing about its prompt."""


class RequestFailedError(Exception):
    """One request got no usable reply. Others still may."""


class Response(Protocol):
    @property
    def status_code(self) -> int: ...
    @property
    def is_success(self) -> bool: ...
    @property
    def content(self) -> bytes: ...
    @property
    def headers(self) -> Mapping[str, str]: ...


class Pacer:
    """The threads of a run share one."""

    def __init__(
        self,
        server: Server,
        per_minute: float | None,
        timeout: float = TIMEOUT,
        retries: int = RETRIES,
    ) -> None:
        self._server, self._timeout, self._retries = server, timeout, retries
        self._limiter = RateLimiter(per_minute)
        self.stopped = self._limiter.stopped  # setting it ends every wait
        self._reached = False

    def client(self) -> "openai.OpenAI":
        import openai

        return openai.OpenAI(
            api_key=self._server.key,
            base_url=self._server.url,
            timeout=openai.Timeout(self._timeout, connect=CONNECT_TIMEOUT),
            max_retries=0,  # its retries can't be stopped, hold up one thread and repeat no-quota
        )

    def send(self, request: Callable[[], Any]) -> Response:
        """Makes a `with_raw_response` call in its turn. An error status is a response too."""
        import openai

        self._limiter.wait_for_turn()
        try:
            response: Response = request().http_response
        except openai.APIStatusError as error:
            response = error.response
        except openai.APIConnectionError as error:
            if type(error.__cause__).__name__ in NOT_CONNECTED:
                raise NoConnection(self._server.quote(str(error.__cause__))) from None
            if isinstance(error, openai.APITimeoutError):
                raise TransientError(f"no reply within {self._timeout:g} s") from None
            raise TransientError("the connection broke off") from None
        self._reached = True
        return response

    def retrying(self, call: Callable[[], Result]) -> Result:
        """Raises RequestFailedError when the last try has ended in a TransientError too."""
        attempt = 0
        while True:
            try:
                return call()
            except TransientError as error:
                last_try = attempt == self._retries
                if isinstance(error, NoConnection) and (last_try or not self._reached):
                    raise UnavailableError(
                        f"{self._server.shown} can't be reached ({error}).",
                        f"Check the network and OPENAI_BASE_URL, then {RESUME}",
                    ) from None
                wait = error.wait or back_off(attempt)
                if error.rate_limit:
                    self._limiter.hold_all(wait)
                if last_try:
                    tries = attempt + 1
                    raise RequestFailedError(f"{error} (try {tries} of {tries})") from None
            self._limiter.sleep(wait)
            attempt += 1


def back_off(attempt: int) -> float:
    """Seconds, doubling; the jitter keeps threads from coming back together."""
    return min(FIRST_BACK_OFF * 2.0 ** min(attempt, 10), LONGEST_BACK_OFF) * random.uniform(0.75, 1)


class RateLimiter:
    """When the next request may start, across all threads."""

    def __init__(self, per_minute: float | None) -> None:
        self.stopped = threading.Event()
        self._gap = 60 / per_minute if per_minute else 0.0
        self._next = 0.0
        self._lock = threading.Lock()

    def wait_for_turn(self) -> None:
        wait = 0.0
        while True:
            self.sleep(wait)
            with self._lock:
                now = time.monotonic()
                wait = self._next - now
                if wait <= 0:
                    self._next = now + self._gap
                    return

    def hold_all(self, seconds: float) -> None:
        with self._lock:
            self._next = max(self._next, time.monotonic() + seconds)

    def sleep(self, seconds: float) -> None:
        if self.stopped.wait(seconds):
            raise BafisError("The run was stopped.", "Run the same command again to go on.")
