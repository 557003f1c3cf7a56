"""Logs as one JSON object a line, on standard error, without credentials."""

import json
import logging
import os
import re
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import UTC, datetime
from types import TracebackType

from bafis.core.progress import Advance, Progress

# At the level of information, these write a line for each request, with its address.
TALKATIVE = ("alembic", "fontTools", "httpcore", "httpx", "uvicorn.access")

log = logging.getLogger("bafis")
_job: ContextVar[str | None] = ContextVar("job", default=None)

HIDDEN = "***"
SECRET_VARIABLE = re.compile(r"(TOKEN|SECRET|PASSWORD|_KEY)$")
SHORTEST_SECRET = 6  # hiding a shorter value would garble ordinary words
BEFORE_SECRET = (
    re.compile(r"(://[^\s/:@]*:)[^\s/]+(?=@)"),
    re.compile(r"(\bBearer )[\w.~+/=-]{16,}"),
    re.compile(r"(\b(?:password|signature|security-token)=)[^\s&]+", re.IGNORECASE),
)


class JsonFormatter(logging.Formatter):
    def __init__(self, service: str) -> None:
        super().__init__()
        self._service = service

    def format(self, record: logging.LogRecord) -> str:
        failure = self.formatException(record.exc_info) if record.exc_info else None
        moment = datetime.fromtimestamp(record.created, UTC)
        return json.dumps(
            {
                "time": moment.isoformat(timespec="milliseconds").replace("+00:00", "Z"),
                "level": record.levelname.lower(),
                "service": self._service,
                "logger": record.name,
                "message": without_secrets(record.getMessage()),
                "job": _job.get(),
                "exception": failure and without_secrets(failure),
            }
        )


def use_json_logs(service: str) -> None:
    """Covers libraries' loggers, warnings and uncaught exceptions too. May be called again."""
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(JsonFormatter(service))
    logging.basicConfig(handlers=[handler], level=logging.INFO, force=True)
    for logger in list(logging.root.manager.loggerDict.values()):
        if isinstance(logger, logging.Logger):
            logger.handlers.clear()
            logger.propagate = True
    for name in TALKATIVE:
        logging.getLogger(name).setLevel(logging.WARNING)
    logging.captureWarnings(True)
    sys.excepthook = _log_uncaught
    threading.excepthook = lambda failure: _log_uncaught(
        failure.exc_type, failure.exc_value, failure.exc_traceback
    )


def logs_are_json() -> bool:
    return any(
        isinstance(handler, logging.StreamHandler)
        and isinstance(handler.formatter, JsonFormatter)
        and handler.stream is sys.stderr
        for handler in logging.root.handlers
    )


def _log_uncaught(
    kind: type[BaseException], error: BaseException | None, _traceback: TracebackType | None
) -> None:
    if kind is not SystemExit:
        log.critical("Uncaught %s.", kind.__name__, exc_info=error)


@contextmanager
def job_context(job_id: str | None) -> Iterator[None]:
    """Names the job in each line that this thread or task logs meanwhile."""
    token = _job.set(job_id)
    try:
        yield
    finally:
        _job.reset(token)


class LogProgress(Progress):
    """Progress for a process that has a log in place of a terminal."""

    @contextmanager
    def step(self, title: str, total: int | None = None, unit: str = "") -> Iterator[Advance]:
        self.note(f"{title}: {total:,} {unit}".rstrip() if total else title)
        yield lambda _done: None


def without_secrets(text: str) -> str:
    for name in list(os.environ):
        if SECRET_VARIABLE.search(name):
            value = os.environ.get(name, "").strip()
            if len(value) >= SHORTEST_SECRET:
                text = text.replace(value, HIDDEN)
    for pattern in BEFORE_SECRET:
        text = pattern.sub(rf"\1{HIDDEN}", text)
    return text
