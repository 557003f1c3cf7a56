"""A local HTTP server for download tests, with the faults of real ones.

with FileServer() as server:
    url = server.serve("weights.onnx", data)
"""

import socket
import threading
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit


@dataclass
class Answer:
    body: bytes = b""
    status: int = 200
    headers: dict = field(default_factory=dict)
    cut_at: int | None = None  # hang up after this many bytes
    hold: threading.Event | None = None  # send half, and the rest once this is set


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        # A client that takes this server for its proxy sends a whole address.
        path = unquote(urlsplit(self.path).path)
        self.server.requests.append(path)
        answer = self.server.answers.get(path, Answer(status=404))
        self.send_response(answer.status)
        for name, value in {"Content-Length": str(len(answer.body)), **answer.headers}.items():
            self.send_header(name, value)
        self.end_headers()
        body = answer.body[: answer.cut_at]
        self.wfile.write(body[: len(body) // 2])
        if answer.hold:
            answer.hold.wait()
        self.wfile.write(body[len(body) // 2 :])

    def log_message(self, *arguments):
        pass


class FileServer(ThreadingHTTPServer):
    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        self.answers = {}
        self.requests = []

    def serve(self, path, body=b"", **how):
        self.answers[f"/{path}"] = Answer(body, **how)
        return f"{self.url}/{path}"

    def handle_error(self, request, client_address):
        """Clients hang up on purpose."""

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *error):
        for answer in self.answers.values():
            if answer.hold:
                answer.hold.set()
        self.shutdown()
        self.server_close()


@contextmanager
def dead_address():
    """An address on this machine that refuses connections."""
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{reserved.getsockname()[1]}"


@contextmanager
def serving(monkeypatch):
    """A server that also plays the hub, with the user's own network settings out of the way."""
    for name in ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", "HF_HUB_OFFLINE"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.lower(), raising=False)
    with FileServer() as server:
        monkeypatch.setenv("HF_ENDPOINT", server.url)
        yield server
