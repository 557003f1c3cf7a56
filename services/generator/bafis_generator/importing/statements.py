"""Gathers what the metadata, the path and the flags say about each file."""

import posixpath
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

from bafis.core.progress import Progress
from bafis.core.suite import Suite
from bafis_generator.importing.description import Facts
from bafis_generator.importing.entries import Entry, Source
from bafis_generator.importing.metadata import Metadata, is_metadata, read_metadata
from bafis_generator.importing.paths import PathReader

NOTHING = Facts()


@dataclass(frozen=True, slots=True)
class Statement:
    """Files that are described alike share one."""

    stated: Facts
    guessed: Facts  # holds only where an earlier import knows no better
    by_metadata: Facts
    by_path: Facts
    metadata_name: str


@dataclass(frozen=True)
class DescribedSource:
    source: Source
    metadata: Metadata
    files: list[tuple[Entry, Statement]]  # all that may be an image


def describe_source(source: Source, suite: Suite, flags: Facts) -> DescribedSource:
    metadata = read_metadata(source, suite)
    entries = [entry for entry in source.entries if not is_metadata(entry.file)]
    folders = [entry.file.rpartition("/")[0] for entry in entries]
    reader = PathReader(suite, source.names, dict.fromkeys(folders), flags)
    read_folder = cache(reader.read)
    # "pilot" is English or German; the source's other folders may agree on which.
    spellings = {read_folder(folder, NOTHING).spelling for folder in set(folders)} - {None}
    common = spellings.pop() if len(spellings) == 1 else None

    @cache
    def statement(folder: str, by_metadata: Facts, origin: str, name: str | None) -> Statement:
        path = read_folder(folder, Facts(by_metadata.model, by_metadata.occupation))
        by_path = path.stated._replace(text=name and reader.text_in_name(name, path.stated))
        known = path.stated.occupation and suite.find_occupation(path.stated.occupation)
        language = path.spelling or (common if known else None)
        guessed = Facts(model=reader.source_name, language=language)
        return Statement(
            by_metadata.over(by_path).over(flags), guessed, by_metadata, by_path, origin
        )

    files = []
    for entry, folder in zip(entries, folders, strict=True):
        row = metadata.rows.get(entry.location)
        telling = read_folder(folder, NOTHING).names_hold_prompts
        name = posixpath.basename(entry.file) if telling else None
        facts, origin = (row.facts, row.origin) if row else (NOTHING, "")
        files.append((entry, statement(folder, facts, origin, name)))
    return DescribedSource(source, metadata, files)


def describe_paths(
    paths: Sequence[str], suite: Suite, layout: str | None, progress: Progress
) -> list[Facts]:
    """What the folders and file names of a table's paths say, in their order."""
    folders = [path.replace("\\", "/").strip("/").rpartition("/")[0] for path in paths]
    read = cache(PathReader(suite, ("",), dict.fromkeys(folders), NOTHING).read)
    return [read(folder, NOTHING).stated for folder in folders]
