"""Turns the paths that a user named into sources."""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from bafis.core.errors import InputError
from bafis_generator.importing.archives import is_zip, list_zip
from bafis_generator.importing.entries import (
    Source,
    folder_names,
    is_ignored,
    location_of,
    natural_order,
    readable_name,
)
from bafis_generator.importing.folders import add_file, cannot_read, list_folder
from bafis_generator.importing.metadata import is_metadata

WHAT_TO_NAME = "Name a folder or zip file that holds PNG, JPEG, WebP or AVIF files."


def open_sources(paths: Sequence[Path], stack: ExitStack) -> list[Source]:
    """A file that several paths lead to is listed once, under the outermost of them."""
    sources: list[Source] = []
    loose: dict[Path, list[Path]] = {}
    for path in dict.fromkeys(paths):
        try:
            if path.is_dir():
                sources.append(list_folder(path))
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
            add_file(source, str(root / name), readable_name(name))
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
