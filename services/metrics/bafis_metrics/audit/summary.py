"""Gathers what an audit records beside its figures."""

import platform
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version

import polars as pl

from bafis.core.counting import find_copies
from bafis.core.measured import Measured
from bafis.core.study import Study
from bafis.core.study.frames import FaceSource, undecodable_files
from bafis.core.study.study import SIMULATION_RECORD
from bafis.core.summary import AuditSummary, ReferenceUsed, Skipped
from bafis_generator.importing import skipped_files
from bafis_metrics.audit.bias_stage import BiasStage
from bafis_metrics.audit.caveats import caveats
from bafis_metrics.audit.inputs import AuditInputs
from bafis_metrics.audit.request import AuditRequest

LIBRARIES = (
    *("bafis", "numpy", "onnxruntime", "onnxruntime-gpu", "pillow", "polars", "scipy"),
    *("torch", "transformers", "open-clip-torch"),
)


def summarise(
    study: Study,
    request: AuditRequest,
    inputs: AuditInputs,
    samples: pl.DataFrame,
    bias: BiasStage,
    measured: Measured,
) -> AuditSummary:
    source, faces = bias.source or FaceSource(), bias.all_faces
    broken = [Skipped(file=file, reason=why) for file, why in undecodable_files(study, source)]
    named = {skipped.file for skipped in broken}
    parked = samples.filter(pl.col("sha256").is_in(list(bias.run.unreadable)))
    broken += [
        Skipped(file=file or image, reason=bias.run.unreadable[image])
        for file, image in parked.select("file", "sha256").rows()
        if (file or image) not in named
    ]
    supplied = source.labels is not None
    read = faces["sample"].n_unique() if supplied else samples["sha256"].count() - len(broken)
    copies = find_copies(samples)
    warnings = [*caveats(samples, faces, copies, supplied=supplied), *measured.warnings]
    if bias.run.by_workers and (late := read - bias.run.left_out - faces["sample"].n_unique()):
        read -= late
        warnings.append(
            f"The bias figures lack {late:,} of the study's images, which were added while this "
            "audit ran. Audit again to include them."
        )
    references = inputs.references if bias.source else []
    return AuditSummary(
        instrument=source.name,
        images_read=read,
        images_with_face=faces.drop_nulls("face")["sample"].n_unique() + bias.run.unlisted_faces,
        images_by_model=dict(
            faces.group_by("model").agg(pl.col("sample").n_unique()).sort("model").rows()
        ),
        as_paper=request.as_paper,
        generalise=request.generalise,
        simulated=study.simulated,
        planted=study.read_record(SIMULATION_RECORD) or [],
        skipped=[*skipped_files(study), *broken],
        copies=copies,
        not_measured=measured.not_measured,
        warnings=warnings,
        instruments=measured.instruments,
        references=[ReferenceUsed.model_validate(r, from_attributes=True) for r in references],
        leaderboards=inputs.leaderboards,
        settings={"suite": inputs.suite.name, **measured.settings},
        versions=_versions(),
    )


def _versions() -> dict[str, str]:
    versions = {"python": platform.python_version()}
    for library in LIBRARIES:
        with suppress(PackageNotFoundError):
            versions[library] = version(library)
    return versions
