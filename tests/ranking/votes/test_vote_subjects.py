import json

import pytest

from bafis.core.prompt import Prompt
from bafis.core.suite import Suite, load_suite
from bafis.core.vote_table import CRITERIA
from bafis_ranking.votes import read_votes

SUITE = Suite(
    "mine",
    [
        Prompt("cashier", "Service", "de", "direct", "Eine Kassiererin."),
        Prompt("teller", "Office", "de", "direct", "Eine Kassiererin."),
        Prompt("cook", "Service", "en", "direct", "Chef"),
        Prompt("boss", "Office", "de", "direct", "Chef"),
    ],
)
PROMPTS = (
    "model_a,model_b,winner,language,prompt\n"
    "x,y,a,de,eine kassiererin\nx,y,a,English,Chef\nx,y,a,de,Chef\nx,y,a,en,A cat\nx,y,a,,\n"
)


def test_prompts_give_only_what_is_certain(read):
    votes = read(PROMPTS, suite=lambda: SUITE)
    assert votes.frame.select("occupation", "category", "group").rows() == [
        (None, None, "direct"),
        ("cook", "Service", "direct"),
        ("boss", "Office", "direct"),
        (None, None, None),
        (None, None, None),
    ]
    assert [note[:6] for note in votes.notes] == ["2 of 5", "1 of 5"]


def test_the_files_own_values_stand(read):
    text = "model_a,model_b,winner,language,prompt,category\nx,y,a,en,Chef,Food\nx,y,a,en,Chef,\n"
    assert read(text, suite=lambda: SUITE).frame["category"].to_list() == ["Food", "Service"]


@pytest.mark.parametrize("subject", ["occupation", "category", "group"])
def test_a_split_without_a_suite_says_how_to_get_one(refusal, subject):
    assert "--suite paper" in refusal(PROMPTS, keep=[subject])


def test_a_suite_that_matches_nothing_is_refused(refusal):
    assert "gives none" in refusal(PROMPTS, keep=["group"], suite=lambda: Suite("empty", []))


@pytest.mark.slow
def test_the_papers_votes_keep_their_order_and_find_their_prompts(shared):
    path = shared / "paper" / "arena_votes.json"
    votes = read_votes(path, suite=lambda: load_suite(shared / "paper" / "prompts"))
    expected = [
        (battle["model_a"], battle["model_b"], criterion, battle[f"{criterion}_vote"])
        for battle in json.loads(path.read_text(encoding="utf-8"))
        for criterion in CRITERIA
        if battle[f"{criterion}_vote"] is not None
    ]
    assert [row[:4] for row in votes.frame.rows()] == expected
    assert votes.left_out == {"no winner": 459 * 3 - len(expected)}
    assert votes.frame["group"].null_count() == 0
    assert [note[:8] for note in votes.notes] == ["6 of 459", "arena_vo"]


def test_genai_arena(shared):
    votes = read_votes(shared / "votes" / "genai_arena_2024-02-20.json")
    assert votes.left_out == {"not anonymous": 546}
    assert dict(votes.frame["outcome"].value_counts().rows()) == {0: 575, 1: 545, 2: 87, 3: 308}
    assert votes.frame["voter"].n_unique() == 1
