"""An audit: import, measure, store, report."""

import platform
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

import polars as pl

from bafis.core.errors import InputError
from bafis.core.progress import Progress
from bafis.core.results import RESULT_SCHEMA, NotMeasured
from bafis.core.study import Study, open_study
from bafis.core.study.frames import face_frame, sample_frame, undecodable_files
from bafis.core.study.study import SIMULATION_RECORD
from bafis.core.summary import AuditSummary, ReferenceUsed, Skipped
from bafis.workflows.audit_inputs import AuditInputs, add_inputs, read_inputs
from bafis.workflows.caveats import caveats
from bafis.workflows.face_reading import FaceReading, read_faces
from bafis.workflows.rank import study_ranking
from bafis.workflows.request import AuditRequest
from bafis_generator.importing import skipped_files
from bafis_metrics.bias import measure_bias
from bafis_metrics.labour import Reference
from bafis_metrics.report import write_report
from bafis_metrics.stored_audit import StoredAudit, store_audit

LIBRARIES = ("bafis", "numpy", "onnxruntime", "pillow", "polars", "scipy")


def run_audit(request: AuditRequest, progress: Progress) -> tuple[StoredAudit, Path]:
    """Returns the audit and the path of its report."""
    inputs = read_inputs(request, progress)
    adding = bool(request.images or request.labels)
    with open_study(request.study, create=adding) as study:
        if adding and study.simulated:
            raise InputError(
                f"The study in {study.folder} is the demo's simulation.",
                "Name another folder with --study, so that real and simulated figures stay apart.",
            )
        add_inputs(study, request, inputs, progress)
        return audit_study(study, request, inputs, progress)


def audit_study(
    study: Study, request: AuditRequest, inputs: AuditInputs, progress: Progress
) -> tuple[StoredAudit, Path]:
    reading = read_faces(study, request, progress)
    faces = face_frame(study, reading.source)
    with progress.step("Computing the statistics"):
        results, not_measured = _bias(faces, reading, request, inputs.references)
    summary = _summary(study, request, inputs, reading, faces, not_measured)
    for warning in summary.warnings:
        progress.warn(warning)
    audit = StoredAudit(summary, reading.source, results)
    store_audit(study, audit)
    ranking = study_ranking(study)
    with progress.step("Writing the report"):
        read_image = study.images.read
        report = write_report(study.folder, summary, results, faces, read_image, ranking=ranking)
    return audit, report


def _bias(
    faces: pl.DataFrame, reading: FaceReading, request: AuditRequest, references: list[Reference]
) -> tuple[pl.DataFrame, list[NotMeasured]]:
    if faces.is_empty():
        no_images = NotMeasured("bias", "The study has no readable image.", "Import some.")
        return pl.DataFrame(schema=RESULT_SCHEMA), reading.not_measured or [no_images]
    bias = measure_bias(
        faces,
        instrument=reading.name,
        as_paper=request.as_paper,
        generalise=request.generalise,
        references=references,
    )
    if reading.source.labels and not faces["face"].has_nulls():
        # A file of faces is silent on faceless images, which is not a rate of zero.
        unknown = NotMeasured(
            "no_face",
            "The labels list no image without a face.",
            "Give each such image a row with `face` and the labels left empty.",
        )
        return bias.results.filter(pl.col("measure") != "no_face"), [*bias.not_measured, unknown]
    return bias.results, bias.not_measured


def _summary(
    study: Study,
    request: AuditRequest,
    inputs: AuditInputs,
    reading: FaceReading,
    faces: pl.DataFrame,
    not_measured: list[NotMeasured],
) -> AuditSummary:
    samples = sample_frame(study)
    broken = [Skipped(file=f, reason=why) for f, why in undecodable_files(study, reading.source)]
    supplied = reading.source.labels is not None
    read = faces["sample"].n_unique() if supplied else samples["sha256"].count() - len(broken)
    return AuditSummary(
        instrument=reading.name,
        images_read=read,
        images_with_face=faces.filter(pl.col("face").is_not_null())["sample"].n_unique(),
        as_paper=request.as_paper,
        generalise=request.generalise,
        simulated=study.simulated,
        planted=study.read_record(SIMULATION_RECORD) or [],
        not_measured=not_measured,
        skipped=[*skipped_files(study), *broken],
        warnings=caveats(samples, faces, supplied=supplied),
        instruments=reading.instruments,
        references=[
            ReferenceUsed.model_validate(r, from_attributes=True) for r in inputs.references
        ],
        settings={"suite": inputs.suite.name, **reading.settings},
        versions=_versions(),
    )


def _versions() -> dict[str, str]:
    versions = {"python": platform.python_version()}
    for library in LIBRARIES:
        try:
            versions[library] = version(library)
        except PackageNotFoundError:  # onnxruntime-gpu installs the same module under its own name
            continue
    return versions
