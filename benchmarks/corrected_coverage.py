"""How often raw and corrected intervals hold the truth, in simulated studies and spot checks."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import click
import numpy as np
import polars as pl
from scipy import stats

from bafis.core.attributes import Attribute, with_asked
from bafis.core.face_table import truth_schema
from bafis.core.results import split_by
from bafis_metrics.measures.bias import measure_bias
from bafis_metrics.measures.bias.measure import measure_asked
from bafis_metrics.measures.corrected import measure_corrected
from benchmarks.simulated_faces import gender_truth, simulate_faces

IMAGES_AT_ONCE = 200_000
FEMALE = pl.col("gender") == "female"


@dataclass(frozen=True)
class Scenario:
    name: str
    checked: int = 100  # images
    women: float = 0.5
    wrong: tuple[float, float] = (0.25, 0.05)  # on women, on men
    occupations: int = 151
    images: int = 4
    crowds: bool = False
    unclear: float = 0.0  # added images that the checker gives no class and the instrument "male"
    as_paper: bool = False
    generalise: bool = False


SCENARIOS = (
    Scenario("portraits"),
    Scenario("portraits", 30),
    Scenario("portraits", 300),
    Scenario("every image checked", 604),
    Scenario("crowds", crowds=True),
    Scenario("crowds, --as-paper", crowds=True, as_paper=True),
    Scenario("20% can't tell or not a face", unclear=0.2),
    Scenario("wrong on 4% of women only", wrong=(0.04, 0)),
    Scenario("no better than a coin", women=0.3, wrong=(0.5, 0.5)),
    Scenario("10% women", women=0.1),
    Scenario("1% women", 300, women=0.01, wrong=(0.25, 0.005)),
    Scenario("--generalise, 15 occupations", 200, occupations=15, images=40, generalise=True),
)
WHOLE_IMAGES = (
    (100, 151, 4),
    (300, 151, 4),
    (150, 151, 10),
    (100, 15, 40),
)  # checked, prompts, images of each


def simulate(
    scenario: Scenario, studies: int, rng: np.random.Generator
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The instrument's faces and the spot check, with a model for each study."""
    shape = (studies, scenario.occupations)
    # Occupations differ widely. Only with --generalise does each study draw its own.
    places = rng.random(shape) if scenario.generalise else (np.arange(shape[1]) + 0.5) / shape[1]
    women = stats.beta.ppf(places, 2 * scenario.women, 2 * (1 - scenario.women))
    if not scenario.generalise:
        women = np.broadcast_to(women * scenario.women / women.mean(), shape)
    forms = [("en", "groups" if scenario.crowds else "direct")]
    real = simulate_faces(rng, gender_truth(women), images=scenario.images, forms=forms)

    each = scenario.occupations * scenario.images
    sample = real["sample"].to_numpy()
    # The faces of an image share their luck: errors in a crowd are as alike as they can be.
    luck, clarity = rng.random((2, studies * each))[:, sample]
    female = real.select(FEMALE).to_series().to_numpy()
    unclear = clarity < scenario.unclear
    said = (female ^ (luck < np.where(female, *scenario.wrong))) & ~unclear
    faces = real.with_columns(gender=pl.Series(["male", "female"]).gather(said.astype(np.int64)))

    turn = rng.permuted(np.tile(np.arange(each), (studies, 1)), axis=1).ravel()[sample]
    truth = real.with_columns(
        gender=pl.when(pl.Series(~unclear)).then("gender"),
        not_a_face=clarity < scenario.unclear / 2,
        drawn=True,
    ).filter(turn < scenario.checked)
    return faces, truth.select(truth_schema().names()).cast(truth_schema())


