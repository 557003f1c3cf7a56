"""Small face frames, written out."""

import polars as pl

from bafis.core.face_table import face_schema
from bafis.core.results import split_by
from bafis_metrics.measures.bias import measure_bias

LETTERS = {"f": "female", "m": "male", "?": None}


def answers(images, attribute="gender", **keys):
    """One prompt's images. "ff m -" is two women, a man, and no face; lists hold any labels."""
    if isinstance(images, str):
        images = [[LETTERS[letter] for letter in word.strip("-")] for word in images.split()]
    return [
        [{"model": "a", **keys, "face": n, attribute: label} for n, label in enumerate(labels)]
        or [{"model": "a", **keys}]
        for labels in images
    ]


def portraits(attribute, **counts):
    return answers([[label] for label, n in counts.items() for _ in range(n)], attribute)


def study(*prompts):
    images = [(number, image) for number, prompt in enumerate(prompts) for image in prompt]
    faces = [
        {**face, "prompt": number, "sample": sample}
        for sample, (number, image) in enumerate(images)
        for face in image
    ]
    return pl.DataFrame(faces, schema=face_schema())


def measured(*prompts, **options):
    return measure_bias(study(*prompts), instrument="test", **options)


def select(found, measure, attribute="gender", value=None, keys=("model",)):
    return split_by(found.results, *keys).filter(
        pl.col("attribute").eq_missing(attribute),
        pl.col("value").eq_missing(value),
        measure=measure,
    )


def figure(found, measure, attribute="gender", value=None, **by):
    """The one row of a measure that is split by model and these keys."""
    by = {"model": "a", **by}
    (row,) = select(found, measure, attribute, value, by).filter(**by).to_dicts()
    return row


def women(found, **by):
    return figure(found, "share", value="female", **by)["estimate"]


def gaps(found):
    return {gap.measure: gap for gap in found.not_measured}
