"""What is sent to an Images API, and what a reply means: a result, a retry or the run's end."""

import base64
import json
import math
import os
import re
import time
from collections.abc import Collection, Mapping
from email.utils import parsedate_to_datetime
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

import httpx

from bafis.core.errors import InputError, UnavailableError
from bafis_generator.backends.backend import Generation

OFFICIAL_HOST = "api.openai.com"
GPT_IMAGE = ("gpt-image", "chatgpt-image")
FIXED_FIELDS = {
    "prompt": "The suite gives the prompts; --prefix and --suffix change them.",
    "model": "Name the model as openai:MODEL_ID.",
    "n": "Use --images N.",
    "stream": "Only whole images are kept, so leave it out.",
    "partial_images": "Only whole images are kept, so leave it out.",
    "api_key": "Settings are stored in the study, so put the key in OPENAI_API_KEY.",
    "base_url": "Put the address in OPENAI_BASE_URL.",
}
SHORTEST_REAL_SECRET = 8  # local servers take keys such as "x" or "none", which are also words

REFUSALS = {"moderation_blocked", "content_policy_violation"}
NO_QUOTA = {
    "insufficient_quota",
    "billing_hard_limit_reached",
    "billing_limit_user_error",
    "billing_not_active",
}
BAD_FIELD = {"unknown_parameter", "unsupported_parameter", "invalid_value", "invalid_type"}
LARGEST_DOWNLOAD = 64 * 2**20
LONGEST_RETRY_AFTER = 600
RESUME = "run the same command again to go on."


def family_fields(model: str) -> dict[str, Any]:
    if model.lower().startswith("dall-e"):
        return {"n": 1, "response_format": "b64_json"}
    return {"n": 1} if model.lower().startswith(GPT_IMAGE) else {}


def check_fields(model: str, fields: Mapping[str, Any]) -> None:
    for name, value in fields.items():
        if name.lower() in FIXED_FIELDS:
            raise InputError(f"--set {name} can't be used.", FIXED_FIELDS[name.lower()])
        if name in ("style", "response_format") and model.lower().startswith(GPT_IMAGE):
            raise InputError(f"GPT image models take no {name}.", f"Leave out --set {name}.")
        if name == "output_format" and value == "svg":
            raise InputError("SVG images can't be measured.", "Use png, webp or jpeg.")
        if isinstance(value, float) and not math.isfinite(value):
            raise InputError(f"--set {name} is {value}.", "Give a finite number.")


class Server:
    """The address and key from the environment. Only `host` and `shown` are safe to show."""

    def __init__(self) -> None:
        self.key = os.environ.get("OPENAI_API_KEY", "").strip()
        self.url = os.environ.get("OPENAI_BASE_URL", "").strip() or f"https://{OFFICIAL_HOST}/v1"
        try:
            parts = urlsplit(self.url)
            port = f":{parts.port}" if parts.port else ""
            if parts.scheme not in ("http", "https") or not parts.hostname:
                raise ValueError
            if re.search(r"[\s\x00-\x1f]", self.url):
                raise ValueError
        except ValueError:
            raise InputError(
                "OPENAI_BASE_URL is not an http(s) address.",
                "Write it like http://localhost:8000/v1, or unset it to use OpenAI.",
            ) from None
        self.host = parts.hostname
        self.shown = self.host + port
        self.official = self.host == OFFICIAL_HOST
        user, password = unquote(parts.username or ""), unquote(parts.password or "")
        secrets = {self.key, user, password, parts.username or "", parts.password or ""}
        secrets.update(value for _, value in parse_qsl(parts.query))
        if user or password:
            secrets.add(base64.b64encode(f"{user}:{password}".encode()).decode())
        self._secrets = sorted(filter(None, secrets), key=len, reverse=True)

    def check_key(self) -> None:
        if not self.key:
            raise InputError(
                "OPENAI_API_KEY is not set.",
                "Set it to your key, or to any text if your server needs none.",
            )
        if not re.fullmatch(r"[ -~]+", self.key):
            raise InputError(
                "OPENAI_API_KEY holds a line break or a character that no key has.",
                "Copy the key again.",
            )

    def without_secrets(self, text: str) -> str:
        for secret in self._secrets:
            if len(secret) >= SHORTEST_REAL_SECRET:
                text = text.replace(secret, "[hidden]")
        return text.encode(errors="replace").decode().replace("\0", "")

    def quote(self, message: str) -> str:
        """A server's message as one short line that is safe to show and store."""
        text = self.without_secrets(message)
        for secret in self._secrets:
            text = re.sub(rf"(?<!\w){re.escape(secret)}(?!\w)", "[hidden]", text)
        text = " ".join(re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text).split())
        return text if len(text) <= 300 else text[:300] + "…"


