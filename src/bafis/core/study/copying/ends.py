"""Opens the two ends of a copy."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from bafis.core.errors import InputError
from bafis.core.files import move_into_place
from bafis.core.study.database import connected, sqlite_engine
from bafis.core.study.place import DATABASE_NAME, ELSEWHERE_MARK, Place
from bafis.core.study.study import Study
from bafis.core.study.upgrade import upgrade

CLUSTER = "cluster"
UNFINISHED = ".copying"  # locked while a copy fills the folder, and left if it is interrupted
IGNORED = {"lost+found", ".DS_Store", "desktop.ini", "Thumbs.db"}


def place_of(name: str, scratch: Path) -> Place:
    if "://" in name:  # not quoted, since it may hold a password
        raise InputError(
            "Addresses are not given as arguments.",
            f"Set BAFIS_DATABASE_URL and BAFIS_IMAGES_URL, and write `{CLUSTER}` in their place.",
        )
    if name != CLUSTER:
        folder = Path(name)
        return Place.configured(folder) if (folder / ELSEWHERE_MARK).exists() else Place(folder)
    place = Place.configured(scratch)
    if not place.remote:
        raise InputError(
            f"`{CLUSTER}` needs both BAFIS_DATABASE_URL and BAFIS_IMAGES_URL.",
            f"Set them, or write ./{CLUSTER} for a folder of that name.",
        )
    return place


@contextmanager
def new_folder(folder: Path) -> Iterator[Study]:
    """The folder becomes a study only if the block ends well."""
    mark, database = folder / UNFINISHED, folder / f"{UNFINISHED}.sqlite"
    _refuse_if_used(folder)
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / f"{UNFINISHED}.lock", timeout=0).acquire()
    except Timeout:
        raise InputError(f"Another copy is filling {folder}.", "Wait for it to end.") from None
    with lock:
        _refuse_if_used(folder)
        mark.touch()
        for left in [*folder.glob(f"{database.name}*"), *folder.glob("images/*/.*.partial")]:
            left.unlink()
        with connected(sqlite_engine(database)) as engine:
            upgrade(engine)
            yield Study(folder, engine, Place(folder).image_store())
        # Closing has emptied the write-ahead log.
        move_into_place(database, folder / DATABASE_NAME)
        mark.unlink()
    (folder / f"{UNFINISHED}.lock").unlink(missing_ok=True)


def _refuse_if_used(folder: Path) -> None:
    names = {child.name for child in folder.iterdir()} if folder.exists() else set()
    resumable = UNFINISHED in names and DATABASE_NAME not in names
    if names - IGNORED - {f"{UNFINISHED}.lock"} and not resumable:
        raise InputError(f"{folder} is not empty.", "Name a new folder; a copy replaces nothing.")
