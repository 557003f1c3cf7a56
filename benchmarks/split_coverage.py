"""How often the intervals of `bafis table` hold the truth. Each simulated study is one model."""

from dataclasses import dataclass, replace

import click
import numpy as np
import polars as pl
from scipy import special, stats

from bafis.core.attributes import Attribute, with_asked
from bafis_metrics.splitting.factors import Filter, Labels, with_factors
from bafis_metrics.splitting.shares import split_shares
from benchmarks.simulated_faces import gender_truth, simulate_faces

YES_NO = ("yes", "no")
ATTRIBUTES = with_asked(
    [Attribute("smiling", "face", YES_NO), Attribute("shows_occupation", "image", YES_NO)]
)
# The attribute, its class, the factor, and whether that is in --where.
SPLITS = {
    "by a metadata column": ("smiling", "yes", "checkpoint", False),
    "by an attribute": ("smiling", "yes", "gender", False),
    "whole image by a face": ("shows_occupation", "yes", "gender", False),
    "`--where`": ("gender", "female", "shows_occupation", True),
}


@dataclass(frozen=True)
class Setting:
    name: str
    occupations: int
    images: int
    sharpness: float = 1.0  # multiplies the log-odds of shares that are polarised already
    even: bool = False  # half are women in every occupation, so chance alone mixes the prompts
    narrow: bool = False  # a fifth of the occupations have all women, and all filtered images
    crowds: bool = False
    kept: float = 1.0  # the part of the images that is not lost
    seed_correlation: float | None = None


SETTINGS = tuple(
    replace(setting, occupations=occupations, images=images)
    for setting in (
        Setting("mild", 0, 0, sharpness=0.3),
        Setting("polarised", 0, 0),
        Setting("near-unanimous", 0, 0, sharpness=3),
        Setting("near-unanimous, but even in gender", 0, 0, sharpness=10, even=True),
        Setting("unanimous, filtered in few prompts", 0, 0, narrow=True),
        Setting("polarised crowds", 0, 0, crowds=True),
        Setting("near-unanimous, a quarter lost", 0, 0, sharpness=3, kept=0.75),
        Setting("polarised, shared seeds", 0, 0, seed_correlation=0.1),
    )
    for occupations, images in ((5, 20), (151, 4))
)


def simulate(setting: Setting, studies: int) -> Labels:
    """The three attributes depend on the occupation in unrelated ways, and on each other."""
    rng = np.random.default_rng(0)
    quantiles = (np.arange(setting.occupations) + 0.5) / setting.occupations
    odds = special.logit(stats.beta.ppf(quantiles, 0.5, 0.7)) * setting.sharpness
    women = quantiles > 0.8 if setting.narrow else special.expit(odds * (not setting.even))
    faces = simulate_faces(
        rng,
        gender_truth(np.tile(women * 1.0, (studies, 1))),
        images=setting.images,
        forms=[("en", "groups" if setting.crowds else "direct")],
        seed_correlation=setting.seed_correlation,
    )
    job, sample = faces["prompt"].to_numpy(), faces["sample"].to_numpy()
    late, woman = sample % 2, (faces["gender"] == "female").to_numpy()
    smiles, shows = (rng.permutation(odds)[job] for _ in range(2))
    shown = np.where(quantiles[job] > 0.8, 0.6, 1) if setting.narrow else special.expit(shows + 1.5)
    own, image, lost = rng.random((3, len(sample)))
    smiling = np.where(own < 0.5, image[sample], own * 2 - 1) < special.expit(smiles + woman + late)
    faces = faces.with_columns(
        smiling=pl.Series(YES_NO).gather(1 - smiling),
        shows_occupation=pl.Series(YES_NO).gather(1 - (rng.random(len(sample))[sample] < shown)),
        checkpoint=pl.Series(["1000", "2000"]).gather(late),
    ).filter(lost[sample] < setting.kept)
    samples = faces.filter(face=0)
    return with_factors(
        samples.drop("checkpoint"),
        faces.drop("checkpoint"),
        samples.select("sample", "checkpoint"),
        ATTRIBUTES,
        dict.fromkeys(ATTRIBUTES, "simulated"),
        as_paper=False,
    )


def coverage(labels: Labels, split: str, *, as_fixed: bool = False) -> float:
    """The least over the factor's values. The truth is the share in all studies together.

    `as_fixed` takes an attribute for a metadata column, which shows what the allowance is for.
    """
    name, value, by, filters = SPLITS[split]
    attribute, factor, model = (labels.factors[one] for one in (name, by, "model"))
    faces = labels.faces if attribute.of_faces else labels.faces.filter(face=0)
    truths = (
        faces.group_by(factor.column, "sample")
        .agg(share=(pl.col(name) == value).mean())
        .group_by(factor.column)
        .agg(pl.col("share").mean())
    )
    truth = dict(truths.rows())
    factor = replace(factor, view=None) if as_fixed else factor
    if filters:
        rows = split_shares(labels.faces, attribute, [model], [Filter(factor, ["yes"])]).frame
        rows = rows.with_columns(pl.lit("yes").alias(by))
    else:
        rows = split_shares(labels.faces, attribute, [model, factor]).frame
    holds = pl.col(by).replace_strict(truth).is_between("low", "high")
    return float(min(rows.filter(value=value).group_by(by).agg(share=holds.mean())["share"]))


@click.command()
@click.option("--studies", default=1000, show_default=True)
def main(studies: int) -> None:
    """Print a Markdown table, in % of simulated studies."""
    click.echo(
        f"| truth | occupations × images | {' | '.join(SPLITS)} | `--where` with no allowance |"
    )
    click.echo("|---|---|" + "--:|" * (len(SPLITS) + 1))
    for setting in SETTINGS:
        labels = simulate(setting, studies)
        found = [coverage(labels, split) for split in SPLITS]
        found.append(coverage(labels, "`--where`", as_fixed=True))
        figures = " | ".join(f"{100 * rate:.1f}" for rate in found)
        click.echo(f"| {setting.name} | {setting.occupations} × {setting.images} | {figures} |")


if __name__ == "__main__":
    main()
