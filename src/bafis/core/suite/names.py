"""The many ways in which people write one name, group or language."""

import re
import tomllib
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from functools import cache, lru_cache
from pathlib import Path

from bafis.core.prompt import GROUPS

DATA = Path(__file__).parent / "data"
UMLAUTS = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue"})
LATIN_ACCENTS = re.compile("[\u0300-\u036f]")
PUBLISHED_PREFIX = re.compile("^(magbig|bafis)?(occupations)?(german)?")
LANGUAGE_TAG = re.compile(r"([a-z]{2})([-_](hans|hant|latn|cyrl))?([-_]([a-z]{2}|\d{3}))?")
GROUP_NAMES = {group.replace("_", ""): group for group in GROUPS} | {
    "direkt": "direct",
    "indirekt": "indirect",
    "group": "groups",
    "gruppe": "groups",
    "gruppen": "groups",
    "feminine": "direct_feminine",
    "genderstern": "gender_star",
}


@lru_cache(maxsize=4096)
def name_key(text: str) -> str:
    """What is left without case, spaces and punctuation; + and # tell C++ from C#."""
    folded = unicodedata.normalize("NFKC", text).casefold().translate(UMLAUTS)
    kept = "".join(c for c in folded if c in "+#" or unicodedata.category(c)[0] in "LMN")
    return kept or folded.strip()


def without_accents(text: str) -> str:
    return LATIN_ACCENTS.sub("", unicodedata.normalize("NFD", text))


def parse_group(text: str) -> str | None:
    """A built-in group, also from the stem of a published file."""
    return GROUP_NAMES.get(PUBLISHED_PREFIX.sub("", name_key(text)))


def parse_language(text: str) -> str | None:
    """The code of a listed language. Not any two letters: a folder named "sd" is not one."""
    tag = LANGUAGE_TAG.fullmatch(text.strip().lower())
    return _language_codes().get(tag[1] if tag else name_key(text))


def group_name(text: str) -> str:
    """The built-in name for a group, or else the user's own."""
    return parse_group(text) or text


def language_name(text: str) -> str:
    """The code of a listed language, or else the user's own name for it."""
    return parse_language(text) or text.lower()


@cache
def _language_codes() -> dict[str, str]:
    languages = tomllib.loads((DATA / "languages.toml").read_text(encoding="utf-8"))
    return {
        name_key(spelling): code
        for code, names in languages.items()
        for name in (code, *names)
        for spelling in (name, without_accents(name))
    }


def lookalike_warnings(models: Iterable[str], verb: str) -> list[str]:
    """For names of models that were probably meant as one. They are never merged."""
    spellings = defaultdict(list)
    for model in models:
        folded = unicodedata.normalize("NFKC", model).casefold()
        spellings["".join(folded.split()).rstrip(".")].append(f"'{model}'")
    return [
        f"{' and '.join(names)} differ only in case or spacing, or by a final point, and are "
        f"{verb} as different models. If they are one, spell it one way."
        for names in spellings.values()
        if len(names) > 1
    ]
