"""How many images a prompt it takes for a comparison to tell two shares apart."""

from functools import partial

import numpy as np
from scipy.special import ndtri

from bafis.core.plan import Need, Plan, check_power, check_range, smallest_sample
from bafis_metrics.compare.paired import GENDER_LEVEL, LEVEL, SideSums, paired_difference
from bafis_metrics.intervals import LOOKING_AGAIN
from bafis_metrics.planning.shares import other_share, percent

MAX_PROMPTS = 2_000
MAX_IMAGES = 100_000
_GENDER_DISCOVERIES = LEVEL / 2  # ethnicity has the other half of the false discovery rate
_CELLS = 600_000  # prompts times studies that are simulated at once
_LEAST_STUDIES, _MOST_STUDIES = 3_000, 40_000


def plan_images(*, difference: float, share: float, prompts: int, power: float) -> Plan:
    other = other_share(share, difference)
    check_range("number of prompts", prompts, 1, MAX_PROMPTS, 151)
    check_power(power)

    def need(question: str, text: str, tested: int, level: float, made: int) -> Need:
        spread = (share + other) * (1 - (share + other) / 2)
        both = ndtri(1 - level / 2) + ndtri(power)
        images, achieved = smallest_sample(
            partial(simulated_power, shares=(share, other), prompts=tested, level=level),
            power,
            guess=(both**2 * spread / difference**2 + 2 / abs(difference)) / tested,
            least=1,
            most=MAX_IMAGES,
            slack=0.01,
        )
        return Need(
            question=question,
            text=text,
            sample=images,
            unit="images a prompt",
            total=2 * made * images,
            power=achieved,
            reached=achieved >= power,
            advice=None if achieved >= power else "Look for a larger difference.",
        )

    needs = [need("occupation", "one occupation, compared alone", 1, GENDER_LEVEL, 1)]
    if prompts > 1:
        whole = f"the overall share of {prompts:,} prompts"
        among = f"one occupation, found among {prompts:,}"
        needs = [
            need("overall", whole, prompts, GENDER_LEVEL, prompts),
            *needs,
            need("occupation_among_all", among, 1, _GENDER_DISCOVERIES / prompts, prompts),
        ]
    return Plan(
        kind="images",
        goal=f"a share of {percent(other)} in one model against {percent(share)} in another",
        given={"difference": difference, "share": share, "prompts": prompts, "power": power},
        needs=needs,
        assumptions=[
            f"The test is that of `bafis compare` for the female share, two-sided at"
            f" {percent(GENDER_LEVEL)}, which is its part of the verdict's {percent(LEVEL)}. It"
            " speaks of these prompts, not of other occupations as --generalise does.",
            "Every prompt has these two shares. Prompts that lean to either side need fewer"
            " images for the same overall difference.",
            "An occupation has one prompt; with more, split its images among them. To be found"
            " among all, it is the only one that moves, in gender or in ethnicity, and the models"
            " are called different on other grounds: until then no occupation is named.",
            "Each model gets so many images, and each shows one labelled face: add those that"
            " you expect to lose. No two prompts share a seed.",
            "The shares are as the classifier reads them. Its errors shrink a true difference:"
            " at 90% accuracy, to 0.8 of its size.",
            LOOKING_AGAIN,
        ],
    )


def simulated_power(images: int, shares: tuple[float, float], prompts: int, level: float) -> float:
    """The share of seeded studies that find the difference, in its true direction."""
    random = np.random.default_rng(0)
    studies = min(_CELLS // prompts, _MOST_STUDIES)
    size = np.full((prompts, 1), float(images))
    found = []
    for _ in range(0, _LEAST_STUDIES, studies):
        a, b = (random.binomial(images, s, (prompts, studies)).astype(float) for s in shares)
        test = paired_difference(SideSums(size, a, a), SideSums(size, b, b))
        found.append((test.p <= level) & (test.estimate * (shares[1] - shares[0]) > 0))
    return float(np.mean(found))
