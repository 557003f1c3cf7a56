"""Judges' answers, which are stored by judge, wording, image and the part of it that was shown."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import polars as pl
from sqlalchemy import Connection, Text, cast, select

from bafis.core.attributes import Attribute
from bafis.core.face_table import BOX
from bafis.core.questions.question import Asked, Question, question_for
from bafis.core.study.database import insert_new
from bafis.core.study.query import query_frame
from bafis.core.study.schema import answers
from bafis.core.study.study import Study

SUBJECT = ("image", "region", "question")
FEW_SUBJECTS = 2000  # Up to here they are looked up; for more, reading all answers is quicker.


@dataclass(frozen=True)
class Answer:
    """A class, or else the problem: REFUSED or OUTSIDE."""

    label: str | None
    probabilities: Mapping[str, float] = field(default_factory=dict)  # by class, if known
    problem: str | None = None
    reply: str | None = None  # the start of what the judge said, where that gave no class


def questions_by_occupation(rows: pl.DataFrame, attribute: Attribute) -> dict[str | None, Question]:
    asked = {job: question_for(attribute, job) for job in rows["occupation"].unique()}
    return {job: question for job, question in asked.items() if question}


def with_subjects(rows: pl.DataFrame, attribute: Attribute) -> pl.DataFrame:
    """A face frame with the `region` to show and the key of the `question`; null if there is none.

    A region is a face's box, as "left,top,right,bottom", or empty for the whole image. A face
    without a box is shown in its whole image, if it is the only one there.
    """
    keys = {job: one.key for job, one in questions_by_occupation(rows, attribute).items()}
    wording = pl.DataFrame(
        list(keys.items()), {"occupation": pl.String, "question": pl.String}, orient="row"
    )
    region = pl.lit("")
    if attribute.of == "face":
        box = pl.concat_str(pl.col(BOX).round().cast(pl.Int64), separator=",")
        alone = pl.col("face").is_not_null() & (pl.len().over("sample") == 1)
        region = pl.coalesce(box, pl.when(alone).then(pl.lit("")))
    return rows.with_columns(region=region).join(
        wording, on="occupation", how="left", nulls_equal=True, maintain_order="left"
    )


def answer_frame(study: Study, rows: pl.DataFrame, asked: Asked, *details: str) -> pl.DataFrame:
    """For each row of a whole face frame: `label`, and `problem`, `reply` or `probabilities`."""
    subjects = with_subjects(rows, asked.attribute).select(SUBJECT)
    wanted = ("label", *details)
    query = select(
        *answers.c["image_hash", "region", "question"],
        *(cast(answers.c[name], Text) for name in wanted),
    ).where(
        answers.c.judge_id == asked.judge,
        answers.c.question.in_(subjects["question"].drop_nulls().unique().to_list()),
    )
    if subjects.height <= FEW_SUBJECTS:
        query = query.where(answers.c.image_hash.in_(subjects["image"].drop_nulls().to_list()))
    stored = query_frame(study, query, dict.fromkeys((*SUBJECT, *wanted), pl.String))
    return subjects.join(stored, on=SUBJECT, how="left", maintain_order="left").select(wanted)


def insert_answers(
    connection: Connection,
    judge: int,
    image: str,
    region: str,
    given: Sequence[tuple[Question, Answer]],
) -> None:
    """Adds those that the study lacks."""
    rows: list[dict[str, Any]] = [
        {"judge_id": judge, "question": question.key, "image_hash": image, "region": region}
        | {"label": answer.label, "probabilities": dict(answer.probabilities)}
        | {"problem": answer.problem, "reply": answer.reply}
        for question, answer in given
    ]
    insert_new(connection, answers, rows)
