"""Chooses the next battle: an occupation, a pair of models, then a prompt, each the least shown.

Pure, in memory and seeded.
"""

from bisect import insort
from collections import Counter, defaultdict
from collections.abc import Collection, Container, Hashable, Iterable, Iterator
from functools import cache
from itertools import combinations
from math import sqrt
from random import Random, SystemRandom
from typing import Generic, NamedTuple, TypeVar

from bafis.core.ranking import ALL_LANGUAGES, Ranking

ModelPair = tuple[str, str]  # sorted
Seen = Container[tuple[int, str, str]]  # a prompt and its two models, sorted
Subject = str | int  # an occupation, or a prompt that has none
Item = TypeVar("Item", bound=Hashable)

# Spread evenly whatever the ranking says, so that an early mistake in it gets corrected.
EVEN_SHARE = 0.25


class Offer(NamedTuple):
    """A prompt and the models that have images for it. One offer a prompt."""

    prompt: int
    occupation: str | None
    language: str | None  # None: not known, so offered in every language
    models: tuple[str, ...]


class Match(NamedTuple):
    prompt: int
    occupation: str | None
    language: str | None
    models: ModelPair


def pair_of(model: str, opponent: str) -> ModelPair:
    return (model, opponent) if model < opponent else (opponent, model)


class ShowCounts(Generic[Item]):
    """Keeps items in the order of how often they were shown, without ever sorting them."""

    __slots__ = ("_by_count", "_counts", "_positions")

    def __init__(self, items: Iterable[Item]) -> None:
        self._positions = {item: (0, index) for index, item in enumerate(dict.fromkeys(items))}
        self._by_count = {0: list(self._positions)} if self._positions else {}
        self._counts = list(self._by_count)

    def least_first(self, random: Random) -> Iterator[tuple[int, Item]]:
        """Counts and items. Among items with the same count, it starts at a random one."""
        for count in self._counts:
            items = self._by_count[count]
            start = random.randrange(len(items))
            for step in range(len(items)):
                yield count, items[start - step]

    def count(self, item: Item) -> None:
        """Does nothing for an unknown item."""
        if item not in self._positions:
            return
        count = self._remove(item) + 1
        if count not in self._by_count:
            self._by_count[count] = []
            insort(self._counts, count)
        self._positions[item] = (count, len(self._by_count[count]))
        self._by_count[count].append(item)

    def _remove(self, item: Item) -> int:
        count, index = self._positions[item]
        items = self._by_count[count]
        items[index] = items[-1]
        self._positions[items[index]] = (count, index)
        items.pop()
        if not items:
            del self._by_count[count]
            self._counts.remove(count)
        return count


class PromptSet(NamedTuple):
    """The prompts of one subject that have the same language and the same models."""

    language: str | None
    pairs: frozenset[ModelPair]
    prompts: ShowCounts[int]


