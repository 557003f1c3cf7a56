"""The samples and files that a study has before an import, and which sources are copies."""

import os
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from sqlalchemy import Connection, select

from bafis.core.description import Facts
from bafis.core.study.factors import METADATA, PATH, Factors, stored_factors
from bafis.core.study.schema import files, prompts, samples
from bafis_generator.importing.entries import UPLOADED, Source


@dataclass(eq=False, slots=True)
class Sample:
    facts: Facts
    image_hash: str
    file: str | None
    id: int | None = None
    seed: int | None = None
    factors: Factors = field(default_factory=dict)  # as metadata and paths have given them
    records: list["FileRecord"] = field(default_factory=list)
    # The import's own state: the sources that show this sample, and what they changed.
    claimed_by: tuple[str, ...] = ()
    redescribed: bool = False
    replaced: bool = False
    changed: bool = False


@dataclass(eq=False, slots=True)
class FileRecord:
    location: str
    source: str
    file: str
    problem: str | None
    sample: Sample | None
    in_place: bool  # the file still holds its sample's image, as far as is known
    listed: bool = False  # this import found the file
    gone: bool = False  # this import looked for the file and did not find it
    written_over: bool = False  # by another sample's picture, as when files are renumbered


class StoredSamples:
    def __init__(self, connection: Connection, sources: Sequence[Source]) -> None:
        self.samples = _samples(connection)
        self.records: dict[str, FileRecord] = {}
        self.by_source: dict[str, list[FileRecord]] = defaultdict(list)
        source_exists = cache(_source_exists)
        names = ("location", "source", "file", "problem", "sample_id", "image_hash")
        query = select(*(files.c[name] for name in names))
        for location, source, file, problem, sample_id, digest in connection.execute(query):
            sample = self.samples.get(sample_id)
            in_place = bool(sample and sample.image_hash == digest and source_exists(source))
            record = FileRecord(location, source, file, problem, sample, in_place)
            self.records[location] = record
            self.by_source[source].append(record)
            if sample:
                sample.records.append(record)
        self._mark(sources)

    def _mark(self, sources: Sequence[Source]) -> None:
        for source in sources:
            for entry in source.entries:
                if record := self.records.get(entry.location):
                    record.listed = True
        locations = sorted(self.records)
        for source in sources:
            first = bisect_left(locations, source.location + os.sep)
            last = bisect_left(locations, source.location + chr(ord(os.sep) + 1))
            for location in locations[first:last] if source.whole else ():
                record = self.records[location]
                if not record.listed and _was_searched(source, record):
                    record.gone, record.in_place = True, False


def _was_searched(source: Source, record: FileRecord) -> bool:
    """A zip file or hidden folder within the source may have been imported by itself."""
    if record.source == source.location or not _source_exists(record.source):
        return True
    return Path(record.source).is_dir() and not Path(record.location).exists()


def _source_exists(location: str) -> bool:
    if location.startswith(UPLOADED):
        return True  # it can't be moved, so its pictures under another description are new samples
    return os.path.exists(location.removesuffix(os.sep + "*"))  # noqa: PTH110 (never raises)


def _samples(connection: Connection) -> dict[int | None, Sample]:
    columns = (prompts.c[name] for name in Facts._fields[1:])
    stored = {id_: cells for id_, *cells in connection.execute(select(prompts.c.id, *columns))}
    facts = cache(lambda model, prompt_id: Facts(model, *stored[prompt_id]))
    query = select(*samples.c["id", "model", "prompt_id", "image_hash", "file", "seed"])
    query = query.where(samples.c.image_hash.is_not(None)).order_by(samples.c.id)
    factors = stored_factors(connection, METADATA, PATH)
    return {
        id_: Sample(facts(model, prompt_id), digest, file, id_, seed, factors.get(id_, {}))
        for id_, model, prompt_id, digest, file, seed in connection.execute(query)
    }


def find_originals(
    stored: StoredSamples, incoming: Iterable[tuple[str, str]]
) -> dict[str, set[str]]:
    """For each source, itself and the earlier ones that it shares most of its pictures with.

    `incoming` pairs each image's source with its hash. One shared picture proves nothing:
    safety filters give every model the same black square.
    """
    now = _pictures(incoming)
    before = _pictures(
        (record.source, record.sample.image_hash)
        for record in stored.records.values()
        if record.sample
    )
    holders: dict[str, list[str]] = defaultdict(list)
    for source, pictures in before.items():
        for digest in pictures:
            holders[digest].append(source)
    originals = {}
    for source, pictures in now.items():
        shared = Counter(holder for digest in pictures for holder in holders.get(digest, ()))
        originals[source] = {source} | {
            holder
            for holder, count in shared.items()
            if 2 * count > min(len(pictures), len(before[holder]))
        }
    return originals


def _pictures(pairs: Iterable[tuple[str, str]]) -> dict[str, set[str]]:
    pictures: dict[str, set[str]] = defaultdict(set)
    for source, digest in pairs:
        pictures[source].add(digest)
    return pictures
