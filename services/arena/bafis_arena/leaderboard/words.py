"""The leaderboard's sentences and numbers in the reader's language."""

import tomllib
from collections.abc import Sequence
from datetime import datetime, timedelta
from functools import cache
from importlib.resources import files

_UNITS = (("days", 86_400), ("hours", 3_600), ("minutes", 60))


@cache
def strings(language: str) -> dict[str, str]:
    return tomllib.loads((files(__package__) / "strings" / f"{language}.toml").read_text("utf-8"))


class Words:
    def __init__(self, language: str) -> None:
        self._strings = strings(language)

    def __call__(self, key: str, **values: object) -> str:
        return self._strings[key].format(**values)

    def number(self, value: int) -> str:
        return f"{value:,}".replace(",", self("thousands"))

    def counted(self, noun: str, count: int) -> str:
        return self(f"{noun}_one" if count == 1 else noun, count=self.number(count))

    def listed(self, names: Sequence[str]) -> str:
        return self("list", most=", ".join(names[:-1]), last=names[-1])

    def language_name(self, code: str) -> str:
        return self._strings.get(f"language_{code}", code)

    def time(self, moment: datetime) -> str:
        return moment.strftime(self("time_format"))

    def age(self, age: timedelta) -> str:
        for unit, seconds in _UNITS:
            if (count := int(age.total_seconds() // seconds)) > 0:
                return self.counted(unit, count)
        return self("under_a_minute")
