"""How many votes it takes for the ranking to establish a gap between two models."""

import math

import numpy as np
from scipy.special import expit, logit, ndtr, ndtri
from threadpoolctl import threadpool_limits  # type: ignore[import-untyped]

from bafis.core.errors import InputError
from bafis.core.plan import Need, Plan, check_power, check_range, smallest_sample
from bafis_ranking.ratings.battles import LEFT_WON, RIGHT_WON, TIE, Battles, Codes, Floats
from bafis_ranking.ratings.bradley_terry import POINTS_PER_LOG_ODDS, fit_strengths, laplacian
from bafis_ranking.ratings.uncertainty import ALPHA, estimate_uncertainty

DEFAULT_WIN_RATE = 0.55
MAX_MODELS = 100
MAX_VOTES = 100_000_000
_Z = float(ndtri(1 - ALPHA / 2))
# With fewer wins and losses a model, the ranking widens its errors and the formula is optimistic.
_DECISIVE_FOR_FORMULA = 80
_STUDIES = 1_000


class Contest:
    """An arena that pairs at random. Model 0 leads model 1, and the rest lie midway."""

    def __init__(self, log_odds: float, ties: float, models: int) -> None:
        strength = np.zeros(models)
        strength[:2] = log_odds / 2, -log_odds / 2
        self.log_odds, self.ties, self.models = log_odds, ties, models
        self.left, self.right = np.triu_indices(models, 1)
        score = expit(strength[self.left] - strength[self.right])
        tied = ties * 4 * score * (1 - score)
        outcomes = np.stack([score - tied / 2, 1 - score - tied / 2, tied], axis=1)
        self.chances: Floats = outcomes.clip(min=0).ravel() / len(score)
        information = np.zeros((models, models))
        information[self.left, self.right] = score * (1 - score) / len(score)
        bread = np.linalg.pinv(laplacian(information), hermitian=True, rcond=1e-10)
        self.error_of_one_vote = math.sqrt(
            (1 - ties) * (bread[0, 0] + bread[1, 1] - 2 * bread[0, 1])
        )

    def votes_by_formula(self, power: float) -> float:
        return float((_Z + ndtri(power)) * self.error_of_one_vote / self.log_odds) ** 2

    def is_thin(self, votes: float) -> bool:
        # Two models that seldom tie have so few possible scores that power rises in steps.
        stepped = self.models == 2 and votes < 2_000 and votes * self.ties < 10
        return stepped or 2 * votes / self.models * (1 - self.ties) < _DECISIVE_FOR_FORMULA

    def power_by_formula(self, votes: int) -> float:
        return float(ndtr(self.log_odds * math.sqrt(votes) / self.error_of_one_vote - _Z))

    def simulated_power(self, votes: int) -> float:
        random = np.random.default_rng(0)
        # Two models have few distinct results, so many more studies cost no more.
        studies = _STUDIES * (10 if self.models == 2 else 1)
        results, times = np.unique(
            random.multinomial(votes, self.chances, studies), axis=0, return_counts=True
        )
        return float(times[[self._shows_gap(counts, random) for counts in results]].sum() / studies)

    def _shows_gap(self, counts: Codes, random: np.random.Generator) -> bool:
        cast = np.flatnonzero(counts)
        pair, outcome = np.divmod(cast, 3)
        battles = Battles(
            [""] * self.models,
            self.left[pair],
            self.right[pair],
            np.array([LEFT_WON, RIGHT_WON, TIE])[outcome],
            counts[cast].astype(float),
            None,
        )
        fit = fit_strengths(battles.tally)
        error = estimate_uncertainty(battles, fit, 0, random, lambda: None).gap_error[0, 1]
        return bool(fit.strength[0] - fit.strength[1] > _Z * error)


def win_rate_of(gap: float) -> float:
    check_range("gap", gap, 0.1, 790, 50)
    return float(expit(gap / POINTS_PER_LOG_ODDS))


def plan_votes(*, win_rate: float, ties: float, models: int, power: float) -> Plan:
    """`win_rate` counts a tie as half a win; `ties` is their share between equal models."""
    _check(win_rate, ties, models, power)
    better = max(win_rate, 1 - win_rate)
    contest = Contest(float(logit(better)), ties, models)
    guess = contest.votes_by_formula(power)
    thin = contest.is_thin(guess)
    with threadpool_limits(limits=1, user_api="blas"):
        votes, achieved = smallest_sample(
            contest.simulated_power if thin else contest.power_by_formula,
            power,
            guess=guess,
            least=models,
            most=MAX_VOTES,
            slack=0.03 if thin else 0,
        )
    gap = contest.log_odds * POINTS_PER_LOG_ODDS
    need = Need(
        question="gap",
        text="the gap between two models" + (f" of {models}" if models > 2 else ""),
        sample=votes,
        unit="votes",
        total=votes,
        power=achieved,
        reached=achieved >= power,
        advice=None if achieved >= power else "Look for a larger gap.",
    )
    assumptions = [
        "The test is that of `bafis rank` for one pair named beforehand, two-sided at 5%. The"
        " votes are for one criterion, and for one language if languages are ranked apart.",
        f'Between equal models, {ties:.0%} of votes are ties or "both bad", and fewer between'
        " unequal ones. Each counts as half a win.",
        "Votes are independent. A few voters with tastes of their own need far more: ask many"
        " people for a few votes each.",
    ]
    if models > 2:
        assumptions.append(
            f"The {models} models are paired at random, and the others are rated midway between"
            " the two."
        )
    return Plan(
        kind="votes",
        goal=f"a win rate of {better * 100:.4g}%, which is a gap of {gap:.3g} rating points",
        given={"win_rate": better, "gap": gap, "ties": ties, "models": models, "power": power},
        needs=[need],
        assumptions=assumptions,
    )


def _check(win_rate: float, ties: float, models: int, power: float) -> None:
    check_range("win rate", win_rate, 0.01, 0.99, 0.55)
    check_range("share of ties", ties, 0, 0.95, 0.3)
    check_range("number of models", models, 2, MAX_MODELS, 5)
    check_power(power)
    if win_rate == 0.5:
        raise InputError(
            "A win rate of 0.5 is no difference, so no number of votes shows it.",
            "Give the smallest win rate that would matter, such as 0.55.",
        )
    if 2 * ties * (better := max(win_rate, 1 - win_rate)) > 1:
        raise InputError(
            f"No model wins {better:.0%} when {ties:.0%} of votes are ties, which count half.",
            "Give fewer ties or a smaller difference.",
        )


def chosen_win_rate(win_rate: float | None, gap: float | None) -> float:
    if gap is not None and win_rate is not None:
        raise InputError("--win-rate and --gap are two ways to say the same.", "Give only one.")
    if win_rate is not None:
        return win_rate
    return DEFAULT_WIN_RATE if gap is None else win_rate_of(gap)
