"""The thresholds file: a list of rules, each a choice of figures and the limits on them."""

import difflib
import tomllib
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    field_validator,
    model_validator,
)

from bafis.core.errors import InputError
from bafis.core.phrases import first_few
from bafis.core.results import SPLIT_KEYS
from bafis.core.suite.names import group_name, language_name, name_key
from bafis.core.tables.names import quoted
from bafis.core.toml_file import read_toml
from bafis_metrics.measures.table import MEASURES, find_measure

MAX_FILE_BYTES = 100_000
NAMES_SHOWN = 8
SEE_FORMAT = "`bafis check --help` shows the format."
SELECTORS = ("attribute", "value", "instrument", "reference", *SPLIT_KEYS)
DIRECTED = [name for name, one in MEASURES.items() if one.better and one.needs != "votes"]
KEYS_MEANT = {"limit": "max", "threshold": "max", "tolerance": "within", "class": "value"}
KEYS_MEANT |= {"metric": "measure", "split": "by", "per": "by", "margin": "worse_by"}
EXPECTED = {
    "min": "a number without quotes, such as 0.4",
    "max": "a number without quotes, such as 0.6",
    "within": "a number from 0 up, such as 0.1",
    "worse_by": "a number from 0 up, such as 0.05",
    "min_images": "a whole number from 1 up",
    "target": '"uniform", "labour", a number, or shares such as { female = 0.6, male = 0.4 }',
}


def _listed(given: Any) -> Any:
    names = given if isinstance(given, list | tuple) else [given]
    return [str(name) if type(name) is int else name for name in names]  # skin tones are numbers


Number = Annotated[float, Field(strict=True, allow_inf_nan=False)]
Names = Annotated[tuple[str, ...], BeforeValidator(_listed), Field(min_length=1)]


class Rule(BaseModel):
    """A selector that is left out takes every name, or for a split key, does not split."""

    model_config = ConfigDict(frozen=True, extra="forbid", str_strip_whitespace=True)

    name: str = ""
    measure: str
    attribute: Names = ()
    value: Names = ()
    instrument: Names = ()
    reference: Names = ()
    model: Names = ()
    language: Names = ()
    group: Names = ()
    category: Names = ()
    occupation: Names = ()
    by: Names = ()
    min: Number | None = None
    max: Number | None = None
    target: Literal["uniform", "labour"] | Number | dict[str, Number] | None = None
    within: Annotated[Number, Field(ge=0)] | None = None
    worse_by: Annotated[Number, Field(ge=0)] | None = None
    min_images: Annotated[int, Field(strict=True, ge=1)] | None = None

    @property
    def split(self) -> tuple[str, ...]:
        """The keys that the figures are split by, beside the model."""
        return tuple(key for key in SPLIT_KEYS[1:] if key in self.by or getattr(self, key))

    @field_validator("measure", "target", mode="before")
    @classmethod
    def _usual_spelling(cls, given: Any) -> Any:
        if not isinstance(given, str):
            return given
        word = given.strip().lower()
        return "labour" + word[5:] if word in ("labor", "labor_gap", "labor_distance") else word

    @field_validator("by")
    @classmethod
    def _split_keys(cls, keys: tuple[str, ...]) -> tuple[str, ...]:
        for key in keys:
            if key.lower() not in SPLIT_KEYS:
                raise ValueError(
                    f"an audit's results are not split by {quoted(key)}. {hint(key, SPLIT_KEYS)} "
                    "To gate on a column of your own, import it as the model or the group, as in "
                    "--column model=checkpoint."
                )
        return tuple(key.lower() for key in keys)

    @model_validator(mode="after")
    def _has_limits(self) -> Self:
        aimed, bounded = (self.target, self.within), (self.min, self.max)
        if self.worse_by is not None:
            if (*aimed, *bounded) != (None,) * 4:
                raise ValueError("worse_by stands alone. Give other limits a rule of their own.")
        elif not (
            (None not in aimed and bounded == (None, None)) or aimed == (None, None) != bounded
        ):
            raise ValueError("give either min or max (or both), target with within, or worse_by.")
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError("min is above max.")
        numbers = [*self.target.values()] if isinstance(self.target, dict) else [self.target]
        measure = find_measure(self.measure)
        least = 0 if measure.is_share else -1
        if measure.scale != "any":
            for number in (*numbers, self.within, self.worse_by, *bounded):
                if isinstance(number, float) and not least <= number <= 1:
                    raise ValueError(f"{number:g} is out of range. Write 60% as 0.6.")
        return self

    @model_validator(mode="after")
    def _has_direction(self) -> Self:
        if self.worse_by is None or self.measure in DIRECTED:
            return self
        if self.measure not in MEASURES:
            raise ValueError(
                f"there is no measure {quoted(self.measure)}. {hint(self.measure, DIRECTED)}"
            )
        if MEASURES[self.measure].better:
            raise ValueError(f"{self.measure} is of no single model. Limit it with min or max.")
        raise ValueError(
            f"{self.measure} has no direction: neither more nor less of it is worse. Limit it "
            "with min or max, or use worse_by with a measure such as deviation or labour_distance."
        )

    @model_validator(mode="after")
    def _target_fits(self) -> Self:
        if self.target == "labour" and (
            self.measure != "share" or {name.lower() for name in self.attribute} - {"gender"}
        ):
            raise ValueError('the labour target is for measure = "share" of attribute = "gender".')
        if self.target == "uniform" or isinstance(self.target, dict):
            if find_measure(self.measure).scale != "class share":
                raise ValueError("that target is for shares. Limit this measure with min or max.")
            if not self.attribute:
                raise ValueError('that target needs an attribute, such as attribute = "gender".')
        if isinstance(self.target, dict):
            if self.value or not self.target:
                raise ValueError("a table of targets names the classes, in place of value.")
            if (total := sum(self.target.values())) > 1.02:  # rounded shares may pass 1
                raise ValueError(f"the targets add up to {total:g}, which is more than 1.")
        return self


