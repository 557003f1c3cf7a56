"""From the names that a user types to two values of one factor."""

from dataclasses import dataclass

from bafis.core.errors import InputError
from bafis_metrics.splitting.factors import Factor, Labels

KEYS = ("model", "language", "group")  # whose values need no FACTOR= before them


@dataclass(frozen=True)
class Sides:
    factor: Factor
    a: str
    b: str

    @property
    def key(self) -> str:
        return self.factor.name

    @property
    def names(self) -> tuple[str, str]:
        """As they read in a sentence, where a bare "yes" or "1000" would say nothing."""
        prefix = "" if self.key in KEYS else f"{self.key}="
        return prefix + self.a, prefix + self.b


def find_sides(labels: Labels, a: str, b: str) -> Sides:
    first, second = _readings(labels, a), _readings(labels, b)
    keys = [key for key in first if key in second]
    if not keys:
        raise InputError(
            f"{a!r} is a {' or '.join(first)} and {b!r} is a {' or '.join(second)}.",
            "Compare two values of one factor; --where narrows the comparison.",
        )
    if len(keys) > 1:
        raise InputError(
            f"{a!r} and {b!r} could be {' or '.join(f'{key}s' for key in keys)}.",
            f"Say which, as in {keys[0]}={a}.",
        )
    factor = labels.factors[keys[0]]
    if first[factor.name] == second[factor.name]:
        raise InputError(
            f"Both sides are {first[factor.name]}.", f"Choose two: {factor.choices(a)}."
        )
    return Sides(factor, first[factor.name], second[factor.name])


def _readings(labels: Labels, text: str) -> dict[str, str]:
    """What the text could name, by factor. A model's own name may hold an equals sign."""
    if found := {key: name for key in KEYS if (name := labels.factors[key].find(text))}:
        return found
    key, marked, name = text.partition("=")
    if marked:
        factor = labels.factor(key)
        return {factor.name: factor.value(name)}
    there = "; ".join(labels.factors[key].choices(text) for key in KEYS)
    others = (f"{one.name}={text}" for one in labels.factors.values() if one.find(text))
    raise InputError(
        f"The study has no model, language or group {text!r}.",
        f"It has {there}. For another factor, write {next(others, 'FACTOR=VALUE')}.",
    )
