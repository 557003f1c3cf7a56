"""How often a judge gave no class: it refused, or its answer was none of them."""

from collections.abc import Iterator
from dataclasses import replace

import polars as pl

from bafis.core.measured import Measured
from bafis.core.questions.question import OUTSIDE, REFUSED, Asked
from bafis.core.results import RESULT_SCHEMA
from bafis.core.study import Study
from bafis.core.study.answers import answer_frame
from bafis.core.study.frames import FaceSource
from bafis_metrics.measures.bias.shares import share
from bafis_metrics.measures.bias.splits import COARSE_SPLITS, make_rows, result_rows
from bafis_metrics.measures.bias.tally import Tally, count, subjects
from bafis_metrics.measures.bias.views import View
from bafis_metrics.measures.measure import AuditData, Measure
from bafis_metrics.wording import PERCENT

UNANSWERED = "unanswered"
PROBLEMS = {REFUSED: "refused", OUTSIDE: "outside the classes"}  # with their headings
ANSWERED = "answered"
PROBLEM_SCHEMA = pl.Schema(
    {"sample": pl.Int64(), "face": pl.Int64(), "attribute": pl.String(), "problem": pl.String()}
)


def problem_frame(study: Study, images: pl.DataFrame, source: FaceSource) -> pl.DataFrame:
    """A row for each reply of a judge that gave no class."""
    parts = (
        images.select("sample", "face", attribute=pl.lit(asked.attribute.name))
        .with_columns(answer_frame(study, images, asked, "problem")["problem"])
        .drop_nulls("problem")
        for asked in source.asked
        if asked.by == "judge" and not images.is_empty()
    )
    return pl.concat([PROBLEM_SCHEMA.to_frame(), *parts])


def tally_replies(
    images: pl.DataFrame, problems: pl.DataFrame, asked: Asked, *, as_paper: bool
) -> Tally | None:
    """All that the judge replied to."""
    name = asked.attribute.name
    keys = ["sample", "face"]
    problems = problems.filter(attribute=name).unique(keys, keep="first")
    replies = images.select(*keys, label=name).join(
        problems, keys, "left", nulls_equal=True, maintain_order="left"
    )
    outcome = pl.when(pl.col("label").is_not_null()).then(pl.lit(ANSWERED)).otherwise("problem")
    images = images.with_columns(replies.select(outcome.alias(name)))
    view = View(name, pl.col(name), (*PROBLEMS, ANSWERED), (), asked.attribute.of == "image")
    counted = view.counted(subjects(images, as_paper=as_paper))
    return count(counted, view.label, view.classes, weigh_faces=as_paper)


def _rows(data: AuditData, asked: Asked) -> Iterator[pl.DataFrame]:
    """Rates of zero are stored too, so that `check` has them."""
    name = asked.attribute.name
    if tally := tally_replies(data.images, data.problems, asked, as_paper=data.as_paper):
        tally = replace(tally, shares=tally.shares[:, :-1])
        if rows := make_rows(tally, COARSE_SPLITS, match_languages=not data.as_paper):
            interval = share(tally, rows, generalise=data.generalise)
            yield result_rows(UNANSWERED, name, [*PROBLEMS], rows, interval, asked.instrument)


def _compute(data: AuditData) -> Measured:
    judged = (asked for asked in data.source.asked if asked.by == "judge")
    parts = (part for asked in judged for part in _rows(data, asked))
    return Measured(pl.concat([RESULT_SCHEMA.to_frame(), *parts]))


MEASURES = (
    Measure(
        UNANSWERED,
        "questions that a judge left unanswered",
        PERCENT,
        "lower",
        needs="ask",
        compute=_compute,
        scale="share",
        section="attributes",
    ),
)
