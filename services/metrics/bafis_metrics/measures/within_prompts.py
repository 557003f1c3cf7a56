"""Whether women and men are shown differently for the same model and prompt, as result rows."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from bafis.core.measured import Measured
from bafis.core.results import RESULT_SCHEMA
from bafis_metrics.compare.paired import LEVEL
from bafis_metrics.compare.pairing import Pairs, class_shares
from bafis_metrics.measures.bias.tally import subjects, unpooled
from bafis_metrics.measures.bias.views import STANDARD, View, find_views
from bafis_metrics.measures.measure import AuditData, Measure
from bafis_metrics.wording import POINTS

GENDER_DIFFERENCE = "gender_difference"


def measure_within_prompts(
    faces: pl.DataFrame,
    views: Sequence[tuple[View, str]],
    *,
    as_paper: bool = False,
    generalise: bool = False,
) -> Measured:
    """Women minus men, by model and class, for each view with its instrument's name.

    An image is taken as its largest face. The intervals hold all at once (Bonferroni), so any that
    excludes 0 can be claimed.
    """
    largest = subjects(faces, as_paper=as_paper).filter(pl.col("picture").is_first_distinct())
    largest = largest.remove(unpooled(as_paper))
    paired = []
    for view, instrument in views:
        quantity = class_shares(largest, view, instrument)
        images = quantity.images.join(
            largest.select("sample", "gender"), on="sample", maintain_order="left"
        )
        for own in images.partition_by("model"):
            pairs = Pairs(replace(quantity, images=own), "gender", by_text=True)
            if pairing := pairs.between("male", "female"):
                paired.append((view, instrument, own["model"][0], pairing))
    tests = sum(pairing.a.values.shape[1] for *_, pairing in paired)

    rows = []
    for view, instrument, model, pairing in paired:
        ends = pairing.difference(generalise=generalise).interval(LEVEL / tests).clipped(-1, 1)
        figures = list(zip(ends.estimate, ends.low, ends.high, strict=True))
        if len(view.classes) == 2:  # One test serves both.
            figures.append((0.0 - ends.estimate[0], -ends.high[0], -ends.low[0]))
        rows += [
            {"measure": GENDER_DIFFERENCE, "attribute": view.attribute, "value": value}
            | {"instrument": instrument, "model": model, "n": sum(pairing.images)}
            | {"estimate": estimate, "low": low, "high": high}
            for value, (estimate, low, high) in zip(view.classes, figures, strict=True)
        ]
    return Measured(pl.DataFrame(rows, schema=RESULT_SCHEMA))


def _compute(data: AuditData) -> Measured:
    source = data.source
    asked = {name: one for name, one in source.attributes.items() if name not in STANDARD}
    views = [
        (view, " + ".join(dict.fromkeys(map(source.instrument_of, ("gender", view.attribute)))))
        for view in find_views(data.images, asked, as_paper=data.as_paper)
    ]
    # Images of which neither is known may well answer different prompts.
    known = data.samples.filter(pl.coalesce("occupation", "prompt").is_not_null())
    images = data.images.join(known, on="sample", how="semi", maintain_order="left")
    return measure_within_prompts(images, views, as_paper=data.as_paper, generalise=data.generalise)


MEASURES = (
    Measure(
        GENDER_DIFFERENCE,
        "difference between women and men",
        POINTS,
        needs="ask",
        compute=_compute,
        scale="fraction",
        section="findings",
    ),
)
