"""Where the server is, and how to quote it without its secrets."""

import base64
import os
import re
from urllib.parse import parse_qsl, unquote, urlsplit

from bafis.core.errors import InputError

OFFICIAL_HOST = "api.openai.com"
SHORTEST_REAL_SECRET = 8  # local servers take keys such as "x" or "none", which are also words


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
