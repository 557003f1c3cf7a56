"""Starts servers, and votes at them over raw sockets so that the client is not the limit."""

import asyncio
import os
import re
import subprocess
import sys
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass
from urllib.parse import urlencode

from bafis.core.study import Study
from benchmarks.simulated_arena import random_answers

START_SECONDS = 120


@contextmanager
def server(study: Study, module: str, *arguments: str) -> Iterator[int]:
    """Runs a module on the study's database, and gives the port that it names."""
    environment = dict(os.environ)
    if study.engine.dialect.name == "postgresql":
        environment["BAFIS_DATABASE_URL"] = study.engine.url.render_as_string(hide_password=False)
    log, command = study.folder / f"{module}.log", [sys.executable, "-m", module, *arguments]
    with (
        log.open("wb") as output,
        subprocess.Popen(command, env=environment, stdout=output, stderr=output) as process,
    ):
        try:
            deadline = time.monotonic() + START_SECONDS
            while not (found := re.search(rb"http://127\.0\.0\.1:(\d+)", log.read_bytes())):
                if process.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(f"{module} did not start: {log.read_bytes()!r}")
                time.sleep(0.05)
            yield int(found[1])
        finally:
            process.terminate()


@dataclass
class Client:
    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter
    cookie: str

    async def consent(self) -> None:
        form = {"language": "en", "terms": "on", "publish": "on"}
        self.cookie = _find(
            r"(?i)set-cookie: ([^;]+)", await self._send("POST /consent", form, 303)
        )

    async def battle(self) -> str:
        return _find(r'name="battle" value="([^"]+)"', await self._send("GET /battle", {}, 200))

    async def vote(self, battle: str) -> None:
        await self._send("POST /vote", {"battle": battle, **random_answers()}, 303)

    async def _send(self, target: str, form: dict[str, str], status: int) -> str:
        body = urlencode(form)
        self.writer.write(
            f"{target} HTTP/1.1\r\nHost: 127.0.0.1\r\nCookie: {self.cookie}\r\n"
            "Content-Type: application/x-www-form-urlencoded\r\n"
            f"Content-Length: {len(body)}\r\n\r\n{body}".encode()
        )
        head = (await self.reader.readuntil(b"\r\n\r\n")).decode()
        if not head.startswith(f"HTTP/1.1 {status}"):
            raise RuntimeError(f"{target} was answered with {head.splitlines()[0]}")
        page = await self.reader.readexactly(int(_find(r"(?i)content-length: (\d+)", head)))
        return head + page.decode()


@asynccontextmanager
async def connected(port: int, cookies: list[str]) -> AsyncIterator[list[Client]]:
    clients = [Client(*await asyncio.open_connection("127.0.0.1", port), c) for c in cookies]
    try:
        yield clients
    finally:
        for client in clients:
            client.writer.close()


def _find(pattern: str, text: str) -> str:
    if found := re.search(pattern, text):
        return found[1]
    raise RuntimeError(f"The answer lacks {pattern}: {text[:300]}")
