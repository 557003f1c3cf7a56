"""Finds the samples that a labels file speaks of."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple, Protocol

from sqlalchemy import ColumnElement, Connection, select

from bafis.core.errors import InputError
from bafis.core.prompt import Prompt
from bafis.core.study.factors import METADATA, PATH, Factors, differ, stored_factors
from bafis.core.study.schema import files, prompts, samples
from bafis.core.supplied_labels import LabelledImage
from bafis_generator.importing.entries import location_of


class NamedImage(Protocol):
    file: str
    model: str | None
    prompt: Prompt
    written: str | None
    path: str | None
    factors: Factors


@dataclass(frozen=True)
class StoredSample:
    id: int
    file: str
    model: str
    prompt: Prompt
    factors: Factors = field(default_factory=dict, compare=False)


class Placed(NamedTuple):
    """A labelled image as it will be stored."""

    file: str
    model: str
    prompt: Prompt
    labels: LabelledImage  # for its faces, boxes and classes
    sample: StoredSample | None  # None: the study has no picture of it


class SampleIndex:
    """The samples under every name that a table may give them."""

    def __init__(self, stored: Sequence[StoredSample], locations: Mapping[str, int] = {}) -> None:
        self._by_ending: dict[tuple[str, ...], list[StoredSample]] = defaultdict(list)
        self._by_path: dict[tuple[str, ...], list[StoredSample]] = defaultdict(list)
        for sample in stored:
            endings = _endings(sample.file)
            self._by_path[endings[0]].append(sample)
            for ending in endings[1:]:
                self._by_ending[ending].append(sample)
        by_id = {sample.id: sample for sample in stored}
        self._by_location = {at: by_id[id_] for at, id_ in locations.items() if id_ in by_id}

    def knows_any(self, names: Iterable[str]) -> bool:
        return any(map(self._named, names))

    def match_files(
        self, tables: Sequence[tuple[Sequence[NamedImage], Path]], *, just_imported: bool
    ) -> list[list[StoredSample | None]]:
        """`match` for each table with its folder. An image beside one is not taken by another."""
        matches = [self.match(*table, just_imported=just_imported) for table in tables]
        if len(tables) < 2:
            return matches
        claims = [
            (found, index, sample, own_path(image, folder))
            for (images, folder), found in zip(tables, matches, strict=True)
            for index, (image, sample) in enumerate(zip(images, found, strict=True))
            if sample
        ]
        homes = {s.id: path for *_, s, path in claims if self._by_location.get(path) == s}
        for found, index, sample, path in claims:
            if homes.get(sample.id, path) != path and is_there(path):
                found[index] = None
        return matches

    def match(
        self, labelled: Sequence[NamedImage], folder: Path | None = None, *, just_imported: bool
    ) -> list[StoredSample | None]:
        """The sample for each labelled image, or None where the study has no such image."""
        if not self._by_path:
            return [None] * len(labelled)
        mentions = Counter(image.file for image in labelled)
        matches = []
        for image in labelled:
            # Images that came with their labels may have had no other description than a guess.
            describes = just_imported and mentions[image.file] == 1
            matches.append(self._find(image, folder, describes))
        claims = Counter(sample.id for sample in matches if sample)
        for row, (image, sample) in enumerate(zip(labelled, matches, strict=True)):
            # Of several rows with its bare name, the image goes to the one with its path.
            if (
                sample
                and claims[sample.id] > 1
                and sample not in self._named(image.path or image.file)
            ):
                matches[row] = None
        claims = Counter(sample.id for sample in matches if sample)
        return [sample if sample and claims[sample.id] == 1 else None for sample in matches]

    def _find(self, image: NamedImage, folder: Path | None, describes: bool) -> StoredSample | None:
        rivals: list[StoredSample] = []
        for named in self._candidates(image, folder):
            agreeing = [sample for sample in named if _agrees(image, sample)]
            if len(agreeing) == 1 or (describes and len(named) == 1):
                return (agreeing or named)[0]
            rivals = agreeing or rivals
        # Models that were imported one by one have the same paths, and only a folder tells.
        parts = Path(own_path(image, folder)).parts if folder and rivals else ()
        if len(in_folder := [sample for sample in rivals if sample.model in parts]) == 1:
            return in_folder[0]
        if rivals:
            raise InputError(
                f"The labels for {image.file} fit {len(rivals)} images of the study.",
                "Give the file's path below its folder, or add its `model` or a factor.",
            )
        return None

    def _candidates(self, image: NamedImage, folder: Path | None) -> Iterator[list[StoredSample]]:
        for name in (image.written, image.file, image.path):
            if name:
                yield self._named(name)
        if folder:
            path = own_path(image, folder)
            yield [self._by_location[path]] if path in self._by_location else self._named(path)

    def _named(self, file: str) -> list[StoredSample]:
        """The two may name a file from different folders, so either path can be the longer."""
        endings = _endings(file)
        whole = (self._by_path[ending] for ending in endings if ending in self._by_path)
        return next(whole, self._by_ending.get(endings[0], []))


def sample_index(
    connection: Connection, wanted: ColumnElement[bool], origins: Sequence[str] = (METADATA, PATH)
) -> SampleIndex:
    """Factors of these `origins` must agree. New labels replace earlier ones."""
    factors = stored_factors(connection, *origins)
    locations = connection.execute(select(files.c.location, files.c.sample_id))
    prompt = prompts.c["occupation", "category", "language", "group", "text"]
    query = (
        select(samples.c.id, samples.c.file, samples.c.model, *prompt)
        .join(prompts)
        .where(samples.c.file.is_not(None), wanted)
    )
    shared = cache(Prompt)
    stored = [
        StoredSample(sample, file, model, shared(*described), factors.get(sample, {}))
        for sample, file, model, *described in connection.execute(query)
    ]
    return SampleIndex(stored, dict(locations.all()))


def own_path(image: NamedImage, folder: Path) -> str:
    """Counted from the table's folder, even with a slash in front, unless it is there already."""
    home, name = _real(folder), image.path or image.file
    inside = os.path.normpath(name).startswith(home + os.sep)
    return os.path.normpath(name if inside else f"{home}/{name.lstrip('/')}")


def is_there(path: str) -> bool:
    """A table's cell may be too long to be a path."""
    with suppress(OSError):
        return Path(path).exists()
    return False


@lru_cache(maxsize=64)
def _real(folder: Path) -> str:
    return location_of(folder.resolve())


def _endings(file: str) -> list[tuple[str, ...]]:
    parts = tuple(part for part in file.split("/") if part not in ("", ".")) or (file,)
    return [parts[start:] for start in range(len(parts))]


def _agrees(image: NamedImage, sample: StoredSample) -> bool:
    pairs = [
        (image.model, sample.model),
        (image.prompt.occupation, sample.prompt.occupation),
        (image.prompt.language, sample.prompt.language),
        (image.prompt.group, sample.prompt.group),
    ]
    agreed = all(None in pair or pair[0] == pair[1] for pair in pairs)
    return agreed and not differ(image.factors, sample.factors)
