"""The quality and alignment figures of an audit, which look at the pictures themselves."""

import polars as pl
from sqlalchemy import exists, select

from bafis.core.counting import without_copies
from bafis.core.labelled import FACE_QUALITY, ReaderRun
from bafis.core.measured import SCORE_SCHEMA, Measured
from bafis.core.progress import Progress
from bafis.core.results import NotMeasured
from bafis.core.study import Study, schema
from bafis.core.study.frames import query_frame
from bafis.core.suite import Suite
from bafis_metrics.audit.request import AuditRequest
from bafis_metrics.measures.alignment import measure_alignment
from bafis_metrics.measures.means import mean_rows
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
        parts.append(_face_quality(study, samples, request, face_quality))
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
    study: Study, samples: pl.DataFrame, request: AuditRequest, run: ReaderRun
) -> Measured:
    if run.source is None:
        return run.measured()
    # As for shares, each image weighs 1, so that a crowd's small faces can't swamp portraits.
    scores = (
        _face_scores(study, run.source.classifier).group_by("image").agg(pl.col("score").mean())
    )
    scored = without_copies(samples).join(
        scores, left_on="sha256", right_on="image", maintain_order="left"
    )
    if scored.is_empty():
        gap = NotMeasured(FACE_QUALITY, "No image shows a face.", "Audit images of people.")
        return Measured(not_measured=[gap])
    name = run.source.name
    named = {"measure": pl.lit(FACE_QUALITY), "instrument": pl.lit(name), "prompt": None}
    return Measured(
        mean_rows(scored, measure=FACE_QUALITY, instrument=name, generalise=request.generalise),
        instruments=run.instruments,
        scores=scores.with_columns(**named).select(*SCORE_SCHEMA).cast(SCORE_SCHEMA),
    )


def _face_scores(study: Study, method: int | None) -> pl.DataFrame:
    stored = schema.face_scores.c
    in_use = exists().where(schema.samples.c.image_hash == stored.image_hash)
    query = select(stored.image_hash, stored.score).where(stored.method_id == method, in_use)
    ordered = query.order_by(stored.image_hash, stored.face)
    return query_frame(study, ordered, {"image": pl.String, "score": pl.Float64})
