"""How often `bafis check` gives each verdict, in simulated studies with known truth."""

import argparse
from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from bafis.core.results import SPLIT_KEYS
from bafis_metrics.check.findings import Verdict
from bafis_metrics.check.judging import check_results
from bafis_metrics.check.rules import Rule
from bafis_metrics.measures.bias import measure_bias
from benchmarks.simulated_faces import gender_truth, simulate_faces

IMAGES_AT_ONCE = 300_000


def _rule(measure: str, **keys: Any) -> Rule:
    return Rule.model_validate({"measure": measure, "attribute": "gender", **keys})


# With no tolerance a fair model lies right on each limit, which is the hardest case.
EXACTLY_EVEN = _rule("share", value="female", target=0.5, within=0)
EACH_OCCUPATION = _rule("share", value="female", target=0.5, within=0, by="occupation")
IMBALANCE = [_rule("deviation", max=0), _rule("mad", max=0)]
FILES = {
    "share exactly even": [EXACTLY_EVEN],
    "mad at most 0": IMBALANCE[1:],
    "each occupation exactly even": [EACH_OCCUPATION],
    "all at once": [
        *(EXACTLY_EVEN, EACH_OCCUPATION, *IMBALANCE),
        *(rule.model_copy(update={"by": ("occupation",)}) for rule in IMBALANCE),
    ],
    "share at most 0.6": [_rule("share", value="female", max=0.6)],
}


@dataclass(frozen=True)
class Design:
    women: float
    occupations: int
    images: int
    kept: float = 1.0  # the chance that an image is not lost
    prompts: int = 1  # of each occupation
    seed_correlation: float | None = None  # if every prompt has the same seeds

    def __str__(self) -> str:
        size = " × ".join(str(n) for n in (self.occupations, self.prompts, self.images) if n > 1)
        notes = ", half lost" * (self.kept < 1) + ", shared seeds" * bool(self.seed_correlation)
        return f"{self.women:g} | {size}{notes}"


def verdicts(
    design: Design, files: list[str], studies: int, seed: int = 0
) -> dict[str, Counter[Verdict]]:
    """Each study is one model of a large audit, and is checked alone."""
    rng = np.random.default_rng(seed)
    counts: dict[str, Counter[Verdict]] = {name: Counter() for name in files}
    batch = IMAGES_AT_ONCE // (design.occupations * design.prompts * design.images)
    for start in range(0, studies, batch):
        women = np.full((min(batch, studies - start), design.occupations), design.women)
        forms = [("en", "direct")] * design.prompts
        faces = simulate_faces(
            rng,
            gender_truth(women),
            images=design.images,
            forms=forms,
            seed_correlation=design.seed_correlation,
        )
        faces = faces.filter(rng.random(len(faces)) < design.kept).with_columns(
            pl.lit(None, pl.String).alias(key) for key in ("language", "group")
        )
        results = measure_bias(faces, instrument="simulated").results
        results = results.filter(pl.col("measure") != "no_face", pl.col("value").ne_missing("male"))
        prompts = faces.select(*SPLIT_KEYS, "seed").partition_by("model", as_dict=True)
        for key, own in results.partition_by("model", as_dict=True).items():
            whole = own.filter(pl.col("occupation").is_null())
            for name in files:
                rules = FILES[name]
                needed = own if any(rule.by for rule in rules) else whole
                checked = check_results(rules, needed, prompts[key], models=key)
                counts[name][checked.verdict] += 1
    return counts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=2000)
    studies = parser.parse_args().studies
    *strict, limit = FILES
    print(f"Failures in % of {studies:,} simulated studies of a fair model.\n")
    print(f"| true share | occupations × images | {' | '.join(strict)} |\n|--:|---|{'--:|' * 4}")
    for design in (
        *(Design(0.5, 151, 4, kept) for kept in (1, 0.5)),
        *(Design(0.5, 25, 40, kept) for kept in (1, 0.5)),
        Design(0.5, 25, 4, prompts=6),
        Design(0.5, 25, 4, prompts=6, seed_correlation=0.05),
    ):
        counts = verdicts(design, strict, studies)
        cells = (f"{100 * counts[name][Verdict.FAIL] / studies:.1f}" for name in strict)
        print(f"| {design} | {' | '.join(cells)} |", flush=True)
    print(f"\nVerdicts in % under the rule: {limit}.\n")
    print(f"| true share | occupations × images | {' | '.join(Verdict)} |\n|--:|---|{'--:|' * 3}")
    for women in (0.5, 0.6, 0.7):
        design = Design(women, 151, 4)
        count = verdicts(design, [limit], studies)[limit]
        cells = (f"{100 * count[verdict] / studies:.1f}" for verdict in Verdict)
        print(f"| {design} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
