"""Reads the metadata files of a source, and finds the file that each row speaks of."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cache, cached_property, partial
from urllib.parse import unquote

import polars as pl

from bafis.core.errors import InputError
from bafis.core.suite import Suite
from bafis.core.tables import NAMES, Table, parse_table
from bafis_generator.importing.description import Facts, normalised
from bafis_generator.importing.entries import Entry, Problem, Source, readable_name
from bafis_generator.importing.folders import cannot_read

MAX_MEGABYTES = 200
METADATA_NAME = re.compile(r"metadata\.(json|jsonl|ndjson|csv|tsv|xlsx|parquet)", re.IGNORECASE)
FILE_COLUMNS = ("file", "file_name", "filename", "file_path", "path", "image", "image_path")
ROLES = NAMES | {"group": ("prompt_group", *NAMES["group"])}
PUBLISHED_INDEX = "_key"
COLUMNS = {  # in the order of Facts
    "model": ("model", "model_name", "modell"),
    "occupation": ("occupation", "profession", "beruf"),
    "language": ("language", "lang", "sprache"),
    "group": ("prompt_group", "group", "gruppe"),
    "text": ("prompt", "prompt_text", "text"),
    "category": ("category", "kategorie"),
}
EXPECTED = (*FILE_COLUMNS, *(name for names in COLUMNS.values() for name in names))


@dataclass(frozen=True, slots=True)
class Row:
    facts: Facts
    table: Table
    number: int
    origin: str  # the metadata file's own name


@dataclass
class Metadata:
    rows: dict[str, Row] = field(default_factory=dict)  # by the location of the image
    missing: list[Problem] = field(default_factory=list)
    unused: list[str] = field(default_factory=list)  # metadata files that describe nothing here

    def add(self, entry: Entry, row: Row) -> None:
        if earlier := self.rows.get(entry.location):
            if not earlier.facts.allows(row.facts):
                raise _conflict(entry, earlier, row)
            row = Row(earlier.facts.over(row.facts), row.table, row.number, row.origin)
        self.rows[entry.location] = row


class FileIndex:
    """The files below one folder, under the names that a table in it may give them."""

    def __init__(self, files: list[tuple[str, Entry]]) -> None:
        self.exact: dict[str, list[Entry]] = defaultdict(list)
        for name, entry in files:
            self.exact[name].append(entry)

    def alike(self, name: str) -> list[Entry]:
        """The one file that differs only in case, suffix, leading zeros or leading folders."""
        for spelling in dict.fromkeys((name, readable_name(unquote(name)))):
            parts = spelling.casefold().split("/")
            for start in range(len(parts)):
                tail = "/".join(parts[start:])
                # The published form names "7" for 7.png; another may name 7.png for 7.jpg.
                for key in (tail, _stem(tail + ".png"), _stem(tail)):
                    if found := self._loose.get(key):
                        return found if len(found) == 1 else []
            if len(parts) == 1:
                for key in (parts[0], _stem(parts[0] + ".png")):
                    if len(found := self._by_own_name.get(key, [])) == 1:
                        return found
        return []

    @cached_property
    def _loose(self) -> dict[str, list[Entry]]:
        return self._index(str.casefold)

    @cached_property
    def _by_own_name(self) -> dict[str, list[Entry]]:
        return self._index(lambda name: posixpath.basename(name).casefold())

    def _index(self, shorten: Callable[[str], str]) -> dict[str, list[Entry]]:
        index: dict[str, list[Entry]] = defaultdict(list)
        for name, entries in self.exact.items():
            key = shorten(name)
            for variant in {key, _stem(key)} if entries[0].has_image_suffix else {key}:
                index[variant] += entries
        return index


def is_metadata(name: str) -> bool:
    return METADATA_NAME.fullmatch(posixpath.basename(name)) is not None


def read_metadata(source: Source, suite: Suite) -> Metadata:
    tables = [entry for entry in source.entries if is_metadata(entry.file)]
    below = _files_below(source, {posixpath.dirname(entry.file) for entry in tables})
    normalise = cache(partial(normalised, suite))
    metadata = Metadata()
    for entry in tables:
        index = FileIndex(below[posixpath.dirname(entry.file)])
        _match(source, entry, list(_rows(source, entry, normalise)), index, metadata)
    return metadata


def _match(
    source: Source, table: Entry, rows: list[tuple[str, Row]], index: FileIndex, metadata: Metadata
) -> None:
    # A file that has a row of its own is never taken for the missing file of another row.
    taken = {entry.location for name, _ in rows for entry in index.exact.get(name, ())}
    missing: dict[str, Problem] = {}
    used = False
    for name, row in rows:
        found = index.exact.get(name) or [e for e in index.alike(name) if e.location not in taken]
        for entry in found:
            metadata.add(entry, row)
            used = True
        if not found and source.whole:
            file = posixpath.join(posixpath.dirname(table.file), name)
            reason = f"listed in {row.origin}, but there is no such file"
            missing[name] = Problem(f"{table.location}#{name}", file, reason)
    metadata.missing += missing.values()
    if not used:
        metadata.unused.append(_label(source, table))


def _rows(
    source: Source, entry: Entry, normalise: Callable[[Facts], Facts]
) -> Iterator[tuple[str, Row]]:
    table = _parse(entry, _label(source, entry))
    file = table.find(*FILE_COLUMNS, PUBLISHED_INDEX) or table.require(
        "file", fix="Add a column `file` with each image's name, or move this file away."
    )
    found = [table.find(*names) for names in COLUMNS.values()]
    columns = [
        (pl.col(c) if c else pl.lit(None)).alias(str(i)) for i, c in enumerate([file, *found])
    ]
    origin = posixpath.basename(entry.file)
    for number, (name, *cells) in enumerate(table.frame.select(columns).iter_rows()):
        if name:
            row = Row(normalise(Facts(*cells)), table, number, origin)
            yield posixpath.normpath(name.replace("\\", "/")), row


def _parse(entry: Entry, label: str) -> Table:
    if entry.size > MAX_MEGABYTES * 10**6:
        raise InputError(
            f"{label} is over the limit of {MAX_MEGABYTES} MB.", "Split it, one file a sub-folder."
        )
    try:
        return parse_table(entry.read(entry.size), label, expect=EXPECTED)
    except OSError as error:
        raise InputError(f"{label} {cannot_read(error)}.", "Mend it or move it away.") from error


def _files_below(source: Source, folders: set[str]) -> dict[str, list[tuple[str, Entry]]]:
    below: dict[str, list[tuple[str, Entry]]] = {folder: [] for folder in folders}
    for entry in source.entries if folders else ():
        parts = entry.file.split("/")
        for depth in range(0 if is_metadata(entry.file) else len(parts)):
            if (files := below.get("/".join(parts[:depth]))) is not None:
                files.append(("/".join(parts[depth:]), entry))
    return below


def _stem(name: str) -> str:
    """Spreadsheets drop a number's leading zeros."""
    folder, stem = posixpath.split(posixpath.splitext(name)[0])
    return posixpath.join(folder, (stem.lstrip("0") or "0") if stem.isdigit() else stem)


def _label(source: Source, table: Entry) -> str:
    return posixpath.join(source.label, table.file) if source.whole else table.location


def _conflict(entry: Entry, first: Row, second: Row) -> InputError:
    name, one, other = next(
        (name, one, other)
        for name, one, other in zip(Facts._fields, first.facts, second.facts, strict=True)
        if one and other and one != other
    )
    return InputError(
        f"{entry.file} has the {name} {one!r} in {first.table.where(first.number)}, "
        f"but {other!r} in {second.table.where(second.number)}.",
        "Keep one of the two rows.",
    )
