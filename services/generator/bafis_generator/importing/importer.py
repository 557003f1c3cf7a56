"""An import from start to end: list the files, describe them, read them, and store the samples."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import cache
from pathlib import Path

from sqlalchemy.exc import OperationalError

from bafis.core.description import NOTHING, Description, Facts, flag_facts, normalised
from bafis.core.errors import BafisError, InputError
from bafis.core.phrases import count
from bafis.core.ports import ImportSummary
from bafis.core.progress import Progress
from bafis.core.study import Study
from bafis.core.suite import Suite
from bafis.core.summary import Skipped
from bafis.core.tables import NO_NAMING, Naming
from bafis_generator.importing import notices, storing
from bafis_generator.importing.embedded import NOT_EMBEDDED
from bafis_generator.importing.entries import Problem
from bafis_generator.importing.evidence import DescribedSource, Evidence, describe_sources
from bafis_generator.importing.free_text import facts_in_prompt
from bafis_generator.importing.identity import IncomingImage, SampleMatcher
from bafis_generator.importing.layout import Layout, layout_flag
from bafis_generator.importing.reading import Content, read_files
from bafis_generator.importing.sources import WHAT_TO_NAME, open_sources
from bafis_generator.importing.stored import StoredSamples

Contents = dict[str, Content]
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
            _check_layout_fits(described, pattern)
        summary = import_described(study, described, suite, flags, progress, pattern)
    for source in described:
        notices.tell_unused(source, tables_in_use, progress)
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
        contents = read_files(study, described, progress)
        _check_has_images(study, described, contents)
        with progress.step("Filing the images"):
            incoming, stored = _store_samples(study, described, contents, suite)
    except OperationalError as error:  # locked for too long, or the disk is full
        raise BafisError(
            f"The study in {study.where} can't be written: {error.orig}.",
            "Run this again when it is free and has room; finished work is kept.",
        ) from error
    added = sum(image.added for image in incoming)
    skipped = [one for source in described for one in _skipped(source, contents)]
    progress.note(
        f"Imported {count(added, 'new image')}; {len(incoming) - added:,} already in "
        f"the study, {len(skipped):,} skipped."
    )
    notices.tell_inferences(incoming, flags, progress)
    if layout and layout.factors:
        progress.note(f"  kept as factors: {', '.join(layout.factors.values())} (from the path)")
    notices.tell_paths(described, incoming, layout, progress)
    notices.tell_loras(((a, contents[a.entry.location].embedded) for a in incoming), progress)
    notices.tell_changes(incoming, stored, progress)
    return ImportSummary(added, len(incoming) - added, skipped)


def _store_samples(
    study: Study, sources: list[DescribedSource], contents: Contents, suite: Suite
) -> tuple[list[IncomingImage], StoredSamples]:
    """One transaction, since which sample an image is depends on all the others."""
    problems = {d.source.location: _problems(d, contents) for d in sources}
    names = {d.source.location: {entry.file for entry, _ in d.files} for d in sources}
    for source, listed in problems.items():
        names[source].update(problem.file for problem in listed)
    with study.engine.begin() as connection:
        storing.lock_for_import(connection)
        stored = StoredSamples(connection, [described.source for described in sources])
        incoming = list(_incoming(sources, contents, stored, suite))
        matcher = SampleMatcher(stored, incoming, suite)
        matcher.match()
        storing.write_samples(connection, incoming)
        storing.write_problems(connection, stored, problems, names, matcher.originals)
    return incoming, stored


def _incoming(
    sources: list[DescribedSource], contents: Contents, stored: StoredSamples, suite: Suite
) -> Iterator[IncomingImage]:
    @cache
    def read(prompts: tuple[str, ...], model: str | None) -> Facts:
        by_text = facts_in_prompt(suite, prompts[0]) if len(prompts) == 1 else NOTHING
        return normalised(suite, Facts(model)).over(by_text)

    @cache
    def with_image(evidence: Evidence, now: Facts, formerly: Facts) -> Evidence:
        pairs = formerly._asdict().items() if formerly != now else ()
        outdated = evidence.outdated.union((name, value) for name, value in pairs if value)
        return replace(evidence, by_image=now, outdated=outdated)

    for described in sources:
        for entry, stated in described.files:
            content = contents[entry.location]
            if not content.image_hash:
                continue
            own, former, evidence = content.embedded, content.formerly, stated
            if own != NOT_EMBEDDED or former != NOT_EMBEDDED:
                said = (read(one.prompts, one.model) for one in (own, former))
                evidence = with_image(stated, *said)
            record, seed = stored.records.get(entry.location), described.seeds.get(entry.location)
            source = described.source.location
            factors = described.factors.get(entry.location, {})
            yield IncomingImage(
                source, entry, evidence, content.image_hash, record, factors, seed, own.seed
            )


def _check_layout_fits(sources: list[DescribedSource], layout: Layout) -> None:
    files = [pair for described in sources for pair in described.files]
    images = [(entry, evidence) for entry, evidence in files if entry.has_image_suffix]
    if images and all(evidence.pattern is not None for _, evidence in images):
        entry, evidence = images[0]
        raise InputError(
            f"No image fits {layout.flag}. One of them is {entry.file}.",
            "Give one name for each folder and one for the file. Without the flag, bafis reads "
            f"that path as {layout_flag('/'.join(evidence.pattern or ()))}.",
        )


def _problems(described: DescribedSource, contents: Contents) -> list[Problem]:
    """What is skipped beside the images that could not be read."""
    mistaken = [
        Problem(entry.location, entry.file, "not an image")
        for entry, evidence in described.files
        if evidence.metadata_name and _is_no_image(contents[entry.location])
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


def _check_has_images(study: Study, sources: list[DescribedSource], contents: Contents) -> None:
    imageless = [
        described
        for described in sources
        if not any(contents[entry.location].image_hash for entry, _ in described.files)
    ]
    # A shell's * may bring along single files that are not images.
    refused = [d for d in imageless if d.source.whole or len(imageless) == len(sources)]
    if not refused:
        return
    for described in sources:
        storing.forget_problems(study, described.source.location)
    label, fix = refused[0].source.label, WHAT_TO_NAME
    if packed := notices.inner_zips(refused[0]):
        fix = f"To read {packed[0]}, name that zip file itself."
    elif any(entry.file.lower().endswith(".parquet") for entry, _ in refused[0].files):
        fix = PARQUET_FIX
    if skipped := _skipped(refused[0], contents):
        example = f"{skipped[0].file}: {skipped[0].reason}"
        raise NoImagesError(f"No image in {label} can be read ({example}).", fix)
    raise NoImagesError(f"There are no images in {label}.", fix)
