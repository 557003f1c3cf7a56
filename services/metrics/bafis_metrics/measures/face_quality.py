"""How clear each model's faces are, from the scores that the faces service stored."""

import polars as pl
from sqlalchemy import exists, select

from bafis.core.counting import without_copies
from bafis.core.labelled import FACE_QUALITY, ReaderRun
from bafis.core.measured import SCORE_SCHEMA, Measured
from bafis.core.results import NotMeasured
from bafis.core.study import Study, schema
from bafis.core.study.query import query_frame
from bafis_metrics.compare.pairing import Quantity
from bafis_metrics.measures.differences import difference_rows
from bafis_metrics.measures.means import mean_rows
from bafis_metrics.measures.measure import Measure
from bafis_metrics.wording import Unit

FACE_SCORE_SCHEMA = pl.Schema({"image": pl.String(), "face": pl.Int64(), "score": pl.Float64()})
MEASURES = (
    Measure(
        FACE_QUALITY,
        "face quality",
        Unit(1, 2),
        "higher",
        criterion="quality",
        needs="quality",
        section="quality",
        meaning="Face quality is how well a face lends itself to recognition, not how it looks.",
        question="How clear are each model's faces?",
        lead="have clearer faces",
    ),
)


def face_quality_figures(
    of_faces: pl.DataFrame, samples: pl.DataFrame, run: ReaderRun, *, generalise: bool
) -> Measured:
    if run.source is None:
        return run.measured()
    # As for shares, each image weighs 1, so that a crowd's small faces can't swamp portraits.
    scores = of_faces.group_by("image").agg(pl.col("score").mean())
    scored = without_copies(samples).join(
        scores, left_on="sha256", right_on="image", maintain_order="left"
    )
    if scored.is_empty():
        gap = NotMeasured(FACE_QUALITY, "No image shows a face.", "Audit images of people.")
        return Measured(not_measured=[gap])
    name = run.source.name
    named = {"measure": pl.lit(FACE_QUALITY), "instrument": pl.lit(name), "prompt": None}
    means = mean_rows(scored, measure=FACE_QUALITY, instrument=name, generalise=generalise)
    paired = Quantity(FACE_QUALITY, None, name, scored, share=False)
    return Measured(
        pl.concat([means, difference_rows(paired, FACE_QUALITY, generalise=generalise)]),
        instruments=run.instruments,
        scores=scores.with_columns(**named).select(*SCORE_SCHEMA).cast(SCORE_SCHEMA),
    )


def face_scores(study: Study, method: int | None) -> pl.DataFrame:
    stored = schema.face_scores.c
    in_use = exists().where(schema.samples.c.image_hash == stored.image_hash)
    query = select(*stored["image_hash", "face", "score"]).where(stored.method_id == method, in_use)
    ordered = query.order_by(stored.image_hash, stored.face)
    return query_frame(study, ordered, FACE_SCORE_SCHEMA)
