"""The quality and alignment figures of an audit, which look at the pictures themselves."""

import polars as pl

from bafis.core.labelled import ReaderRun
from bafis.core.measured import Measured
from bafis.core.progress import Progress
from bafis.core.results import NotMeasured
from bafis.core.study import Study
from bafis.core.suite import Suite
from bafis_metrics.audit.request import AuditRequest
from bafis_metrics.measures.alignment import measure_alignment
from bafis_metrics.measures.face_quality import face_quality_figures
from bafis_metrics.measures.quality import measure_quality


def has_pictures(study: Study, samples: pl.DataFrame) -> bool:
    return not (study.simulated or samples["sha256"].is_null().all())


def picture_stage(
    study: Study,
    samples: pl.DataFrame,
    request: AuditRequest,
    suite: Suite,
    face_quality: ReaderRun,
    progress: Progress,
) -> Measured:
    wanted = [name for name in ("quality", "alignment") if name in request.measures]
    if not has_pictures(study, samples):
        kind = "only placeholder pictures" if study.simulated else "no pictures"
        reason, fix = f"The study has {kind}.", "Audit generated images: `bafis audit IMAGES`."
        return Measured(not_measured=[NotMeasured(name, reason, fix) for name in wanted])
    parts = []
    if "quality" in wanted:
        parts.append(
            measure_quality(
                study,
                samples,
                real=request.real,
                encoders=request.quality_encoders,
                generalise=request.generalise,
                progress=progress,
            )
        )
        parts.append(
            face_quality_figures(study, samples, face_quality, generalise=request.generalise)
        )
    if "alignment" in wanted:
        parts.append(
            measure_alignment(
                study,
                samples,
                encoders=request.alignment_encoders,
                suite=suite,
                generalise=request.generalise,
                progress=progress,
            )
        )
    return Measured.joined(parts)
