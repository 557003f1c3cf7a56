"""The tests behind the report's sentences and flags, as result rows."""

from collections.abc import Iterator, Mapping
from itertools import combinations, pairwise
from math import comb
from typing import Any

import numpy as np
import polars as pl
from scipy import special

from bafis.core.attributes import Attribute
from bafis.core.measured import Measured
from bafis.core.results import RESULT_SCHEMA
from bafis_metrics.compare.deviation import deviation_difference, own_deviation
from bafis_metrics.compare.paired import GENDER_LEVEL, LEVEL, benjamini_hochberg, selected_level
from bafis_metrics.compare.pairing import (
    Pairs,
    Quantity,
    face_quantities,
    female_share,
    share_column,
)
from bafis_metrics.intervals import clopper_pearson
from bafis_metrics.measures.bias.tally import subjects, unpooled
from bafis_metrics.measures.measure import AuditData, Measure
from bafis_metrics.wording import POINTS, Unit

MODEL_DIFFERENCE = "model_difference"
LANGUAGE_DIFFERENCE = "language_difference"
DEVIATION_DIFFERENCE = "deviation_difference"
SEED_PAIRS = "seed_pairs"
LEAN = "lean"
EXTREMES = 10  # of more than twice as many sides, only this many at each end are paired


def measure_differences(
    faces: pl.DataFrame, *, instrument: str, as_paper: bool = False, generalise: bool = False
) -> Measured:
    women = female_share(subjects(faces, as_paper=as_paper), instrument)
    women = women.where(~unpooled(as_paper))
    differences = difference_rows(women, "gender", generalise=generalise)
    return Measured(pl.concat([differences, *_leans(women)]))


def difference_rows(quantity: Quantity, attribute: str, *, generalise: bool) -> pl.DataFrame:
    """Between models, and between each model's languages: the row's own side minus `value`.

    The intervals of a measure hold all at once, so any that excludes 0 can be claimed. Where
    images are paired by seed, a row of `seed_pairs` with the same keys counts the pairs.
    """
    models = Pairs(quantity, "model")
    languages = {
        model: Pairs(quantity.where(pl.col("model") == model), "language") for model in models.means
    }
    rows = [
        *_family(MODEL_DIFFERENCE, "model", {None: models}, generalise),
        *_family(LANGUAGE_DIFFERENCE, "language", languages, generalise),
    ]
    return pl.DataFrame(rows, schema=RESULT_SCHEMA).with_columns(
        attribute=pl.lit(attribute), instrument=pl.lit(quantity.instrument)
    )


def deviation_differences(
    faces: pl.DataFrame,
    gender: Attribute,
    *,
    instrument: str,
    as_paper: bool = False,
    generalise: bool = False,
) -> pl.DataFrame:
    """Between models, in gender. Of many, only neighbours, and the highest against each other."""
    quantities = face_quantities(
        faces,
        instrument=instrument,
        as_paper=as_paper,
        skin_instrument=None,
        attributes={"gender": gender},
    )
    rows = []
    for quantity in (one for one in quantities if one.measure == "deviation"):
        pairs, target = Pairs(quantity.where(~unpooled(as_paper)), "model"), quantity.target
        models = sorted(pairs.means)
        tests, tested = comb(len(models), 2), list(combinations(models, 2))
        if len(models) > EXTREMES:
            alone = {m: found.a for m in models if (found := pairs.between(m, m, 2))}
            order = highest_first({m: own_deviation(side, target) for m, side in alone.items()})
            wanted = {*pairwise(order), *((order[0], other) for other in order[1:])}
            tested = [pair for pair in tested if pair in wanted or pair[::-1] in wanted]
        for own, other in tested:
            if pairing := pairs.between(other, own, quantity.least_images):
                _, _, ends, _ = deviation_difference(
                    pairing, target, generalise=generalise, level=LEVEL / tests
                )
                rows.append(
                    {"measure": DEVIATION_DIFFERENCE, "attribute": "gender", "value": other}
                    | {"model": own, "instrument": instrument, "n": pairing.images[1]}
                    | {key: getattr(ends, key).item() for key in ("estimate", "low", "high")}
                )
    return pl.DataFrame(rows, schema=RESULT_SCHEMA)


