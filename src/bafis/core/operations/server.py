"""The operations port: /livez, /readyz and /metrics."""

import logging
import socket
import threading
import time
from collections.abc import Callable, Iterable, Mapping
from http import HTTPStatus
from socketserver import TCPServer, ThreadingMixIn
from typing import TYPE_CHECKING, Any, Self
from wsgiref.simple_server import WSGIRequestHandler, WSGIServer
from wsgiref.types import StartResponse, WSGIEnvironment

from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from bafis.core.errors import InputError
from bafis.core.operations.logs import without_secrets

if TYPE_CHECKING:
    from bafis.core.study import Study

Checks = Mapping[str, Callable[[], object]]  # a check fails by raising

ANSWER_SECONDS = 0.5  # Kubernetes gives a probe one second
HUNG_SECONDS = 3.0
NO_ANSWER = "no answer"

log = logging.getLogger(__name__)

PLAIN_TEXT = "text/plain; charset=utf-8"
STOP_SECONDS = 0.1


class Check:
    """Runs once at a time, so that probes don't pile threads up behind a store that hangs."""

    def __init__(self, name: str, run: Callable[[], object]) -> None:
        self.name = name
        self._run = run
        self._lock = threading.Lock()
        self._finished = threading.Event()
        self._finished.set()
        self._began = 0.0
        self._fault: str | None = NO_ANSWER

    def begin(self) -> None:
        with self._lock:
            if self._finished.is_set():
                self._finished.clear()
                self._began = time.monotonic()
                threading.Thread(target=self._attempt, name=self.name, daemon=True).start()

    def fault(self, deadline: float) -> str | None:
        """A check that is merely slow keeps its last verdict."""
        finished = self._finished.wait(max(0, deadline - time.monotonic()))
        if not finished and time.monotonic() - self._began > HUNG_SECONDS:
            self._record(NO_ANSWER)
        return self._fault

    def _attempt(self) -> None:
        try:
            self._run()
        except Exception as error:
            self._record(without_secrets(str(error)).partition("\n")[0] or type(error).__name__)
        else:
            self._record(None)
        finally:
            self._finished.set()

    def _record(self, fault: str | None) -> None:
        before, self._fault = self._fault, fault
        if fault and fault != before:
            log.warning("The check of %s fails: %s", self.name, fault)
        elif before and not fault:
            log.info("The check of %s passes.", self.name)


def study_checks(study: "Study") -> dict[str, Callable[[], object]]:
    def database() -> None:
        with study.engine.connect() as connection:
            connection.exec_driver_sql("SELECT 1")

    return {"database": database, "images": lambda: study.images.check()}


class Operations:
    """Serves from threads of its own while it is entered; without a port it serves nothing."""

    def __init__(
        self, service: str, port: int | None, host: str = "127.0.0.1", ready: Checks | None = None
    ) -> None:
        self.service = service
        self.port = port
        self._host = host
        self._checks = [Check(name, run) for name, run in (ready or {}).items()]
        self._draining = False
        self._server: _Server | None = None

    def __enter__(self) -> Self:
        if self.port is None:
            return self
        try:
            self._server = _Server(self._host, self.port)
        except OSError as error:
            raise InputError(
                f"Port {self.port} on {self._host} can't be used: {error.strerror}.",
                "Name another with --ops-port or --ops-host.",
            ) from error
        self._server.set_app(self._respond)
        self.port = self._server.server_port
        threading.Thread(
            target=self._server.serve_forever, args=(STOP_SECONDS,), name="ops", daemon=True
        ).start()
        log.info("Probes and metrics of %s are on port %d.", self.service, self.port)
        return self

    def __exit__(self, *_failure: object) -> None:
        if self._server:
            self._server.shutdown()
            self._server.server_close()

    def drain(self) -> None:
        """Readiness fails from now on. Safe in a signal handler."""
        self._draining = True

    def _respond(self, request: WSGIEnvironment, start: StartResponse) -> Iterable[bytes]:
        path = request["PATH_INFO"]
        try:
            status, text = self._answer(path)
        except Exception:
            log.exception("%s could not be answered.", path)
            status, text = HTTPStatus.INTERNAL_SERVER_ERROR, "failed; see the log\n"
        kind = CONTENT_TYPE_LATEST if path == "/metrics" else PLAIN_TEXT
        start(f"{status.value} {status.phrase}", [("Content-Type", kind)])
        return [text.encode(errors="replace")]

    def _answer(self, path: str) -> tuple[HTTPStatus, str]:
        if path == "/livez":
            return HTTPStatus.OK, "alive\n"
        if path == "/metrics":
            return HTTPStatus.OK, generate_latest().decode()
        if path != "/readyz":
            return HTTPStatus.NOT_FOUND, "This port serves /livez, /readyz and /metrics.\n"
        if self._draining:
            return HTTPStatus.SERVICE_UNAVAILABLE, "draining\n"
        if faults := self._faults():
            lines = (f"{name}: {fault}\n" for name, fault in faults.items())
            return HTTPStatus.SERVICE_UNAVAILABLE, "".join(lines)
        return HTTPStatus.OK, "ready\n"

    def _faults(self) -> dict[str, str]:
        """The checks run in threads, so that a store which hangs can't hold up the answer."""
        deadline = time.monotonic() + ANSWER_SECONDS
        for check in self._checks:
            check.begin()
        return {check.name: fault for check in self._checks if (fault := check.fault(deadline))}


class _Handler(WSGIRequestHandler):
    timeout = 10

    def log_message(self, format: str, *args: Any) -> None:
        """A line for each probe would drown the log."""


class _Server(ThreadingMixIn, WSGIServer):
    daemon_threads = True

    def __init__(self, host: str, port: int) -> None:
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        super().__init__((host, port), _Handler)

    def server_bind(self) -> None:
        # The inherited method looks the host's name up, which can take seconds.
        TCPServer.server_bind(self)
        self.server_name, self.server_port = self.socket.getsockname()[:2]
        self.setup_environ()

    def handle_error(self, request: Any, client_address: Any) -> None:
        log.debug("A connection to the operations port broke.", exc_info=True)
