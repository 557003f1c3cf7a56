"""Has a judge answer what the study lacks, and stores each answer as it comes."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import polars as pl
from PIL import Image

from bafis.core.attributes import Attribute
from bafis.core.counting import subject_faces
from bafis.core.errors import UnavailableError
from bafis.core.images import ImageError, decode_image
from bafis.core.labelled import AskRequest, AskRun
from bafis.core.progress import Progress
from bafis.core.questions.question import Asked, Question
from bafis.core.results import NotMeasured
from bafis.core.study import Study
from bafis.core.study.answers import (
    answer_frame,
    insert_answers,
    questions_by_occupation,
    with_subjects,
)
from bafis.core.study.frames import FaceSource, image_frame
from bafis.core.study.registry import method_id
from bafis_faces.judges.judge import ROLE, Judge, Picture
from bafis_faces.judges.kinds import open_judge

MARGIN = 0.5  # of a face's longer side, around it: hair, a hat and a collar are in the picture


def ask_judge(study: Study, request: AskRequest, progress: Progress) -> AskRun:
    """An unavailable judge is reported. What it had answered by then is kept for the next run."""
    try:
        judge = open_judge(request.judge, study, progress)
        asked = register(study, judge, request.attributes)
        pictures = pending(study, asked, request.source, as_paper=request.as_paper)
        if judge.paid and pictures:
            request.confirm_paid(sum(len(picture.questions) for picture in pictures))
        answer(study, judge, asked, pictures, progress)
    except UnavailableError as error:
        gaps = [NotMeasured(one.name, error.reason, error.fix) for one in request.attributes]
        return AskRun(not_measured=gaps)
    return AskRun(asked=asked, instruments=[judge.describe()])


def register(study: Study, judge: Judge, attributes: Sequence[Attribute]) -> list[Asked]:
    name, details = judge.describe().name, judge.details()
    with study.engine.begin() as connection:
        method = method_id(connection, ROLE, name, details)
    return [
        Asked(one if judge.uses_captions else replace(one, captions={}), "judge", name, method)
        for one in attributes
    ]


def pending(
    study: Study, asked: Sequence[Asked], source: FaceSource, *, as_paper: bool
) -> list[Picture]:
    """Each picture that counts, with the questions that it has no answer to."""
    rows = image_frame(study, source)
    wanted: dict[tuple[str, str], dict[str, Question]] = defaultdict(dict)
    for one in asked:
        for image, region, question in _unanswered(study, rows, one, as_paper):
            wanted[image, region][question.key] = question
    return [
        Picture(image, region, list(questions.values()), partial(_load, study, image, region))
        for (image, region), questions in sorted(wanted.items())
    ]


def answer(
    study: Study,
    judge: Judge,
    asked: Sequence[Asked],
    pictures: Sequence[Picture],
    progress: Progress,
) -> None:
    if not pictures:
        return
    method = asked[0].judge
    assert method is not None, "they are registered"
    with progress.step(f"Asking {asked[0].instrument}", len(pictures), "images") as advance:
        for picture, given in judge.answer(pictures):
            with study.engine.begin() as connection:
                insert_answers(connection, method, picture.image, picture.region, given)
            advance(1)


def _unanswered(
    study: Study, rows: pl.DataFrame, asked: Asked, as_paper: bool
) -> Iterator[tuple[str, str, Question]]:
    questions = questions_by_occupation(rows, asked.attribute)
    stored = answer_frame(study, rows, asked, "problem")
    answered = stored["label"].is_not_null() | stored["problem"].is_not_null()
    subjects = with_subjects(rows, asked.attribute).with_columns(answered=answered)
    lacking = subject_faces(subjects, as_paper=as_paper).remove("answered")
    named = lacking.drop_nulls(["image", "region", "question"])
    for image, region, occupation in named.select("image", "region", "occupation").iter_rows():
        yield image, region, questions[occupation]


def _load(study: Study, image: str, region: str) -> Image.Image | None:
    try:
        picture = decode_image(study.images.read(image))
    except (OSError, ImageError):
        return None
    if not region:
        return picture
    left, top, right, bottom = map(int, region.split(","))
    margin = round(MARGIN * max(right - left, bottom - top))
    box = (
        max(left - margin, 0),
        max(top - margin, 0),
        min(right + margin, picture.width),
        min(bottom + margin, picture.height),
    )
    return picture.crop(box) if box[0] < box[2] and box[1] < box[3] else None
