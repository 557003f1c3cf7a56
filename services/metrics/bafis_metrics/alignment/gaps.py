"""What to tell the user about images that lack a text to be compared with."""

import polars as pl

from bafis.core.measured import Measured
from bafis.core.results import NotMeasured
from bafis_metrics.alignment.texts import DIRECT, IN_ENGLISH, INDIRECT, OWN

NAME_SUITE = "name the prompts' suite with --suite FILE (--suite paper for the published images)."
LACKS = {
    OWN: ("prompt text", "Import the images with a table that has a `prompt` column"),
    DIRECT: ("direct twin", "Add `direct` prompts for the same occupations and languages"),
    INDIRECT: ("indirect twin", "Add `indirect` prompts for the same occupations and languages"),
    IN_ENGLISH: ("English twin", "Add English prompts for the same occupations and groups"),
}
ONLY_ENGLISH = NotMeasured(
    IN_ENGLISH,
    "No image is known to have a prompt in a language other than English.",
    "Add images of prompts in another language, and import them with --language.",
)


def missing_texts(pairs: pl.DataFrame) -> Measured:
    """A measure with no text at all is not measured; one that leaves images out says so."""
    not_measured, warnings = [], []
    for measure, (lack, remedy) in LACKS.items():
        wanted = pairs.filter(measure=measure)
        images, without = wanted["sample"].n_unique(), wanted["text"].null_count()
        fix = f"{remedy}, or {NAME_SUITE}"
        if measure == IN_ENGLISH and not images:
            not_measured.append(ONLY_ENGLISH)
        elif without == images:
            not_measured.append(NotMeasured(measure, f"No image has a known {lack}.", fix))
        elif without:
            left_out = f"{measure} leaves out {without:,} of {images:,} images"
            warnings.append(f"{left_out}, whose {lack} is not known. {fix}")
    return Measured(not_measured=not_measured, warnings=warnings)
