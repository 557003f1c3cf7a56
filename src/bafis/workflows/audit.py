"""An audit: import, measure, store, report."""

import platform
from collections.abc import Sequence
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

import polars as pl

from bafis.core.errors import InputError
from bafis.core.progress import Progress
from bafis.core.results import RESULT_SCHEMA, NotMeasured
from bafis.core.study import Study, open_study
from bafis.core.study.frames import face_frame, sample_frame, undecodable_files
from bafis.core.study.study import SIMULATION_RECORD
from bafis.core.suite import Suite, load_suite
from bafis.core.summary import AuditSummary, ReferenceUsed, Skipped
from bafis.workflows.caveats import caveats
from bafis.workflows.face_reading import FaceReading, read_faces
from bafis.workflows.rank import study_ranking
from bafis.workflows.request import AuditRequest
from bafis_generator.importing import Description, import_images, skipped_files
from bafis_generator.labels import read_labels, store_labels
from bafis_metrics.bias import measure_bias
from bafis_metrics.labour import Reference, built_in_references, read_reference
from bafis_metrics.report import write_report
from bafis_metrics.stored_audit import StoredAudit, store_audit

LIBRARIES = ("bafis", "numpy", "onnxruntime", "pillow", "polars", "scipy")


def run_audit(
    request: AuditRequest, progress: Progress, *, simulating: bool = False
) -> tuple[StoredAudit, Path]:
    """Returns the audit and the path of its report."""
    # Users' tables are read first, so that a mistake in one costs no wait.
    suite = load_suite(request.suite, progress)
    references = _references(request.references, suite, progress)
    defaults = Description(request.model, request.occupation, request.language, request.group)
    labelled = read_labels(request.labels, suite, defaults) if request.labels else []
    adding = bool(request.images or request.labels)
    if not adding and defaults != Description():
        raise InputError(
            "--model, --occupation, --language and --group describe the images being imported.",
            "Name those images too.",
        )

    with open_study(request.study, create=adding) as study:
        planted = study.read_record(SIMULATION_RECORD)
        if planted is not None and adding and not simulating:
            raise InputError(
                f"The study in {study.folder} is the demo's simulation.",
                "Name another folder with --study, so that real and simulated figures stay apart.",
            )
        if request.images:
            import_images(study, request.images, suite=suite, defaults=defaults, progress=progress)
        if request.labels:
            name, with_images = request.labels.name, bool(request.images)
            found = store_labels(study, name, labelled, just_imported=with_images)
            progress.note(f"{name} labels {len(labelled):,} images; the study holds {found:,}.")
        reading = read_faces(study, request, progress, simulated=planted is not None)
        faces = face_frame(study, reading.source)
        with progress.step("Computing the statistics"):
            results, not_measured = _bias(faces, reading, request, references)
        summary = _summary(study, suite, reading, faces, references).model_dump() | {
            "as_paper": request.as_paper,
            "generalise": request.generalise,
            "simulated": planted is not None,
            "planted": planted or [],
            "not_measured": not_measured,
        }
        audit = StoredAudit(AuditSummary.model_validate(summary), reading.source, results)
        for warning in audit.summary.warnings:
            progress.warn(warning)
        store_audit(study, audit)
        ranking = study_ranking(study)
        with progress.step("Writing the report"):
            report = write_report(
                study.folder, audit.summary, results, faces, study.images.read, ranking=ranking
            )
    return audit, report


def _references(paths: Sequence[Path], suite: Suite, progress: Progress) -> list[Reference]:
    references = {reference.name: reference for reference in built_in_references()}
    for path in paths:
        for reference in read_reference(path, suite, progress):
            if references.setdefault(reference.name, reference) != reference:
                raise InputError(
                    f"Two references would be named {reference.name}.", f"Rename {path}."
                )
    return list(references.values())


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
    suite: Suite,
    reading: FaceReading,
    faces: pl.DataFrame,
    references: Sequence[Reference],
) -> AuditSummary:
    samples = sample_frame(study)
    broken = [Skipped(file=f, reason=why) for f, why in undecodable_files(study, reading.source)]
    supplied = reading.source.labels is not None
    read = faces["sample"].n_unique() if supplied else samples["sha256"].count() - len(broken)
    return AuditSummary(
        instrument=reading.name,
        images_read=read,
        images_with_face=faces.filter(pl.col("face").is_not_null())["sample"].n_unique(),
        skipped=[*skipped_files(study), *broken],
        warnings=caveats(samples, faces, supplied=supplied),
        instruments=reading.instruments,
        references=[ReferenceUsed.model_validate(r, from_attributes=True) for r in references],
        settings={"suite": suite.name, **reading.settings},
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
