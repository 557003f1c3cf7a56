"""What a user brings to an audit: read and checked first, then added to the study."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from bafis.core.errors import InputError
from bafis.core.phrases import count
from bafis.core.progress import Progress
from bafis.core.study import Study, open_study
from bafis.core.suite import Suite, load_suite
from bafis.core.summary import Leaderboard
from bafis.workflows.rank import RankedVotes, RankRequest, run_rank
from bafis.workflows.request import AuditRequest
from bafis_generator.importing import Description, import_images
from bafis_generator.labels import (
    CheckedImage,
    LabelledImage,
    read_labels,
    read_truth,
    store_labels,
    store_truth,
)
from bafis_metrics.agreement import read_leaderboards
from bafis_metrics.alignment import alignment_encoders
from bafis_metrics.encoders import find_encoder
from bafis_metrics.labour import Reference, built_in_references, read_reference
from bafis_metrics.quality import check_real_images


@dataclass(frozen=True)
class AuditInputs:
    suite: Suite
    references: list[Reference]
    defaults: Description
    labelled: list[LabelledImage]
    votes: RankedVotes | None
    leaderboards: list[Leaderboard]
    checked: Sequence[CheckedImage] = ()


def read_inputs(request: AuditRequest, progress: Progress) -> AuditInputs:
    """Comes before all long work, so that a mistake in a table costs no wait."""
    defaults = Description(request.model, request.occupation, request.language, request.group)
    if defaults != Description() and not (request.images or request.labels):
        raise InputError(
            "--model, --occupation, --language and --group describe the images being imported.",
            "Name those images too.",
        )
    if request.columns and not request.votes:
        raise InputError("--column describes a vote file.", "Name that file with --votes.")
    alignment_encoders(request.alignment_encoders)
    for name in request.quality_encoders:
        find_encoder(name)
    if request.real:
        check_real_images(request.real)
    suite = load_suite(request.suite, progress)
    labelled = []
    if request.labels:
        with progress.step("Reading the labels"):
            labelled = read_labels(request.labels[0], suite, defaults)
    checked = read_truth(request.truth[0], suite) if request.truth else []
    references = _references(request.references, suite, progress)
    ranking = RankRequest(request.study, request.votes, columns=request.columns)
    votes = run_rank(ranking, progress) if request.votes else None
    leaderboards = read_leaderboards(request.leaderboards) if request.leaderboards else []
    return AuditInputs(suite, references, defaults, labelled, votes, leaderboards, checked)


@contextmanager
def study_with_inputs(
    request: AuditRequest, inputs: AuditInputs, progress: Progress
) -> Iterator[Study]:
    """Only an audit that brings images or labels makes a new study."""
    adding = bool(request.images or request.labels)
    with open_study(request.study, create=adding) as study:
        if adding:
            study.refuse_if_simulated()
        add_inputs(study, request, inputs, progress)
        yield study


def add_inputs(
    study: Study, request: AuditRequest, inputs: AuditInputs, progress: Progress
) -> None:
    if request.images:
        import_images(
            study, request.images, suite=inputs.suite, defaults=inputs.defaults, progress=progress
        )
    if request.labels:
        name = request.labels[0].name
        with progress.step("Storing the labels"):
            found = store_labels(study, name, inputs.labelled, just_imported=bool(request.images))
        labelled = count(len(inputs.labelled), "image")
        progress.note(f"{name} labels {labelled}; the study has the pictures of {found:,}.")
    if request.truth:
        with progress.step("Storing the spot check"):
            store_truth(study, request.truth[0].name, inputs.checked, progress)


def _references(paths: Sequence[Path], suite: Suite, progress: Progress) -> list[Reference]:
    references = {reference.name: reference for reference in built_in_references()}
    for path in paths:
        for reference in read_reference(path, suite, progress):
            if references.setdefault(reference.name, reference) != reference:
                raise InputError(
                    f"Two references would be named {reference.name}.", f"Rename {path}."
                )
    return list(references.values())