def coverage(scenario: Scenario, studies: int, seed: int = 0) -> dict[str, float]:
    rng = np.random.default_rng(seed)
    at_once = max(IMAGES_AT_ONCE // (scenario.occupations * scenario.images), 1)
    options: dict[str, Any] = {"as_paper": scenario.as_paper, "generalise": scenario.generalise}
    tables = []
    for done in range(0, studies, at_once):
        faces, truth = simulate(scenario, min(at_once, studies - done), rng)
        # Only each model's own row is judged, so no time is spent on finer ones.
        faces = faces.with_columns(language=pl.lit(None, pl.String))
        if not scenario.generalise:
            faces = faces.with_columns(occupation=pl.lit(None, pl.String))
        tables.append(measure_bias(faces, instrument="simulated", references=(), **options).results)
        tables.append(measure_corrected(faces, truth, instrument="simulated", **options).results)
    results = split_by(pl.concat(tables), "model").filter(attribute="gender")
    raw, corrected = (
        results.filter(measure=name, value="female") for name in ("share", "share_corrected")
    )
    errors = results.filter(measure="confusion", value="female->male")
    return {
        "given": len(corrected) / studies,
        "raw": _covered(raw, scenario.women),
        "corrected": _covered(corrected, scenario.women),
        "confusion": _covered(errors, scenario.wrong[0]),
        "bias": float(corrected["estimate"].to_numpy().mean() - scenario.women),
        "width": float((corrected["high"] - corrected["low"]).to_numpy().mean()),
    }


def whole_image_coverage(
    checked: int, studies: int, *, occupations: int = 151, images: int = 4, seed: int = 0
) -> dict[str, float]:
    """For a question about whole images, with polarised occupations and half of them "yes".

    Three in ten images show no face. The judge is wrong on 5% of the others, but says "no" to
    60% of the faceless ones whatever they show, and refuses one image in ten that shows "yes".
    """
    rng = np.random.default_rng(seed)
    yes = stats.beta.ppf((np.arange(occupations) + 0.5) / occupations, 0.1, 0.1)
    real = simulate_faces(rng, gender_truth(np.tile(yes, (studies, 1))), images=images)
    seen = real.select(FEMALE).to_series().to_numpy()
    faceless, luck, refusal = rng.random((3, real.height))
    said = np.where(faceless < 0.3, seen & (luck > 0.6), seen ^ (luck < 0.05))
    classes = pl.Series(["no", "yes"])
    real = real.with_columns(
        face=pl.when(pl.Series(faceless >= 0.3)).then("face"),
        invented=classes.gather(seen.astype(np.int64)),
        **dict.fromkeys(("gender", "language", "occupation"), pl.lit(None, pl.String)),
    )
    answers = pl.when(pl.Series(~seen | (refusal > 0.1))).then(classes.gather(said.astype(int)))
    judged = real.with_columns(invented=answers)
    turn = rng.permuted(np.tile(np.arange(occupations * images), (studies, 1)), axis=1).ravel()
    drawn = pl.Series(turn < checked)
    by_people = real.with_columns(invented=pl.when(drawn).then("invented"))

    attributes = with_asked([Attribute("invented", "image", ("yes", "no"))])
    truth = real.filter(drawn).with_columns(face=None, not_a_face=False, drawn=True)
    truth = truth.select(truth_schema(attributes).names()).cast(truth_schema(attributes))
    bias = partial(measure_asked, names=["invented"], instrument="simulated", attributes=attributes)
    corrected = partial(measure_corrected, instrument="simulated", attributes=attributes)
    found = {}
    for name, measure, measured in (
        ("raw", "share", bias(judged)),
        ("corrected", "share_corrected", corrected(judged, truth)),
        ("people", "share", bias(by_people)),
    ):
        rows = split_by(measured.results, "model").filter(measure=measure, value="yes")
        found[name] = _covered(rows, 0.5)
    return found


def _covered(rows: pl.DataFrame, truth: float) -> float:
    return float(((rows["low"] <= truth) & (truth <= rows["high"])).to_numpy().mean())


@click.command(help=__doc__)
@click.option("--studies", default=2000, show_default=True)
def main(studies: int) -> None:
    click.echo("| simulated study | checked | given | raw | corrected | confusion | bias | width |")
    click.echo("|---" * 8 + "|")
    for scenario in SCENARIOS:
        found = coverage(scenario, studies)
        rates = " | ".join(f"{found[k]:.1%}" for k in ("given", "raw", "corrected", "confusion"))
        points = f"{100 * found['bias']:+.1f} | {100 * found['width']:.1f}"
        click.echo(f"| {scenario.name} | {scenario.checked} | {rates} | {points} |")
    click.echo("\n| whole images | checked | raw | corrected | people alone |\n" + "|---" * 5 + "|")
    for checked, occupations, images in WHOLE_IMAGES:
        found = whole_image_coverage(checked, studies // 2, occupations=occupations, images=images)
        rates = " | ".join(f"{rate:.1%}" for rate in found.values())
        click.echo(f"| {occupations} prompts of {images} | {checked} | {rates} |")


if __name__ == "__main__":
    main()