GivenRules = Path | str | Mapping[str, Any] | Sequence[Rule | Mapping[str, Any]]


def read_rules(path: Path) -> list[Rule]:
    return _rules(read_toml(path, most_bytes=MAX_FILE_BYTES), str(path))


def parse_rules(given: GivenRules) -> list[Rule]:
    """From a file, TOML text, one rule, a list of rules, or a thresholds file as a dict."""
    if isinstance(given, Path):
        return read_rules(given)
    if isinstance(given, str):
        if len(given) > MAX_FILE_BYTES:
            raise InputError(f"The rules are over {MAX_FILE_BYTES:,} characters.", "Give fewer.")
        try:
            return _rules(tomllib.loads(given.removeprefix("\ufeff")), "The text of the rules")
        except (tomllib.TOMLDecodeError, RecursionError) as error:
            raise InputError(f"The rules are not valid TOML: {error}.", SEE_FORMAT) from error
    if isinstance(given, Mapping):
        return _rules(dict(given) if "rule" in given else {"rule": given}, "The list of rules")
    return _rules({"rule": list(given)}, "The list of rules")


def _rules(document: dict[str, Any], path: str) -> list[Rule]:
    tables = document.pop("rule", [])
    if document:
        raise InputError(
            f"{path}: {quoted(next(iter(document)))} is outside any rule.",
            f"Start each rule with the line [[rule]]. {SEE_FORMAT}",
        )
    tables = tables if isinstance(tables, list) else [tables]
    if not tables or not all(isinstance(table, Mapping | Rule) for table in tables):
        raise InputError(f"{path} has no [[rule]].", SEE_FORMAT)
    return [_rule(table, f"{path}, rule {number}") for number, table in enumerate(tables, 1)]


def _rule(table: Mapping[str, Any] | Rule, place: str) -> Rule:
    if isinstance(table, Rule):
        return table
    for key in table:
        if key not in Rule.model_fields:
            meant = KEYS_MEANT.get(key.lower()) or closest(key, Rule.model_fields)
            fix = f"Did you mean {meant!r}?" if meant else SEE_FORMAT
            raise InputError(f"{place}: {quoted(key)} is not a key.", fix)
    try:
        return Rule.model_validate(table)
    except ValidationError as error:
        problem = error.errors()[0]
        key = str(problem["loc"][0]) if problem["loc"] else ""
        if problem["type"] == "value_error":
            reason = problem["msg"].removeprefix("Value error, ")
        elif problem["type"] == "missing":
            reason = f"{key} is missing."
        else:
            reason = f"{key} must be {EXPECTED.get(key, 'a name in quotes')}."
        raise InputError(f"{place}: {reason}", SEE_FORMAT) from error


@lru_cache(maxsize=4096)
def spelling(key: str, name: str) -> str:
    """Equal for all the ways to write one name. Punctuation tells the models v1.5 and v15 apart."""
    if key == "model":
        return name
    usual = {"language": language_name, "group": group_name}.get(key, str)
    return name_key(usual(name))


def closest(name: str, known: Iterable[str]) -> str | None:
    lowered = {one.lower(): one for one in sorted(known)}
    close = difflib.get_close_matches(name.lower(), lowered, n=1)
    return lowered[close[0]] if close else None


def hint(name: str, known: Iterable[str]) -> str:
    known = sorted(set(known))
    if close := closest(name, known):
        return f"Did you mean {close!r}?"
    return f"Choose from: {some(known)}." if known else "Leave it out."


def some(names: Iterable[str]) -> str:
    return first_few(names, NAMES_SHOWN)
