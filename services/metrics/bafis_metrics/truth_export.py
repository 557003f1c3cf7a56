"""A study's spot-check answers, in the form that `--truth` reads."""

import polars as pl

from bafis.core.attributes import ATTRIBUTES
from bafis.core.face_table import BOX
from bafis.core.study import Study
from bafis.core.study.frames import DESCRIPTION, face_frame, sample_frame
from bafis.core.study.stored_audit import last_face_source
from bafis.core.study.truth import truth_frame


def truth_table(study: Study) -> pl.DataFrame:
    source = last_face_source(study)
    faces = face_frame(study, source)
    boxes = faces.select("sample", "face", pl.col(BOX).round(1))
    described = ("file", *(column.name for column in DESCRIPTION), "prompt")
    return (
        truth_frame(study, source, faces)
        .join(sample_frame(study), on="sample", maintain_order="left")
        .join(boxes, on=["sample", "face"], maintain_order="left")
        .select(*described, "face", *ATTRIBUTES, "not_a_face", "drawn", *BOX)
    )
