"""Files that appear whole or not at all."""

import time
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from sys import platform

PAUSES = (0.01, 0.05, 0.2, 0.5, 1.0)  # seconds

FileChanges = Mapping[str, bytes | None]  # by path within a folder; None removes the file


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a path to write to; it takes the place of `path` only if the block raises nothing."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        yield partial
        move_into_place(partial, path)
    finally:
        partial.unlink(missing_ok=True)


def move_into_place(source: Path, target: Path) -> None:
    """Windows refuses while either is open, as it briefly is to a reader or a virus scanner."""
    for pause in PAUSES if platform == "win32" else ():
        try:
            source.replace(target)
        except PermissionError:
            time.sleep(pause)
        else:
            return
    source.replace(target)


def write_whole(path: Path, data: bytes) -> None:
    with replacing(path) as partial:
        partial.write_bytes(data)


def change_files(folder: Path, changes: FileChanges) -> None:
    for name, data in changes.items():
        if data is None:
            (folder / name).unlink(missing_ok=True)
        else:
            write_whole(folder / name, data)
