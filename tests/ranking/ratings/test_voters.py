import polars as pl
import pytest

from bafis.core.errors import InputError
from bafis_ranking.ratings import rank_votes
from tests.ranking.ratings.frames import board, figures, tournament


def with_heavy_voter():
    heavy = pl.when(pl.int_range(pl.len()) < 300).then(pl.lit("heavy")).otherwise("voter")
    return tournament(size=600, voters=30).with_columns(voter=heavy)


@pytest.mark.parametrize("bootstrap", [0, 200])
def test_opinionated_voters_widen_the_intervals(bootstrap):
    frame = tournament(voters=20, opinion=1.0)
    clustered = board(frame, bootstrap=bootstrap)
    alone = figures(board(frame.drop("voter")), "error")
    assert clustered.method.endswith("clustered by voter")
    assert "(20 clusters)" in clustered.notes[0]
    assert all(rating.error > 2 * alone[rating.model] for rating in clustered.ratings)


def test_another_column_can_be_the_cluster():
    frame = tournament(voters=20, opinion=1.0)
    renamed = board(frame.rename({"voter": "prompt"}), cluster="prompt")
    assert renamed.ratings == board(frame).ratings


def test_one_shared_judge_is_not_a_cluster():
    found = board(tournament(voters=1))
    assert found.ratings == board(tournament()).ratings
    assert "One shared voter is not a cluster" in found.notes[0]


@pytest.mark.parametrize("bootstrap", [0, 300])
def test_votes_without_a_voter_stand_alone(bootstrap):
    frame = tournament().with_row_index()
    frame = frame.with_columns(voter=pl.when(pl.col("index") < 10).then("index").cast(pl.String))
    found = figures(board(frame, bootstrap=bootstrap), "error")
    assert found == pytest.approx(figures(board(tournament()), "error"), rel=0.15)


@pytest.mark.slow
def test_the_bootstrap_is_seeded_and_near_the_sandwich():
    frame = tournament()
    first = board(frame, bootstrap=300)
    assert first == board(frame, bootstrap=300)
    assert first.ratings != board(frame, bootstrap=300, seed=1).ratings
    assert figures(first, "error") == pytest.approx(figures(board(frame), "error"), rel=0.15)


def test_a_dominant_voter_is_named_and_can_be_left_out():
    assert "heavy, cast 50% of the votes" in rank_votes(with_heavy_voter()).warnings[0]
    ranking = rank_votes(with_heavy_voter(), without_voters=["heavy"])
    assert (ranking.left_out, ranking.warnings) == ({"voter left out": 300}, [])
    assert rank_votes(tournament(voters=4)).warnings == []


def test_the_cap_keeps_whole_battles():
    frame = pl.concat(
        with_heavy_voter().with_columns(criterion=pl.lit(name)) for name in ("bias", "quality")
    )
    ranking = rank_votes(frame, max_per_voter=40)
    assert ranking.left_out == {"over the cap per voter": 2 * 260}
    assert ranking.boards[0].ratings == ranking.boards[1].ratings
    assert ranking == rank_votes(frame, max_per_voter=40)


def test_the_cap_applies_to_counts():
    frame = with_heavy_voter()
    counted = frame.group_by(frame.columns).len("count")
    assert rank_votes(counted, max_per_voter=40).left_out == {"over the cap per voter": 260}


def test_voter_options_need_voters_that_exist():
    with pytest.raises(InputError, match=r"No vote was cast by v9\. The voters are: v0, v1\."):
        rank_votes(tournament(voters=2), without_voters=["v9"])
    with pytest.raises(InputError, match="name no voters"):
        rank_votes(tournament(), max_per_voter=5)


def test_very_many_voters_with_one_vote_each_are_as_good_as_independent():
    frame = tournament(size=50_000, models=100)
    found = figures(board(frame.with_row_index("voter"), elo=False), "error")
    assert found == pytest.approx(figures(board(frame, elo=False), "error"), rel=0.005)
