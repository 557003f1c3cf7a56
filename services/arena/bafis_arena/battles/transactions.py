"""How the arena's threads and processes take turns at the database."""

import threading
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from sqlalchemy import Connection, Engine, exc, func, select

from bafis.core.errors import UnavailableError


class DatabaseDown(UnavailableError):
    """Nothing was acknowledged, and the same request can safely be sent again."""

    def __init__(self, cause: object) -> None:
        detail = str(cause).strip().partition("\n")[0].rstrip(".")
        super().__init__(
            f"The study's database can't be used: {detail}.",
            "Check that it is running and has disk space.",
        )


class Transactions:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._sqlite = engine.dialect.name == "sqlite"
        # SQLite's own waiting polls, and can starve a writer until it gives up. A lock queues.
        self._write_lock = threading.Lock() if self._sqlite else nullcontext()

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        with _outages(), self._engine.connect() as connection:
            yield connection

    @contextmanager
    def writing(self, *, lock_voter: str | None = None) -> Iterator[Connection]:
        """Durable on leaving. `lock_voter` makes other writers for that voter wait."""
        with _outages(), self._write_lock, self._engine.begin() as connection:
            if lock_voter is not None and self._sqlite:
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            elif lock_voter is not None:
                key = zlib.crc32(lock_voter.encode())
                connection.execute(select(func.pg_advisory_xact_lock(key)))
            yield connection


@contextmanager
def _outages() -> Iterator[None]:
    try:
        yield
    except exc.TimeoutError as error:
        raise DatabaseDown("no connection came free in time") from error
    except exc.DBAPIError as error:
        lost = isinstance(error, exc.OperationalError | exc.InterfaceError)
        if not (lost or error.connection_invalidated):
            raise
        raise DatabaseDown(error.orig) from error
