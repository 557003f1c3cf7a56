"""A study's contents as tidy tables."""

from collections.abc import Callable

import polars as pl

from bafis.core.attributes import ATTRIBUTES
from bafis.core.face_table import BOX, SKIN
from bafis.core.study import Study
from bafis.core.study.frames import (
    battle_frame,
    face_frame,
    face_probabilities,
    face_quality,
    sample_frame,
)
from bafis.core.study.stored_audit import last_face_source, load_audit
from bafis_metrics.truth_export import truth_table

DESCRIPTION = ("file", "model", "occupation", "category", "language", "group", "prompt")


def faces_table(study: Study, *, faceless: bool = False) -> pl.DataFrame:
    """With `faceless`, an image that shows no face has a row too, as in a labels file."""
    audit = load_audit(study)
    texts = sample_frame(study).select("sample", "prompt")
    probabilities = face_probabilities(study, audit.source)
    scorers = [used.digest for used in audit.summary.instruments if used.role == "face_quality"]
    scores = face_quality(study, audit.source, scorers)
    return (
        face_frame(study, audit.source)
        .filter(pl.col("face").is_not_null() | faceless)
        .drop("prompt")
        .join(texts, on="sample", maintain_order="left")
        .join(probabilities, on=["image", "face"], how="left", maintain_order="left")
        .join(scores, on=["image", "face"], how="left", maintain_order="left")
        .select(
            *DESCRIPTION,
            "face",
            *ATTRIBUTES,
            pl.lit(audit.source.name).alias("instrument"),
            pl.col(BOX).round(1),
            pl.col("^p_.*$"),
            *SKIN,
            "face_quality",
        )
    )


def images_table(study: Study) -> pl.DataFrame:
    faces = face_frame(study, last_face_source(study))
    counts = faces.group_by("sample").agg(faces=pl.col("face").count())
    return sample_frame(study).join(counts, "sample", "left", maintain_order="left").drop("sample")


def results_table(study: Study) -> pl.DataFrame:
    return load_audit(study).results


TABLES: dict[str, Callable[[Study], pl.DataFrame]] = {
    "faces": faces_table,
    "images": images_table,
    "results": results_table,
    "truth": truth_table,
    "votes": battle_frame,
}
