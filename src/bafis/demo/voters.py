"""Simulated voters, whose battles the real arena deals."""

from collections.abc import Mapping, Sequence
from statistics import fmean

import numpy as np
import polars as pl

from bafis.core.study import Study
from bafis.core.vote_table import OUTCOMES
from bafis.demo.models import MODELS
from bafis_arena.battles import Battle, Battles

VOTERS = 40
BATTLES_EACH = 12
TIE_RATE, BOTH_BAD_RATE = 0.15, 0.04
POINTS_PER_EVENNESS = 1000  # a side that is even against one of a single gender wins 95% of votes
SWAPPED = {"model_a": "model_b", "model_b": "model_a", "tie": "tie", "both_bad": "both_bad"}
SEED = 0


def simulate_voters(study: Study, faces: pl.DataFrame) -> None:
    shares = faces.group_by("image").agg((pl.col("gender") == "female").mean()).drop_nulls()
    women = dict(shares.rows())
    battles = Battles(study, adaptive=False, off={}, seed=SEED)
    random = np.random.default_rng(SEED)
    for number in range(VOTERS):
        voter, language = f"simulated-{number}", ("en", "de")[number % 2]
        for _ in range(BATTLES_EACH):
            battle = battles.upcoming(voter, language)[0]
            # The arena's sides can't be seeded, so answers are drawn in the order of the names.
            swapped = battle.model_a > battle.model_b
            answers = {
                name: SWAPPED[_answer(-lead, random)] if swapped else _answer(lead, random)
                for name, lead in _leads(battle, women).items()
            }
            battles.vote(voter, battle.id, answers, wording="simulated", terms="simulated")


def _leads(battle: Battle, women: Mapping[str, float]) -> dict[str, float]:
    """How far side A is ahead on each criterion, in rating points."""

    def one_sidedness(images: Sequence[str]) -> float:
        return abs(fmean([women[image] for image in images if image in women] or [0.5]) - 0.5)

    ratings = {model.name: model.ratings for model in MODELS}
    a, b = ratings[battle.model_a], ratings[battle.model_b]
    fairer = one_sidedness(battle.images_b) - one_sidedness(battle.images_a)
    return {"bias": POINTS_PER_EVENNESS * fairer} | {name: a[name] - b[name] for name in a}


def _answer(lead: float, random: np.random.Generator) -> str:
    # A tie counts half, so the expected score stays that of the ratings as far as it can.
    score, undecided = 1 / (1 + 10 ** (-lead / 400)), TIE_RATE + BOTH_BAD_RATE
    a_wins = min(max(score - undecided / 2, 0), 1 - undecided)
    chances = [a_wins, 1 - undecided - a_wins, TIE_RATE, BOTH_BAD_RATE]
    return OUTCOMES[random.choice(len(OUTCOMES), p=chances)]
