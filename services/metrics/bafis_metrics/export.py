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
from bafis.core.study.truth import truth_frame

DESCRIPTION = ("file", "model", "occupation", "category", "language", "group", "prompt")
# The order of released columns is a promise, so those of any other attribute come last.
EARLY_ATTRIBUTES = ("gender", "ethnicity", "age")


def faces_table(study: Study, *, faceless: bool = False) -> pl.DataFrame:
    """With `faceless`, an image that shows no face has a row too, as in a labels file."""
    audit = load_audit(study)
    texts = sample_frame(study).select("sample", "prompt")
    probabilities = face_probabilities(study, audit.source)
    chances = probabilities.drop("image", "face").columns
    early = {f"p_{name}_{c}" for name in EARLY_ATTRIBUTES for c in ATTRIBUTES[name].known_classes}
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
            *EARLY_ATTRIBUTES,
            pl.lit(audit.source.name).alias("instrument"),
            pl.col(BOX).round(1),
            *(column for column in chances if column in early),
            *SKIN,
            "face_quality",
            *_later(),
            *(column for column in chances if column not in early),
        )
    )


def images_table(study: Study) -> pl.DataFrame:
    faces = face_frame(study, last_face_source(study))
    counts = faces.group_by("sample").agg(faces=pl.col("face").count())
    return sample_frame(study).join(counts, "sample", "left", maintain_order="left").drop("sample")


def truth_table(study: Study) -> pl.DataFrame:
    """The spot check's answers, in the form that `--truth` reads."""
    source = last_face_source(study)
    faces = face_frame(study, source)
    boxes = faces.select("sample", "face", pl.col(BOX).round(1))
    return (
        truth_frame(study, source, faces)
        .join(sample_frame(study), on="sample", maintain_order="left")
        .join(boxes, on=["sample", "face"], maintain_order="left")
        .select(*DESCRIPTION, "face", *EARLY_ATTRIBUTES, "not_a_face", "drawn", *BOX, *_later())
    )


def _later() -> list[str]:
    return [name for name in ATTRIBUTES if name not in EARLY_ATTRIBUTES]


def results_table(study: Study) -> pl.DataFrame:
    return load_audit(study).results


TABLES: dict[str, Callable[[Study], pl.DataFrame]] = {
    "faces": faces_table,
    "images": images_table,
    "results": results_table,
    "truth": truth_table,
    "votes": battle_frame,
}
