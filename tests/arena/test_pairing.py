from collections import Counter
from itertools import combinations, pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bafis.core.ranking import Board, Pair, Ranking
from bafis_arena.pairing import Chooser, Match, Offer
from benchmarks.arena_pairing import (
    FIVE,
    MODELS,
    OFF_FOR_GERMAN,
    compare,
    deal,
    two_language_offers,
    votes_saved,
)

PAIRS = list(combinations(MODELS, 2))


def board(p_values, language="all"):
    pairs = [
        Pair(model=b, opponent=a, battles=9, win_rate=0.6, difference=1, low=0, high=2, p_value=p)
        for (a, b), p in p_values.items()
    ]
    by = {"language": language}
    return Board(criterion="bias", by=by, battles=90, ratings=[], pairs=pairs, method="")


def only_unsure(pair, language="all"):
    return board({other: float(other == pair) for other in PAIRS}, language)


def dealt_after(boards, *, adaptive=True, battles=3000):
    chooser = Chooser(two_language_offers(604), adaptive=adaptive, seed=0)
    chooser.use_ranking(Ranking(boards=boards))
    return deal(chooser, battles, english=1)


def unevenness(items):
    counts = Counter(items).values()
    return max(counts) / min(counts)


@pytest.mark.parametrize("seed", range(3))
def test_3000_battles_stay_balanced_with_a_model_off_for_german(seed):
    matches = deal(Chooser(two_language_offers(1812), seed=seed), 3000, seed=seed)

    assert len(matches) == 3000
    assert len({match.occupation for match in matches}) == 151
    assert unevenness(match.occupation for match in matches) <= 1.25
    assert {match.models for match in matches} == set(PAIRS)
    assert unevenness(match.models for match in matches) <= 1.05
    assert {m.language for m in matches if OFF_FOR_GERMAN in m.models} == {"en"}


def test_an_occupation_of_one_language_is_shown_as_often_as_the_others():
    offers = [*two_language_offers(302), Offer(302, "midwife", "de", ("a", "b"))]
    matches = deal(Chooser(offers, seed=0), 3000)
    assert len({match.occupation for match in matches}) == 152
    assert unevenness(match.occupation for match in matches) <= 1.25


def test_prompts_take_turns_and_those_with_no_occupation_count_as_their_own():
    offers = [Offer(n, "nurse" if n < 4 else None, "en", MODELS) for n in range(6)]
    counts = Counter(match.prompt for match in deal(Chooser(offers, seed=0), 120, english=1))
    assert counts == {0: 10, 1: 10, 2: 10, 3: 10, 4: 40, 5: 40}


def test_only_a_seed_repeats_the_order():
    def order(seed):
        return deal(Chooser(two_language_offers(302), seed=seed), 302)

    assert order(1) == order(1) != order(2)
    assert order(None) != order(None)


def test_one_battle_does_not_tell_the_next():
    offers = [Offer(n, f"job {n}", "en", MODELS) for n in range(10)]
    matches = deal(Chooser(offers, seed=0), 3000, english=1)
    for part in ([m.models for m in matches], [m.occupation for m in matches]):
        assert max(Counter(pairwise(part)).values()) < 60  # a fixed order gives 300


OFFERS = st.lists(
    st.tuples(
        st.sampled_from(["nurse", "pilot", None]),
        st.sampled_from(["en", "de", None]),
        st.lists(st.sampled_from(MODELS), max_size=5).map(tuple),
    ),
    max_size=10,
).map(lambda rows: [Offer(prompt, *row) for prompt, row in enumerate(rows)])