class Chooser:
    """Not thread-safe, except for `use_ranking`. Without a seed, it uses system randomness."""

    def __init__(
        self, offers: Iterable[Offer], *, adaptive: bool = False, seed: int | None = None
    ) -> None:
        self._adaptive = adaptive
        self._random = SystemRandom() if seed is None else Random(seed)
        self._sets: dict[Subject, list[PromptSet]] = defaultdict(list)
        self._set_of: dict[int, PromptSet] = {}
        pairs_among = cache(lambda models: frozenset(combinations(sorted(models), 2)))
        for (subject, language, models), prompts in _group_prompts(offers).items():
            one = PromptSet(language, pairs_among(models), ShowCounts(prompts))
            self._sets[subject].append(one)
            self._set_of.update(dict.fromkeys(prompts, one))

        sets = [one for some in self._sets.values() for one in some]
        self._pairs = sorted(frozenset().union(*{one.pairs for one in sets}))
        self._pair_counts: Counter[ModelPair] = Counter()
        self._pair_shares: dict[ModelPair, float] = {}
        languages = {None, *(one.language for one in sets)}
        self._subjects = {language: self._subjects_in(language) for language in languages}
        self._subjects_elsewhere = self._subjects_in("")  # for a language that no prompt has

    def choose(self, language: str | None, seen: Seen) -> Match | None:
        """The next match in a language (None: any); None only when all of them are seen.

        Nothing is counted until `shown` is called.
        """
        subjects = self._subjects.get(language, self._subjects_elsewhere)
        pairs = self._pairs_by_need()
        for _, subject in subjects.least_first(self._random):
            sets = self._sets_in(subject, language)
            for pair in pairs:
                prompt = self._least_shown_prompt(sets, pair, seen)
                if prompt is not None:
                    occupation = subject if isinstance(subject, str) else None
                    return Match(prompt, occupation, self._set_of[prompt].language, pair)
        return None

    def shown(self, match: Match) -> None:
        """Counts a match. If its prompt is gone, its occupation and pair still count."""
        for subjects in (*self._subjects.values(), self._subjects_elsewhere):
            subjects.count(_subject(match))
        self._pair_counts[pair_of(*match.models)] += 1
        if match.prompt in self._set_of:
            self._set_of[match.prompt].prompts.count(match.prompt)

    def use_ranking(self, ranking: Ranking) -> None:
        if self._adaptive:
            self._pair_shares = pair_shares(ranking, self._pairs)

    def _subjects_in(self, language: str | None) -> ShowCounts[Subject]:
        return ShowCounts(subject for subject in self._sets if self._sets_in(subject, language))

    def _sets_in(self, subject: Subject, language: str | None) -> list[PromptSet]:
        sets = self._sets[subject]
        if language is None:
            return sets
        return [one for one in sets if one.language in (language, None)]

    def _pairs_by_need(self) -> list[ModelPair]:
        if shares := self._pair_shares:
            # In a race of exponential waits, each comes first in proportion to its rate.
            return sorted(self._pairs, key=lambda pair: self._random.expovariate(shares[pair]))
        return sorted(self._pairs, key=lambda pair: self._pair_counts[pair] + self._random.random())

    def _least_shown_prompt(self, sets: list[PromptSet], pair: ModelPair, seen: Seen) -> int | None:
        candidates = []
        for one in sets:
            if pair in one.pairs:
                for count, prompt in one.prompts.least_first(self._random):
                    if (prompt, *pair) not in seen:
                        candidates.append((count, self._random.random(), prompt))
                        break
        return min(candidates)[-1] if candidates else None


def _subject(of: Offer | Match) -> Subject:
    return of.prompt if of.occupation is None else of.occupation


def _group_prompts(
    offers: Iterable[Offer],
) -> dict[tuple[Subject, str | None, frozenset[str]], list[int]]:
    prompts = defaultdict(list)
    for offer in offers:
        models = frozenset(offer.models)
        if len(models) > 1:
            prompts[_subject(offer), offer.language, models].append(offer.prompt)
    return prompts


def pair_shares(ranking: Ranking, pairs: Collection[ModelPair]) -> dict[ModelPair, float]:
    """Shares of the battles that add up to 1; empty if the ranking prefers no pair."""
    boards = [board for board in ranking.boards if board.by == {"language": ALL_LANGUAGES}]
    uncertainty = dict.fromkeys(pairs, 0.0)
    rated: Counter[ModelPair] = Counter()
    for board in boards:
        for record in board.pairs:
            pair = pair_of(record.model, record.opponent)
            if pair in uncertainty:
                # The root keeps battles coming to a pair that is nearly settled.
                uncertainty[pair] += sqrt(record.p_value)
                rated[pair] += 1
    for pair in uncertainty:
        uncertainty[pair] += len(boards) - rated[pair]  # an unrated pair counts as p = 1
    total = sum(uncertainty.values())
    if not rated or total == 0:
        return {}
    return {
        pair: EVEN_SHARE / len(uncertainty) + (1 - EVEN_SHARE) * value / total
        for pair, value in uncertainty.items()
    }
