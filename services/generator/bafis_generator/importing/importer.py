"""An import from start to end: list, describe, take in, and file as samples."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import cache
from pathlib import Path

from sqlalchemy.exc import OperationalError

from bafis.core.description import (
    NOTHING,
    Description,
    Facts,
    flag_facts,
    normalised,
)
from bafis.core.errors import BafisError, InputError
from bafis.core.phrases import count
from bafis.core.ports import ImportSummary
from bafis.core.progress import Progress
from bafis.core.study import Study
from bafis.core.suite import Suite
from bafis.core.summary import Skipped
from bafis.core.tables import Naming
from bafis_generator.importing import ledger, notices
from bafis_generator.importing.embedded import NOT_EMBEDDED
from bafis_generator.importing.entries import Problem
from bafis_generator.importing.holdings import Holdings
from bafis_generator.importing.identity import Arrival, Matcher
from bafis_generator.importing.intake import Content, take_in
from bafis_generator.importing.layout import Layout, layout_flag
from bafis_generator.importing.sources import WHAT_TO_NAME, open_sources
from bafis_generator.importing.statements import DescribedSource, Statement, describe_sources
from bafis_generator.importing.wording import facts_in_prompt

Contents = dict[str, Content]
NO_NAMING = Naming()
PARQUET_FIX = (
    "Images in a Parquet file are read from a column of bytes, and not from within a zip file."
)


class NoImagesError(InputError):
    """A source holds no image that can be read."""


def import_images(
    study: Study,
    sources: Sequence[Path],
    *,
    suite: Suite,
    defaults: Description,
    progress: Progress,
    layout: str | None = None,
    naming: Naming = NO_NAMING,
    tables_in_use: Collection[Path] = (),
) -> ImportSummary:
    """Copy the images of folders, zip files and single files into the study.

    Tables that lie among the images are named as unused, unless they are `tables_in_use`.
    """
    pattern = None if layout is None else Layout(layout)
    flags = flag_facts(suite, defaults)
    if not sources:
        return ImportSummary(0, 0, [])
    with ExitStack() as stack:
        with progress.step("Listing the files"):
            described = describe_sources(
                open_sources(sources, stack), suite, flags, pattern, naming
            )
        if pattern:
            _refuse_unfit(described, pattern)
        summary = import_described(study, described, suite, flags, progress, pattern)
    for source in described:
        notices.tell_leftovers(source, tables_in_use, progress)
    return summary


def import_described(
    study: Study,
    described: list[DescribedSource],
    suite: Suite,
    flags: Facts,
    progress: Progress,
    layout: Layout | None = None,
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
    notices.tell_paths(described, arrivals, layout, progress)
    notices.tell_loras(((a, contents[a.entry.location].embedded) for a in arrivals), progress)
    notices.tell_changes(arrivals, holdings, progress)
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
        arrivals = list(_arrivals(sources, contents, holdings, suite))
        matcher = Matcher(holdings, arrivals, suite)
        matcher.match()
        ledger.write_samples(connection, arrivals)
        ledger.write_problems(connection, holdings, problems, names, matcher.originals)
    return arrivals, holdings


def _arrivals(
    sources: list[DescribedSource], contents: Contents, holdings: Holdings, suite: Suite
) -> Iterator[Arrival]:
    @cache
    def read(prompts: tuple[str, ...], model: str | None) -> Facts:
        by_text = facts_in_prompt(suite, prompts[0]) if len(prompts) == 1 else NOTHING
        return normalised(suite, Facts(model)).over(by_text)

    @cache
    def with_image(statement: Statement, now: Facts, formerly: Facts) -> Statement:
        pairs = formerly._asdict().items() if formerly != now else ()
        outdated = statement.outdated.union((name, value) for name, value in pairs if value)
        return replace(statement, by_image=now, outdated=outdated)

    for described in sources:
        for entry, stated in described.files:
            content = contents[entry.location]
            if not content.image_hash:
                continue
            own, former, statement = content.embedded, content.formerly, stated
            if own != NOT_EMBEDDED or former != NOT_EMBEDDED:
                said = (read(one.prompts, one.model) for one in (own, former))
                statement = with_image(stated, *said)
            record, seed = holdings.records.get(entry.location), described.seeds.get(entry.location)
            source = described.source.location
            yield Arrival(source, entry, statement, content.image_hash, record, seed, own.seed)


def _refuse_unfit(sources: list[DescribedSource], layout: Layout) -> None:
    files = [pair for described in sources for pair in described.files]
    images = [(entry, statement) for entry, statement in files if entry.has_image_suffix]
    if images and all(statement.pattern is not None for _, statement in images):
        entry, statement = images[0]
        raise InputError(
            f"No image fits {layout.flag}. One of them is {entry.file}.",
            "Give one name for each folder and one for the file. Without the flag, bafis reads "
            f"that path as {layout_flag('/'.join(statement.pattern or ()))}.",
        )


def _problems(described: DescribedSource, contents: Contents) -> list[Problem]:
    """What is skipped beside the images that could not be read."""
    mistaken = [
        Problem(entry.location, entry.file, "not an image")
        for entry, statement in described.files
        if statement.metadata_name and _is_no_image(contents[entry.location])
    ]
    return [*described.source.problems, *described.metadata.missing, *mistaken]


def _is_no_image(content: Content) -> bool:
    return not (content.image_hash or content.problem)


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
    elif any(entry.file.lower().endswith(".parquet") for entry, _ in refused[0].files):
        fix = PARQUET_FIX
    if skipped := _skipped(refused[0], contents):
        example = f"{skipped[0].file}: {skipped[0].reason}"
        raise NoImagesError(f"No image in {label} can be read ({example}).", fix)
    raise NoImagesError(f"There are no images in {label}.", fix)
