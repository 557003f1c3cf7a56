"""Lists the files in the folders, zip files and single files that a user named."""

import os
import stat
from collections import deque
from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from bafis.core.errors import InputError
from bafis.core.study.place import STUDY_MARKS, is_study_folder
from bafis_generator.importing.archives import is_zip, list_zip
from bafis_generator.importing.entries import (
    IMAGE_SUFFIXES,
    Entry,
    Problem,
    Source,
    cannot_read,
    folder_names,
    is_ignored,
    location_of,
    natural_order,
    readable_name,
)
from bafis_generator.importing.metadata import is_metadata

WHAT_TO_NAME = "Name a folder or zip file that holds PNG, JPEG, WebP or AVIF files."


def open_sources(paths: Sequence[Path], stack: ExitStack) -> list[Source]:
    """A file that several paths lead to is listed once, under the outermost of them."""
    sources: list[Source] = []
    loose: dict[Path, list[Path]] = {}
    for path in dict.fromkeys(paths):
        try:
            if path.is_dir():
                sources.append(_list_folder(path))
            elif not path.is_file():
                raise InputError(f"There is no folder or file {path}.", WHAT_TO_NAME)
            elif is_zip(path):
                sources.append(list_zip(path, stack))
            else:
                loose.setdefault(path.parent, []).append(path)
        except OSError as error:
            raise InputError(
                f"{path} {cannot_read(error)}.", "Check its name and its permissions."
            ) from error
    sources.sort(key=lambda source: source.location)
    sources += [_loose_files(folder, files) for folder, files in loose.items()]
    for source in sources:
        if source.whole and not source.entries and not source.problems:
            raise InputError(f"There are no images in {source.label}.", WHAT_TO_NAME)
    return _without_repeats(sources)


def _loose_files(folder: Path, files: list[Path]) -> Source:
    root = folder.resolve()
    label = readable_name(str(files[0])) + (f" and {len(files) - 1:,} more" if files[1:] else "")
    source = Source(label, location_of(root / "*"), folder_names(folder), whole=False)
    beside = [path for path in root.glob("[Mm][Ee][Tt][Aa]*") if is_metadata(path.name)]
    for name in dict.fromkeys(path.name for path in (*files, *beside)):
        if not is_ignored(name):
            _add_file(source, str(root / name), readable_name(name))
    return source


def _without_repeats(sources: list[Source]) -> list[Source]:
    seen: set[str] = set()
    kept = []
    for source in sources:
        fresh = [entry for entry in source.entries if entry.location not in seen]
        if source.entries and not fresh:
            continue
        source.entries = sorted(fresh, key=natural_order)
        seen.update(entry.location for entry in fresh)
        kept.append(source)
    return kept


def _list_folder(folder: Path) -> Source:
    if is_study_folder(folder):
        raise InputError(
            f"{folder} is a bafis study, not a folder of images.",
            "Name the images' folder, and keep the study in a folder of its own (--study).",
        )
    root = folder.resolve()
    source = Source(readable_name(str(folder)), location_of(root), folder_names(folder))
    visited = {str(above) for above in root.parents}  # a link upwards is a loop too
    waiting = deque([(str(root), "")])
    while waiting:
        path, prefix = waiting.popleft()
        if (real := os.path.realpath(path)) in visited:
            continue
        visited.add(real)
        for child in _children(source, path, prefix):
            file = prefix + readable_name(child.name)
            if _add_file(source, child.path, file):
                # Links come last, so that a folder reached both ways keeps its real name.
                enqueue = waiting.append if child.is_symlink() else waiting.appendleft
                enqueue((child.path, file + "/"))
    return source


def _add_file(source: Source, path: str, file: str) -> bool:
    """Add a plain file to the source. True if it is a folder instead."""
    try:
        status = os.stat(path)  # noqa: PTH116 (a Path for each of 200,000 files is slow)
    except OSError as error:
        if Path(path).suffix.lower() in IMAGE_SUFFIXES:
            reason = "a link that leads nowhere" if Path(path).is_symlink() else cannot_read(error)
            source.problems.append(Problem(location_of(path), file, reason))
        return False
    if stat.S_ISREG(status.st_mode):
        # Copying tools restore the modification time; none can restore the change time.
        stamp = f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"
        entry = Entry(location_of(path), file, status.st_size, stamp, partial(_read, path))
        source.entries.append(entry)
    return stat.S_ISDIR(status.st_mode)


def _children(source: Source, path: str, prefix: str) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(path) as listing:
            children = {child.name: child for child in listing if not is_ignored(child.name)}
    except OSError as error:
        if not prefix:
            raise
        source.problems.append(Problem(location_of(path), prefix, cannot_read(error)))
        return []
    return [] if children.keys() & STUDY_MARKS else [children[name] for name in sorted(children)]


def _read(path: str, size: int) -> bytes:
    with Path(path).open("rb") as stream:
        return stream.read(size)
