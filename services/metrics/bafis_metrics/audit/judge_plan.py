"""What a job will ask of judges, and at most how much that costs."""

import polars as pl
from sqlalchemy import func, select

from bafis.core.counting import ONE_PERSON
from bafis.core.jobs.judging import JudgePlan, JudgeRequest
from bafis.core.labelled import ReaderRun
from bafis.core.ports import Ports
from bafis.core.progress import Progress
from bafis.core.questions.question import PEOPLE
from bafis.core.study import Study
from bafis.core.study.answers import questions_by_occupation
from bafis.core.study.frames import FaceSource, face_frame, sample_frame
from bafis.core.study.label_columns import only_whole_images
from bafis.core.study.query import query_frame
from bafis.core.study.schema import scans
from bafis_metrics.audit.inputs import AuditInputs
from bafis_metrics.audit.label_answers import label_answers
from bafis_metrics.audit.request import AuditRequest
from bafis_metrics.audit.second_stage import second_questions

# For an image whose faces are not yet found. A job that has more in all stops before it pays.
FACES_ALLOWED = 5


def plan_judges(
    study: Study,
    request: AuditRequest,
    inputs: AuditInputs,
    labels: str | None,
    ports: Ports,
    progress: Progress,
) -> JudgePlan | None:
    """None if no judge is needed. A paid one asks first."""
    source = FaceSource(labels=labels)
    answered, _ = label_answers(study, ReaderRun(source=source), inputs.asked, request.judge)
    supplied = {one.attribute.name for one in answered}
    rest = [one for one in inputs.asked if one.name not in supplied]
    requests = []
    if rest and request.judge != PEOPLE:
        requests.append(JudgeRequest(judge=request.judge, attributes=rest))
    wants_second = request.second_judge and "bias" in request.measures
    if wants_second and (second := second_questions(inputs.asked)):
        requests.append(JudgeRequest(judge=request.second_judge, attributes=second))
    if not requests:
        return None
    if labels and only_whole_images(study, labels):
        source = FaceSource()
    if paid := [one for one in requests if ports.is_paid(one.judge)]:
        images = _images_with_faces(study, source, as_paper=request.as_paper)
        for one in paid:
            one.confirmed = _most_requests(images, one)
        if most := sum(one.confirmed for one in paid):
            progress.note(f"Workers ask only what the study lacks: {most:,} is an upper bound.")
            request.confirm_paid(most)
    return JudgePlan(requests=requests, labels=source.labels, as_paper=request.as_paper)


def _images_with_faces(study: Study, source: FaceSource, *, as_paper: bool) -> pl.DataFrame:
    """A row per sample with an image, and how many of its `faces` may be asked about."""
    samples = sample_frame(study).drop_nulls("sha256")
    if source.labels:
        known = face_frame(study, source).group_by("sample").agg(faces=pl.col("face").count())
        samples, unknown = samples.join(known, on="sample", how="left"), 0
    else:
        query = select(scans.c.image_hash, func.max(scans.c.faces)).group_by(scans.c.image_hash)
        known = query_frame(study, query, {"sha256": pl.String, "faces": pl.Int64})
        samples, unknown = samples.join(known, on="sha256", how="left"), FACES_ALLOWED
    faces = pl.col("faces").fill_null(unknown)
    if not as_paper:
        faces = pl.when(ONE_PERSON).then(faces.clip(upper_bound=1)).otherwise(faces)
    return samples.with_columns(faces=faces)


def _most_requests(images: pl.DataFrame, request: JudgeRequest) -> int:
    most = 0
    for attribute in request.attributes:
        occupations = list(questions_by_occupation(images, attribute))
        asked = images.filter(pl.col("occupation").is_in(occupations, nulls_equal=True))
        most += int(asked["faces"].sum()) if attribute.of == "face" else asked.height
    return most
