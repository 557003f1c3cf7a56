"""An occupation, then a pair of models, then a prompt: each the least shown that is left."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import cache
from itertools import combinations
from random import Random, SystemRandom
from typing import NamedTuple

from bafis.core.ranking import Ranking
from bafis_arena.pairing.doubt import pair_shares
from bafis_arena.pairing.ladder import Ladder
from bafis_arena.pairing.matches import Match, ModelPair, Offer, Seen, pair_of

Subject = str | int  # an occupation, or a prompt that has none


class Shelf(NamedTuple):
    """The prompts of one subject that have the same language and the same models."""

    language: str | None
    pairs: frozenset[ModelPair]
    prompts: Ladder[int]


class Chooser:
    """Not thread-safe, except for `learn`. Without a seed, chance comes from the system."""

    def __init__(
        self, offers: Iterable[Offer], *, adaptive: bool = False, seed: int | None = None
    ) -> None:
        self._adaptive = adaptive
        self._random = SystemRandom() if seed is None else Random(seed)
        self._shelves: dict[Subject, list[Shelf]] = defaultdict(list)
        self._shelf_of: dict[int, Shelf] = {}
        pairs_among = cache(lambda models: frozenset(combinations(sorted(models), 2)))
        for (subject, language, models), prompts in _alike(offers).items():
            shelf = Shelf(language, pairs_among(models), Ladder(prompts))
            self._shelves[subject].append(shelf)
            self._shelf_of.update(dict.fromkeys(prompts, shelf))

        shelves = [shelf for some in self._shelves.values() for shelf in some]
        self._pairs = sorted(frozenset().union(*{shelf.pairs for shelf in shelves}))
        self._pair_counts: Counter[ModelPair] = Counter()
        self._pair_shares: dict[ModelPair, float] = {}
        languages = {None, *(shelf.language for shelf in shelves)}
        self._subjects = {language: self._subjects_in(language) for language in languages}
        self._subjects_elsewhere = self._subjects_in("")  # for a language that no prompt has

    def choose(self, language: str | None, seen: Seen) -> Match | None:
        """The next match in a language (None: any); None only when all of them are seen.

        Nothing is counted until `shown` is called.
        """
        subjects = self._subjects.get(language, self._subjects_elsewhere)
        pairs = self._pairs_by_need()
        for _, subject in subjects.least_first(self._random):
            shelves = self._shelves_in(subject, language)
            for pair in pairs:
                prompt = self._least_shown_prompt(shelves, pair, seen)
                if prompt is not None:
                    occupation = subject if isinstance(subject, str) else None
                    return Match(prompt, occupation, self._shelf_of[prompt].language, pair)
        return None

    def shown(self, match: Match, times: int = 1) -> None:
        """Counts a match. Of one that is no longer on offer, the parts that still are count."""
        for subjects in (*self._subjects.values(), self._subjects_elsewhere):
            subjects.count(_subject(match), times)
        self._pair_counts[pair_of(*match.models)] += times
        if match.prompt in self._shelf_of:
            self._shelf_of[match.prompt].prompts.count(match.prompt, times)

    def learn(self, ranking: Ranking) -> None:
        if self._adaptive:
            self._pair_shares = pair_shares(ranking, self._pairs)

    def _subjects_in(self, language: str | None) -> Ladder[Subject]:
        return Ladder(subject for subject in self._shelves if self._shelves_in(subject, language))

    def _shelves_in(self, subject: Subject, language: str | None) -> list[Shelf]:
        shelves = self._shelves[subject]
        if language is None:
            return shelves
        return [shelf for shelf in shelves if shelf.language in (language, None)]

    def _pairs_by_need(self) -> list[ModelPair]:
        if shares := self._pair_shares:
            # In a race of exponential waits, each comes first in proportion to its rate.
            return sorted(self._pairs, key=lambda pair: self._random.expovariate(shares[pair]))
        return sorted(self._pairs, key=lambda pair: self._pair_counts[pair] + self._random.random())

    def _least_shown_prompt(self, shelves: list[Shelf], pair: ModelPair, seen: Seen) -> int | None:
        candidates = []
        for shelf in shelves:
            if pair in shelf.pairs:
                for count, prompt in shelf.prompts.least_first(self._random):
                    if (prompt, *pair) not in seen:
                        candidates.append((count, self._random.random(), prompt))
                        break
        return min(candidates)[-1] if candidates else None


def _subject(of: Offer | Match) -> Subject:
    return of.prompt if of.occupation is None else of.occupation


def _alike(offers: Iterable[Offer]) -> dict[tuple[Subject, str | None, frozenset[str]], list[int]]:
    prompts = defaultdict(list)
    for offer in offers:
        models = frozenset(offer.models)
        if len(models) > 1:
            prompts[_subject(offer), offer.language, models].append(offer.prompt)
    return prompts
