"""Replaces the report's files together with a database transaction, or not at all.

Each new file is first written beside its place, under a hidden name.
The files are swapped as the transaction's last step, so its commit alone decides. A journal lists
them, which lets the next process undo a swap that was killed before the commit.
"""

import errno
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout
from pydantic import BaseModel, ValidationError
from sqlalchemy import Connection, Engine, select

from bafis.core.files import FileChanges, move_into_place
from bafis.core.study.database import upsert
from bafis.core.study.schema import records

LOCK = ".report-lock"
# The journal's two names: the second while the swap may have to be undone.
STAGED, SWAPPING = ".report-staged", ".report-swapping"
RECORD = "report_swap"  # the mark of the last swap that was committed


class Journal(BaseModel):
    mark: str
    names: list[str] = []  # relative to the study's folder
    added: list[str] = []  # those that replace no file


class ReportSwap:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._changes: FileChanges = {}
        self._mark = secrets.token_hex(8)

    def stage(self, changes: FileChanges) -> None:
        """Does all that takes time or disk space."""
        self._changes = changes
        added = [name for name in changes if not (self._folder / name).exists()]
        journal = Journal(mark=self._mark, names=list(changes), added=added)
        _write_durably(self._folder / STAGED, journal.model_dump_json().encode())
        for name, data in changes.items():
            path = self._folder / name
            if path.is_dir():
                raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR), str(path))
            if data is not None:
                path.parent.mkdir(exist_ok=True)
                _write_durably(_new(path), data)

    def swap(self, connection: Connection | None = None) -> None:
        """With a connection, the new files stay only if its transaction commits."""
        if connection:
            upsert(connection, records, [{"kind": RECORD, "body": self._mark}])
        move_into_place(self._folder / STAGED, self._folder / SWAPPING)
        for name, data in self._changes.items():
            path = self._folder / name
            # Deleting the old file now would make the swap take a hundred times as long.
            if path.exists():
                move_into_place(path, _old(path))
            if data is not None:
                move_into_place(_new(path), path)


@contextmanager
def swapping_report(folder: Path, engine: Engine) -> Iterator[ReportSwap]:
    """One at a time in a folder. Begin the transaction inside, so this lock is always the first."""
    with FileLock(folder / LOCK):
        _finish_or_undo(folder, engine)
        try:
            yield ReportSwap(folder)
        except BaseException:
            # Ctrl-C can come just after the commit, so ask the database.
            _finish_or_undo(folder, engine)
            raise
        with suppress(OSError):  # The audit has succeeded; the next command tidies up.
            _tidy(folder)


def recover_report(folder: Path, engine: Engine) -> None:
    """Finishes or undoes the swap of a process that was killed, and leaves a running one alone."""
    if (folder / STAGED).exists() or (folder / SWAPPING).exists():
        with suppress(Timeout), FileLock(folder / LOCK, timeout=0):
            _finish_or_undo(folder, engine)


def _finish_or_undo(folder: Path, engine: Engine) -> None:
    if (folder / SWAPPING).exists():
        journal = _read(folder / SWAPPING)
        # The row's lock waits for a commit that PostgreSQL has received but not yet finished.
        mark = select(records.c.body).filter_by(kind=RECORD).with_for_update()
        with engine.connect() as connection:
            committed = connection.scalar(mark)
        if committed != journal.mark:
            _undo(folder, journal)
    _tidy(folder)


def _undo(folder: Path, journal: Journal) -> None:
    """Needs no disk space, and can be repeated if it is killed too."""
    for name in journal.names:
        path = folder / name
        if _old(path).exists():
            move_into_place(_old(path), path)
        elif name in journal.added and path.is_file():
            path.unlink()


def _tidy(folder: Path) -> None:
    if (folder / SWAPPING).exists():
        move_into_place(folder / SWAPPING, folder / STAGED)
    if (folder / STAGED).exists():
        for name in _read(folder / STAGED).names:
            for hidden in (_new(folder / name), _old(folder / name)):
                if hidden.exists():
                    hidden.unlink()
        (folder / STAGED).unlink()


def _read(path: Path) -> Journal:
    try:
        journal = Journal.model_validate_json(path.read_bytes())
    except ValidationError:  # cut short, so nothing was staged yet
        return Journal(mark="")
    # A study may come from someone else, and must not reach files outside itself.
    journal.names = [n for n in journal.names if not (Path(n).anchor or ".." in Path(n).parts)]
    return journal


def _new(path: Path) -> Path:
    return path.with_name(f".{path.name}.swap-new")


def _old(path: Path) -> Path:
    return path.with_name(f".{path.name}.swap-old")


def _write_durably(path: Path, data: bytes) -> None:
    """Some file systems report a full disk only when the data is flushed."""
    with path.open("wb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())
