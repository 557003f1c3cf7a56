"""Scores the quality of the faces that a study has not scored yet."""

from dataclasses import dataclass
from pathlib import Path

import polars as pl
from sqlalchemy import exists, select

from bafis.core.instruments import find_card
from bafis.core.progress import Progress
from bafis.core.study import Study
from bafis.core.study.registry import method_id
from bafis.core.study.schema import face_scores, methods, samples
from bafis.core.summary import InstrumentUsed
from bafis_faces.backlog import Task, work_off
from bafis_faces.ledger import Ledger
from bafis_faces.methods import detection_details, reading_details
from bafis_faces.networks import Networks
from bafis_faces.scoring import score_faces

SCORES = pl.Schema({"image": pl.String(), "face": pl.Int64(), "score": pl.Float64()})


@dataclass(frozen=True)
class FaceQuality:
    instrument: InstrumentUsed
    scores: pl.DataFrame  # one row for each face; face 0 is its image's largest
    detector: InstrumentUsed | None  # None if the caller chose it
    scored: int  # faces, in this run
    methods: tuple[int, int]


def measure_face_quality(
    study: Study,
    detector: int | None,
    *,
    instruments: Path | None,
    progress: Progress,
    triton_url: str | None = None,
) -> FaceQuality:
    """Scores the stored faces of the method `detector`; with None, also finds the faces."""
    card = find_card("face_quality", instruments)
    finder = None
    with study.engine.begin() as connection:
        if detector is None:
            finder = find_card("detector", instruments)
            detector = method_id(connection, finder.role, finder.name, detection_details(finder))
        found = connection.execute(select(methods).where(methods.c.id == detector)).one()
        name, details = f"{found.name} + {card.name}", reading_details(found.details, card)
        method = method_id(connection, card.role, name, details)
    ledger = Ledger(study.engine, detector, method, face_scores.c.method_id)
    task = Task("Scoring faces", finder, card, score_faces)
    tally = work_off(study, ledger, task, Networks(progress, triton_url=triton_url))
    return FaceQuality(
        instrument=card.describe(),
        scores=_stored_scores(study, method),
        detector=finder.describe() if finder else None,
        scored=tally.faces_read,
        methods=(detector, method),
    )


def _stored_scores(study: Study, method: int) -> pl.DataFrame:
    image, face = face_scores.c.image_hash, face_scores.c.face
    query = (
        select(image, face, face_scores.c.score)
        .where(face_scores.c.method_id == method, exists().where(samples.c.image_hash == image))
        .order_by(image, face)
    )
    with study.engine.connect() as connection:
        return pl.DataFrame([tuple(row) for row in connection.execute(query)], SCORES, orient="row")
