"""From the face frame and a spot check to the instrument's errors and the corrected shares."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import polars as pl

from bafis.core.measured import Measured
from bafis.core.results import RESULT_SCHEMA, NotMeasured
from bafis_metrics.measures.bias.splits import Rows, Split, make_rows
from bafis_metrics.measures.bias.views import View
from bafis_metrics.measures.corrected.checked import (
    CHECKED,
    checked_views,
    compare_answers,
    false_faces,
    in_view,
    tally_both,
    with_checks,
)
from bafis_metrics.measures.corrected.inference import ALWAYS_ENOUGH, Correction, correct
from bafis_metrics.measures.corrected.randomness import sampling_warnings
from bafis_metrics.measures.measure import AuditData, Measure
from bafis_metrics.wording import PERCENT

CORRECTED = "share_corrected"
SPLITS: tuple[Split, ...] = (("model",), ("model", "language"))


def measure_corrected(
    faces: pl.DataFrame,
    truth: pl.DataFrame,
    *,
    instrument: str,
    as_paper: bool = False,
    generalise: bool = False,
) -> Measured:
    """What docs/bias.md defines. In every row, `n` counts checked images."""
    if truth.is_empty():
        return Measured()
    counted = with_checks(faces, truth, as_paper=as_paper)
    found = counted.drop_nulls("face")
    checked = found.filter(CHECKED)
    if checked.is_empty():
        reason = "No face of the spot check is one that shares count."
        return Measured(not_measured=[NotMeasured(CORRECTED, reason, "Run `bafis label`.")])

    tables = [RESULT_SCHEMA.to_frame(), *false_faces(checked, weigh_faces=as_paper)]
    gaps: list[NotMeasured] = []
    images = dict(found.group_by("model").agg(pl.col("picture").n_unique()).rows())
    views = checked_views(counted, as_paper=as_paper)
    if not views:
        reason = "The spot check gives no face a label of a kind that the instrument gives."
        gaps.append(NotMeasured(CORRECTED, reason, "Check more faces with `bafis label`."))
    for view in views:
        viewed = in_view(counted, view)
        tables += compare_answers(viewed.filter(CHECKED), view, weigh_faces=as_paper)
        both = tally_both(viewed, view, weigh_faces=as_paper)
        pool_asked = as_paper or view.attribute != "gender"
        rows = make_rows(
            both.instrument, SPLITS, match_languages=not as_paper, pool_asked=pool_asked
        )
        if rows is not None:
            correction = correct(both, rows, generalise=generalise)
            tables.append(_shares(view, rows, correction))
            gaps += _too_few(view, rows, correction, images)
    warnings = [*sampling_warnings(found), *_faceless_warnings(counted, views)]
    results = pl.concat(tables, how="diagonal_relaxed").with_columns(instrument=pl.lit(instrument))
    return Measured(results.cast(RESULT_SCHEMA), gaps, warnings=warnings)


def _faceless_warnings(counted: pl.DataFrame, views: list[View]) -> Iterator[str]:
    """A spot check draws only images with a face, but a whole image's label counts without one."""
    faceless = counted.filter(pl.col("face").is_null())
    if faceless.filter(CHECKED).height:
        return
    for view in views:
        if view.whole_image and (images := faceless[view.attribute].count()):
            yield (
                f"The spot check has no image without a face. The corrected shares of "
                f"{view.attribute} include {images:,} of those, and assume that the instrument "
                "errs on them as it does on the others."
            )


def _shares(view: View, rows: Rows, correction: Correction) -> pl.DataFrame:
    row, value = np.nonzero(correction.usable)
    return rows.keys[row].with_columns(
        measure=pl.lit(CORRECTED),
        attribute=pl.lit(view.attribute),
        value=pl.Series(view.classes).gather(value),
        estimate=correction.interval.estimate[row, value],
        low=correction.interval.low[row, value],
        high=correction.interval.high[row, value],
        n=correction.checked[row, 0].astype(np.int64),
    )


def _too_few(
    view: View, rows: Rows, correction: Correction, images: dict[str, int]
) -> Iterator[NotMeasured]:
    """One entry for all models: a check is short of rare classes more often than not."""
    short, wanted = [], []
    for row, (model, language) in enumerate(rows.keys.select("model", "language").rows()):
        if language is not None or correction.usable[row].all():
            continue
        lacking = correction.lacking[row]
        if not view.whole_image:  # The draw also takes images that this row does not pool.
            lacking = np.ceil(lacking * images[model] / rows.images[row])
        if not lacking.any():
            yield NotMeasured(
                f"{CORRECTED} ({view.attribute})",
                f"Every image of {model} is checked, and no face was given a class.",
                "Supply its labels with --truth.",
            )
            continue
        classes = [name for name, more in zip(view.classes, lacking, strict=True) if more]
        short.append(model if lacking.all() else f"{model} ({', '.join(classes)})")
        least, most = lacking[lacking > 0].min(), lacking.max()
        more = f"{most:,.0f}" if least == most else f"{least:,.0f} to {most:,.0f}"
        wanted.append(f"{more} more of {model}")
    if short:
        yield NotMeasured(
            f"{CORRECTED} ({view.attribute})",
            f"Too few checked images have a class for {'; '.join(short)}.",
            f"Check more images with `bafis label`: about {'; '.join(wanted)}. The rarer a class, "
            f"the more it needs; {ALWAYS_ENOUGH} with a class are enough for any.",
        )


def _compute(data: AuditData) -> Measured:
    return measure_corrected(
        data.faces,
        data.truth,
        instrument=data.instrument,
        as_paper=data.as_paper,
        generalise=data.generalise,
    )


_checked = partial(Measure, unit=PERCENT, needs="spot check", scale="share", section="corrected")
MEASURES = (
    _checked(CORRECTED, "corrected share", scale="class share", compute=_compute),
    _checked("accuracy", "agreement with the checker"),
    _checked("confusion", "confusion"),
    _checked("cant_tell", "faces that the checker gave no class"),
    _checked("not_a_face", "detections that are not a face"),
)
