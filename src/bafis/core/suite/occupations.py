"""Finds the occupation that a name stands for."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from bafis.core.suite.names import name_key, without_accents


@dataclass(frozen=True, slots=True)
class OccupationMatch:
    """`language` is that of the spelling, and None if several languages share it."""

    occupation: str
    category: str | None
    language: str | None


@dataclass(frozen=True, slots=True)
class Spelling:
    text: str
    occupation: str
    language: str | None
    is_alias: bool = False


class OccupationIndex:
    def __init__(self, spellings: Iterable[Spelling], categories: Mapping[str, str | None]) -> None:
        self.categories = categories
        self._spellings: dict[str, list[Spelling]] = defaultdict(list)
        for spelling in spellings:
            for key in {name_key(spelling.text), name_key(without_accents(spelling.text))}:
                self._spellings[key].append(spelling)

    def find(self, name: str) -> OccupationMatch | None:
        """An occupation's own name beats a form, and a form an alias; a tie is no match."""
        key = name_key(name)
        found = self._spellings.get(key, [])
        candidates = (
            {s.occupation for s in found if name_key(s.occupation) == key}
            or {s.occupation for s in found if not s.is_alias}
            or {s.occupation for s in found}
        )
        if len(candidates) != 1:
            return None
        (occupation,) = candidates
        languages = {s.language for s in found if s.occupation == occupation} - {None}
        language = languages.pop() if len(languages) == 1 else None
        return OccupationMatch(occupation, self.categories.get(occupation), language)
