"""Opens a study, or makes a new one."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock
from sqlalchemy import Engine, select
from sqlalchemy.exc import DatabaseError

from bafis.core.errors import InputError, UnavailableError
from bafis.core.settings import Settings
from bafis.core.study import schema
from bafis.core.study.database import postgres_engine, sqlite_engine, upsert
from bafis.core.study.image_store import ImageStore
from bafis.core.study.upgrade import upgrade

DATABASE_NAME = "study.sqlite"
ELSEWHERE_MARK = "study.postgresql"  # an empty file, in the folder of a study on PostgreSQL
STUDY_MARKS = (DATABASE_NAME, ELSEWHERE_MARK)
NO_STUDY_FIX = "Make one with `bafis audit IMAGES`, or name another with --study."
SIMULATION_RECORD = "simulation"  # the planted truth; only the demo's study has one


@dataclass(frozen=True)
class Study:
    folder: Path
    engine: Engine
    images: ImageStore

    @property
    def simulated(self) -> bool:
        return self.read_record(SIMULATION_RECORD) is not None

    def refuse_if_simulated(self) -> None:
        """Comes before anything real is added."""
        if self.simulated:
            raise InputError(
                f"The study in {self.folder} is the demo's simulation.",
                "Name another folder with --study, so that real and simulated figures stay apart.",
            )

    def read_record(self, kind: str) -> Any:
        """The stored document of this kind, or None."""
        with self.engine.connect() as connection:
            return connection.scalar(
                select(schema.records.c.body).where(schema.records.c.kind == kind)
            )

    def write_record(self, kind: str, body: Any) -> None:
        with self.engine.begin() as connection:
            upsert(connection, schema.records, [{"kind": kind, "body": body}])


def is_study(folder: Path) -> bool:
    return any((folder / name).is_file() for name in STUDY_MARKS)


@contextmanager
def open_study(
    folder: Path, *, create: bool = False, database_url: str | None = None, fix: str = NO_STUDY_FIX
) -> Iterator[Study]:
    """With a PostgreSQL address, here or in the settings, the folder holds only the images."""
    configured = Settings().database_url
    address = database_url or (configured.get_secret_value() if configured else None)
    if not (create or is_study(folder)):
        raise InputError(f"There is no study in {folder}.", fix)
    if address and (folder / DATABASE_NAME).exists():
        raise InputError(
            f"The study in {folder} is on SQLite.",
            "Unset BAFIS_DATABASE_URL, or name another folder with --study.",
        )
    if not address and (folder / ELSEWHERE_MARK).exists():
        raise InputError(f"The study in {folder} is on PostgreSQL.", "Set BAFIS_DATABASE_URL.")
    engine = postgres_engine(address) if address else sqlite_engine(folder / DATABASE_NAME)
    try:
        _prepare(folder, engine)
        yield Study(folder, engine, ImageStore(folder / "images"))
    finally:
        engine.dispose()


def _prepare(folder: Path, engine: Engine) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        # SQLite does not wait for a lock while it switches a new file to WAL.
        with FileLock(folder / ".opening"):
            upgrade(engine)
        if engine.dialect.name == "postgresql":
            (folder / ELSEWHERE_MARK).touch()
    except OSError as error:
        raise InputError(
            f"The study folder {folder} can't be written: {error.strerror}.",
            "Name another with --study.",
        ) from error
    except DatabaseError as error:
        if engine.dialect.name == "postgresql":
            raise UnavailableError(
                f"PostgreSQL can't be used: {str(error.orig).splitlines()[0].rstrip('.')}.",
                "Check the server and BAFIS_DATABASE_URL.",
            ) from error
        raise InputError(
            f"The study in {folder} can't be opened: {error.orig}.",
            "Restore it from a backup, or name another with --study.",
        ) from error
