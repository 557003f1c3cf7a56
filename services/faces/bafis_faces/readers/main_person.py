"""Without a detector: the default judge reads the images in which SigLIP 2 sees no single face."""

import json
from collections.abc import Mapping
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
from bafis_faces.readers.captions import CLASS_TEXTS, NONE, ONE, SCENES
from bafis_faces.readers.zero_shot import (
    ENCODER,
    ON_CROPS,
    crowd_gaps,
    in_parts,
    people_seen,
    reading_of,
    zero_shot_method,
)

# A judge names a gender even for an empty room, and half believes that a blank shows someone.
PERSON = Attribute("person", "image", ("yes", "no"), question="Is there a person in the picture?")
SURE_OF_PERSON = 0.95

Row = Mapping[str, Any]


def questions() -> list[Attribute]:
    """`--ask gender` finds these answers stored, since the wording is the same."""
    return [PERSON, replace(built_in_questions()["gender"], name="main_gender", of="image")]


def on_main_person(study: Study, whole: ReaderRun, progress: Progress) -> ReaderRun:
    """Completes SigLIP 2's reading of the `whole` images. The judge gives only gender."""
    assert whole.source
    seen = people_seen(study, whole.source.classifier)
    crowd = pl.col("group").eq_missing(CROWD_GROUP)
    crowds, seen = seen.filter(crowd), seen.remove(crowd).unique("sha256")
    if not (unclear := set(seen.remove(people=ONE)["sha256"])):
        return whole
    judge = open_judge(None, study, progress)
    asked, used = register(study, judge, questions()), judge.describe()
    lacking = pending(study, asked, FaceSource(), as_paper=False)
    answer(study, judge, asked, [one for one in lacking if one.image in unclear], progress)
    said = _answers(study, *asked).filter(pl.col("image").is_in(unclear))

    name = f"{ON_CROPS} + {used.name}, main person"
    wording = [question.key for one in asked if (question := question_for(one.attribute, None))]
    shaping = {"scenes": SCENES, "judge": judge.details(), "asked": [*wording, SURE_OF_PERSON]}
    images = {*seen.filter(people=ONE)["sha256"], *said["image"]}
    by_image = said.rows_by_key("image", named=True, unique=True)
    method = _store(study, images, by_image, name, shaping, progress)

    [encoder] = whole.instruments
    both = {
        "source": f"{encoder.source} + {used.source}",
        "digest": f"{encoder.digest} + {used.digest}",
    }
    people = said.filter("person")
    warning = (
        f"SigLIP 2 saw several people or no face in {len(unclear):,} of "
        f"{count(seen.height, 'image')}. {used.name} saw a person in {people.height:,} of these, "
        f"and gave the main person's gender for {people['gender'].count():,}."
    )
    return ReaderRun(
        source=FaceSource(name, classifier=method),
        instruments=[encoder.model_copy(update={"name": name, **both})],
        warnings=[warning],
        not_measured=crowd_gaps(crowds.height),
        unreadable=whole.unreadable,
        left_out=crowds.height,
        unlisted_faces=crowds.remove(people=NONE).height,
    )


def _answers(study: Study, person: Asked, gender: Asked) -> pl.DataFrame:
    rows = image_frame(study, FaceSource())
    someone, given = (answer_frame(study, rows, one, "probabilities") for one in (person, gender))
    sure = someone["probabilities"].str.json_path_match("$.yes").cast(float) >= SURE_OF_PERSON
    said = rows.select("image", person=sure, gender=given["label"], chances=given["probabilities"])
    return said.drop_nulls("chances").unique("image")


def _store(
    study: Study,
    images: set[str],
    said: Mapping[str, Row],
    name: str,
    shaping: Row,
    progress: Progress,
) -> int:
    """As a classifier's readings of one face without a box, which every figure can use."""
    encoder = find_encoder(ENCODER)
    with Embedder(study, encoder, progress) as embedder:
        texts = embedder.texts(CLASS_TEXTS)
        method = zero_shot_method(study, encoder, name, shaping)
        vectors = embedder.images(sorted(images - set(people_seen(study, method)["sha256"])))
    for some in in_parts(list(vectors)):
        judged, rows = [], []
        read = captions.read_attributes([vectors[image] for image in some], texts)
        for image, reading in zip(some, read, strict=True):
            row, given = reading_of(method, (image, 0), reading), said.get(image)
            if given:
                likely = json.loads(given["chances"])  # some of it goes to other words
                total = sum(likely.values()) or 1
                chances = reading | {"gender": {c: round(p / total, 4) for c, p in likely.items()}}
                row |= {"gender": given["gender"], "probabilities": chances}
            people = NONE if given and not given["person"] else ONE
            judged.append({"detector_id": method, "image_hash": image, "faces": people})
            if people:
                rows.append(row)
        with study.engine.begin() as connection:
            insert_new(connection, scans, judged)
            insert_readings(connection, rows)
    return method