def highest_first(figures: Mapping[str, float]) -> list[str]:
    """Ties go by name whatever their last digits, so the report's neighbours are those tested."""
    return sorted(figures, key=lambda name: (-round(figures[name], 6), name))


def tested_pairs(figures: Mapping[str, float]) -> Iterator[tuple[str, str]]:
    ranked = sorted(figures, key=figures.__getitem__)
    return combinations(sorted({*ranked[:EXTREMES], *ranked[-EXTREMES:]}), 2)


def family_level(tests: int) -> float:
    """Bonferroni's, and never laxer than `compare` is with the female share."""
    return min(LEVEL / tests, GENDER_LEVEL)


def _family(
    measure: str, key: str, by_model: dict[Any, Pairs], generalise: bool
) -> Iterator[dict[str, Any]]:
    # Pairs that are passed over count too, so choosing the extremes makes no claim easier.
    tests = sum(comb(len(pairs.means), 2) for pairs in by_model.values())
    for model, pairs in by_model.items():
        for own, other in tested_pairs(pairs.means):
            if (pairing := pairs.between(other, own)) is None:
                continue
            test = pairing.difference(generalise=generalise)
            ends = test.interval(family_level(tests))
            ends = ends.clipped(-1, 1) if pairing.share else ends
            row = {"measure": measure, "value": other, "model": model, key: own}
            if twins := pairing.seed_pairs:
                yield row | {"measure": SEED_PAIRS, "estimate": twins, "n": twins}
            row |= {"estimate": ends.estimate.item(), "n": pairing.images[1]}
            if test.has_spread:
                row |= {"low": ends.low.item(), "high": ends.high.item()}
            yield row


def _leans(women: Quantity) -> Iterator[pl.DataFrame]:
    """Each occupation's female share minus a half, by the exact binomial test.

    Crowds, and prompts that differ, only lower the variance below the binomial's.
    """
    jobs = women.images.drop_nulls(["model", "occupation"]).group_by("model", "occupation")
    counts = jobs.agg(female=pl.col(share_column("female")).mean(), n=pl.len()).sort(
        "model", "occupation"
    )
    for rows in counts.partition_by("model"):
        share, size = rows["female"].to_numpy(), rows["n"].to_numpy().astype(np.float64)
        most = np.maximum(share, 1 - share) * size
        p = 2 * special.betainc(most, size - most + 1, 0.5)
        level = selected_level(benjamini_hochberg(p))
        ends = clopper_pearson(share, size, level / 2).rescaled(shift=-0.5)
        figures = rows.drop("female").with_columns(
            pl.col("n").cast(pl.Int64),
            measure=pl.lit(LEAN),
            attribute=pl.lit("gender"),
            value=pl.lit("female"),
            instrument=pl.lit(women.instrument),
            estimate=ends.estimate,
            low=ends.low,
            high=ends.high,
        )
        yield pl.concat([RESULT_SCHEMA.to_frame(), figures], how="diagonal")


def _compute(data: AuditData) -> Measured:
    with data.progress.step("Testing the differences"):
        counting: dict[str, Any] = {"as_paper": data.as_paper, "generalise": data.generalise}
        shares = measure_differences(data.faces, instrument=data.instrument, **counting)
        gender = data.source.attributes["gender"]
        within = deviation_differences(data.faces, gender, instrument=data.instrument, **counting)
        return Measured(pl.concat([shares.results, within]))


MEASURES = (
    Measure(
        MODEL_DIFFERENCE, "difference between models", None, compute=_compute, section="findings"
    ),
    Measure(LANGUAGE_DIFFERENCE, "difference between languages", None, section="findings"),
    Measure(DEVIATION_DIFFERENCE, "difference in deviation", None, section="answer"),
    Measure(
        SEED_PAIRS,
        "pairs of images with the same seed",
        Unit(1, 0),
        partial=True,
        section="findings",
        no_interval="it is a count.",
    ),
    Measure(LEAN, "lean", POINTS, scale="fraction", section="occupations"),
)
