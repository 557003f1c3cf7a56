"""How numbers and names read, the same in sentences, tables and charts."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

LANGUAGES = {
    "ar": "Arabic",
    "de": "German",
    "en": "English",
    "es": "Spanish",
    "fr": "French",
    "it": "Italian",
    "ja": "Japanese",
    "ko": "Korean",
    "ru": "Russian",
    "zh": "Chinese",
}
CLASSES = {"latino_hispanic": "Latino Hispanic"}


@dataclass(frozen=True)
class Unit:
    factor: float
    decimals: int
    suffix: str = ""
    signed: bool = False

    def digits(self, value: float) -> str:
        rounded = round(value * self.factor, self.decimals) + 0.0  # Adding 0.0 drops a minus zero.
        sign = "+" if self.signed and rounded else ""
        return f"{rounded:{sign}.{self.decimals}f}".replace("-", "−")

    def number(self, value: float) -> str:
        return self.digits(value) + self.suffix

    def interval(self, low: float, high: float) -> str:
        if math.isnan(low) or math.isnan(high):
            return "no interval"
        between = " to " if self.signed or low < 0 else "–"
        return self.digits(low) + between + self.digits(high)

    def tick(self, value: float) -> str:
        return self.digits(value).rstrip("0").rstrip(".") + self.suffix


PERCENT = Unit(100, 1, "%")
POINTS = Unit(100, 1, signed=True)
SCORE = Unit(1, 3)


def language_name(code: str) -> str:
    return LANGUAGES.get(code, code)


def class_name(value: str) -> str:
    return CLASSES.get(value, value.replace("_", " ").title().replace("-", "–"))


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listing(items: Sequence[str]) -> str:
    if len(items) < 2:
        return "".join(items)
    return f"{', '.join(items[:-1])} and {items[-1]}"
