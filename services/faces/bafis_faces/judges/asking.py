"""Has a judge answer what the study lacks, and stores each answer as it comes."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import dropwhile

from PIL import Image

from bafis.core.attributes import Attribute
from bafis.core.errors import UnavailableError
from bafis.core.images import ImageError, decode_image
from bafis.core.labelled import AskRequest, AskRun
from bafis.core.progress import Progress
from bafis.core.questions.question import Asked, Question
from bafis.core.results import NotMeasured
from bafis.core.study import Study
from bafis.core.study.answers import (
    insert_answers,
    questions_by_occupation,
)
from bafis.core.study.frames import FaceSource, image_frame
from bafis.core.study.registry import method_id
from bafis_faces.judges.endpoint import EndpointJudge
from bafis_faces.judges.gaps import as_answered, askable, joined, remaining, unaskable
from bafis_faces.judges.judge import ROLE, Judge, Picture
from bafis_faces.judges.kinds import open_judge
from bafis_faces.judges.zero_shot import with_captions

MARGIN = 0.5  # of a face's longer side, around it: hair, a hat and a collar are in the picture


def ask_judge(study: Study, request: AskRequest, progress: Progress) -> AskRun:
    """An unavailable judge is reported. What it had answered by then is kept for the next run."""
    before = unaskable(study, request.attributes, request.source, as_paper=request.as_paper)
    attributes = remaining(request.attributes, before)
    if not attributes:
        return before
    try:
        judge = open_judge(request.judge, study, progress)
        asked = register(study, judge, attributes)
    except UnavailableError as error:
        gaps = [NotMeasured(one.name, error.reason, error.fix) for one in attributes]
        return AskRun(not_measured=[*before.not_measured, *gaps])
    lacking = partial(pending, study, asked, request.source, as_paper=request.as_paper)
    # Images that stay unreadable must not load a judge, or ask for money, on every run.
    pictures = list(dropwhile(lambda picture: picture.load() is None, lacking()))
    failure, unreadable = None, set()
    try:
        if judge.paid and pictures:
            if isinstance(judge, EndpointJudge):
                judge.check()  # so that nobody confirms a run that can't start
            request.confirm_paid(_questions_in(pictures))
        answer(study, judge, asked, pictures, progress)
        unreadable = {picture.image for picture in lacking() if picture.load() is None}
    except UnavailableError as error:
        failure = error
    after = as_answered(study, request, asked, unreadable, failure)
    return joined(before, after, judge.describe())


def register(study: Study, judge: Judge, attributes: Sequence[Attribute]) -> list[Asked]:
    name, details = judge.describe().name, judge.details()
    with study.engine.begin() as connection:
        method = method_id(connection, ROLE, name, details)
    return [
        Asked(
            with_captions(one) if judge.uses_captions else replace(one, captions={}),
            "judge",
            name,
            method,
        )
        for one in attributes
    ]


def pending(
    study: Study, asked: Sequence[Asked], source: FaceSource, *, as_paper: bool
) -> list[Picture]:
    """Each picture that counts, with the questions that it has no answer to."""
    rows = image_frame(study, source)
    wanted: dict[tuple[str, str], dict[str, Question]] = defaultdict(dict)
    for one in asked:
        questions = questions_by_occupation(rows, one.attribute)
        lacking = askable(study, rows, one, as_paper=as_paper).remove("answered")
        for image, region, job in lacking.select("image", "region", "occupation").iter_rows():
            wanted[image, region][questions[job].key] = questions[job]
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
    title = f"Asking {asked[0].instrument}"
    with progress.step(title, _questions_in(pictures), "questions") as advance:
        for picture, given in judge.answer(pictures):
            with study.engine.begin() as connection:
                insert_answers(connection, method, picture.image, picture.region, given)
            advance(len(given))


def _questions_in(pictures: Sequence[Picture]) -> int:
    return sum(len(picture.questions) for picture in pictures)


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
