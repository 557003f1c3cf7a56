"""Turns the chooser's matches into battles, and keeps its counts in step with the study."""

import secrets
import threading

from sqlalchemy import Connection, select

from bafis.core.ranking import Ranking
from bafis.core.study.schema import battles
from bafis_arena.battles.battle import Battle
from bafis_arena.battles.stock import Stock
from bafis_arena.pairing import Chooser, Match, Offer

IMAGES_A_SIDE = 4
ID_BYTES = 16
Seen = set[tuple[int, str, str]]  # a prompt and two models, sorted

# Never seeded: a voter who could foresee the sides would not be blind.
_chance = secrets.SystemRandom()


class Dealer:
    def __init__(self, stock: Stock, *, adaptive: bool, seed: int | None) -> None:
        self.stock = stock
        self._languages = stock.languages
        offers = [
            Offer(number, prompt.occupation, prompt.language, tuple(sorted(stock.shelves[number])))
            for number, prompt in stock.prompts.items()
        ]
        self._chooser = Chooser(offers, adaptive=adaptive, seed=seed)
        self._lock = threading.Lock()
        self._counted_up_to = 0
        self._counted_early: set[str] = set()

    def suits(self, battle: Battle, language: str) -> bool:
        return language not in self._languages or battle.prompt.language in (language, None)

    def deal(self, language: str, seen: Seen) -> tuple[int, Battle] | None:
        """A new battle with its prompt's id. Its match is added to `seen`."""
        wanted = language if language in self._languages else None
        with self._lock:
            while match := self._chooser.choose(wanted, seen):
                seen.add((match.prompt, *match.models))
                if battle := self._draw(match):
                    self._chooser.shown(match)
                    self._counted_early.add(battle.id)
                    return match.prompt, battle
        return None

    def drop(self, prompt: int, withdrawn: set[str]) -> None:
        """For withdrawals that come to light before the stock is read again."""
        with self._lock:
            self.stock.withdrawn.update(withdrawn)
            for images in self.stock.shelves[prompt].values():
                images[:] = [image for image in images if image not in withdrawn]

    def learn(self, ranking: Ranking) -> None:
        with self._lock:
            self._chooser.learn(ranking)

    def catch_up(self, connection: Connection) -> None:
        """Count what other processes have dealt.

        A row that PostgreSQL commits after a later one was read is missed until the next start,
        which costs the balance one showing.
        """
        query = (
            select(*battles.c["id", "battle", "prompt_id", "model_a", "model_b"])
            .where(battles.c.id > self._counted_up_to)
            .order_by(battles.c.id)
        )
        for number, battle, prompt_id, a, b in connection.execute(query):
            with self._lock:
                self._counted_up_to = number
                if battle in self._counted_early:
                    self._counted_early.remove(battle)
                elif prompt := self.stock.prompts.get(prompt_id):
                    pair = (min(a, b), max(a, b))
                    self._chooser.shown(Match(prompt_id, prompt.occupation, prompt.language, pair))

    def _draw(self, match: Match) -> Battle | None:
        left, right = _chance.sample(match.models, 2)
        shelf = self.stock.shelves[match.prompt]
        count = min(IMAGES_A_SIDE, len(shelf[left]), len(shelf[right]))
        if not count:
            return None
        sides = (tuple(_chance.sample(shelf[model], count)) for model in (left, right))
        prompt = self.stock.prompts[match.prompt]
        return Battle(secrets.token_hex(ID_BYTES), prompt, left, right, next(sides), next(sides))
