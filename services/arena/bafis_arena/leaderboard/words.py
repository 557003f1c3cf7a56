"""The leaderboard's sentences and numbers in the reader's language."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from bafis_arena.languages import LANGUAGES, strings

_UNITS = (("days", 86_400), ("hours", 3_600), ("minutes", 60))


class Words:
    def __init__(self, language: str) -> None:
        self._strings: dict[str, str] = strings(language)["leaderboard"]

    def __call__(self, key: str, **values: object) -> str:
        return self._strings[key].format(**values)

    def number(self, value: int) -> str:
        return f"{value:,}".replace(",", self("thousands"))

    def counted(self, noun: str, count: int) -> str:
        return self(f"{noun}_one" if count == 1 else noun, count=self.number(count))

    def listed(self, names: Sequence[str]) -> str:
        return self("list", most=", ".join(names[:-1]), last=names[-1])

    def language_name(self, code: str) -> str:
        """Its translated name, else the name that it gives itself, else its code."""
        return self._strings.get(f"language_{code}", LANGUAGES.get(code, code))

    def time(self, moment: datetime) -> str:
        return moment.strftime(self("time_format"))

    def age(self, age: timedelta) -> str:
        for unit, seconds in _UNITS:
            if (count := int(age.total_seconds() // seconds)) > 0:
                return self.counted(unit, count)
        return self("under_a_minute")
