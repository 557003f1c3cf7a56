"""Saves the rest of the work on a task that is no longer wanted."""

from collections.abc import Iterator
from contextlib import contextmanager
from threading import Event

from bafis.core.jobs.stage import JobError
from bafis.core.operations import LogProgress
from bafis.core.progress import Advance


class RevocableProgress(LogProgress):
    def __init__(self, revoked: Event) -> None:
        self._revoked = revoked

    @contextmanager
    def step(self, title: str, total: int | None = None, unit: str = "") -> Iterator[Advance]:
        self._check(0)
        with super().step(title, total, unit):
            yield self._check
        self._check(0)

    def _check(self, _done: int) -> None:
        if self._revoked.is_set():
            raise JobError("The job was stopped, or another worker has taken it over.")
