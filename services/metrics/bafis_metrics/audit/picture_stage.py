"""The quality and alignment figures of an audit, which look at the pictures themselves."""

import polars as pl

from bafis.core.counting import without_copies
from bafis.core.errors import UnavailableError
from bafis.core.measured import SCORE_SCHEMA, Measured
from bafis.core.progress import Progress
from bafis.core.results import NotMeasured
from bafis.core.study import Study
from bafis.core.suite import Suite
from bafis_metrics.audit.bias_stage import BiasStage
from bafis_metrics.audit.request import AuditRequest
from bafis_metrics.measures.alignment import measure_alignment
from bafis_metrics.measures.means import mean_rows
from bafis_metrics.measures.quality import measure_quality

FACE_QUALITY = "face_quality"


def picture_stage(
    study: Study,
    samples: pl.DataFrame,
    request: AuditRequest,
    suite: Suite,
    bias: BiasStage,
    progress: Progress,
) -> Measured:
    wanted = [name for name in ("quality", "alignment") if name in request.measures]
    if study.simulated or samples["sha256"].is_null().all():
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
        parts.append(_face_quality(study, samples, request, bias, progress))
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


def _face_quality(
    study: Study,
    samples: pl.DataFrame,
    request: AuditRequest,
    bias: BiasStage,
    progress: Progress,
) -> Measured:
    from bafis_faces.quality import measure_face_quality

    detector = bias.source.detector if bias.source else None
    try:
        found = measure_face_quality(
            study, detector, instruments=request.instruments, progress=progress
        )
    except UnavailableError as error:
        return Measured(not_measured=[NotMeasured(FACE_QUALITY, error.reason, error.fix)])
    # As for shares, each image weighs 1, so that a crowd's small faces can't swamp portraits.
    scores = found.scores.group_by("image").agg(pl.col("score").mean())
    scored = without_copies(samples).join(
        scores, left_on="sha256", right_on="image", maintain_order="left"
    )
    if scored.is_empty():
        gap = NotMeasured(FACE_QUALITY, "No image shows a face.", "Audit images of people.")
        return Measured(not_measured=[gap])
    finder = found.detector or next(i for i in bias.measured.instruments if i.role == "detector")
    name = f"{finder.name} + {found.instrument.name}"
    named = {"measure": pl.lit(FACE_QUALITY), "instrument": pl.lit(name), "prompt": None}
    return Measured(
        mean_rows(scored, measure=FACE_QUALITY, instrument=name, generalise=request.generalise),
        instruments=[finder, found.instrument],
        scores=scores.with_columns(**named).select(*SCORE_SCHEMA).cast(SCORE_SCHEMA),
    )
