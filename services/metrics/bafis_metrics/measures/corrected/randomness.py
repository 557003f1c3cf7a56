"""Whether the checked images can pass for a random sample, on which a correction rests."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from bafis.core.attributes import ATTRIBUTES
from bafis_metrics.measures.corrected.checked import CHECKED

# Warnings open with these words, by which the report finds them.
NOT_RANDOM = "The spot check is visibly not a random sample"
NOT_KNOWN_RANDOM = "The spot check is not known to be a random sample"
PARTLY_CHECKED = "The spot check covers only some of the faces"

FALSE_ALARMS = 0.001  # of audits whose check is random
HALF = "half of the study"  # No attribute has this name.
TRAITS = {
    "language": "in the language {}",
    "group": "of the prompt group {}",
    "category": "of the category {}",
    "occupation": "of the occupation {}",
    HALF: "in the {} half of the study",
}


def sampling_warnings(faces: pl.DataFrame) -> Iterator[str]:
    """The warnings that these faces, from `with_checks`, call for."""
    images = (
        faces.group_by("picture", maintain_order=True)
        .agg(
            pl.col("model", "sample", *(name for name in _traits() if name != HALF)).first(),
            checked=CHECKED.any(),
            whole=CHECKED.all(),
            supplied=(CHECKED & ~pl.col("drawn").fill_null(False)).any(),
        )
        .drop_nulls("model")
        # Where every image is checked, there is no sample.
        .with_columns(sampled=~pl.col("checked").all().over("model"))
    )
    sampled = images.filter("sampled", pl.col("checked").any().over("model"))
    signs = _signs(sampled)
    for model, sign in signs.items():
        yield (
            f"{NOT_RANDOM} for {model}: {sign}. Its corrected shares and error rates may be far "
            "off, whatever their intervals say. Check a random sample with `bafis label` instead."
        )
    if supplied := sorted(set(sampled.filter("supplied")["model"]).difference(signs)):
        yield (
            f"{NOT_KNOWN_RANDOM} for {', '.join(supplied)}: some labels came from a file, or "
            "`bafis label` has images left to show that were added since. The corrected shares "
            "and error rates hold only if the checked images are as good as drawn at random."
        )
    if partly := images.filter("checked", ~pl.col("whole")).height:
        yield (
            f"{PARTLY_CHECKED} in {partly:,} of its {images['checked'].sum():,} images. "
            "They stand for the other faces of their image."
        )


def _traits() -> dict[str, str]:
    """By column, the words for the images that have one of its values."""
    return {name: f"that the instrument labels {name} {{}}" for name in ATTRIBUTES} | TRAITS


def _signs(images: pl.DataFrame) -> dict[str, str]:
    """For each model, the trait that the check has most implausibly much or little of, if any."""
    if images.is_empty():
        return {}
    from scipy import stats  # slow to import, and most audits have no spot check

    early = pl.col("sample") <= pl.col("sample").median().over("model")
    half = pl.when(early).then(pl.lit("first")).otherwise(pl.lit("second"))
    counts = (
        images.with_columns(half.alias(HALF))
        .unpivot(list(_traits()), index=["model", "checked"], variable_name="trait")
        .group_by("model", "trait", "value")
        .agg(having=pl.len(), found=pl.col("checked").sum())
        .with_columns(
            images=pl.col("having").sum().over("model", "trait"),
            drawn=pl.col("found").sum().over("model", "trait"),
        )
        .filter(pl.col("value").is_not_null(), pl.col("having") < pl.col("images"))
    )
    columns = ["found", "images", "having", "drawn"]
    distinct = counts.select(columns).unique()
    found, *urn = distinct.to_numpy().astype(np.int64).T
    tail = np.minimum(stats.hypergeom.cdf(found, *urn), stats.hypergeom.sf(found - 1, *urn))
    odd = (
        counts.join(distinct.with_columns(chance=2 * tail), on=columns)
        .filter(pl.col("chance") * len(counts) < FALSE_ALARMS)
        .sort("model", pl.col("chance").log().round(6), "trait", "value")
        .unique("model", keep="first", maintain_order=True)
    )
    return {
        row["model"]: f"images {_traits()[row['trait']].format(row['value'])} are "
        f"{row['found'] / row['drawn']:.0%} of those checked, but "
        f"{row['having'] / row['images']:.0%} of all"
        for row in odd.to_dicts()
    }