@settings(derandomize=True, deadline=None)
@given(OFFERS, st.sampled_from(["en", "de", "fr", None]), st.booleans())
def test_a_voter_gets_every_battle_of_their_language_exactly_once(offers, language, adaptive):
    expected = [
        Match(offer.prompt, offer.occupation, offer.language, pair)
        for offer in offers
        if language is None or offer.language in (language, None)
        for pair in combinations(sorted(set(offer.models)), 2)
    ]
    chooser = Chooser(offers, adaptive=adaptive, seed=0)
    chooser.use_ranking(Ranking(boards=[only_unsure(("a", "b"))]))
    seen, matches = set(), []
    for _ in expected:
        match = chooser.choose(language, seen)
        chooser.shown(match)
        seen.add((match.prompt, *match.models))
        matches.append(match)

    assert Counter(matches) == Counter(expected)
    assert chooser.choose(language, seen) is None


def test_what_is_no_longer_on_offer_still_counts_for_its_occupation_and_pair():
    offers = [Offer(1, "nurse", "en", ("a", "b", "c")), Offer(2, "pilot", "en", ("a", "b", "c"))]
    chooser = Chooser(offers, seed=0)
    for _ in range(50):
        chooser.shown(Match(7, "nurse", "fr", ("b", "a")))
        chooser.shown(Match(8, "lamplighter", "en", ("a", "c")))
    chooser.shown(Match(9, None, None, ("gone", "lost")))

    for _ in range(50):
        match = chooser.choose("en", ())
        assert match == Match(2, "pilot", "en", ("b", "c"))
        chooser.shown(match)
    assert len({chooser.choose("en", ()) for _ in range(100)}) == 6  # all have drawn level


class CountedLookups:
    lookups = 0

    def __contains__(self, battle):
        self.lookups += 1
        return False


@pytest.mark.parametrize("occupations", [True, False])
def test_a_choice_looks_at_one_prompt_however_many_there_are(occupations):
    chooser = Chooser(two_language_offers(10_000, occupations=occupations), seed=0)
    seen = CountedLookups()
    for _ in range(500):
        chooser.shown(chooser.choose("de", seen))
    assert seen.lookups == 500


def test_adaptive_prefers_the_unsure_pair_but_starves_no_pair_or_occupation():
    matches = dealt_after([only_unsure(("b", "d"))])
    counts = Counter(match.models for match in matches)

    assert counts[("b", "d")] > 2000
    assert min(counts[pair] for pair in PAIRS) > 45  # the floor is 75 on average
    assert unevenness(match.occupation for match in matches) <= 1.25


def test_adaptive_weighs_every_criterion():
    matches = dealt_after([only_unsure(("a", "b")), only_unsure(("d", "e"))])
    counts = Counter(match.models for match in matches)
    assert min(counts[("a", "b")], counts[("d", "e")]) > 1000


def test_adaptive_turns_to_a_model_that_the_ranking_lacks():
    matches = dealt_after([board({pair: 1e-6 for pair in PAIRS if "e" not in pair})])
    assert sum("e" in match.models for match in matches) > 2400


@pytest.mark.parametrize(
    "boards",
    [[], [only_unsure(("a", "b"), "de")], [only_unsure(None)], [board({("x", "y"): 0.5})]],
    ids=["no boards", "no pooled board", "no doubt left", "other models"],
)
def test_adaptive_is_balanced_without_a_ranking_that_helps(boards):
    assert dealt_after(boards, battles=300) == dealt_after([], adaptive=False, battles=300)


def test_balanced_ignores_the_ranking():
    matches = dealt_after([only_unsure(("a", "b"))], adaptive=False, battles=300)
    assert Counter(match.models for match in matches) == dict.fromkeys(PAIRS, 30)


def test_the_saving_is_read_off_two_learning_curves():
    votes = np.arange(2, 9)[None]
    assert votes_saved(0.2 * np.log(votes), 0.2 * np.log(votes / 0.75)) == pytest.approx(0.25)


@pytest.mark.slow
def test_intervals_still_cover_under_adaptive_pairing():
    _, adaptive = compare(FIVE, criteria=1, runs=30)
    assert 0.91 < adaptive.ratings < 0.99
    assert 0.91 < adaptive.differences < 0.99
    assert adaptive.rank_ranges > 0.93
