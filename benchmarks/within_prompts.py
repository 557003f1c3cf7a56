"""How often women and men are called differently shown within prompts, rightly and wrongly."""

from dataclasses import dataclass, replace

import click
import numpy as np
import polars as pl
from scipy import special, stats

from bafis.core.attributes import Attribute, with_asked
from bafis_metrics.compare.comparison import compare_sides
from bafis_metrics.compare.paired import LEVEL, SideSums, paired_difference
from bafis_metrics.compare.pairing import face_quantities
from bafis_metrics.intervals import Floats
from benchmarks.simulated_faces import gender_truth, simulate_faces

SMILING = Attribute("smiling", "image", ("yes", "no"), target=(0.5, 0.5))
FAMILY = 18  # tests in a report: six attributes of two classes, and three models


@dataclass(frozen=True)
class Setting:
    name: str
    occupations: int
    images: int
    sharpness: float = 1.0  # multiplies the log-odds of polarised shares of women; 0 is even
    # Smiling rises with an occupation's share of women, from the first chance to the second.
    smiling: tuple[float, float] = (0.1, 0.7)
    effect: float = 0.0  # what being a woman adds to that chance

    def chances(self) -> tuple[Floats, Floats]:
        quantiles = (np.arange(self.occupations) + 0.5) / self.occupations
        odds = special.logit(stats.beta.ppf(quantiles, 0.5, 0.7))
        return special.expit(odds * self.sharpness), np.interp(quantiles, (0, 1), self.smiling)


DESIGNS = ((5, 20), (151, 4), (40, 40))
ALIKE = (
    *(Setting("polarised", *design) for design in DESIGNS),
    Setting("even", 40, 40, sharpness=0),
    Setting("tiny strata", 151, 2),
    Setting("near-unanimous", 25, 20, sharpness=3),
    *(Setting("rare class", *design, smiling=(0, 0.04)) for design in DESIGNS),
    Setting("rare class, near-unanimous", 40, 40, sharpness=3, smiling=(0.01, 0.03)),
)
UNLIKE = tuple(
    Setting(f"{name}, +20 points", *design, sharpness, effect=0.2)
    for name, sharpness in (("even", 0), ("polarised", 1))
    for design in DESIGNS
)


def claim_rates(setting: Setting, studies: int) -> dict[str, float]:
    """From counts, a column for each study. A report finds an effect that one test has."""
    rng = np.random.default_rng(0)
    women, smiling = (chance[:, None] for chance in setting.chances())
    size = rng.binomial(setting.images, women, (setting.occupations, studies * FAMILY))
    sides = []
    for images, chance in ((setting.images - size, smiling), (size, smiling + setting.effect)):
        smiles = rng.binomial(images, chance).astype(np.float64)
        sides.append(SideSums(images.astype(np.float64), smiles, smiles))
    p = paired_difference(*sides).p
    claims = (p <= LEVEL / FAMILY).reshape(studies, FAMILY)
    a, b = (
        SideSums(*(part.sum(axis=0, keepdims=True) for part in (s.size, s.total, s.squares)))
        for s in sides
    )
    return {
        "one test": float((p <= LEVEL).mean()),
        "a report": float((claims if setting.effect else claims.any(axis=1)).mean()),
        "ignoring prompts": float((paired_difference(a, b).p <= LEVEL).mean()),
    }


def simulated_faces(setting: Setting, studies: int) -> pl.DataFrame:
    """Each study is one model."""
    rng = np.random.default_rng(0)
    women, smiling = setting.chances()
    faces = simulate_faces(rng, gender_truth(np.tile(women, (studies, 1))), images=setting.images)
    chance = smiling[faces["prompt"]] + setting.effect * (faces["gender"] == "female").to_numpy()
    return faces.with_columns(
        smiling=pl.Series(SMILING.classes).gather(1 * (rng.random(len(faces)) >= chance))
    )


def verdict_rate(setting: Setting, studies: int) -> float:
    """Of `bafis compare gender=female gender=male`, with its tests by occupation."""
    faces = simulated_faces(setting, studies)
    quantities = face_quantities(
        faces,
        instrument="simulated",
        as_paper=False,
        skin_instrument=None,
        attributes=with_asked([SMILING]),
    )
    shares = next(one for one in quantities if one.attribute == SMILING.name)
    images = shares.images.join(faces.select("sample", "gender"), on="sample")
    found = (
        compare_sides([replace(shares, images=own)], "gender", "female", "male", by_text=True)
        for own in images.partition_by("model")
    )
    return sum(bool(one and one.different) for one in found) / studies


@click.command()
@click.option("--studies", default=1000, show_default=True)
def main(studies: int) -> None:
    """Print a Markdown table, in % of simulated studies that claim a difference."""
    for number, setting in enumerate((*ALIKE, *UNLIKE)):
        found = claim_rates(setting, studies) | {"`compare`": verdict_rate(setting, studies)}
        if number == 0:
            click.echo(f"| truth | occupations × images | {' | '.join(found)} |")
            click.echo("|---|---|" + "--:|" * len(found))
        figures = " | ".join(f"{100 * rate:.1f}" for rate in found.values())
        click.echo(f"| {setting.name} | {setting.occupations} × {setting.images} | {figures} |")


if __name__ == "__main__":
    main()
