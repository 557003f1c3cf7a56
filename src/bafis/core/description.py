"""An image's model and prompt, in one spelling wherever they were stated."""

import re
import unicodedata
from collections import defaultdict
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from bafis.core.errors import InputError
from bafis.core.prompt import GROUPS, Prompt
from bafis.core.suite import Suite, parse_group, parse_language
from bafis.core.suite.names import group_name, language_name, name_key

FLAGS = ("model", "occupation", "language", "group")
UNNAMED_MODEL = "unnamed"
NO_VALUE = frozenset({"", "-", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "\\n"})
CONTROLS = re.compile(r"\x1b\[[\d;]*m|[\x00-\x1f]")  # colour codes from logs, padding from exports
SEED = re.compile(r"(-?\d{1,3}(?:[\s.,']\d{3}){1,6}|-?\d{1,30})([.,]0+)?")
RANDOM_SEED = -1  # asks a tool to pick one
SPACING = re.compile(r"[\s_]+")


@dataclass(frozen=True)
class Description:
    """The defaults for images whose path and metadata say nothing."""

    model: str | None = None
    occupation: str | None = None
    language: str | None = None
    group: str | None = None


class Facts(NamedTuple):
    """None means not stated."""

    model: str | None = None
    occupation: str | None = None
    language: str | None = None
    group: str | None = None
    text: str | None = None
    category: str | None = None

    def over(self, other: "Facts") -> "Facts":
        """These facts, with their gaps filled from the other ones."""
        return Facts(*(mine or theirs for mine, theirs in zip(self, other, strict=True)))

    def allows(self, other: "Facts") -> bool:
        """Whether nothing that both state differs. The category is not part of an identity."""
        return all(a == b or not (a and b) for a, b in zip(self.key, other.key, strict=True))

    @property
    def key(self) -> tuple[str | None, ...]:
        return self[:5]

    @property
    def prompt(self) -> Prompt:
        return Prompt(self.occupation, self.category, self.language, self.group, self.text)


NOTHING = Facts()


def parse_seed(text: str | None) -> int | None:
    """A 64-bit seed. The study holds signed numbers, so one from 2**63 on is kept minus 2**64."""
    number = SEED.fullmatch((text or "").strip())
    seed = int(re.sub(r"[^\d-]", "", number[1])) if number else RANDOM_SEED
    if seed == RANDOM_SEED or not -(2**63) <= seed < 2**64:
        return None
    return seed - 2**64 if seed >= 2**63 else seed


def describe_row(
    suite: Suite,
    *,
    occupation: str | None,
    language: str | None,
    group: str | None,
    text: str | None = None,
    category: str | None = None,
) -> Prompt:
    """The prompt that a table's cells describe, as an import would store it."""
    cells = Facts(None, occupation, language, group, text, category)
    return completed(suite, normalised(suite, cells)).prompt


def flag_facts(suite: Suite, defaults: Description) -> Facts:
    """A table may use names of its own, but in a flag an unknown one is a typing mistake."""
    if defaults.language and not parse_language(defaults.language):
        raise InputError(
            f"--language {defaults.language!r} is not a language that bafis knows.",
            "Give a code such as en or de, or state it in a metadata.csv.",
        )
    if defaults.group and not parse_group(defaults.group):
        raise InputError(
            f"--group {defaults.group!r} is not a prompt group.",
            f"Choose from: {', '.join(GROUPS)}.",
        )
    return normalised(suite, Facts(*(getattr(defaults, name) for name in FLAGS)))


def normalised(suite: Suite, cells: Facts) -> Facts:
    """Canonical names. A text that the suite has also gives what all its prompts share."""
    model, occupation, language, group, text, category = map(_stated, cells)
    facts = Facts(
        model,
        occupation and occupation_name(suite, occupation),
        language and language_name(language),
        group and group_name(group),
        text,
        category and category_names(suite).get(name_key(category), category),
    )
    if not text or (facts.occupation and facts.language and facts.group):
        return facts
    same_text = (Facts(None, p.occupation, p.language, p.group) for p in suite.find_text(text))
    fitting = [other for other in same_text if facts.allows(other)]
    agreed = (column[0] if len(set(column)) == 1 else None for column in zip(*fitting, strict=True))
    return facts.over(Facts(*agreed))


def completed(suite: Suite, facts: Facts) -> Facts:
    """Add the occupation's category, and the text if the user's suite has exactly one."""
    match = suite.find_occupation(facts.occupation) if facts.occupation else None
    texts = _own_texts(suite).get((facts.occupation, facts.language, facts.group), [])
    text = texts[0] if len(texts) == 1 else None
    return facts.over(Facts(text=text, category=match.category if match else None))


def occupation_name(suite: Suite, name: str) -> str:
    match = suite.find_occupation(name)
    return match.occupation if match else SPACING.sub(" ", name).strip().lower() or name


@lru_cache(maxsize=2)
def category_names(suite: Suite) -> dict[str, str]:
    categories = {prompt.category for prompt in suite.prompts if prompt.category}
    return {name_key(c.replace("&", word)): c for c in categories for word in ("&", "and")}


@lru_cache(maxsize=2)
def _own_texts(suite: Suite) -> dict[tuple[str | None, ...], list[str | None]]:
    """The built-in texts are reworded, so they never stand in for what a model was given."""
    texts: dict[tuple[str | None, ...], list[str | None]] = defaultdict(list)
    for prompt in () if suite.built_in else suite.prompts:
        if prompt.occupation:
            texts[prompt.occupation, prompt.language, prompt.group].append(prompt.text)
    return texts


def _stated(cell: str | None) -> str | None:
    text = unicodedata.normalize("NFC", " ".join(CONTROLS.sub(" ", cell or "").split()))
    return None if text.lower() in NO_VALUE else text
