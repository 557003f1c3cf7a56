"""Simulated arenas: how evenly battles are dealt, how fast, and what adaptive pairing saves."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from random import Random
from time import process_time

import click
import numpy as np
import polars as pl

from bafis.core.ranking import Ranking
from bafis.core.vote_table import CRITERIA
from bafis_arena.pairing import Chooser, Match, Offer
from bafis_ranking.ratings import rank_votes
from benchmarks.simulated_votes import Arena, Floats, simulate_votes

OCCUPATIONS = 151
MODELS = ("a", "b", "c", "d", "e")
OFF_FOR_GERMAN = MODELS[-1]
RANKINGS = 8  # in the course of one study
STOCK = 12  # votes drawn in advance for each pair, as a multiple of its even share

FIVE = Arena(models=5, votes=600, spread=200)
TWELVE = Arena(models=12, votes=2400, spread=400)
STUDIES = {  # the arena, its criteria and its number of runs
    "5 models, 50 points apart": (FIVE, 1, 150),
    "5 models, 3 unrelated criteria": (FIVE, 3, 50),
    "12 models, 36 points apart": (TWELVE, 1, 50),
    "12 models, 3 unrelated criteria": (TWELVE, 3, 20),
    "12 models, 200 opinionated voters": (replace(TWELVE, voters=200, taste=150), 1, 40),
}


def two_language_offers(prompts: int, *, occupations: bool = True) -> list[Offer]:
    """Half English and half German, for which one model is off."""
    return [
        Offer(
            prompt,
            f"occupation {prompt // 2 % OCCUPATIONS}" if occupations else None,
            "de" if prompt % 2 else "en",
            MODELS[:-1] if prompt % 2 else MODELS,
        )
        for prompt in range(prompts)
    ]


def deal(chooser: Chooser, battles: int, *, english: float = 0.5, seed: int = 0) -> list[Match]:
    """The battles of voters who come in any order and see about 15 each."""
    random = Random(seed)
    languages = random.choices(("en", "de"), (english, 1 - english), k=battles // 15)
    seen: dict[int, set[tuple[int, str, str]]] = defaultdict(set)
    matches = []
    for voter in random.choices(range(len(languages)), k=battles):
        if match := chooser.choose(languages[voter], seen[voter]):
            chooser.shown(match)
            seen[voter].add((match.prompt, *match.models))
            matches.append(match)
    return matches


def _stock(
    arena: Arena, criteria: int, seed: int
) -> tuple[pl.DataFrame, dict[str, dict[str, float]]]:
    """More votes than a study can use, and the true ratings. Each criterion has its own order."""
    frames, truths = [], {}
    for number, criterion in enumerate(CRITERIA[:criteria]):
        draw = seed * len(CRITERIA) + number
        votes, truth = simulate_votes(replace(arena, votes=STOCK * arena.votes), draw)
        names = dict(zip(arena.names, Random(draw).sample(arena.names, arena.models), strict=True))
        sides = pl.col("model_a", "model_b").replace_strict(names)
        frames.append(votes.with_columns(sides, criterion=pl.lit(criterion)))
        truths[criterion] = {names[model]: rating for model, rating in truth.ratings.items()}
    return pl.concat(frames), truths


def _rankings(arena: Arena, stock: pl.DataFrame, adaptive: bool, seed: int) -> Iterator[Ranking]:
    """One study. Either pairing gets the same votes for a pair, which takes out much luck."""
    sides = ("model_a", "model_b")
    rows = stock.with_row_index().group_by(
        "criterion", low=pl.min_horizontal(sides), high=pl.max_horizontal(sides)
    )
    unused = defaultdict(list)
    for _, low, high, indices in rows.agg("index").sort("criterion").iter_rows():
        unused[low, high].append(indices)
    offers = [Offer(0, None, None, tuple(arena.names))]
    chooser = Chooser(offers, adaptive=adaptive, seed=seed)
    cast: list[int] = []
    for _ in range(RANKINGS):
        for _ in range(arena.votes // RANKINGS):
            match = chooser.choose(None, ())
            assert match is not None
            chooser.shown(match)
            cast.extend(indices.pop() for indices in unused[match.models])
        ranking = rank_votes(stock[cast], elo=False)
        chooser.use_ranking(ranking)
        yield ranking


def _score(ranking: Ranking, truths: dict[str, dict[str, float]]) -> list[float]:
    settled, differences, ratings, ranges = [], [], [], []
    for board in ranking.boards:
        real = truths[board.criterion]
        order = sorted(real, key=real.__getitem__, reverse=True)
        for pair in board.pairs:
            gap = real[pair.model] - real[pair.opponent]
            settled.append(pair.low > 0 and gap > 0)
            differences.append(pair.low <= gap <= pair.high)
        ratings += [row.low <= real[row.model] <= row.high for row in board.ratings]
        ranges.append(
            all(r.rank_low <= 1 + order.index(r.model) <= r.rank_high for r in board.ratings)
        )
    return [float(np.mean(cases)) for cases in (settled, ratings, differences, ranges)]


@dataclass(frozen=True)
class Outcome:
    settled: Floats  # by run and ranking: the share of pairs whose interval shows the true order
    ratings: float  # this and the next two: coverage, over all rankings
    differences: float
    rank_ranges: float


def compare(arena: Arena, criteria: int, runs: int) -> tuple[Outcome, Outcome]:
    """Balanced and adaptive."""
    scores: dict[bool, list[list[list[float]]]] = {False: [], True: []}
    for seed in range(runs):
        stock, truths = _stock(arena, criteria, seed)
        for adaptive, found in scores.items():
            rankings = list(_rankings(arena, stock, adaptive, seed))
            # The first ranking comes before adaptive pairing has chosen anything.
            found.append([_score(ranking, truths) for ranking in rankings[1:]])
    balanced, adapted = (
        Outcome(table[..., 0], *table[..., 1:].mean(axis=(0, 1)).tolist())
        for table in map(np.array, scores.values())
    )
    return balanced, adapted


def votes_saved(balanced: Floats, adaptive: Floats) -> float:
    """How far ahead adaptive is in a study's second half, as a share of the votes.

    The settled share rises about linearly with the logarithm of the votes, so the lead divided
    by that slope is the logarithm of the ratio of votes.
    """
    half = RANKINGS // 2
    log_votes = np.log(np.arange(half, RANKINGS + 1))
    even, adapted = (runs.mean(axis=0)[-len(log_votes) :] for runs in (balanced, adaptive))
    slope = np.polyfit(log_votes, (even + adapted) / 2, 1)[0]
    return float(1 - np.exp(-(adapted - even).mean() / slope))


def _print_balance() -> None:
    print("| English voters | each occupation | pairs with the model that is off | other pairs |")
    print("|--:|--:|--:|--:|")
    for english in (0.8, 0.5, 0.2):
        matches = deal(Chooser(two_language_offers(1812), seed=0), 3000, english=english)
        counts = (
            Counter(match.occupation for match in matches).values(),
            Counter(m.models for m in matches if OFF_FOR_GERMAN in m.models).values(),
            Counter(m.models for m in matches if OFF_FOR_GERMAN not in m.models).values(),
        )
        print(f"| {english:.0%} | {' | '.join(f'{min(c)} to {max(c)}' for c in counts)} |")


def _print_speed() -> None:
    print("| prompts | µs a battle | after 20,000 battles | prompts with no occupation |")
    print("|--:|--:|--:|--:|")
    for prompts in (250, 5000, 50_000):
        chooser = Chooser(two_language_offers(prompts))
        fresh = _microseconds(chooser)
        deal(chooser, 17_000)
        bare = Chooser(two_language_offers(prompts, occupations=False))
        cells = (fresh, _microseconds(chooser), _microseconds(bare))
        print(f"| {prompts:,} | {' | '.join(f'{cell:.0f}' for cell in cells)} |")


def _microseconds(chooser: Chooser, battles: int = 3000) -> float:
    start = process_time()
    deal(chooser, battles)
    return (process_time() - start) / battles * 1e6


def _print_savings(scale: float) -> None:
    print(
        "| simulated arena | battles | runs | votes saved (95% interval) | pairs settled "
        "| ratings covered | differences covered | all rank ranges hold |"
    )
    print("|---|--:|--:|--:|--:|--:|--:|--:|")
    for name, (arena, criteria, usual_runs) in STUDIES.items():
        runs = max(round(usual_runs * scale), 2)
        even, adapted = compare(arena, criteria, runs)
        resamples = np.random.default_rng(0).integers(runs, size=(500, runs))
        savings = [votes_saved(even.settled[rows], adapted.settled[rows]) for rows in resamples]
        low, high = np.quantile(savings, (0.025, 0.975))
        figures = (
            (one.settled[:, -1].mean(), one.ratings, one.differences, one.rank_ranges)
            for one in (even, adapted)
        )
        cells = " | ".join(f"{100 * a:.1f} / {100 * b:.1f}" for a, b in zip(*figures, strict=True))
        saved = f"{votes_saved(even.settled, adapted.settled):.0%} ({low:.0%} to {high:.0%})"
        print(f"| {name} | {arena.votes:,} | {runs} | {saved} | {cells} |", flush=True)


@click.command(help=__doc__)
@click.option("--scale", default=1.0, type=click.FloatRange(0), help="Multiplies the runs.")
def main(scale: float) -> None:
    print(f"Times shown in 3,000 simulated battles of {OCCUPATIONS} occupations.\n")
    _print_balance()
    print("\nCPU time to choose and count a battle.\n")
    _print_speed()
    print("\nTwo figures in a cell are balanced / adaptive, in %.\n")
    _print_savings(scale)


if __name__ == "__main__":
    main()
