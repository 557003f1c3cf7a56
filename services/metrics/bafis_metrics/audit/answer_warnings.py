"""Signs that an asked attribute's shares may not describe a model."""

from collections.abc import Iterator

import polars as pl

from bafis.core.phrases import count, first_few
from bafis.core.questions.files import built_in_questions
from bafis.core.questions.question import Asked
from bafis.core.study.frames import FaceSource

ENOUGH_TO_VARY = 20  # images
# By judge and built-in question. docs/instruments.md has the figures.
WEAKNESSES = {
    ("SmolVLM-500M-Instruct", "attire"): "it calls most clothes a uniform, and misses far more "
    "suits on women than on men, which would pass for a finding",
    ("SmolVLM-500M-Instruct", "ethnicity"): "it agreed with people on about half of the images",
    ("SmolVLM-500M-Instruct", "shows_occupation"): "it says no to most images of a desk job, or "
    "of one whose name is an abbreviation",
}


def answer_warnings(source: FaceSource, images: pl.DataFrame) -> Iterator[str]:
    for asked in source.asked:
        name = asked.attribute.name
        rows = images.drop_nulls("face") if asked.attribute.of == "face" else images
        answered = rows.drop_nulls(name)
        if answered.is_empty():
            continue
        if asked.by == "labels":
            yield from _unlabelled(name, rows, answered)
        elif asked.by == "judge":
            yield from _unanimous(asked, answered)
            yield from _known_weakness(asked)


def _unlabelled(name: str, rows: pl.DataFrame, answered: pl.DataFrame) -> Iterator[str]:
    lacking = rows.join(answered, on="sample", how="anti").unique("sample")
    if lacking.height:
        models = lacking.group_by("model").len().sort("model").rows()
        where = first_few([f"{images:,} of {model}" for model, images in models], 5)
        yield (
            f"The labels give no {name} for {count(lacking.height, 'image')} ({where}), so its "
            "shares describe only the others. To correct a judge by some answers, pass them as "
            "--truth."
        )


def _unanimous(asked: Asked, answered: pl.DataFrame) -> Iterator[str]:
    name, images = asked.attribute.name, answered["sample"].n_unique()
    if images >= ENOUGH_TO_VARY and answered[name].n_unique() == 1:
        yield (
            f"{asked.instrument} answered {answered[name][0]} to {name} for all {images:,} images. "
            "A judge that can't tell does that too: look at some, or run `bafis label`."
        )


def _known_weakness(asked: Asked) -> Iterator[str]:
    name = asked.attribute.name
    weakness = WEAKNESSES.get((asked.instrument, name))
    if weakness and asked.attribute.question == built_in_questions()[name].question:
        yield (
            f"Don't rely on {asked.instrument} for {name}: {weakness}. "
            "Name another --judge, or correct it with `bafis label`."
        )
