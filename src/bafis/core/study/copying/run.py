"""A copy from start to end: the images first, then all rows in one transaction."""

from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from sqlalchemy import Connection, delete, select
from sqlalchemy.exc import DatabaseError

from bafis.core.errors import BafisError, InputError
from bafis.core.files import write_whole
from bafis.core.progress import Progress
from bafis.core.study.copying.ends import CLUSTER, new_folder, place_of
from bafis.core.study.copying.images import CopiedImages, copy_images
from bafis.core.study.copying.tables import copy_tables, is_empty, lock_tables, snapshot_of
from bafis.core.study.database import upsert
from bafis.core.study.schema import jobs, records
from bafis.core.study.study import Study, open_place

# A file in a folder; in a cluster, which has no folder, a record of this kind.
ARENA_SETTINGS = "arena.toml"


@dataclass(frozen=True)
class Copied:
    source: str
    target: str
    images: CopiedImages
    rows: dict[str, int]


def copy_study(source: str, target: str, progress: Progress) -> Copied:
    """Each end is a folder or the word for the cluster."""
    try:
        with TemporaryDirectory() as scratch:
            origin, goal = (place_of(name, Path(scratch)) for name in (source, target))
            with open_place(origin, fix=f"Name a study's folder, or `{CLUSTER}`.") as study:
                with study.engine.connect() as connection:
                    if is_empty(connection):
                        raise InputError(
                            f"The study in {study.where} is empty.", "Name the source first."
                        )
                with open_place(goal) if target == CLUSTER else new_folder(goal.folder) as copy:
                    return _copy(study, copy, progress)
    except (OSError, DatabaseError) as error:
        cause = (
            f"{error.strerror} ({error.filename or target})"
            if isinstance(error, OSError)
            else str(error.orig).partition("\n")[0]
        )
        raise BafisError(
            f"The copy stopped: {cause}.", "Mend that and run it again; copied images are kept."
        ) from error


def _copy(source: Study, target: Study, progress: Progress) -> Copied:
    with target.engine.connect() as connection:
        _refuse_unless_empty(target, connection)
    source.images.check()
    with snapshot_of(source.engine) as snapshot:
        if snapshot.scalar(select(select(jobs).where(jobs.c.state == "running").exists())):
            progress.warn("Jobs are running. The copy has what they have stored, not the jobs.")
        images = copy_images(snapshot, source.images, target.images, progress)
        if images.lost and not images.total_kept:
            raise BafisError(
                f"None of the study's images is in {source.images.location}.",
                "Bring them back, or check BAFIS_IMAGES_URL. No rows were copied.",
            )
        with target.engine.begin() as connection:
            lock_tables(connection)
            _refuse_unless_empty(target, connection)
            rows = copy_tables(snapshot, connection, progress)
            _carry_arena_settings(source, target, connection, progress)
    return Copied(source.where, target.where, images, rows)


def _refuse_unless_empty(target: Study, connection: Connection) -> None:
    if not is_empty(connection):
        raise InputError(
            f"There is a study in {target.where} already.",
            f"{target.take_another}; a copy replaces nothing.",
        )


def _carry_arena_settings(
    source: Study, target: Study, connection: Connection, progress: Progress
) -> None:
    # As Latin-1, any bytes come back as they were.
    file, this = source.folder / ARENA_SETTINGS, records.c.kind == ARENA_SETTINGS
    if file.is_file():
        row = {"kind": ARENA_SETTINGS, "body": file.read_bytes().decode("latin-1")}
        upsert(connection, records, [row])
    if (text := connection.scalar(select(records.c.body).where(this))) is None:
        return
    if target.remote:
        progress.note(
            f"{ARENA_SETTINGS} is kept for the way back. Give the cluster's arena its settings "
            "with --config."
        )
    else:
        write_whole(target.folder / ARENA_SETTINGS, text.encode("latin-1"))
        connection.execute(delete(records).where(this))
