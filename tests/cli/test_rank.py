import csv
import json
import re
from statistics import fmean

import polars as pl
import pytest

import bafis as package
from tests.conftest import run_bafis

pytestmark = pytest.mark.slow


def rows_of(path):
    with path.open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


@pytest.fixture(scope="module")
def paper_votes(shared):
    return shared / "paper" / "arena_votes.json"


@pytest.fixture(scope="module")
def paper(paper_votes, tmp_path_factory):
    done = run_bafis("rank", paper_votes, "--json", cwd=tmp_path_factory.mktemp("rank"))
    return json.loads(done.stdout)


def keyed(document):
    return {(r["criterion"], r["language"], r["model"]): r for r in document["ratings"]}


def test_all_cells_of_the_papers_table_6(paper, shared):
    ratings = keyed(paper)
    misses = [
        abs(ratings[row["criterion"], language, row["model"]][field] - float(cell))
        for row in rows_of(shared / "paper" / "table6.csv")
        for language in ("all", "en", "de")
        for field, prefix in (("elo", "elo"), ("rating", "bt"))
        if (cell := row[f"{prefix}_{language}"])
    ]
    assert len(misses) == len(ratings) * 2 == 84
    assert max(misses) < 0.6


def test_the_reference_ratings_and_errors(paper, shared):
    ratings = keyed(paper)
    for row in rows_of(shared / "paper" / "ratings_reference.csv"):
        found = ratings.pop((row["criterion"], row["language"], row["model"]))
        expected = [float(row[name]) for name in ("battles", "elo", "bt", "bt_se")]
        ours = [found[name] for name in ("battles", "elo", "rating", "error")]
        assert ours == pytest.approx(expected, abs=0.1)
    assert not ratings


def test_it_says_which_of_the_papers_leads_are_established(bafis, paper_votes):
    lines = bafis("rank", paper_votes).stdout.splitlines()

    def said(start, *parts):
        return any(line.startswith(start) and all(p in line for p in parts) for line in lines)

    assert said("dall-e-3 is judged least biased", "+90 ± 52", "midjourney-v6-1")
    assert said("flux-1-dev leads on quality")
    assert said("midjourney-v6-1 is judged least biased", "not separable", "+11 ± 73")
    assert said("stable-diffusion-3 is first on alignment", "not separable", "+8 ± 44")


def test_genai_arena_has_two_pools_and_the_published_ratings(bafis, shared):
    done = bafis("rank", shared / "votes" / "genai_arena_2024-02-20.json", "--json")
    document = json.loads(done.stdout)
    kinds = {(r["pool"], r["model"].rpartition("_")[2]) for r in document["ratings"]}
    assert sorted(kind for _, kind in kinds) == ["edition", "generation"]
    assert len({pool for pool, _ in kinds}) == 2
    (board,) = document["boards"]
    assert board["criterion"] == "overall"
    assert "never met" in " ".join(board["notes"] + document["warnings"])

    published = {
        row["key"]: float(row["Arena Elo rating (anony)"])
        for row in rows_of(shared / "votes" / "genai_arena_leaderboard.csv")
        if row["key"].endswith("_generation")
    }
    centre = fmean(published.values()) - 1000
    ours = {
        r["model"]: r["rating"] + centre for r in document["ratings"] if r["model"] in published
    }
    assert ours == pytest.approx(published, abs=0.5)


def test_the_papers_prompts_give_categories(bafis, shared, paper_votes):
    assert "--suite" in bafis("rank", paper_votes, "--by", "category", status=2).stderr
    suite = shared / "paper" / "prompts"
    bafis("rank", paper_votes, "--by", "category", "--suite", suite, "--out", "ratings.csv")
    frame = package.rank(paper_votes, by="category", suite=suite).to_frame()
    assert frame["category"].drop_nulls().n_unique() == 6


def test_the_api_returns_what_the_command_prints(paper, paper_votes):
    assert package.rank(paper_votes) == paper
    without_elo = [rating | {"elo": None} for rating in paper["ratings"]]
    assert package.rank(paper_votes, elo=False)["ratings"] == without_elo
    records = json.loads(paper_votes.read_text(encoding="utf-8"))
    assert package.rank(records)["ratings"] == paper["ratings"]


def test_files_for_a_paper(bafis, paper, paper_votes, tmp_path):
    for name in ("ratings.csv", "ratings.tex", "ratings.html"):
        bafis("rank", paper_votes, "--out", name)
    table = pl.read_csv(tmp_path / "ratings.csv")
    assert table["rating"].to_list() == pytest.approx([r["rating"] for r in paper["ratings"]])
    assert r"bias & all & dall-e-3 & 199" in (tmp_path / "ratings.tex").read_text(encoding="utf-8")
    assert "not separable" in (tmp_path / "ratings.html").read_text(encoding="utf-8")


def test_flags_map_columns_and_leave_out_voters(bafis, tmp_path):
    rows = ["x,y,1,ann"] * 6 + ["x,y,2,ann"] * 2 + ["x,y,2,bot"] * 50
    (tmp_path / "v.csv").write_text("one,two,pick,who\n" + "\n".join(rows))
    roles = ["model_a=one", "model_b=two", "winner=pick", "voter=who", "a_wins=1", "b_wins=2"]
    arguments = ["rank", "v.csv", "--json", *(f"--column={role}" for role in roles)]
    assert "bot" in bafis(*arguments).stderr
    first, second = json.loads(bafis(*arguments, "--without-voter", "bot").stdout)["ratings"]
    assert first["model"] == "x"
    assert first["rating"] - second["rating"] == pytest.approx(190.85, abs=0.01)  # 400 log 3


def test_winners_and_losers_tell_nothing_of_sides():
    votes = {
        "winner": ["x", "x", "y", "y", "z", "z"] * 9,
        "loser": ["y", "z", "x", "z", "x", "y"] * 9,
    }
    assert package.rank(votes)["boards"][0]["position_bias"] is None


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ([], "bafis rank VOTES"),
        (["absent.csv"], "absent.csv"),
        (["v.csv"], "line 3"),
        (["v.csv", "--out", "v.csv"], "would replace the votes"),
        (["v.csv", "--column", "winner"], "has no '='"),
    ],
)
def test_mistakes_are_named(bafis, tmp_path, arguments, complaint):
    (tmp_path / "v.csv").write_text("model_a,model_b,winner\nx,y,model_a\nx,y,perhaps\n")
    assert complaint in bafis("rank", *arguments, status=2).stderr


def test_values_are_read_and_narrow_intervals_share_their_decimals(bafis, tmp_path):
    text = "left,right,winner,count\noak,elm,mine,3000000\noak,elm,yours,1000000\n"
    (tmp_path / "votes.csv").write_text(text)
    done = bafis("rank", tmp_path / "votes.csv", "--value", "mine=a", "--value", "yours=b")
    assert re.search(r"oak +1095\.42 +1095\.23–1095\.62", done.stdout)
