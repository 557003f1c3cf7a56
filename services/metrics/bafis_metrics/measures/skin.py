"""How light or dark the faces of each model look."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from bafis.core.attributes import SKIN_TONES
from bafis.core.face_table import SKIN
from bafis.core.measured import Measured
from bafis.core.results import SPLIT_KEYS, NotMeasured
from bafis_metrics.measures.bias.shares import share
from bafis_metrics.measures.bias.splits import COARSE_SPLITS, make_rows, result_rows
from bafis_metrics.measures.bias.tally import Tally, count, subjects
from bafis_metrics.measures.means import mean_rows
from bafis_metrics.measures.measure import AuditData, Measure
from bafis_metrics.wording import PERCENT, Unit

TONE = "skin_tone"  # the attribute of the shares
LIGHTNESS = "skin_lightness"
HUE = "skin_hue"
NO_TONE = "no_skin_tone"
L_STAR = Unit(1, 1)
DEGREES = Unit(1, 1, "°")
SPLITS = (*COARSE_SPLITS, ("model", "category"))
ALL_GREY = NotMeasured(
    "skin tone", "No face has a colour to read, as in greyscale images.", "Audit images in colour."
)


def measure_skin(
    faces: pl.DataFrame, *, detector: str, as_paper: bool = False, generalise: bool = False
) -> Measured:
    """Empty if no face was found in pixels, as with supplied labels."""
    found = faces.drop_nulls("left").select(*SPLIT_KEYS, "prompt", "sample", "seed", "face", *SKIN)
    counted = subjects(found, as_paper=as_paper)
    lacking = pl.col(TONE).is_null().cast(pl.String)
    grey = count(counted, lacking, ("true", "false"), weigh_faces=as_paper)
    if grey is None:
        return Measured()
    instrument = f"{detector} + skin patches"

    def shares(
        tally: Tally, measure: str, attribute: str | None, values: Sequence[str | None]
    ) -> pl.DataFrame:
        tally = replace(tally, shares=tally.shares[:, : len(values)])
        rows = make_rows(tally, SPLITS, match_languages=not as_paper)
        assert rows, "every face has a model"
        interval = share(tally, rows, generalise=generalise)
        return result_rows(measure, attribute, values, rows, interval, instrument)

    without = shares(grey, NO_TONE, None, [None])
    tones = count(counted, pl.col(TONE), SKIN_TONES, weigh_faces=as_paper)
    if tones is None:
        return Measured(without, not_measured=[ALL_GREY])
    images = counted.group_by(*SPLIT_KEYS, "prompt", "seed", "picture", maintain_order=True)
    means = (
        mean_rows(
            images.agg(score=pl.col(column).mean()),
            measure=measure,
            instrument=instrument,
            generalise=generalise,
        )
        for measure, column in ((LIGHTNESS, "lightness"), (HUE, "hue"))
    )
    return Measured(pl.concat([shares(tones, "share", TONE, SKIN_TONES), *means, without]))


def _compute(data: AuditData) -> Measured:
    return Measured.joined(
        measure_skin(
            data.faces, detector=used.name, as_paper=data.as_paper, generalise=data.generalise
        )
        for used in data.instruments
        if used.role == "detector"
    )


MEASURES = (
    Measure(LIGHTNESS, "skin lightness", L_STAR, compute=_compute, section="skin-tone"),
    Measure(HUE, "skin hue", DEGREES, section="skin-tone"),
    Measure(NO_TONE, "faces with no tone", PERCENT, scale="share", section="skin-tone"),
)
