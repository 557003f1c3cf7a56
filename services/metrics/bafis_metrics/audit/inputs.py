"""What a user brings to an audit: read and checked first, then added to the study."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from bafis.core.errors import InputError
from bafis.core.instruments.encoders import find_encoder
from bafis.core.progress import Progress
from bafis.core.shell import command_line
from bafis.core.study import Study, open_study
from bafis.core.suite import Suite, load_suite
from bafis.core.summary import Leaderboard
from bafis.core.tables import Naming
from bafis.workflows.rank import RankedVotes, RankRequest, run_rank
from bafis_generator.importing import Description, check_layout, import_images
from bafis_generator.labels import (
    LabelFile,
    TruthFile,
    labels_name,
    place_labels,
    read_labels,
    read_truth,
    write_labels,
    write_truth,
)
from bafis_metrics.agreement import read_leaderboards
from bafis_metrics.audit.naming_checks import check_roles, check_used
from bafis_metrics.audit.request import AuditRequest
from bafis_metrics.labour import Reference, built_in_references, read_reference
from bafis_metrics.measures.alignment import alignment_encoders
from bafis_metrics.measures.quality import check_real_images


@dataclass(frozen=True)
class AuditInputs:
    suite: Suite
    references: list[Reference]
    defaults: Description
    labelled: list[LabelFile]
    votes: RankedVotes | None
    leaderboards: list[Leaderboard]
    checked: Sequence[TruthFile] = ()
    naming: Naming = field(default_factory=Naming)


def read_inputs(request: AuditRequest, progress: Progress) -> AuditInputs:
    """Comes before all long work, so that a mistake in a table costs no wait."""
    defaults = Description(request.model, request.occupation, request.language, request.group)
    if defaults != Description() and not (request.images or request.labels):
        raise InputError(
            "--model, --occupation, --language and --group describe the images being imported.",
            "Name those images too.",
        )
    naming = Naming(request.columns, request.values)
    check_roles(naming)
    check_layout(request.layout)
    alignment_encoders(request.alignment_encoders)
    for name in request.quality_encoders:
        find_encoder(name)
    if request.real:
        check_real_images(request.real)
    suite = load_suite(request.suite, progress, naming)
    labelled = []
    if request.labels:
        with progress.step("Reading the labels"):
            labelled = read_labels(
                request.labels, suite, defaults, naming, as_paper=request.as_paper
            )
    checked = read_truth(request.truth, suite, naming)
    references = _references(request.references, suite, progress, naming)
    ranking = RankRequest(
        request.study,
        request.votes,
        columns=request.columns,
        values=request.values,
        other_tables=True,
    )
    votes = run_rank(ranking, progress) if request.votes else None
    boards = (
        read_leaderboards(request.leaderboards, progress, naming) if request.leaderboards else []
    )
    if not request.images:  # their metadata is still to be read
        check_used(naming, request.votes, progress)
    return AuditInputs(suite, references, defaults, labelled, votes, boards, checked, naming)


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
    suite, imported = inputs.suite, bool(request.images)
    if imported:
        import_images(
            study,
            request.images,
            suite=suite,
            defaults=inputs.defaults,
            progress=progress,
            layout=request.layout,
            naming=inputs.naming,
            tables_in_use=_tables(request),
        )
        check_used(inputs.naming, request.votes, progress)
    used_layout = imported
    # One transaction: if a file is refused, the earlier labels and answers stay.
    with study.engine.begin() as connection:
        if inputs.labelled:
            with progress.step("Storing the labels"):
                labels = place_labels(
                    connection,
                    inputs.labelled,
                    suite,
                    progress,
                    layout=request.layout,
                    just_imported=imported,
                )
                source = labels_name(request.labels)
                write_labels(connection, source, labels.images, labels.findings)
            used_layout |= labels.used_layout
        if inputs.checked:
            with progress.step("Storing the spot check"):
                write_truth(connection, inputs.checked, progress)
    if request.layout and not used_layout:
        progress.warn(
            f"{command_line('--layout', request.layout)} is not used: it describes the paths of "
            "images being imported, or paths in --labels whose rows leave something unknown."
        )


def _tables(request: AuditRequest) -> list[Path]:
    single = (request.suite, request.votes, request.leaderboards)
    return [*request.labels, *request.truth, *request.references, *(Path(p) for p in single if p)]


def _references(
    paths: Sequence[Path], suite: Suite, progress: Progress, naming: Naming
) -> list[Reference]:
    references = {reference.name: reference for reference in built_in_references()}
    for path in paths:
        for reference in read_reference(path, suite, progress, naming):
            if references.setdefault(reference.name, reference) != reference:
                raise InputError(
                    f"Two references would be named {reference.name}.", f"Rename {path}."
                )
    return list(references.values())
