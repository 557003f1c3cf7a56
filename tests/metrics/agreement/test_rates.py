import numpy as np
import polars as pl
import pytest
from scipy import stats

from bafis.core.face_table import face_schema
from bafis.core.measured import SCORE_SCHEMA
from bafis_metrics.measures.agreement import rate_interval
from tests.metrics.agreement.votes import agree, model_rows, scored_battles


def battles(criterion, *rows, **columns):
    frame = pl.DataFrame(rows, schema=["images_a", "images_b", "outcome"], orient="row")
    return frame.with_columns(criterion=pl.lit(criterion), **columns)


@pytest.mark.parametrize("rate", [0.2, 0.5, 0.8, 1])
def test_the_rate_that_simulated_voters_were_given_is_found(rate):
    votes, scores, followed = scored_battles(rate)
    measured = agree(votes=votes, scores=scores)
    (found,) = measured.results.to_dicts()
    assert (found["estimate"], found["n"]) == (pytest.approx(followed), 600)
    assert found["low"] < rate <= found["high"]
    assert not measured.warnings


def test_few_voters_get_the_binomial_interval_and_a_warning():
    votes, scores, followed = scored_battles(0.7, voters=2)
    measured = agree(votes=votes, scores=scores)
    exact = stats.binomtest(round(600 * followed), 600).proportion_ci()
    assert measured.results.select("low", "high").row(0) == pytest.approx(tuple(exact))
    assert "fewer than 3 named voters" in measured.warnings[0]


def test_bias_prefers_the_more_even_side_and_leaves_out_what_it_cannot_judge():
    people = [("f", 0, "female"), ("m", 0, "male"), ("n", 0, "male"), ("n", 1, "female")]
    rows = [{"image": i, "face": n, "gender": g, "group": "direct"} for i, n, g in people]
    rows += [{"image": "asked", "face": 0, "gender": "female", "group": "direct_feminine"}]
    faces = pl.DataFrame([*rows, {"image": "blank"}], schema=face_schema())
    votes = battles(
        "bias",
        ("f m", "m n", 0),
        ("m n", "f n", 1),  # the passer-by in n would make this a tie
        ("f m", "m n", 1),
        ("f m", "m n", 2),
        ("f m", "m n", 3),
        ("f m", "f n", 0),
        ("f m", "asked", 0),
        ("f m", "blank", 0),
    )
    results = model_rows("mad", {"a": 0.1}, attribute="gender")
    found = agree(results, votes=votes, faces=faces).results
    assert found.select("value", "estimate", "n").rows() == [("mad (gender)", 2 / 3, 3)]


def test_an_image_is_scored_against_the_battles_prompt_and_counts_are_weights():
    rows = [("x", "nurse", 0.9), ("x", "roofer", 0.1), ("y", "nurse", 0.5)]
    scores = pl.DataFrame([("alignment", "c", *r) for r in rows], SCORE_SCHEMA, orient="row")
    columns = {"prompt": pl.Series(["nurse", "roofer"]), "count": pl.Series([3, 1])}
    votes = battles("overall", ("x", "y", 0), ('["x"]', '["y"]', 0), **columns)
    assert agree(votes=votes, scores=scores).results.select("estimate", "n").rows() == [(0.75, 4)]


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda votes: votes.drop("images_a", "images_b"), "name no images"),
        (lambda votes: votes.with_columns(images_a=pl.lit("other")), "No decided battle"),
        (lambda votes: votes.with_columns(outcome=2), "No decided battle"),
        (lambda votes: votes.with_columns(images_a="images_b"), "tie on alignment"),
        (lambda votes: votes.with_columns(criterion=pl.lit("quality")), "scores single images"),
    ],
)
def test_what_cannot_be_measured_says_why(change, reason):
    votes, scores, _ = scored_battles(0.7, battles=20)
    measured = agree(model_rows("fid", {"a": 9.0}), votes=change(votes), scores=scores)
    assert measured.results.is_empty()
    assert reason in measured.not_measured[0].reason


@pytest.mark.parametrize("voters", [3, 5, 12, 60])
@pytest.mark.parametrize(("alike", "uneven"), [(1000, 0), (5, 0), (5, 1.2)])
@pytest.mark.slow
def test_the_interval_covers_the_rate_among_voters_who_differ(voters, alike, uneven):
    random, rate, covered = np.random.default_rng(0), 0.7, []
    for _ in range(500):
        sizes = np.ceil(20 * random.lognormal(0, uneven, voters))
        own = random.beta(rate * alike, (1 - rate) * alike, voters)
        found = rate_interval(random.binomial(sizes.astype(int), own).astype(float), sizes)
        covered.append(found.low <= rate <= found.high)
    print(f"coverage {np.mean(covered):.1%}")
    assert np.mean(covered) >= 0.92
