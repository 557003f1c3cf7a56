"""What an Images API's reply means: an answer, another try, or the end of the run."""

import base64
import json
import math
import re
import time
from collections.abc import Collection, Mapping
from email.utils import parsedate_to_datetime
from typing import Any

import httpx

from bafis.core.errors import InputError, UnavailableError
from bafis_generator.backends.backend import Answer
from bafis_generator.backends.openai_request import Server

REFUSALS = {"moderation_blocked", "content_policy_violation"}
NO_MONEY = {
    "insufficient_quota",
    "billing_hard_limit_reached",
    "billing_limit_user_error",
    "billing_not_active",
}
BAD_FIELD = {"unknown_parameter", "unsupported_parameter", "invalid_value", "invalid_type"}
LARGEST_DOWNLOAD = 64 * 2**20
LONGEST_RETRY_AFTER = 600
GO_ON = "run the same command again to go on."


class PassingFault(Exception):
    """A fault that another try may get past."""

    def __init__(self, reason: str, wait: float | None = None, rate_limit: bool = False) -> None:
        super().__init__(reason)
        self.wait = wait
        self.rate_limit = rate_limit


def is_passing(status: int) -> bool:
    return status in (408, 409, 429) or status >= 500


def retry_after(headers: Mapping[str, str]) -> float | None:
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        try:
            seconds = float(headers.get(name, "")) * unit
        except ValueError:
            continue
        if math.isfinite(seconds) and seconds >= 0:
            return seconds
    try:
        date = parsedate_to_datetime(headers.get("retry-after", ""))
    except (ValueError, OverflowError):
        return None
    return max(0.0, date.timestamp() - time.time())


def parse_object(body: bytes) -> dict[str, Any]:
    try:
        parsed = json.loads(body)
    except (ValueError, RecursionError):
        return {}
    return parsed if isinstance(parsed, dict) else {}


class Rejection:
    """A reply with an error status, in OpenAI's layout or a compatible server's looser one."""

    def __init__(self, status: int, body: bytes, server: Server) -> None:
        reply = parse_object(body)
        error = reply.get("error", reply)
        if not isinstance(error, dict):
            error = {"message": error}
        self.status = status
        self.server = server
        self.codes = {str(error.get("code")), str(error.get("type"))}
        self.param = error.get("param")
        self.message = server.quote(str(error.get("message") or error.get("detail") or ""))
        self.said = f"HTTP {status}: {self.message}" if self.message else f"HTTP {status}"

    def answer(self, headers: Mapping[str, str], model: str, fields: Collection[str]) -> Answer:
        if refusal := self.codes & REFUSALS:
            return Answer("refused", reason=f"{min(refusal)}: {self.message}".removesuffix(": "))
        self._raise_for_account(model)
        if is_passing(self.status):
            wait = retry_after(headers)
            if wait is not None and wait > LONGEST_RETRY_AFTER:
                raise UnavailableError(
                    f"{self.server.shown} asks for a wait of {wait / 60:.0f} minutes.",
                    f"After that, {GO_ON}",
                )
            raise PassingFault(self.said, wait, rate_limit=self.status == 429)
        self._raise_for_request(model, fields)
        return Answer("failed", reason=self.said)

    def _raise_for_account(self, model: str) -> None:
        shown = self.server.shown
        if self.codes & NO_MONEY or self.status == 402:
            raise UnavailableError(
                f"The account at {shown} has no quota left.",
                f"Add credit or raise its billing limit, then {GO_ON}",
            )
        if self.status == 401:  # its message repeats part of the key
            raise InputError(f"{shown} does not accept the key.", "Check OPENAI_API_KEY.")
        if self.status == 403:
            raise UnavailableError(
                f"{shown} does not let this key use {model} ({self.said}).",
                "Check the key's permissions and that its organisation is verified.",
            )

    def _raise_for_request(self, model: str, fields: Collection[str]) -> None:
        if (
            self.status in (404, 405, 410)
            or "model_not_found" in self.codes
            or self.param == "model"
        ):
            raise InputError(
                f"{self.server.shown} has no image model {model!r} ({self.said}).",
                "Check the model's id, and that OPENAI_BASE_URL, if set, ends in /v1.",
            )
        if self.param == "prompt":
            return
        named = any(re.search(rf"['\"`]{re.escape(name)}['\"`]", self.message) for name in fields)
        if self.param or named or self.codes & BAD_FIELD:
            raise InputError(
                f"{model} rejects a field of the request ({self.said}).",
                "Change that field with --set, or leave it out.",
            )


def first_entry(body: bytes) -> dict[str, Any]:
    data = parse_object(body).get("data")
    return data[0] if isinstance(data, list) and data and isinstance(data[0], dict) else {}


def decode(encoded: str) -> Answer:
    try:
        # Some compatible servers wrap the text in lines, or make it a data: URI.
        image = base64.b64decode("".join(encoded.rpartition(",")[2].split()), validate=True)
    except ValueError:
        image = b""
    return Answer("image", image) if image else Answer("failed", reason="b64_json is not base64")


def download(client: httpx.Client, url: str, timeout: float) -> Answer:
    """Reasons leave out the link, which is signed."""
    if not url.lower().startswith(("http://", "https://")):
        return Answer("failed", reason="the image's link is not http(s)")
    deadline = time.monotonic() + timeout
    image = bytearray()
    try:
        with client.stream("GET", url) as response:
            if not response.is_success:
                reason = f"the image's link gave HTTP {response.status_code}"
                if is_passing(response.status_code):
                    raise PassingFault(reason)
                return Answer("failed", reason=reason)
            for chunk in response.iter_bytes():
                image += chunk
                if len(image) > LARGEST_DOWNLOAD:
                    return Answer("failed", reason=f"the image is over {LARGEST_DOWNLOAD >> 20} MB")
                if time.monotonic() > deadline:
                    raise PassingFault("the image's download timed out")
    except (httpx.InvalidURL, httpx.UnsupportedProtocol, ValueError):
        return Answer("failed", reason="the image's link is not a valid http(s) address")
    except httpx.HTTPError as error:
        raise PassingFault(f"the image's download broke off ({type(error).__name__})") from None
    return Answer("image", bytes(image)) if image else Answer("failed", reason="the image is empty")
