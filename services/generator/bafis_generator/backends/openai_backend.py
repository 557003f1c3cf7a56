"""Images from OpenAI's Images API, or from any server that follows it."""

import random
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

import httpx

from bafis.core.errors import BafisError, InputError, UnavailableError
from bafis.core.extras import require_extra
from bafis.core.progress import Progress
from bafis_generator.backends.backend import Backend, BackendOptions, Generation, ImageRequest
from bafis_generator.backends.openai_api import (
    RESUME,
    ErrorReply,
    Server,
    TransientError,
    check_fields,
    decode,
    download,
    family_fields,
    first_entry,
)

PRESETS: dict[str, dict[str, Any]] = {"dall-e-3": {"quality": "standard", "style": "natural"}}
RETIRED = ("dall-e-2", "dall-e-3")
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


class OpenAIBackend:
    paid = True
    takes_seed = False
    batch_size = 1

    def __init__(self, name: str, options: BackendOptions) -> None:
        self._fields = {**PRESETS.get(name, {}), **options.settings}
        self._timeout = self._fields.pop("timeout", TIMEOUT)
        self._retries = self._fields.pop("retries", RETRIES)
        if type(self._timeout) not in (int, float) or not 0 < self._timeout <= 86_400:
            raise InputError("--set timeout is not a time of up to a day.", "Give it in seconds.")
        if type(self._retries) is not int or self._retries < 0:
            raise InputError("--set retries is not a count.", "Give a whole number, 0 or more.")
        check_fields(name, self._fields)
        self._server = Server()
        self.name = name
        self.concurrency = options.concurrency or CONCURRENCY
        # Another server may mean another model by the same id; another port is just a restart.
        server = {} if self._server.official else {"server": self._server.host}
        self.settings: Mapping[str, Any] = {**self._fields, **server}
        self.portable_settings: Mapping[str, Any] = self._fields
        self._limiter = RateLimiter(options.per_minute)
        self._reached = False
        self._clients = ExitStack()
        self._lock = threading.Lock()
        self._in_flight = 0

    def check(self) -> str | None:
        if self.name in RETIRED and self._server.official:
            raise UnavailableError(
                f"OpenAI retired {self.name} in May 2026.",
                "Use openai:MODEL_ID with a current image model, or set OPENAI_BASE_URL to a"
                " server that still offers it.",
            )
        require_extra("openai", "Generating through the Images API")
        self._server.check_key()
        return None  # the API reports no revision

    def load(self, progress: Progress) -> None:
        import openai

        self._limiter.stopped.clear()
        client = openai.OpenAI(
            api_key=self._server.key,
            base_url=self._server.url,
            timeout=openai.Timeout(self._timeout, connect=CONNECT_TIMEOUT),
            max_retries=0,  # its retries can't be stopped, hold up one thread and repeat no-quota
        )
        self._images = self._clients.enter_context(client).images.with_raw_response
        self._downloads = self._clients.enter_context(
            httpx.Client(timeout=self._timeout, follow_redirects=True)
        )

    def generate(self, requests: Sequence[ImageRequest]) -> list[Generation]:
        with self._lock:
            self._in_flight += 1
        try:
            return [self._retrying(self._request, request.text) for request in requests]
        finally:
            with self._lock:
                self._in_flight -= 1
            self._close_if_idle()

    def close(self) -> None:
        self._limiter.stopped.set()
        self._close_if_idle()

    def _close_if_idle(self) -> None:
        """Requests in flight are paid for, so they may finish."""
        with self._lock:
            if self._limiter.stopped.is_set() and not self._in_flight:
                self._clients.close()

    def _retrying(self, call: Callable[[str], Generation], argument: str) -> Generation:
        attempt = 0
        while True:
            try:
                return call(argument)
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
                    return Generation(
                        "failed", reason=f"{error} (try {attempt + 1} of {attempt + 1})"
                    )
            self._limiter.sleep(wait)
            attempt += 1

    def _request(self, text: str) -> Generation:
        import openai

        fields = {**family_fields(self.name), **self._fields}
        self._limiter.wait_for_turn()
        try:
            reply = self._images.generate(model=self.name, prompt=text, extra_body=fields)
            response = reply.http_response
        except openai.APIStatusError as error:
            response = error.response
        except openai.APIConnectionError as error:
            if type(error.__cause__).__name__ in NOT_CONNECTED:
                raise NoConnection(self._server.quote(str(error.__cause__))) from None
            if isinstance(error, openai.APITimeoutError):
                raise TransientError(f"no reply within {self._timeout:g} s") from None
            raise TransientError("the connection broke off") from None
        self._reached = True
        if response.is_success:
            return self._read(first_entry(response.content))
        error_reply = ErrorReply(response.status_code, response.content, self._server)
        return error_reply.result(response.headers, self.name, fields)

    def _read(self, entry: Mapping[str, Any]) -> Generation:
        texts = {name: value for name, value in entry.items() if value and isinstance(value, str)}
        link = texts.get("url", "")
        if "b64_json" in texts or link.startswith("data:"):
            result = decode(texts.get("b64_json", link))
        elif link:
            # Only the download is repeated: asking again would pay for a second image.
            result = self._retrying(lambda url: download(self._downloads, url, self._timeout), link)
        else:
            result = Generation("failed", reason="the reply holds no image")
        revised = self._server.without_secrets(texts.get("revised_prompt", ""))
        return replace(result, revised_prompt=revised or None)


def create(name: str, options: BackendOptions) -> Backend:
    local_only = {
        "--lora": options.lora,
        "--offload": options.offload,
        "--batch-size": options.batch_size not in (None, 1),
    }
    for flag, given in local_only.items():
        if given:
            raise InputError(
                f"{flag} is for local pipelines, and {name} runs on a server.",
                "Leave it out; --concurrency sets the number of requests at once.",
            )
    return OpenAIBackend(name, options)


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
