"""An import from start to end: list, describe, take in, and file as samples."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy.exc import OperationalError

from bafis.core.errors import BafisError, InputError
from bafis.core.phrases import count
from bafis.core.progress import Progress
from bafis.core.study import Study
from bafis.core.suite import Suite
from bafis.core.summary import Skipped
from bafis.core.tables import Naming
from bafis_generator.importing import ledger, notices
from bafis_generator.importing.description import Description, Facts, flag_facts
from bafis_generator.importing.entries import Problem
from bafis_generator.importing.holdings import Holdings
from bafis_generator.importing.identity import Arrival, Matcher
from bafis_generator.importing.intake import Content, take_in
from bafis_generator.importing.sources import WHAT_TO_NAME, open_sources
from bafis_generator.importing.statements import DescribedSource, describe_source

Contents = dict[str, Content]
NO_NAMING = Naming()


class NoImagesError(InputError):
    """A source holds no image that can be read."""


@dataclass(frozen=True)
class ImportSummary:
    added: int
    already_there: int
    skipped: list[Skipped]


def import_images(
    study: Study,
    sources: Sequence[Path],
    *,
    suite: Suite,
    defaults: Description,
    progress: Progress,
    layout: str | None = None,
    naming: Naming = NO_NAMING,
) -> ImportSummary:
    """Copy the images of folders, zip files and single files into the study."""
    flags = flag_facts(suite, defaults)
    if not sources:
        return ImportSummary(0, 0, [])
    with ExitStack() as stack:
        with progress.step("Listing the files"):
            described = [describe_source(s, suite, flags) for s in open_sources(sources, stack)]
        return import_described(study, described, suite, flags, progress)


def import_described(
    study: Study, described: list[DescribedSource], suite: Suite, flags: Facts, progress: Progress
) -> ImportSummary:
    try:
        contents = take_in(study, described, progress)
        _refuse_imageless(study, described, contents)
        with progress.step("Filing the images"):
            arrivals, holdings = _file_as_samples(study, described, contents, suite)
    except OperationalError as error:  # locked for too long, or the disk is full
        raise BafisError(
            f"The study in {study.where} can't be written: {error.orig}.",
            "Run this again when it is free and has room; finished work is kept.",
        ) from error
    added = sum(arrival.added for arrival in arrivals)
    skipped = [one for source in described for one in _skipped(source, contents)]
    progress.note(
        f"Imported {count(added, 'new image')}; {len(arrivals) - added:,} already in "
        f"the study, {len(skipped):,} skipped."
    )
    notices.tell_inferences(arrivals, flags, progress)
    notices.tell_changes(arrivals, holdings, progress)
    for source in described:
        notices.tell_leftovers(source, progress)
    return ImportSummary(added, len(arrivals) - added, skipped)


def _file_as_samples(
    study: Study, sources: list[DescribedSource], contents: Contents, suite: Suite
) -> tuple[list[Arrival], Holdings]:
    """One transaction, since which sample an image is depends on all the others."""
    problems = {d.source.location: _problems(d, contents) for d in sources}
    names = {d.source.location: {entry.file for entry, _ in d.files} for d in sources}
    for source, listed in problems.items():
        names[source].update(problem.file for problem in listed)
    with study.engine.begin() as connection:
        ledger.lock_for_import(connection)
        holdings = Holdings(connection, [described.source for described in sources])
        arrivals = [
            Arrival(
                d.source.location, entry, statement, digest, holdings.records.get(entry.location)
            )
            for d in sources
            for entry, statement in d.files
            if (digest := contents[entry.location].image_hash)
        ]
        matcher = Matcher(holdings, arrivals, suite)
        matcher.match()
        ledger.write_samples(connection, arrivals)
        ledger.write_problems(connection, holdings, problems, names, matcher.originals)
    return arrivals, holdings


def _problems(described: DescribedSource, contents: Contents) -> list[Problem]:
    """What is skipped beside the images that could not be read."""
    mistaken = [
        Problem(entry.location, entry.file, "not an image")
        for entry, statement in described.files
        if statement.metadata_name and contents[entry.location] == Content()
    ]
    return [*described.source.problems, *described.metadata.missing, *mistaken]


def _skipped(described: DescribedSource, contents: Contents) -> list[Skipped]:
    unreadable = [
        Skipped(file=entry.file, reason=problem)
        for entry, _ in described.files
        if (problem := contents[entry.location].problem)
    ]
    return unreadable + [
        Skipped(file=p.file, reason=p.reason) for p in _problems(described, contents)
    ]


def _refuse_imageless(study: Study, sources: list[DescribedSource], contents: Contents) -> None:
    imageless = [
        described
        for described in sources
        if not any(contents[entry.location].image_hash for entry, _ in described.files)
    ]
    # A shell's * may bring along single files that are no images.
    refused = [d for d in imageless if d.source.whole or len(imageless) == len(sources)]
    if not refused:
        return
    for described in sources:
        ledger.forget_problems(study, described.source.location)
    label, fix = refused[0].source.label, WHAT_TO_NAME
    if packed := notices.inner_zips(refused[0]):
        fix = f"To read {packed[0]}, name that zip file itself."
    if skipped := _skipped(refused[0], contents):
        example = f"{skipped[0].file}: {skipped[0].reason}"
        raise NoImagesError(f"No image in {label} can be read ({example}).", fix)
    raise NoImagesError(f"There are no images in {label}.", fix)
