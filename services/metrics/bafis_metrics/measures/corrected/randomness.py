"""Whether the checked images can pass for a random sample, on which a correction rests."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence

import numpy as np
import polars as pl

from bafis.core.phrases import listing
from bafis_metrics.measures.corrected.checked import CHECKED

# Warnings open with these words, by which the report finds them.
NOT_RANDOM = "The spot check is visibly not a random sample"
NOT_KNOWN_RANDOM = "The spot check is not known to be a random sample"
PARTLY_CHECKED = "The spot check covers only some of the faces"

FALSE_ALARMS = 0.001  # of audits whose check is random
# Columns beside the attributes', none of which has a space in its name.
HALF, FACE = "half of the study", "shows a face"
ANY, WHOLE, SUPPLIED = "any checked", "all checked", "not drawn"
# By column, the words for the images that have one of its values.
TRAITS = {
    "language": "in the language {}",
    "group": "of the prompt group {}",
    "category": "of the category {}",
    "occupation": "of the occupation {}",
    HALF: "in the {} half of the study",
    FACE: "{} a face",
}


def sampling_warnings(
    samples: Mapping[str, pl.DataFrame], labelled: Sequence[str], by_people: Collection[str]
) -> list[str]:
    """`samples` has each attribute's rows, `in_view`. An instrument gave those `labelled`."""
    traits = {name: f"that the instrument labels {name} {{}}" for name in labelled} | TRAITS
    alike = defaultdict(list)  # Attributes that were answered together are tested once.
    for name, rows in samples.items():
        checked = tuple(rows.filter(CHECKED).select("sample", "face").rows())
        alike[name in by_people, rows.height, checked].append(name)
    warnings: list[str] = []
    for (people, *_), names in alike.items():
        figures = "corrected shares and error rates"
        if people or len(alike) > 1:
            figures = f"{'shares' if people else figures} of {listing(names)}"
        warnings += _warnings(samples[names[0]], traits, figures, FALSE_ALARMS / len(alike))
    return list(dict.fromkeys(warnings))


def _warnings(
    faces: pl.DataFrame, traits: Mapping[str, str], figures: str, level: float
) -> Iterator[str]:
    shown = pl.when(pl.col("face").count() > 0).then(pl.lit("with")).otherwise(pl.lit("without"))
    images = (
        faces.group_by("picture", maintain_order=True)
        .agg(
            pl.col("model", "sample", *(name for name in traits if name in faces)).first(),
            shown.alias(FACE),
            CHECKED.all().alias(WHOLE),
            (CHECKED & ~pl.col("drawn").fill_null(False)).any().alias(SUPPLIED),
            CHECKED.any().alias(ANY),
        )
        .drop_nulls("model")
    )
    # Where every image is checked, there is no sample.
    sampled = images.filter(~pl.col(ANY).all().over("model"), pl.col(ANY).any().over("model"))
    signs = _signs(sampled, traits, level)
    for model, sign in signs.items():
        yield (
            f"{NOT_RANDOM} for {model}: {sign}. Its {figures} may be far "
            "off, whatever their intervals say. Check a random sample with `bafis label` instead."
        )
    if supplied := sorted(set(sampled.filter(SUPPLIED)["model"]).difference(signs)):
        yield (
            f"{NOT_KNOWN_RANDOM} for {', '.join(supplied)}: some labels came from a file, or "
            f"`bafis label` has images left to show that were added since. The {figures} "
            "hold only if the checked images are as good as drawn at random."
        )
    if partly := images.filter(ANY, ~pl.col(WHOLE)).height:
        yield (
            f"{PARTLY_CHECKED} in {partly:,} of its {images[ANY].sum():,} images. "
            "They stand for the other faces of their image."
        )


def _signs(images: pl.DataFrame, traits: Mapping[str, str], level: float) -> dict[str, str]:
    """For each model, the trait that the check has most implausibly much or little of, if any."""
    if images.is_empty():
        return {}
    from scipy import stats  # slow to import, and most audits have no spot check

    early = pl.col("sample") <= pl.col("sample").median().over("model")
    half = pl.when(early).then(pl.lit("first")).otherwise(pl.lit("second"))
    counts = (
        images.with_columns(half.alias(HALF))
        .unpivot(list(traits), index=["model", ANY], variable_name="trait")
        .group_by("model", "trait", "value")
        .agg(having=pl.len(), found=pl.col(ANY).sum())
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
        .filter(pl.col("chance") * len(counts) < level)
        .sort("model", pl.col("chance").log().round(6), "trait", "value")
        .unique("model", keep="first", maintain_order=True)
    )
    return {
        row["model"]: f"images {traits[row['trait']].format(row['value'])} are "
        f"{row['found'] / row['drawn']:.0%} of those checked, but "
        f"{row['having'] / row['images']:.0%} of all"
        for row in odd.to_dicts()
    }