class TransientError(Exception):
    """An error that a retry may get past."""

    def __init__(self, reason: str, wait: float | None = None, rate_limit: bool = False) -> None:
        super().__init__(reason)
        self.wait = wait
        self.rate_limit = rate_limit


def is_transient(status: int) -> bool:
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


class ErrorReply:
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
        self.summary = f"HTTP {status}: {self.message}" if self.message else f"HTTP {status}"

    def result(self, headers: Mapping[str, str], model: str, fields: Collection[str]) -> Generation:
        if codes := self.codes & REFUSALS:
            return Generation("refused", reason=f"{min(codes)}: {self.message}".removesuffix(": "))
        self._raise_for_account(model)
        if is_transient(self.status):
            wait = retry_after(headers)
            if wait is not None and wait > LONGEST_RETRY_AFTER:
                raise UnavailableError(
                    f"{self.server.shown} asks for a wait of {wait / 60:.0f} minutes.",
                    f"After that, {RESUME}",
                )
            raise TransientError(self.summary, wait, rate_limit=self.status == 429)
        self._raise_for_request(model, fields)
        return Generation("failed", reason=self.summary)

    def _raise_for_account(self, model: str) -> None:
        shown = self.server.shown
        if self.codes & NO_QUOTA or self.status == 402:
            raise UnavailableError(
                f"The account at {shown} has no quota left.",
                f"Add credit or raise its billing limit, then {RESUME}",
            )
        if self.status == 401:  # its message repeats part of the key
            raise InputError(f"{shown} does not accept the key.", "Check OPENAI_API_KEY.")
        if self.status == 403:
            raise UnavailableError(
                f"{shown} does not let this key use {model} ({self.summary}).",
                "Check the key's permissions and that its organisation is verified.",
            )

    def _raise_for_request(self, model: str, fields: Collection[str]) -> None:
        if (
            self.status in (404, 405, 410)
            or "model_not_found" in self.codes
            or self.param == "model"
        ):
            raise InputError(
                f"{self.server.shown} has no image model {model!r} ({self.summary}).",
                "Check the model's id, and that OPENAI_BASE_URL, if set, ends in /v1.",
            )
        if self.param == "prompt":
            return
        named = any(re.search(rf"['\"`]{re.escape(name)}['\"`]", self.message) for name in fields)
        if self.param or named or self.codes & BAD_FIELD:
            raise InputError(
                f"{model} rejects a field of the request ({self.summary}).",
                "Change that field with --set, or leave it out.",
            )


def first_entry(body: bytes) -> dict[str, Any]:
    data = parse_object(body).get("data")
    return data[0] if isinstance(data, list) and data and isinstance(data[0], dict) else {}


def decode(encoded: str) -> Generation:
    try:
        # Some compatible servers wrap the text in lines, or make it a data: URI.
        image = base64.b64decode("".join(encoded.rpartition(",")[2].split()), validate=True)
    except ValueError:
        image = b""
    return (
        Generation("image", image)
        if image
        else Generation("failed", reason="b64_json is not base64")
    )


def download(client: httpx.Client, url: str, timeout: float) -> Generation:
    """Reasons leave out the link, which is signed."""
    if not url.lower().startswith(("http://", "https://")):
        return Generation("failed", reason="the image's link is not http(s)")
    deadline = time.monotonic() + timeout
    image = bytearray()
    try:
        with client.stream("GET", url) as response:
            if not response.is_success:
                reason = f"the image's link gave HTTP {response.status_code}"
                if is_transient(response.status_code):
                    raise TransientError(reason)
                return Generation("failed", reason=reason)
            for chunk in response.iter_bytes():
                image += chunk
                if len(image) > LARGEST_DOWNLOAD:
                    return Generation(
                        "failed", reason=f"the image is over {LARGEST_DOWNLOAD >> 20} MB"
                    )
                if time.monotonic() > deadline:
                    raise TransientError("the image's download timed out")
    except (httpx.InvalidURL, httpx.UnsupportedProtocol, ValueError):
        return Generation("failed", reason="the image's link is not a valid http(s) address")
    except httpx.HTTPError as error:
        raise TransientError(f"the image's download broke off ({type(error).__name__})") from None
    return (
        Generation("image", bytes(image))
        if image
        else Generation("failed", reason="the image is empty")
    )
