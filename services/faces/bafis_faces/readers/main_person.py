"""Without a detector: the default judge gives the main person's gender, and SigLIP 2 the rest."""

import json
from dataclasses import replace
from typing import Any

import polars as pl

from bafis.core.attributes import Attribute
from bafis.core.instruments.encoders import Embedder, find_encoder
from bafis.core.labelled import ReaderRun
from bafis.core.phrases import count
from bafis.core.progress import Progress
from bafis.core.prompt import CROWD_GROUP
from bafis.core.questions.files import built_in_questions
from bafis.core.questions.question import Asked, question_for
from bafis.core.study import Study
from bafis.core.study.answers import answer_frame
from bafis.core.study.database import insert_new
from bafis.core.study.frames import FaceSource, image_frame
from bafis.core.study.labels import insert_readings
from bafis.core.study.schema import scans
from bafis_faces.judges.asking import answer, pending, register
from bafis_faces.judges.kinds import open_judge
from bafis_faces.readers import captions
from bafis_faces.readers.captions import CLASS_TEXTS, NONE, ONE
from bafis_faces.readers.zero_shot import (
    ENCODER,
    ON_CROPS,
    crowd_gaps,
    in_parts,
    people_seen,
    reading_of,
    zero_shot_method,
)

# A judge names a gender even for an empty room.
PERSON = Attribute("person", "image", ("yes", "no"), question="Is there a person in the picture?")


def questions() -> list[Attribute]:
    """`--ask gender` finds these answers stored, since the wording is the same."""
    return [PERSON, replace(built_in_questions()["gender"], name="main_gender", of="image")]


def on_main_person(study: Study, whole: ReaderRun, progress: Progress) -> ReaderRun:
    """Takes over from SigLIP 2's reading of the `whole` images, whose vectors are stored."""
    assert whole.source
    judge = open_judge(None, study, progress)
    asked = register(study, judge, questions())
    rows = image_frame(study, FaceSource()).filter(
        pl.col("group").ne_missing(CROWD_GROUP), ~pl.col("image").is_in(list(whole.unreadable))
    )
    wanted = set(rows["image"])
    lacking = pending(study, asked, FaceSource(), as_paper=False)
    answer(study, judge, asked, [one for one in lacking if one.image in wanted], progress)

    used = judge.describe().model_copy(update={"role": "attributes"})
    name = f"{used.name} (gender) + {ON_CROPS}, main person"
    seen = _answers(study, rows, *asked).drop_nulls("chances")
    wording = [question.key for one in asked if (question := question_for(one.attribute, None))]
    method = _store(study, seen, name, {"judge": judge.details(), "questions": wording}, progress)
    crowds = people_seen(study, whole.source.classifier).filter(group=CROWD_GROUP)
    warning = (
        f"Of {count(seen.height, 'image')}, {used.name} saw no person in "
        f"{seen.filter(person='no').height:,}, and named no gender for "
        f"{seen.filter(pl.col('person').ne_missing('no'))['gender'].null_count():,}. "
        "Only the main person of an image counts, whether or not the face shows."
    )
    return ReaderRun(
        source=FaceSource(name, classifier=method),
        instruments=[used, *whole.instruments],
        warnings=[warning],
        not_measured=crowd_gaps(crowds.height),
        unreadable=whole.unreadable,
        left_out=crowds.height,
        unlisted_faces=crowds.remove(people=NONE).height,
    )


def _answers(study: Study, rows: pl.DataFrame, person: Asked, gender: Asked) -> pl.DataFrame:
    given = answer_frame(study, rows, gender, "probabilities")
    return rows.select(
        "image",
        person=answer_frame(study, rows, person)["label"],
        gender=given["label"],
        chances=given["probabilities"],
    ).unique("image")


def _store(
    study: Study, seen: pl.DataFrame, name: str, shaping: dict[str, Any], progress: Progress
) -> int:
    """As a classifier's readings of one face without a box, which every figure can use."""
    encoder = find_encoder(ENCODER)
    by_image = seen.rows_by_key("image", named=True, unique=True)
    with Embedder(study, encoder, progress) as embedder:
        texts = embedder.texts(CLASS_TEXTS)
        method = zero_shot_method(study, encoder, name, shaping)
        done = set(people_seen(study, method)["sha256"])
        vectors = embedder.images(sorted(set(by_image) - done))
    for some in in_parts(list(vectors)):
        judged, rows = [], []
        read = captions.read_attributes([vectors[image] for image in some], texts)
        for image, reading in zip(some, read, strict=True):
            said = by_image[image]
            people = NONE if said["person"] == "no" else ONE
            judged.append({"detector_id": method, "image_hash": image, "faces": people})
            if people:
                row = reading_of(
                    method, (image, 0), reading | {"gender": json.loads(said["chances"])}
                )
                rows.append(row | {"gender": said["gender"]})
        with study.engine.begin() as connection:
            insert_new(connection, scans, judged)
            insert_readings(connection, rows)
    return method
