"""From the names that a user types to the models, languages or groups of a study."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches

import polars as pl

from bafis.core.errors import InputError
from bafis.core.prompt import NEUTRAL_GROUPS
from bafis.core.suite.names import name_key, parse_group, parse_language
from bafis_metrics.measures.bias.splits import NEUTRAL

KEYS = ("model", "language", "group")
PARSERS = {"language": parse_language, "group": parse_group}
MOST_LISTED = 40


@dataclass(frozen=True)
class Sides:
    key: str
    a: str
    b: str


def find_sides(samples: pl.DataFrame, a: str, b: str) -> Sides:
    first, second = _readings(samples, a), _readings(samples, b)
    keys = [key for key in first if key in second]
    if not keys:
        raise InputError(
            f"{a!r} is a {' or '.join(first)} and {b!r} is a {' or '.join(second)}.",
            "Compare two of one kind; --model, --language and --group narrow the comparison.",
        )
    if len(keys) > 1:
        raise InputError(
            f"{a!r} and {b!r} could be {' or '.join(f'{key}s' for key in keys)}.",
            f"Say which, as in {keys[0]}={a}.",
        )
    (key,) = keys
    if first[key] == second[key]:
        raise InputError(
            f"Both sides are {first[key]}.", f"Choose two: {_choices(samples, key, a)}."
        )
    return Sides(key, first[key], second[key])


def find_filters(
    samples: pl.DataFrame, filters: Mapping[str, Sequence[str]], sides: Sides
) -> dict[str, list[str]]:
    if filters.get(sides.key):
        raise InputError(f"Two {sides.key}s are being compared.", f"Leave out --{sides.key}.")
    return {
        key: [value for name in names for value in _filter_values(samples, key, name)]
        for key, names in filters.items()
        if names
    }


def _filter_values(samples: pl.DataFrame, key: str, name: str) -> Sequence[str]:
    if found := _find(samples, key, name):
        return [found]
    if (key, name) == ("group", NEUTRAL):
        return NEUTRAL_GROUPS
    raise InputError(f"The study has no {key} {name!r}.", f"It has {_choices(samples, key, name)}.")


def _readings(samples: pl.DataFrame, text: str) -> dict[str, str]:
    """What the text could name, by kind. A model's own name may hold an equals sign."""
    if found := {key: name for key in KEYS if (name := _find(samples, key, text))}:
        return found
    key, marked, name = text.partition("=")
    if marked and key in KEYS:
        if value := _find(samples, key, name):
            return {key: value}
        raise InputError(
            f"The study has no {key} {name!r}.", f"It has {_choices(samples, key, name)}."
        )
    there = "; ".join(_choices(samples, key, text) for key in KEYS)
    raise InputError(f"The study has no model, language or group {text!r}.", f"It has {there}.")


def _values(samples: pl.DataFrame, key: str) -> list[str]:
    return samples[key].drop_nulls().unique().sort().to_list()


def _find(samples: pl.DataFrame, key: str, name: str) -> str | None:
    values = _values(samples, key)
    for spelling in (name, PARSERS[key](name) if key in PARSERS else None):
        if spelling in values:
            return spelling
    alike = [value for value in values if name_key(value) == name_key(name)]
    if key == "category" and name and not alike:
        alike = [value for value in values if name_key(value).startswith(name_key(name))]
    return alike[0] if len(alike) == 1 else None


def _choices(samples: pl.DataFrame, key: str, name: str) -> str:
    values = _values(samples, key)
    plural = "categories" if key == "category" else f"{key}s"
    if len(values) > MOST_LISTED:
        close = get_close_matches(name, values, 5, cutoff=0)
        return f"{len(values):,} {plural}, such as {', '.join(close)}"
    return f"the {plural} {', '.join(values)}" if values else f"no {plural}"
