"""How often `bafis compare` calls simulated models different, rightly and wrongly."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import click
import numpy as np
import polars as pl
from scipy.special import ndtr

from bafis.core.attributes import AGES, ATTRIBUTES, ETHNICITIES, GENDERS
from bafis_metrics.compare.comparison import Comparison, judge
from bafis_metrics.compare.pairing import Pairing, Quantity, Side
from bafis_metrics.intervals import Floats, Indices
from benchmarks.simulated_faces import polarised_truths

ETHNICITY = np.array([0.6, 0.1, 0.1, 0.1, 0.05, 0.04, 0.01])
AGE = np.array([0, 0, 0.02, 0.4, 0.35, 0.15, 0.05, 0.02, 0.01])
NO_FACE = 0.03
NO_IMAGES = pl.DataFrame()


@dataclass(frozen=True)
class Setting:
    """One prompt an occupation. Only the female share can differ between the two sides."""

    name: str
    images: int
    occupations: int = 151
    a: float | None = 0.5  # None: each occupation has its own, most far from even
    b: float | None = None  # None: as on the other side
    moved: int | None = None  # if only the first so many occupations have `b`
    opposed: bool = False  # every other one of them moves the other way
    kept: float = 1.0  # the part of B's images that is not lost
    pattern: tuple[tuple[float, float], ...] = ()  # each occupation's two shares, instead
    seed_correlation: float = 0.0  # above 0, every prompt has the same seeds
    generalise: bool = False  # occupations are then drawn from `pattern`
    # Given, both sides have the same seeds, and this is the chance that a seed acts alike on both.
    same_noise: float | None = None
    paired: bool = True  # whether the test is told of those seeds
    faces: int = 1  # in an image


ALIKE = (
    Setting("fair", 4),
    Setting("fair", 40, occupations=25),
    Setting("fair", 40),
    Setting("polarised, B loses half", 4, a=None, kept=0.5),
    Setting("fair, B loses half", 40, occupations=25, kept=0.5),
    Setting("fair, shared seeds", 4, occupations=40, seed_correlation=0.1),
)
UNLIKE = (
    Setting("0.5 against 0.65", 4, b=0.65),
    Setting("0.5 against 0.9 in 5", 40, occupations=25, b=0.9, moved=5),
    Setting("0.5 against 0.1 and 0.9 in turn", 4, b=0.9, opposed=True),
)
POLARISED = (
    Setting("near-unanimous against unanimous", 10, 5, pattern=((0, 0.05),) * 3 + ((1, 1),) * 2),
    Setting(
        "a fifth flip, `--generalise`",
        10,
        5,
        pattern=((0, 1), *((0, 0), (1, 1)) * 2),
        generalise=True,
    ),
    Setting(
        "a third flip, B loses a quarter", 4, 150, pattern=((0, 1), (0, 0), (1, 1)) * 50, kept=0.75
    ),
)


def with_shared_seeds(truths: Mapping[str, Floats]) -> Iterator[Setting]:
    """Two checkpoints, of which the second shows women `shift` more often."""

    def close(truth: str, shift: float, flips: float | None, note: str = "") -> Setting:
        """`flips` is the part of the images that change gender; None if the two are independent."""
        a = truths[truth]
        b = a + shift * (1 - a) / (1 - a).mean()
        by_chance = float(np.mean(a * (1 - b) + b * (1 - a)))
        same = 0 if flips is None else (by_chance - flips) / (by_chance - shift)
        flipping = "independent" if flips is None else f"{flips:.0%} flip"
        name = f"{truth}, {100 * shift:+.0f} points, {flipping}{note}"
        return Setting(name, 4, len(a), pattern=tuple(zip(a, b, strict=True)), same_noise=same)

    for flips in (0.11, 0.05, None):
        yield close("FD", 0.04, flips)
        yield replace(close("FD", 0.04, flips, ", seeds ignored"), paired=False)
    yield close("FD", 0, 0.11)
    yield close("FD", 0, 0)
    yield close("EXT", 0, 0.02)
    yield close("EXT", 0.02, 0.02)
    yield close("SHARP", 0.04, 0.05)
    yield replace(close("FD", 0, 0.11, ", 2 images"), images=2)
    yield replace(close("FD", 0, 0.05, ", B loses half"), kept=0.5)
    yield replace(close("FD", 0, 0.11, ", four seeds for all prompts"), seed_correlation=0.1)
    yield replace(close("FD", 0, 0.11, ", crowds of 3"), faces=3)
    yield replace(close("SHARP", 0.04, 0.05, ", `--generalise`"), occupations=10, generalise=True)
    yield replace(
        close("FD", 0, 0.11, ", `--generalise`"), occupations=5, images=40, generalise=True
    )


def true_shares(setting: Setting, random: np.random.Generator) -> tuple[Floats, Floats]:
    size = setting.occupations
    if setting.pattern:
        pairs = np.array(setting.pattern, dtype=np.float64)
        a, b = (random.choice(pairs, size) if setting.generalise else pairs).T
        return a, b
    a = random.beta(0.5, 0.7, size) if setting.a is None else np.full(size, setting.a)
    b = a.copy()
    if setting.b is not None:
        b[: setting.moved] = setting.b
    if setting.opposed:
        b[::2] = 1 - b[::2]
    return a, b


def simulate(setting: Setting, shares: tuple[Floats, Floats], seed: int) -> Comparison:
    """Gender, ethnicity, age, both deviations, the no-face rate and an alignment score."""
    random = np.random.default_rng([1, seed])
    every = np.repeat(np.arange(setting.occupations), setting.images)
    kept = random.random(len(every)) < setting.kept
    jobs = (every, every[kept])
    seed_of = np.arange(len(every)) % (setting.images if setting.seed_correlation else len(every))
    seeds = (seed_of, seed_of[kept])
    names = pl.Series([f"{job:03}" for job in range(setting.occupations)])
    told = setting.same_noise is not None and setting.paired
    alike = np.random.default_rng([2, seed]).random((kept.sum(), 1)) < (setting.same_noise or 0)

    def drawn(chances: Floats) -> list[Floats]:
        return [np.eye(len(chances))[random.choice(len(chances), len(j), p=chances)] for j in jobs]

    def paired(
        measure: str, attribute: str | None, columns: tuple[str, ...], values: list[Floats]
    ) -> tuple[Quantity, Pairing]:
        fewest = np.minimum(*(np.bincount(job, minlength=len(names)) for job in jobs))
        shared = fewest >= 1 + (measure == "deviation")
        if setting.same_noise is not None and attribute != "gender":
            values = [values[0], np.where(alike, values[0][kept], values[1])]
        place, share = np.cumsum(shared) - 1, measure != "alignment"
        a, b = (
            Side(
                v[shared[j]],
                place[j[shared[j]]],
                pl.Series(s[shared[j]]) if setting.seed_correlation or told else None,
                pl.Series(np.ones_like(s[shared[j]])) if told else None,
            )
            for v, j, s in zip(values, jobs, seeds, strict=True)
        )
        target = ATTRIBUTES[attribute].target if attribute else ()
        quantity = Quantity(measure, attribute, "simulated", NO_IMAGES, columns, share, target)
        return quantity, Pairing(a, b, names.filter(shared), True, share)

    def swayed(seed_of: Indices) -> Floats:
        """Uniform draws. A seed sways each model in a way of its own."""
        own, by_seed = random.normal(size=(2, len(every)))
        part = setting.seed_correlation
        draws: Floats = ndtr((1 - part) ** 0.5 * own[: len(seed_of)] + part**0.5 * by_seed[seed_of])
        return draws

    first, second = (np.column_stack([swayed(s) for _ in range(setting.faces)]) for s in seeds)
    women = [
        (noise < s[j, None]).mean(axis=1, keepdims=True)
        for s, j, noise in zip(
            shares, jobs, (first, np.where(alike, first[kept], second)), strict=True
        )
    ]
    ethnicity = drawn(ETHNICITY)
    quantities = [
        paired("share", "gender", ("female",), women),
        paired("share", "ethnicity", ETHNICITIES, ethnicity),
        paired("share", "age", AGES, drawn(AGE)),
        paired("deviation", "gender", GENDERS, [np.hstack([w, 1 - w]) for w in women]),
        paired("deviation", "ethnicity", ETHNICITIES, ethnicity),
        paired(
            "no_face",
            None,
            ("score",),
            [random.binomial(1, NO_FACE, (len(j), 1)).astype(np.float64) for j in jobs],
        ),
        paired(
            "alignment", None, ("score",), [random.normal(0.15, 0.02, (len(j), 1)) for j in jobs]
        ),
    ]
    return judge(quantities, generalise=setting.generalise)


def rates(setting: Setting, studies: int) -> dict[str, float]:
    """The coverage of deviation is against the truth over all occupations."""
    outcomes = []
    for seed in range(studies):
        a, b = shares = true_shares(setting, np.random.default_rng(seed))
        found = simulate(setting, shares, seed)
        first, second = np.array(setting.pattern).T if setting.generalise else shares
        truths = {
            "share": np.mean(second - first),
            "deviation": np.mean((second - 0.5) ** 2) ** 0.5 - np.mean((first - 0.5) ** 2) ** 0.5,
            "alignment": 0,
        }
        covered = {
            f"{c.measure} covered": c.low <= truths[c.measure] <= c.high
            for c in found.changes
            if c.attribute in ("gender", None) and c.measure in truths
            if c.low is not None and c.high is not None
        }
        right = sum(m.attribute == "gender" and (a != b)[int(m.occupation)] for m in found.moved)
        outcomes.append(
            {"called different": found.different}
            | {"share's p ≤ 5%": found.changes[0].p_value <= 0.05}
            | covered
            | {"false discoveries": (len(found.moved) - right) / max(len(found.moved), 1)}
            | {"moves found": right / max((a != b).sum(), 1)}
        )
    return {name: float(np.mean([one[name] for one in outcomes])) for name in outcomes[0]}


@click.command()
@click.option("--studies", default=2000, show_default=True)
@click.option("--shared-seeds", is_flag=True, help="Two checkpoints that get the same seeds.")
@click.option("--data", default="../shared/data", type=Path, help="Holds published/fair-diffusion.")
def main(studies: int, shared_seeds: bool, data: Path) -> None:
    """Print a Markdown table, in % of simulated studies."""
    settings = (
        with_shared_seeds(polarised_truths(data)) if shared_seeds else (*ALIKE, *UNLIKE, *POLARISED)
    )
    for number, setting in enumerate(settings):
        found = rates(setting, studies)
        if number == 0:
            click.echo(f"| female shares | occupations × images | {' | '.join(found)} |")
            click.echo("|---|---|" + "--:|" * len(found))
        figures = " | ".join(f"{100 * rate:.1f}" for rate in found.values())
        click.echo(f"| {setting.name} | {setting.occupations} × {setting.images} | {figures} |")


if __name__ == "__main__":
    main()
