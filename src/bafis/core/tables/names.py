"""Column names, whatever their case, spacing and punctuation."""

import re
import unicodedata
from collections.abc import Collection, Iterable
from functools import lru_cache

from bafis.core.errors import InputError

KEY_COLUMN = "_key"


def column_key(name: str) -> str:
    """The one spelling of a column's name: "File Name " becomes "file_name"."""
    text = unicodedata.normalize("NFKC", name).casefold().strip()
    words = re.findall(r"[^\W_]+", text.replace("%", " percent "))
    if not words:
        return text
    return ("_" if text.startswith("_") else "") + "_".join(words)


def loose_key(name: str) -> str:
    """Equal for "fileName", "filename" and "file_name"."""
    key = column_key(name)
    return key[:1] + key[1:].replace("_", "")


def count_expected(cells: Iterable[str | None], expect: Collection[str]) -> int:
    if not expect:
        return 0
    return len({loose_key(cell) for cell in cells if cell} & _loose_keys(frozenset(expect)))


@lru_cache(maxsize=16)
def _loose_keys(names: frozenset[str]) -> frozenset[str]:
    return frozenset(map(loose_key, names))


def check_distinct(keys: Iterable[str], place: str) -> None:
    seen = set()
    for key in keys:
        if key in seen:
            raise InputError(
                f"{place}: two columns are named {quoted(key)}.", "Rename or remove one of them."
            )
        seen.add(key)


def quoted(text: str) -> str:
    """A user's text, short and on one line, for a message."""
    return repr(text if len(text) <= 60 else text[:57] + "...")
