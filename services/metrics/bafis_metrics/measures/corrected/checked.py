"""The counted faces with the spot check's answers beside the instrument's."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from bafis.core.attributes import ATTRIBUTES
from bafis.core.results import SPLIT_KEYS
from bafis_metrics.intervals import Floats
from bafis_metrics.measures.bias.tally import Tally, count, numbered, subjects
from bafis_metrics.measures.bias.views import View, find_views

CHECKED = pl.col("not_a_face").is_not_null()
NO_CLASS, UNCHECKED = "(no class)", "(unchecked)"


@dataclass(frozen=True)
class Answers:
    """Every image with a face, twice. An image weighs 0 for a side that gave it no class."""

    instrument: Tally
    checker: Tally
    checked: Floats  # images x 1: 1 or 0


def with_checks(faces: pl.DataFrame, truth: pl.DataFrame, *, as_paper: bool) -> pl.DataFrame:
    """The faces that shares count, numbered; `check` holds the checker's labels."""
    columns = (*SPLIT_KEYS, "prompt", "sample", "seed", "face", *ATTRIBUTES)
    found = numbered(faces.select(columns)).drop_nulls("face")
    no_face = pl.col("not_a_face").fill_null(False)
    checks = truth.unique(["sample", "face"], keep="last").select(
        "sample",
        "face",
        "drawn",
        no_face,
        check=pl.struct(pl.when(~no_face).then(name).alias(name) for name in ATTRIBUTES),
    )
    counted = found if as_paper else subjects(found)
    return counted.join(checks, on=["sample", "face"], how="left", maintain_order="left")


def checked_views(faces: pl.DataFrame, *, as_paper: bool) -> list[View]:
    """The views that the check has labels for, in classes that both sides can give."""
    checks = faces.filter(CHECKED)["check"].struct.unnest()
    views, _ = find_views(pl.concat([faces.select(*ATTRIBUTES), checks]), as_paper=as_paper)
    return [view for view in views if _gives(checks, view) and _gives(faces, view)]


def in_view(faces: pl.DataFrame, view: View) -> pl.DataFrame:
    """With the instrument's class as `said` and the checker's as `seen`."""
    seen = faces["check"].struct.unnest().select(_known(view)).to_series()
    return faces.with_columns(said=_known(view), seen=seen)


def answers(faces: pl.DataFrame, view: View, *, weigh_faces: bool) -> Answers:
    """Tally faces that are `in_view`."""
    classes = (*view.classes, NO_CLASS, UNCHECKED)
    seen = pl.when(CHECKED).then(pl.col("seen").fill_null(NO_CLASS)).otherwise(pl.lit(UNCHECKED))
    instrument = count(faces, pl.col("said").fill_null(NO_CLASS), classes, weigh_faces=True)
    checker = count(faces, seen, classes, weigh_faces=True)
    assert instrument is not None and checker is not None  # every face is in one of the classes
    checked = (checker.shares[:, -1:] < 1).astype(np.float64)
    return Answers(_classed(instrument, weigh_faces), _classed(checker, weigh_faces), checked)


def _gives(labels: pl.DataFrame, view: View) -> bool:
    return bool(labels.select(_known(view).is_not_null().any()).item())


def _known(view: View) -> pl.Expr:
    return pl.when(view.label.is_in(view.classes)).then(view.label)


def _classed(tally: Tally, weigh_faces: bool) -> Tally:
    """Without the last two columns. The checked faces of an image stand for all of its faces."""
    shares = tally.shares[:, :-2]
    part = shares.sum(axis=1, keepdims=True)
    looked_at = np.where(part > 0, 1 - tally.shares[:, -1:], 1)
    weight = tally.weight * part / looked_at if weigh_faces else (part > 0).astype(np.float64)
    return replace(tally, weight=weight, shares=shares / np.where(part > 0, part, 1))
