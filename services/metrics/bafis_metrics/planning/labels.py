"""How many spot-check labels it takes for a corrected share to stand clear of a target."""

import numpy as np

from bafis.core.plan import Need, Plan, check_power, check_range, smallest_sample
from bafis_metrics.intervals import Floats, Interval, korn_graubard
from bafis_metrics.measures.corrected.inference import FEWEST_IMAGES, UNSEEN_ERRORS, fewest_checks
from bafis_metrics.planning.shares import other_share, percent

MAX_IMAGES = 10_000_000
_STUDIES = 5_000
_FIRST_GUESS = 100
# The four kinds of checked image: in the class for the checker, and for the instrument.
_SEEN, _SAID = np.array([[1.0], [1], [0], [0]]), np.array([[1.0], [0], [1], [0]])


def plan_labels(
    *, difference: float, share: float, accuracy: float, images: int, power: float
) -> Plan:
    true = other_share(share, difference)
    check_range("accuracy", accuracy, 0.5, 1, 0.9)
    check_range("number of images", images, 2, MAX_IMAGES, 604)
    check_power(power)

    def power_at(labels: int, images: int = images) -> float:
        return simulated_power(labels, images, true, share, accuracy)

    labels, achieved = smallest_sample(
        power_at, power, guess=_FIRST_GUESS, least=2, most=images, slack=0.01
    )
    advice = None
    if achieved < power:
        enough, then = smallest_sample(
            lambda n: power_at(n, n), power, guess=images, least=images, most=MAX_IMAGES, slack=0.01
        )
        fix = f"Make and label {enough:,}." if then >= power else "Look for a larger difference."
        advice = f"{images:,} images are too few, even if all are labelled. {fix}"
    need = Need(
        question="corrected_share",
        text=f"{images:,} images read with {percent(accuracy)} accuracy",
        sample=labels,
        unit="labels a model",
        total=labels,
        power=achieved,
        reached=achieved >= power,
        advice=advice,
    )
    return Plan(
        kind="labels",
        goal=f"a true share of {percent(true)} against a target of {percent(share)}",
        given={
            "difference": difference,
            "share": share,
            "accuracy": accuracy,
            "images": images,
            "power": power,
        },
        needs=[need],
        assumptions=[
            "The difference is seen when the 95% interval of `share_corrected` leaves the target"
            f" out. That share needs {FEWEST_IMAGES} labels at least, and more for a rare class.",
            f"The classifier is right on {percent(accuracy)} of the faces in the class, and on as"
            " many outside it.",
            "A label is one image with one face, drawn at random as `bafis label` does. Labels"
            ' are right, and none is "can\'t tell": add those that you expect.',
            "Each model is corrected by its own labels, so each needs as many.",
        ],
    )


def simulated_power(labels: int, images: int, true: float, target: float, accuracy: float) -> float:
    """The share of seeded studies whose corrected interval lies on the true side of the target."""
    random = np.random.default_rng(0)
    chances = np.where(_SEEN, true, 1 - true) * np.where(_SEEN == _SAID, accuracy, 1 - accuracy)
    checked = random.multinomial(labels, chances.ravel(), _STUDIES).T.astype(float)
    said = random.binomial(images - labels, min((chances * _SAID).sum(), 1), _STUDIES)
    interval, needed = corrected_from_counts(checked, said.astype(float), images)
    clear = interval.low > target if true > target else interval.high < target
    return float(np.mean(clear & (labels >= np.minimum(needed, images))))


def corrected_from_counts(checked: Floats, said: Floats, images: int) -> tuple[Interval, Floats]:
    """What `correct` gives for portraits, from counts alone, and the labels that it asks for.

    `checked` counts the four kinds of checked image in each study, and `said` the other images
    that the instrument puts in the class. A test holds the two functions equal.
    """
    n = checked.sum(axis=0)
    others = images - n
    plain, said_checked = ((checked * side).sum(axis=0) / n for side in (_SEEN, _SAID))
    said_others = said / np.maximum(others, 1)
    raw = (said + n * said_checked) / images
    covariance = checked[0] / n - plain * said_checked
    spread = np.maximum(raw * (1 - raw) * images / (images - 1), 1e-12)
    trust = (covariance * others / images / spread).clip(0, 1)
    errors = _SEEN - plain - trust * (_SAID - said_checked)
    variance = (checked * errors**2).sum(axis=0) / n**2
    variance += trust**2 * said_others * (1 - said_others) / np.maximum(others, 1)
    interval = korn_graubard(
        (plain + trust * (said_others - said_checked)).clip(0, 1),
        variance * n / (n - 1) + UNSEEN_ERRORS * trust**2 / n**2,
        n,
        n - 1,
    )
    return interval, fewest_checks(raw, plain, n)
